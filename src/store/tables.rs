//! What the server stores, and under which keys.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Batch, Store, Table};
use crate::bot::event::Event;
use crate::bot::ids::{JobId, PullId, Repo, RepoId};
use crate::bot::job::Job;
use crate::bot::pull::Pull;
use crate::bot::records::{Ledger, Person, Regression};
use crate::commit::Sha;
use crate::config::Mistake;

/// By repository.
pub const REPOS: Table<Repo> = Table::new("repos");
pub const LEDGERS: Table<Ledger> = Table::new("ledgers");
/// By repository, then user, gate key or suite.
pub const PEOPLE: Table<Person> = Table::new("people");
pub const REGRESSIONS: Table<Regression> = Table::new("regressions");
pub const DURATIONS: Table<Duration> = Table::new("durations");

/// By pull request.
const PULLS: Table<(Pull, BTreeSet<JobId>)> = Table::new("pulls");
/// By pull request, then arrival.
pub const INBOX: Table<Letter> = Table::new("inbox");
pub const OUTBOX: Table<Errand> = Table::new("outbox");

/// By job.
const JOBS: Table<Job> = Table::new("jobs");
const OPEN_JOBS: Table<JobId> = Table::new("open-jobs");
/// By [`Scope`], then job.
const JOB_INDEX: Table<JobId> = Table::new("job-index");

/// When each delivery, comment and review was first stored, so that none is acted on twice.
pub const SEEN: Table<Timestamp> = Table::new("seen");
/// When each kind of upkeep last finished.
pub const UPKEEP: Table<Timestamp> = Table::new("upkeep");

/// An event that is yet to be decided on.
#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub pull: PullId,
    pub event: Event,
    pub due: Timestamp,
    /// The GUID of the webhook that brought it.
    pub delivery: Option<String>,
    /// It does not wait behind the pull request's other events.
    pub urgent: bool,
}

/// Something on GitHub that is yet to be brought up to date.
#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub pull: PullId,
    pub subject: Subject,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Its comments and check, as the job is by then, so that pending edits merge.
    Job(JobId),
    Label,
    Reply {
        number: u64,
        text: String,
    },
    Acknowledge {
        comment: u64,
    },
    SetupCheck {
        head: Sha,
        mistakes: Vec<Mistake>,
    },
}

pub fn pull_prefix(pull: PullId) -> String {
    format!("{}/{}/", pull.repo, pull.number)
}

/// Padded, so that keys sort as their numbers do.
pub fn queue_key(pull: PullId, number: u64) -> String {
    format!("{}{number:020}", pull_prefix(pull))
}

pub fn repo_key(repo: RepoId, rest: impl std::fmt::Display) -> String {
    format!("{repo}/{rest}")
}

fn job_key(job: JobId) -> String {
    format!("{:012}", job.0)
}

/// A set of jobs that can be listed without a search.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Repo(RepoId),
    Pull(PullId),
    Head(RepoId, &'a Sha),
}

impl Scope<'_> {
    fn key(self, job: JobId) -> String {
        let job = job_key(job);
        match self {
            Scope::Repo(repo) => format!("r/{repo}/{job}"),
            Scope::Pull(pull) => format!("p/{}{job}", pull_prefix(pull)),
            Scope::Head(repo, sha) => format!("h/{repo}/{sha}/{job}"),
        }
    }
}

impl Store {
    pub fn job(&self, id: JobId) -> Result<Option<Job>> {
        self.get(&JOBS, &job_key(id))
    }

    fn listed_job(&self, id: JobId) -> Result<Job> {
        self.job(id)?
            .with_context(|| format!("job {id} is missing from the store"))
    }

    pub fn next_job(&self) -> Result<JobId> {
        let last = self.scan(&JOBS, "").next_back().transpose()?;
        Ok(JobId(last.map_or(0, |(_, job)| job.id.0) + 1))
    }

    pub fn open_jobs(&self) -> Result<Vec<Job>> {
        self.scan(&OPEN_JOBS, "")
            .map(|entry| self.listed_job(entry?.1))
            .collect()
    }

    /// Newest first, and older than `before`.
    pub fn jobs_in(&self, scope: Scope, before: Option<JobId>, most: usize) -> Result<Vec<Job>> {
        let last = JobId(999_999_999_999);
        let entries = self.range(
            &JOB_INDEX,
            &scope.key(JobId(0)),
            &scope.key(before.map_or(last, |id| id.min(last))),
        );
        entries
            .rev()
            .take(most)
            .map(|entry| self.listed_job(entry?.1))
            .collect()
    }

    /// With the jobs that still matter. One that was never seen is empty.
    pub fn pull(&self, id: PullId) -> Result<Pull> {
        let Some((mut pull, jobs)) = self.get(&PULLS, &pull_prefix(id))? else {
            return Ok(Pull::new(id));
        };
        pull.jobs = jobs
            .into_iter()
            .map(|job| self.listed_job(job))
            .collect::<Result<_>>()?;
        Ok(pull)
    }
}

impl Batch {
    pub fn put_pull(&mut self, pull: &Pull) -> Result<()> {
        let record = (
            Pull {
                jobs: Vec::new(),
                ..pull.clone()
            },
            pull.jobs_that_matter(),
        );
        self.put(&PULLS, &pull_prefix(pull.id), &record)
    }

    pub fn put_job(&mut self, job: &Job, is_new: bool) -> Result<()> {
        let key = job_key(job.id);
        self.put(&JOBS, &key, job)?;
        match job.state.is_open() {
            true => self.put(&OPEN_JOBS, &key, &job.id)?,
            false => self.remove(&OPEN_JOBS, &key),
        }
        if is_new {
            for scope in [
                Scope::Repo(job.pull.repo),
                Scope::Pull(job.pull),
                Scope::Head(job.pull.repo, &job.head),
            ] {
                self.put(&JOB_INDEX, &scope.key(job.id), &job.id)?;
            }
        }
        Ok(())
    }
}
