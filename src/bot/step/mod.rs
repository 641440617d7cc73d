//! One event applied to one pull request: `(state, event, facts, now) -> (state, effects)`.

mod approve;
mod ask;
mod cancel;
mod fair_use;
mod gate;
mod heads;
mod rig;
mod settle;

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::command::Command;
use super::event::{Act, Button, Event};
use super::facts::{Facts, Known, Unknown};
use super::ids::{JobId, UserId};
use super::job::{Cancellation, Job};
use super::policy::Judge;
use super::pull::Pull;
use super::records::{Ledger, Person, Regression};
use super::words::reply::{self, Refusal};
use crate::commit::Sha;
use crate::config::{Mistake, Repository};

/// To be stored in one transaction. Comments, checks and rigs follow from how the jobs changed.
pub struct Decision {
    pub pull: Pull,
    pub people: BTreeMap<UserId, Person>,
    /// None if it is as it was.
    pub ledger: Option<Ledger>,
    pub effects: Vec<Effect>,
}

#[derive(Debug)]
pub enum Effect {
    Reply(String),
    /// Bring this event back at that time.
    Remind(Timestamp, Event),
    Gate {
        key: String,
        regression: Regression,
    },
    /// What is wrong with the `.benchbot/` that a pull request changes.
    SetupCheck {
        head: Sha,
        mistakes: Vec<Mistake>,
    },
}

pub fn decide(pull: Pull, event: &Event, facts: &dyn Facts, now: Timestamp) -> Known<Decision> {
    let mut step = Step {
        pull,
        people: BTreeMap::new(),
        ledger: facts.ledger()?,
        effects: Vec::new(),
        facts,
        now,
    };
    match (step.on(event), event.act()) {
        (Err(Halt::Unknown), _) => return Err(Unknown),
        (Err(Halt::Refused(refusal)), Some(act)) => step.answer(&act.by, refusal.to_string())?,
        _ => {}
    }
    let Step {
        pull,
        people,
        ledger,
        effects,
        ..
    } = step;
    let ledger = (ledger != facts.ledger()?).then_some(ledger);
    Ok(Decision {
        pull,
        people,
        ledger,
        effects,
    })
}

struct Step<'a> {
    pull: Pull,
    people: BTreeMap<UserId, Person>,
    ledger: Ledger,
    effects: Vec<Effect>,
    facts: &'a dyn Facts,
    now: Timestamp,
}

/// Why a step ends early. What it did before a refusal stands.
enum Halt {
    Unknown,
    Refused(Refusal),
}

impl From<Unknown> for Halt {
    fn from(_: Unknown) -> Halt {
        Halt::Unknown
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Halt {
        Halt::Refused(refusal)
    }
}

type Going<T = ()> = Result<T, Halt>;

/// For work that nobody asked for just now, where a refusal must not end the step.
fn caught<T>(result: Going<T>) -> Known<Result<T, Refusal>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Refused(refusal)) => Ok(Err(refusal)),
        Err(Halt::Unknown) => Err(Unknown),
    }
}

