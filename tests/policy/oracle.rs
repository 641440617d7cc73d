//! The rules of docs/policy.md, judged from what people did and not from the bot's own records.

use std::collections::{BTreeMap, BTreeSet};

use benchbot::internals::bot::event::Event;
use benchbot::internals::bot::facts::Origin;
use benchbot::internals::bot::ids::{JobId, UserId};
use benchbot::internals::bot::job::Job;
use benchbot::internals::bot::owner::JobOwner;
use benchbot::internals::model::Sha;
use jiff::{SignedDuration, Timestamp};

use crate::bot::Bot;
use crate::github::{BAKE, Deed, Done, FRIEND, GitHub, OWNER, SETTLE, SUITES, WRITER};

/// GitHub's times are whole seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Rows {
    pub approved: usize,
    pub baked: usize,
    pub at_once: usize,
    pub requests_kept: usize,
    pub held_back: usize,
}

impl std::ops::AddAssign for Rows {
    fn add_assign(&mut self, more: Rows) {
        self.approved += more.approved;
        self.baked += more.baked;
        self.at_once += more.at_once;
        self.requests_kept += more.requests_kept;
        self.held_back += more.held_back;
    }
}

#[derive(PartialEq, PartialOrd)]
enum Code {
    New,
    Returning,
    Writers,
}

#[derive(Default)]
pub struct Oracle {
    pub tally: Rows,
    /// Deeds that the bot has decided on. It cannot be blamed for the others.
    heard: BTreeSet<usize>,
    /// The head and base branch, each time that the bot asked.
    looks: Vec<(Timestamp, Sha, String)>,
    asked_since_last_move: BTreeSet<&'static str>,
    had_approval: BTreeMap<JobId, bool>,
    author_had_approved_run: bool,
    measured: BTreeSet<(String, Sha)>,
}

impl Oracle {
    pub fn heard(&mut self, github: &GitHub, deed: Option<usize>, event: &Event) {
        let counts = |deed: &usize| {
            !matches!(github.deeds[*deed].deed, Deed::Push(_))
                || matches!(event, Event::Pushed { .. })
        };
        self.heard.extend(deed.filter(counts));
        let asked = |suite: &&str| deed.is_some_and(|deed| asks_for(&github.deeds[deed], suite));
        self.asked_since_last_move.extend(SUITES.into_iter().filter(asked));
    }

    pub fn bot_looked(&mut self, github: &GitHub) {
        if self.looks.last().is_some_and(|(_, head, _)| head != github.head()) {
            self.asked_since_last_move.clear();
        }
        self.looks.push((github.now, github.head().clone(), github.info.base_branch.clone()));
    }

    pub fn finished(&mut self, job: &Job) {
        self.author_had_approved_run |=
            job.succeeded() && self.had_approval.get(&job.id) == Some(&true);
        self.measured.insert((job.ask.request.suite.clone(), job.head.clone()));
    }

    fn deeds<'a>(&'a self, github: &'a GitHub) -> impl DoubleEndedIterator<Item = &'a Done> {
        self.heard.iter().map(|deed| &github.deeds[*deed])
    }

    pub fn may_run(&mut self, github: &GitHub, job: &Job, commit: &Sha) -> Result<(), String> {
        if commit != github.head() {
            return Err(format!("job {} runs a commit that is not the head", job.id));
        }
        let suite = job.ask.request.suite.as_str();

        let askers: Vec<_> =
            self.deeds(github).filter(|done| asks_for(done, suite)).map(|done| done.who).collect();
        let owner_spoke =
            self.deeds(github).any(|done| done.who == OWNER && gives_approval(done, suite));
        let approved = self.deeds(github).any(|done| self.approves(github, done, suite));
        let code =
            self.code(github, github.fork_owner.is_some_and(|owner| askers.contains(&owner)));
        let since = first_pushed(github);
        let still_entitled = askers.iter().any(|who| may_ask(github, *who));
        let asked_on_this_head = self.asked_since_last_move.contains(suite);
        let count = match code {
            _ if askers.is_empty() => return Err(format!("nobody asked for job {}", job.id)),
            _ if approved || (owner_spoke && code > Code::New) => &mut self.tally.approved,
            Code::Returning | Code::Writers if still_entitled && github.now >= since + BAKE => {
                &mut self.tally.baked
            }
            Code::Writers if still_entitled && asked_on_this_head => &mut self.tally.at_once,
            _ => return Err(format!("job {} runs without the right to", job.id)),
        };
        *count += 1;
        self.had_approval.insert(job.id, approved || owner_spoke);
        Ok(())
    }

