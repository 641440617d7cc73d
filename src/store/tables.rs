//! Every table, and how its keys are made. A change to what one holds needs a migration.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::Table;
use super::items::{InboxItem, Labels, OutboxItem, Posted};
use super::results::Inserted;
use super::timelines::{
    Bisected, BisectedStep, CommitStatus, MeasuredCommit, Point, Position, ResultIndex, Series,
    Timeline, TimelineHead,
};
use crate::bot::ids::{JobId, OwnerId, Repo, RepoId};
use crate::bot::job::Job;
use crate::bot::records::{Person, Regression, RepoRecord};
use crate::measure::bisect::Bisection;
use crate::model::Sha;

/// By repository.
pub const REPOS: Table<Repo> = Table::new("repos");
pub const REPO_RECORDS: Table<RepoRecord> = Table::new("repo-records");
pub const RESULT_INDEXES: Table<ResultIndex> = Table::new("result-indexes");
/// By repository, then user, gate key, check name or id.
pub const PEOPLE: Table<Person> = Table::new("people");
pub const REGRESSIONS: Table<Regression> = Table::new("regressions");
pub const DURATIONS: Table<Duration> = Table::new("durations");
pub const RESULTS: Table<Inserted> = Table::new("results");
/// By repository, then commit, branch and row: the hashed metadata of its latest result.
pub const RESULT_METADATA: Table<BTreeMap<String, String>> = Table::new("result-metadata");

/// By repository, commit and pull request: the branch that a gate is to let the commit into.
pub const PROPOSALS: Table<String> = Table::new("proposals");

/// By owner: its state, and the jobs to load with it.
pub const fn owners<D>() -> Table<(D, BTreeSet<JobId>)> {
    Table::new("owners")
}
pub const LABELS: Table<Labels> = Table::new("labels");
/// By owner, then arrival.
pub const INBOX: Table<InboxItem> = Table::new("inbox");
pub const OUTBOX: Table<OutboxItem> = Table::new("outbox");
/// By the name that the comment, check or issue has in its marker.
pub const POSTED: Table<Posted> = Table::new("posted");

/// By job.
pub const JOBS: Table<Job> = Table::new("jobs");
pub const OPEN_JOBS: Table<JobId> = Table::new("open-jobs");
pub const BISECTIONS: Table<Bisection> = Table::new("bisections");
pub const BISECTED: Table<Bisected> = Table::new("bisected");
/// One entry: the lowest number that a new job may have after a restore.
pub const FIRST_JOB: Table<JobId> = Table::new("first-job");
/// By [`Scope`], then job.
pub const JOB_INDEX: Table<JobId> = Table::new("job-index");

/// By repository and timeline.
pub const TIMELINES: Table<TimelineHead> = Table::new("history-timelines");
/// Those whose migration the server has yet to finish, each with its last setup if that is of format 1.
pub const MIGRATING: Table<(Timeline, Option<String>)> = Table::new("migrating");
pub const BISECTED_STEPS: Table<Vec<BisectedStep>> = Table::new("bisected-steps");
/// Then by depth and commit.
pub const COMMITS: Table<MeasuredCommit> = Table::new("history-commits");
/// Then by commit.
pub const OUTCOMES: Table<CommitStatus> = Table::new("history-outcomes");
/// Then by row.
pub const SERIES: Table<Series> = Table::new("history-series");
/// Then by row and first slot. A series is a few long reads, and a new point one short write.
pub const POINTS: Table<Vec<Option<Point>>> = Table::new("history-points");
pub const SLOTS_PER_CHUNK: usize = 128;
/// By repository, date, depth and series: the series' id. It has every step but the machine's.
pub const STEP_INDEX: Table<String> = Table::new("history-steps");

/// By repository, suite and commit: the job whose finding was posted.
pub const POSTED_FINDINGS: Table<JobId> = Table::new("findings");

/// When each delivery, comment and review was first stored, so that none is acted on twice.
pub const SEEN: Table<Timestamp> = Table::new("seen");
/// When each kind of upkeep last finished.
pub const UPKEEP: Table<Timestamp> = Table::new("upkeep");
/// By the launch's id.
#[cfg(feature = "ec2")]
pub const LAUNCHES: Table<crate::rig::ec2::Launch> = Table::new("launches");

pub fn owner_prefix(owner: OwnerId) -> String {
    format!("{}/{}/", owner.repo, owner.pull.unwrap_or(0))
}

/// Padded, so that keys sort as their numbers do.
pub fn queue_key(owner: OwnerId, number: u64) -> String {
    format!("{}{number:020}", owner_prefix(owner))
}

pub fn repo_key(repo: RepoId, rest: impl std::fmt::Display) -> String {
    format!("{repo}/{rest}")
}

pub fn proposal_key(owner: OwnerId, head: &Sha) -> String {
    format!("{}/{head}/{}", owner.repo, owner.pull.unwrap_or(0))
}

pub fn job_key(job: JobId) -> String {
    format!("{:012}", job.0)
}

/// A set of jobs that can be listed without a search.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Repo(RepoId),
    Owner(OwnerId),
    Head(RepoId, &'a Sha),
}

impl Scope<'_> {
    pub fn key(self, job: JobId) -> String {
        let job = job_key(job);
        match self {
            Scope::Repo(repo) => format!("r/{repo}/{job}"),
            Scope::Owner(owner) => format!("p/{}{job}", owner_prefix(owner)),
            Scope::Head(repo, sha) => format!("h/{repo}/{sha}/{job}"),
        }
    }
}

pub fn timeline_key(timeline: &Timeline) -> String {
    format!("{}/{}.", timeline.repo, timeline.id())
}

pub fn commit_key(timeline: &Timeline, depth: u64, commit: &Sha) -> String {
    format!("{}{depth:012}/{commit}", timeline_key(timeline))
}

pub fn outcome_key(timeline: &Timeline, commit: &Sha) -> String {
    format!("{}{commit}", timeline_key(timeline))
}

pub fn series_key(repo: RepoId, id: &str) -> String {
    format!("{repo}/{id}/")
}

pub fn step_key(repo: RepoId, at: Position, series: &str) -> String {
    format!("{repo}/{:012}/{:020}/{series}", at.date.as_second().max(0), at.depth)
}

pub fn chunk_key(repo: RepoId, id: &str, chunk: usize) -> String {
    format!("{}{chunk:08}", series_key(repo, id))
}