impl<'a> Step<'a> {
    fn on(&mut self, event: &Event) -> Going {
        if let Some(act) = event.act()
            && !event.stops_jobs()
            && !matches!(event, Event::Unlabelled { .. })
            && self.is_muted(&act.by)?
        {
            return Ok(());
        }
        match event {
            Event::Said {
                act,
                command: Ok(command),
            } => self.obey(act, command),
            Event::Said {
                act,
                command: Err(advice),
            } => Ok(self.answer(&act.by, advice.clone())?),
            Event::Labelled { act, label } => self.ask_by_label(act, label),
            Event::Unlabelled { act, label } => self.cancel_by_label(act, label),
            Event::Clicked {
                act,
                button,
                job,
                request,
            } => match button {
                Button::Approve => self.approve(act, None, Some(*job)),
                Button::Cancel => self.cancel_job(act, *job),
                Button::Rerun => self.ask_again(act, request),
            },
            Event::Pushed {
                before,
                after,
                by,
                at,
            } => {
                self.note_push(before.as_ref(), after, by.as_ref(), *at);
                Ok(())
            }
            Event::Merged { author } => {
                self.person(author.id)?.had_pull_merged = true;
                Ok(())
            }
            Event::Changed => self.reconsider(),
            Event::Due => self.end_bakes(),
            Event::Offered(job) => self.take_rig(*job),
            Event::Placed { job, place } => {
                self.place(*job, *place);
                Ok(())
            }
            Event::Progressed { job, phase } => {
                self.progress(*job, *phase);
                Ok(())
            }
            Event::Measured { job, outcome, took } => Ok(self.record(*job, *outcome, *took)?),
            Event::SetBack { job, setback } => Ok(self.set_back(*job, setback)?),
            Event::Unreachable => Ok(self.cancel_all(&Cancellation::Unreachable)?),
            Event::GaveUp { act } => Ok(self.answer(&act.by, reply::GAVE_UP.to_owned())?),
        }
    }

    fn obey(&mut self, act: &Act, command: &Command) -> Going {
        match command {
            Command::Run(run) => self.ask_to_run(act, run),
            Command::Calibrate { suites } => self.ask_to_calibrate(act, suites),
            Command::Approve { bare: true, .. } if !self.has_job_to_approve() => Ok(()),
            Command::Approve { sha, .. } => self.approve(act, sha.as_deref(), None),
            Command::Cancel { suite, bare } => self.cancel(act, suite.as_deref(), *bare),
            Command::Status => Ok(self.answer(&act.by, reply::status(&self.pull))?),
            Command::Help => Ok(self.answer(&act.by, reply::HELP.to_owned())?),
            Command::Accept { reason } => self.accept(act, reason),
            Command::Trust(login) => self.set_trust(act, login, true),
            Command::Untrust(login) => self.set_trust(act, login, false),
        }
    }

    /// The repository's config. A broken one stops everything: the defaults might be laxer.
    fn config(&mut self) -> Going<&'a Repository> {
        let config = self.facts.default_branch()?.config.as_ref();
        let config = config.map_err(|mistake| Refusal::BrokenConfig(mistake.clone()))?;
        let mut allowed = BTreeMap::new();
        for login in config
            .policy
            .allow
            .iter()
            .map(|login| login.to_ascii_lowercase())
        {
            let id = match self.ledger.allowed.get(&login) {
                Some(pinned) => *pinned,
                None => self.facts.user_named(&login)?.map(|user| user.id),
            };
            allowed.insert(login, id);
        }
        self.ledger.allowed = allowed;
        Ok(config)
    }

    /// Only after `look`, which brings the head up to date.
    fn judge<'s>(&'s self, config: &'s Repository) -> Going<Judge<'s>> {
        Ok(Judge {
            facts: self.facts,
            policy: &config.policy,
            ledger: &self.ledger,
            pull: &self.pull,
            info: self.facts.pull()?,
            head: self.pull.head.as_ref().ok_or(Refusal::Closed)?,
        })
    }

    fn person(&mut self, user: UserId) -> Known<&mut Person> {
        let stored = self.facts.person(user)?;
        Ok(self.people.entry(user).or_insert(stored))
    }

    /// Copies, to change and then [`Step::keep`].
    fn jobs(&self, wanted: impl Fn(&Job) -> bool) -> Vec<Job> {
        self.pull
            .jobs
            .iter()
            .filter(|job| wanted(job))
            .cloned()
            .collect()
    }

    fn job_mut(&mut self, id: JobId) -> Option<&mut Job> {
        self.pull.jobs.iter_mut().find(|job| job.id == id)
    }

    fn keep(&mut self, job: Job) {
        match self.job_mut(job.id) {
            Some(kept) => *kept = job,
            None => self.pull.jobs.push(job),
        }
    }
}
