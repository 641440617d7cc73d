//! The server in miniature: an inbox, stored state, and look-ups that can fail.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use benchbot::internals::bot::command::{Command, Run};
use benchbot::internals::bot::decide::{Effect, decide};
use benchbot::internals::bot::event::{About, Event, RigEvent, Setback};
use benchbot::internals::bot::facts::{
    Access, Branch, Change, Facts, Grant, Known, Permission, PullInfo, Unknown,
};
use benchbot::internals::bot::gate::Gate;
use benchbot::internals::bot::ids::{JobId, OwnerId, RepoId, User, UserId};
use benchbot::internals::bot::job::{Job, JobOutcome, State};
use benchbot::internals::bot::owner::JobOwner;
use benchbot::internals::bot::pull::PullState;
use benchbot::internals::bot::records::{Person, Regression, RepoRecord};
use benchbot::internals::config::Project;
use benchbot::internals::github::webhook::Receipt;
use benchbot::internals::model::{OwnCommit, Sha};
use jiff::Timestamp;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::checks::Checks;
use crate::github::{Deed, Gating, GitHub, LOGINS, PEOPLE, is_documentation, sha, user};
use crate::oracle::Oracle;

struct InboxItem {
    event: Event,
    due: Timestamp,
    deed: Option<usize>,
}

pub struct Bot {
    pub pull: PullState,
    pub people: BTreeMap<UserId, Person>,
    record: RepoRecord,
    regressions: BTreeMap<String, Regression>,
    pub checks: Checks,
    inbox: Vec<InboxItem>,
    arrivals: u64,
    last_job: u64,
}

impl Bot {
    pub fn new() -> Bot {
        let pull = PullState::new(OwnerId::of(RepoId(1), 1));
        Bot {
            pull,
            people: BTreeMap::new(),
            record: RepoRecord::default(),
            regressions: BTreeMap::new(),
            checks: Checks::default(),
            inbox: Vec::new(),
            arrivals: 0,
            last_job: 0,
        }
    }

    pub fn receive(&mut self, github: &GitHub, number: usize) {
        let done = &github.deeds[number];
        self.arrivals += 1;
        let receipt = Receipt { at: github.now, arrival: self.arrivals };
        let act = |comment, about| receipt.act(user(done.who), Some(done.at), comment, about);
        let say = |command| Event::Said {
            act: act(Some(number as u64), About::Unnamed),
            command: Ok(command),
        };
        let approve = |sha| Command::Approve { sha, bare: false };
        let label = "bench".to_owned();
        let events = match done.deed.clone() {
            Deed::Ask(suite) => {
                vec![say(Command::Run(Run { suites: vec![suite.to_owned()], ..Run::default() }))]
            }
            Deed::Approve => vec![say(Command::Approve { sha: None, bare: true })],
            Deed::ApproveSha(sha) => vec![say(approve(Some(sha.short().to_owned())))],
            Deed::Review(sha) => {
                vec![Event::Said { act: act(None, About::Commit(sha)), command: Ok(approve(None)) }]
            }
            Deed::Cancel => vec![say(Command::Cancel { suite: None, bare: false })],
            Deed::ToggleLabel => {
                let act = act(None, About::HeadThen(done.head.clone()));
                vec![if done.labelled {
                    Event::Labelled { act, label }
                } else {
                    Event::Unlabelled { act, label }
                }]
            }
            Deed::Push(after) => {
                vec![
                    Event::Pushed { before: None, after, by: Some(user(done.who)), at: github.now },
                    Event::Changed,
                ]
            }
            Deed::Retarget => vec![Event::Changed],
            Deed::Accept => vec![say(Command::Accept { reason: "it is worth it".to_owned() })],
            Deed::Group(head) => vec![Event::Grouped { head, base: sha(0) }],
            Deed::Ungroup(head) => vec![Event::Ungrouped(head)],
            Deed::Trust(whom, true) => vec![say(Command::Trust(user(whom).login))],
            Deed::Trust(whom, false) => vec![say(Command::Untrust(user(whom).login))],
        };
        self.inbox.extend(events.into_iter().map(|event| InboxItem {
            event,
            due: github.now,
            deed: Some(number),
        }));
    }

    /// Any later webhook makes the bot look, which is how it learns of a push that it never heard of.
    pub fn nudge(&mut self, github: &GitHub) {
        self.inbox.push(InboxItem { event: Event::Changed, due: github.now, deed: None });
    }

    pub fn work(&mut self, github: &GitHub, oracle: &mut Oracle, rng: &mut StdRng, failure: f64) {
        for letter in std::mem::take(&mut self.inbox) {
            if letter.due <= github.now
                && self.decide(github, oracle, &letter.event, patience(rng, failure))
            {
                oracle.heard(github, letter.deed, &letter.event);
            } else {
                self.inbox.push(letter);
            }
        }
    }

