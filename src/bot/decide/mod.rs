//! One event applied to a pull request or a repository: `(state, event, facts, now) -> (state, effects)`.

mod fair_use;
mod jobs;
mod pull;
mod repo;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::jobs::{named, suites_for_change};
pub use self::pull::decide;
pub use self::repo::decide_repo;
use super::event::Event;
use super::facts::{Facts, Known, Unknown};
use super::gate::Gate;
use super::ids::{JobId, User, UserId, account_name};
use super::messages::reply::Refusal;
use super::owner::JobOwner;
use super::policy::can_write;
use super::records::{Person, Regression, RepoRecord};
use crate::config::{Mistake, Repository};
use crate::model::Sha;

/// To be stored in one transaction. Comments, checks and rigs follow from how the jobs changed.
pub struct Decision<D> {
    pub state: D,
    pub people: BTreeMap<UserId, Person>,
    /// None if it is as it was.
    pub record: Option<RepoRecord>,
    pub effects: Vec<Effect>,
}

#[derive(Debug)]
pub enum Effect {
    Reply(String),
    /// For a caller of the API, or else for the log.
    Refused(Refusal),
    /// The job that a caller of the API asked for.
    Submitted(JobId),
    /// Bring this event back at that time.
    Remind(Timestamp, Box<Event>),
    Gate {
        key: String,
        regression: Regression,
    },
    /// Bring the gate's own check up to date.
    ShowGate(Gate),
    /// The branch that the commit is now proposed for, if any.
    Propose(Sha, Option<String>),
    /// Enter this job's result in its branch's history.
    Record(JobId),
    /// Commits have left this branch.
    Rewritten(String),
    /// Pass on what this bisection found.
    PostFinding(JobId),
    /// What is wrong with the `.benchbot/` that a pull request changes.
    SetupCheck {
        head: Sha,
        mistakes: Vec<Mistake>,
    },
}

struct Decider<'a, D> {
    state: D,
    people: BTreeMap<UserId, Person>,
    record: RepoRecord,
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

type Flow<T = ()> = Result<T, Halt>;

/// For work that nobody asked for just now, where a refusal must not end the step.
fn caught<T>(result: Flow<T>) -> Known<Result<T, Refusal>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Halt::Refused(refusal)) => Ok(Err(refusal)),
        Err(Halt::Unknown) => Err(Unknown),
    }
}

impl<'a, D: JobOwner> Decider<'a, D> {
    fn new(state: D, facts: &'a dyn Facts, now: Timestamp) -> Known<Self> {
        Ok(Decider {
            state,
            people: BTreeMap::new(),
            record: facts.record()?,
            effects: Vec::new(),
            facts,
            now,
        })
    }

    fn conclude(mut self, event: &Event, went: Flow) -> Known<Decision<D>> {
        match (caught(went)?, event.act()) {
            (Ok(()), _) => {}
            (Err(refusal), Some(act)) => self.answer(&act.by, refusal.to_string())?,
            (Err(refusal), None) => self.effects.push(Effect::Refused(refusal)),
        }
        let Decider { state, people, record, effects, facts, .. } = self;
        let record = (record != facts.record()?).then_some(record);
        Ok(Decision { state, people, record, effects })
    }

    /// The repository's config. A broken one stops everything: the defaults might be laxer.
    fn settings(&self) -> Flow<&'a Repository> {
        let config = self.facts.default_branch()?.project.config.as_ref();
        Ok(config.map_err(|mistake| Refusal::BrokenConfig(mistake.clone()))?)
    }

    /// [`Decider::settings`], with the logins in `allow` pinned to their ids.
    fn config(&mut self) -> Flow<&'a Repository> {
        let config = self.settings()?;
        let mut allowed = BTreeMap::new();
        for login in config.policy.allow.iter().map(|login| account_name(login)) {
            let id = match self.record.allowed.get(&login) {
                Some(pinned) => *pinned,
                None => self.facts.user_named(&login)?.map(|user| user.id),
            };
            allowed.insert(login, id);
        }
        self.record.allowed = allowed;
        Ok(config)
    }

    /// Who may have the repository's own commits measured.
    fn may_submit(&mut self, user: &User) -> Flow<bool> {
        self.config()?;
        Ok(self.record.allows(user) || can_write(self.facts, user)?)
    }

    fn person(&mut self, user: UserId) -> Known<&mut Person> {
        let stored = self.facts.person(user)?;
        Ok(self.people.entry(user).or_insert(stored))
    }
}