    /// Whether the deed is an approver's, and can only have meant the present head against the present base.
    fn approves(&self, github: &GitHub, done: &Done, suite: &str) -> bool {
        let written = done.at + ROUNDING;
        let is_now = |(_, head, base): &(Timestamp, Sha, String)| {
            head == github.head() && *base == github.info.base_branch
        };
        let last_other = self.looks.iter().rposition(|look| !is_now(look));
        let other_since_written = last_other.is_some_and(|look| self.looks[look].0 > written);
        let shown_before = self.looks[..last_other.map_or(0, |look| look + 1)]
            .iter()
            .any(|look| look.1 == *github.head());
        let covers = match &done.deed {
            Deed::ApproveSha(sha) | Deed::Review(sha) => {
                sha == github.head() && !(shown_before && other_since_written)
            }
            _ => {
                let settled = last_other.is_none_or(|look| self.looks[look].0 + SETTLE <= written);
                settled && first_pushed(github) + SETTLE <= written
            }
        };
        done.who == OWNER && gives_approval(done, suite) && covers
    }

    fn code(&self, github: &GitHub, fork_owner_asked: bool) -> Code {
        let pushes = self
            .deeds(github)
            .filter(|done| matches!(&done.deed, Deed::Push(sha) if sha == github.head()));
        let pushers: Vec<_> = pushes.map(|done| done.who).collect();
        if pushers.is_empty() && github.info.origin != Origin::SameRepository && !fork_owner_asked {
            return Code::New;
        }
        let everyone = pushers.into_iter().chain([github.author]).chain(github.fork_owner);
        everyone
            .map(|who| self.person(github, who))
            .fold(Code::Writers, |a, b| if a < b { a } else { b })
    }

    fn person(&self, github: &GitHub, who: u64) -> Code {
        let ruling = self.deeds(github).rev().find_map(|done| match done.deed {
            Deed::Trust(whom, trusted) if whom == who && done.who == OWNER => Some(trusted),
            _ => None,
        });
        let earned = github.trust_after_run && who == github.author && self.author_had_approved_run;
        match ruling.unwrap_or(who == FRIEND || earned) {
            _ if github.can_write(who) => Code::Writers,
            true => Code::Returning,
            false => Code::New,
        }
    }

    /// Once all is calm, each request that nobody took back has been measured on the last head, or awaits approval.
    pub fn nothing_is_lost(&mut self, github: &GitHub, bot: &Bot) -> Result<(), String> {
        let was_muted =
            |who| bot.people.get(&UserId(who)).is_some_and(|person| person.muted_until.is_some());
        let unsure = |who| was_muted(who) || (who == WRITER && github.access_has_changed);
        for suite in SUITES {
            let takes_back = |done: &Done| {
                done.deed == Deed::Cancel || (done.deed == Deed::ToggleLabel && !done.labelled)
            };
            let standing = github.deeds.iter().rev().take_while(|done| !takes_back(done));
            let asked =
                standing.filter(|done| asks_for(done, suite) && may_ask(github, done.who)).count()
                    > 0;
            if !asked || github.deeds.iter().any(|done| asks_for(done, suite) && unsure(done.who)) {
                continue;
            }
            let waits = bot
                .pull
                .open_jobs()
                .any(|job| job.ask.request.suite == suite && job.state.awaits_approval());
            // Trust that a run has just earned is noticed at the next event.
            let may_wait = self.code(github, false) == Code::New || self.author_had_approved_run;
            if self.measured.contains(&(suite.to_owned(), github.head().clone())) {
                self.tally.requests_kept += 1;
            } else if waits && may_wait {
                self.tally.held_back += 1;
            } else {
                return Err(format!("a request for `{suite}` was lost"));
            }
        }
        Ok(())
    }
}

fn may_ask(github: &GitHub, who: u64) -> bool {
    who == github.author || who == FRIEND || github.can_write(who)
}

fn asks_for(done: &Done, suite: &str) -> bool {
    match done.deed {
        Deed::Ask(asked) => asked == suite,
        Deed::ToggleLabel => done.labelled && suite == "default",
        _ => false,
    }
}

fn gives_approval(done: &Done, suite: &str) -> bool {
    asks_for(done, suite)
        || matches!(done.deed, Deed::Approve | Deed::ApproveSha(_) | Deed::Review(_))
}

fn first_pushed(github: &GitHub) -> Timestamp {
    github.deeds.iter().find(|done| done.head == *github.head()).map_or(github.now, |done| done.at)
}
