//! What the server stores, and under which keys.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Batch, Store, Table};
use crate::bot::event::Event;
use crate::bot::ids::{Home, JobId, Repo, RepoId};
use crate::bot::job::Job;
use crate::bot::owner::Docket;
use crate::bot::records::{Ledger, Person, Regression};
use crate::config::Mistake;
use crate::model::Sha;

/// By repository.
pub const REPOS: Table<Repo> = Table::new("repos");
pub const LEDGERS: Table<Ledger> = Table::new("ledgers");
/// By repository, then user, gate key or suite.
pub const PEOPLE: Table<Person> = Table::new("people");
pub const REGRESSIONS: Table<Regression> = Table::new("regressions");
pub const DURATIONS: Table<Duration> = Table::new("durations");

/// By home.
const fn dockets<D>() -> Table<(D, BTreeSet<JobId>)> {
    Table::new("dockets")
}
/// By home, then arrival.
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
    pub home: Home,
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
    pub home: Home,
    pub subject: Subject,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Its comments and check, as the job is by then, so that pending edits merge.
    Job(JobId),
    Label,
    Record(JobId),
    Prune {
        branch: String,
    },
    Tell(JobId),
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

pub fn home_prefix(home: Home) -> String {
    format!("{}/{}/", home.repo, home.pull.unwrap_or(0))
}

/// Padded, so that keys sort as their numbers do.
pub fn queue_key(home: Home, number: u64) -> String {
    format!("{}{number:020}", home_prefix(home))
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
    Home(Home),
    Head(RepoId, &'a Sha),
}

impl Scope<'_> {
    fn key(self, job: JobId) -> String {
        let job = job_key(job);
        match self {
            Scope::Repo(repo) => format!("r/{repo}/{job}"),
            Scope::Home(home) => format!("p/{}{job}", home_prefix(home)),
            Scope::Head(repo, sha) => format!("h/{repo}/{sha}/{job}"),
        }
    }
}

impl Store {
    pub fn job(&self, id: JobId) -> Result<Option<Job>> {
        self.get(&JOBS, &job_key(id))
    }

    fn listed_job(&self, id: JobId) -> Result<Job> {
        self.job(id)?.with_context(|| format!("job {id} is missing from the store"))
    }

    pub fn next_job(&self) -> Result<JobId> {
        let last = self.scan(&JOBS, "").next_back().transpose()?;
        Ok(JobId(last.map_or(0, |(_, job)| job.id.0) + 1))
    }

    pub fn open_jobs(&self) -> Result<Vec<Job>> {
        self.scan(&OPEN_JOBS, "").map(|entry| self.listed_job(entry?.1)).collect()
    }

    /// Newest first, and older than `before`.
    pub fn jobs_in(&self, scope: Scope, before: Option<JobId>, most: usize) -> Result<Vec<Job>> {
        let last = JobId(999_999_999_999);
        let entries = self.range(
            &JOB_INDEX,
            &scope.key(JobId(0)),
            &scope.key(before.map_or(last, |id| id.min(last))),
        );
        entries.rev().take(most).map(|entry| self.listed_job(entry?.1)).collect()
    }

    /// The newest with this head. Only a frequent cron on a quiet branch makes more.
    pub fn jobs_on(&self, repo: RepoId, head: &Sha) -> Result<Vec<Job>> {
        self.jobs_in(Scope::Head(repo, head), None, 200)
    }

    /// With the jobs that still matter. One that was never seen is empty.
    pub fn docket<D: Docket>(&self, home: Home) -> Result<D> {
        let Some((mut docket, jobs)) = self.get(&dockets::<D>(), &home_prefix(home))? else {
            return Ok(D::new(home));
        };
        *docket.jobs_mut() =
            jobs.into_iter().map(|job| self.listed_job(job)).collect::<Result<_>>()?;
        Ok(docket)
    }
}

impl Batch {
    pub fn put_docket<D: Docket>(&mut self, docket: &D) -> Result<()> {
        self.put(&dockets(), &home_prefix(docket.home()), &(docket, docket.jobs_that_matter()))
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
                Scope::Repo(job.home.repo),
                Scope::Home(job.home),
                Scope::Head(job.home.repo, &job.head),
            ] {
                self.put(&JOB_INDEX, &scope.key(job.id), &job.id)?;
            }
        }
        Ok(())
    }
}