    pub fn offer_rig(
        &mut self,
        github: &GitHub,
        oracle: &mut Oracle,
        rng: &mut StdRng,
        failure: f64,
    ) -> Result<(), String> {
        for id in self.jobs(|state| matches!(state, State::Queued { .. })) {
            self.decide(github, oracle, &Event::Offered(id), patience(rng, failure));
            if let Some(job) = self.pull.job(id)
                && let State::OnRig { cleared, .. } = &job.state
                && !self.checks.is_of_group(github, job)?
            {
                oracle.may_run(github, job, cleared.commit())?;
            }
        }
        Ok(())
    }

    pub fn finish_runs(&mut self, github: &GitHub, oracle: &mut Oracle, rng: &mut StdRng) {
        for job in self.jobs(|state| matches!(state, State::OnRig { .. })) {
            let outcome = match rng.random_range(0..10) {
                _ if github.gating == Gating::Off => JobOutcome::NothingCalled,
                0 => JobOutcome::Regressed,
                1 => JobOutcome::Unproven,
                2 => JobOutcome::Failed,
                _ => JobOutcome::NothingCalled,
            };
            self.checks.measured(github, self.pull.job(job).unwrap(), &outcome);
            let measured = Event::Rig(job, RigEvent::Measured { outcome, took: Duration::ZERO });
            assert!(self.decide(github, oracle, &measured, 0), "a result must need no look-up");
            oracle.finished(self.pull.job(job).unwrap());
        }
    }

    /// Only what is stored survives.
    pub fn restart(&mut self, github: &GitHub, oracle: &mut Oracle) {
        let kept = self.pull.jobs_that_matter();
        self.pull.jobs.retain(|job| kept.contains(&job.id));
        let stored =
            serde_json::to_vec(&(&self.pull, &self.pull.jobs, &self.people, &self.record)).unwrap();
        (self.pull, self.pull.jobs, self.people, self.record) =
            serde_json::from_slice(&stored).unwrap();
        for job in self.jobs(|state| matches!(state, State::OnRig { .. })) {
            assert!(self.decide(
                github,
                oracle,
                &Event::Rig(job, RigEvent::SetBack(Setback::ServerRestarted)),
                0
            ));
        }
    }

    fn jobs(&self, wanted: impl Fn(&State) -> bool) -> Vec<JobId> {
        self.pull.jobs.iter().filter(|job| wanted(&job.state)).map(|job| job.id).collect()
    }

    /// False if a look-up failed.
    fn decide(
        &mut self,
        github: &GitHub,
        oracle: &mut Oracle,
        event: &Event,
        patience: usize,
    ) -> bool {
        let facts = Lookups::new(github, self, patience);
        let Ok(decision) = decide(self.pull.clone(), event, &facts, github.now) else {
            return false;
        };
        // Removing a label asks only whether it is still on.
        if facts.looked.get() && !matches!(event, Event::Unlabelled { .. }) {
            oracle.bot_looked(github);
        }
        for job in decision.state.jobs.iter().filter(|job| self.pull.job(job.id) != Some(job)) {
            self.checks.write_job(github, job);
        }
        self.pull = decision.state;
        self.last_job = self.pull.jobs.iter().map(|job| job.id.0).fold(self.last_job, u64::max);
        self.people.extend(decision.people);
        self.record = decision.record.unwrap_or(std::mem::take(&mut self.record));
        for effect in decision.effects {
            match effect {
                Effect::Remind(due, event) => {
                    self.inbox.push(InboxItem { event: *event, due, deed: None })
                }
                Effect::Gate { key, regression } => _ = self.regressions.insert(key, regression),
                Effect::ShowGate(gate) => self.checks.write_gate(&gate),
                _ => {}
            }
        }
        true
    }
}

/// How many look-ups work before one fails.
fn patience(rng: &mut StdRng, failure: f64) -> usize {
    if rng.random_bool(failure) { rng.random_range(0..12) } else { usize::MAX }
}

struct Lookups<'a> {
    github: &'a GitHub<'a>,
    bot: &'a Bot,
    patience: Cell<usize>,
    looked: Cell<bool>,
    users: [User; 5],
    access: [Access; 5],
    change: Change,
    branches: BTreeMap<String, Sha>,
    own: Vec<OwnCommit>,
    grant: Grant,
}

impl<'a> Lookups<'a> {
    fn new(github: &'a GitHub, bot: &'a Bot, patience: usize) -> Self {
        let permission = |who| {
            if github.can_write(who) { Permission::Write } else { Permission::None }
        };
        Lookups {
            github,
            bot,
            patience: Cell::new(patience),
            looked: Cell::new(false),
            users: PEOPLE.map(user),
            access: PEOPLE
                .map(|who| Access { permission: permission(who), login: user(who).login }),
            change: Change {
                merge_base: sha(0),
                head_tree: github.head().clone(),
                files: vec![
                    if is_documentation(github.head()) { "README.md" } else { "main.c" }.to_owned(),
                ],
            },
            branches: BTreeMap::new(),
            own: [sha(0)]
                .iter()
                .chain(github.group())
                .map(|sha| OwnCommit {
                    name: sha.to_string(),
                    sha: sha.clone(),
                    tree: sha.clone(),
                    committed: github.now,
                })
                .collect(),
            grant: Grant {
                rigs: vec!["default".to_owned(), "arm".to_owned()],
                idle_rigs: Vec::new(),
                max_timeout: Duration::MAX,
            },
        }
    }

    fn remote<T>(&self, answer: T) -> Known<T> {
        self.patience.set(self.patience.get().checked_sub(1).ok_or(Unknown)?);
        Ok(answer)
    }
}

fn named(login: &str) -> Option<usize> {
    LOGINS.iter().position(|known| known.eq_ignore_ascii_case(login))
}

impl Facts for Lookups<'_> {
    fn pull(&self) -> Known<&PullInfo> {
        self.looked.set(true);
        self.remote(&self.github.info)
    }

    fn access(&self, user: &User) -> Known<&Access> {
        self.remote(&self.access[user.id.0 as usize])
    }

    fn login_can_write(&self, login: &str) -> Known<bool> {
        self.remote(named(login).is_some_and(|who| self.github.can_write(who as u64)))
    }

    fn user_named(&self, login: &str) -> Known<Option<&User>> {
        self.remote(named(login).map(|who| &self.users[who]))
    }

    fn team_exists(&self, _: &str, _: &str) -> Known<bool> {
        self.remote(false)
    }

    fn team_has(&self, _: &str, _: &str, _: &str) -> Known<bool> {
        self.remote(false)
    }

    fn passed_checks(&self, _: &Sha) -> Known<&[String]> {
        self.remote(&[])
    }

    fn has_setup(&self, _: Option<&Sha>) -> Known<bool> {
        self.remote(true)
    }

    fn default_branch(&self) -> Known<&Branch> {
        self.remote(self.github.branch)
    }

    fn branch(&self, _: &str) -> Known<Option<&Branch>> {
        self.remote(Some(self.github.branch))
    }

    fn project_at(&self, _: &Sha) -> Known<&Project> {
        self.remote(&self.github.branch.project)
    }

    fn change(&self, _: &str, _: &Sha) -> Known<Option<&Change>> {
        self.remote(Some(&self.change))
    }

    fn own_commit(&self, _: &str, name: &str) -> Known<Option<&OwnCommit>> {
        self.remote(self.own.iter().find(|commit| commit.name == name))
    }

    fn reaches(&self, _: &Sha, _: &Sha) -> Known<bool> {
        self.remote(false)
    }

    fn default_name(&self) -> &str {
        "main"
    }

    fn branches(&self) -> Known<&BTreeMap<String, Sha>> {
        self.remote(&self.branches)
    }

    fn first_parents(&self, _: &Sha) -> Known<&[OwnCommit]> {
        Err(Unknown)
    }

    fn version_tags(&self) -> Known<&[String]> {
        Err(Unknown)
    }

    fn releases(&self, _: &str) -> Known<&[OwnCommit]> {
        Err(Unknown)
    }

    fn jobs_on(&self, _: &Sha) -> Known<Vec<Job>> {
        Err(Unknown)
    }

    fn grant(&self) -> &Grant {
        &self.grant
    }

    fn person(&self, user: UserId) -> Known<Person> {
        Ok(self.bot.people.get(&user).cloned().unwrap_or_default())
    }

    fn record(&self) -> Known<RepoRecord> {
        Ok(self.bot.record.clone())
    }

    fn regression(&self, key: &str) -> Known<Option<Regression>> {
        Ok(self.bot.regressions.get(key).cloned())
    }

    fn proposed_for(&self, _: &Sha) -> Known<Vec<String>> {
        Ok(Vec::new())
    }

    fn gates(&self, _: u64) -> Known<Vec<Gate>> {
        Ok(Vec::new())
    }

    fn open_elsewhere(&self, _: UserId, _: bool) -> usize {
        0
    }

    fn next_job(&self) -> Known<JobId> {
        Ok(JobId(self.bot.last_job + 1))
    }
}
