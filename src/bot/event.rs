//! What can happen to a pull request, or to a repository's own work.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::command::Command;
use super::ids::{JobId, User};
use super::job::{Job, JobOutcome, Phase, QueuePlace};
use crate::model::{Request, RowKey, Sha};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A command from a comment or review, or the reply to one that could not be read.
    Said {
        act: Act,
        command: Result<Command, String>,
    },
    Labelled {
        act: Act,
        label: String,
    },
    Unlabelled {
        act: Act,
        label: String,
    },
    Clicked {
        act: Act,
        button: Button,
        job: JobId,
        request: Request,
    },
    /// Needs no look-up, so who pushed is on record before anything that follows is decided.
    Pushed {
        before: Option<Sha>,
        after: Sha,
        by: Option<User>,
        at: Timestamp,
    },
    Merged {
        author: User,
    },
    /// A merge queue has made a commit of the pull request and those ahead of it.
    Grouped {
        head: Sha,
        /// The commit that it was put on top of.
        base: Sha,
    },
    /// That commit has been merged, or given up.
    Ungrouped(Sha),
    /// Another pull request has come to have the same head, or has ceased to.
    Rivalled,
    /// Something changed; GitHub is asked what.
    Changed,
    /// A bake time may be over, or a schedule may be due.
    Due,
    /// A rig is free for this job.
    Offered(JobId),
    Rig(JobId, RigEvent),
    /// A cancel through the API.
    Withdrawn {
        job: JobId,
        by: User,
    },
    Repo(RepoEvent),
    /// The App was suspended or removed, or the pull request no longer exists.
    Unreachable,
    /// Handling a command kept failing, and the server has stopped retrying.
    GaveUp {
        act: Act,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RigEvent {
    Placed(QueuePlace),
    Progressed(Phase),
    Measured {
        outcome: JobOutcome,
        took: Duration,
    },
    /// The job lost its rig through no fault of the code.
    SetBack(Setback),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RepoEvent {
    Pushed {
        branch: String,
        after: Sha,
    },
    Tagged(String),
    Submitted(User, Box<Submission>),
    /// This scheduled job's base failed.
    PairAgain(Box<Job>),
    Suspected(Box<SuspectedStep>),
}

/// A row of a scheduled suite seems to have got worse between two commits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuspectedStep {
    pub branch: String,
    pub request: Request,
    pub good: Sha,
    pub bad: Sha,
    pub row: RowKey,
}

/// An ad-hoc run. `head` and `base` are as for `base=` in a comment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    /// A double click sends a form twice, so the second request gets the job that the first one made.
    #[serde(default)]
    pub is_once: bool,
    pub suite: Option<String>,
    pub head: String,
    pub base: Option<String>,
}

impl Event {
    pub fn act(&self) -> Option<&Act> {
        match self {
            Event::Said { act, .. }
            | Event::Labelled { act, .. }
            | Event::Unlabelled { act, .. }
            | Event::Clicked { act, .. } => Some(act),
            _ => None,
        }
    }

    /// Such events may overtake others, so that a slow fetch never holds up a cancel.
    pub fn stops_jobs(&self) -> bool {
        matches!(
            self,
            Event::Said { command: Ok(Command::Cancel { .. }), .. }
                | Event::Clicked { button: Button::Cancel, .. }
                | Event::Unreachable
        )
    }
}

/// Something a person did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Act {
    pub by: User,
    pub order: Order,
    pub about: About,
}

/// What an act itself says about the commit that the person had in mind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum About {
    /// A comment: nothing.
    Unnamed,
    /// A label: the head at that instant, which the person may not have seen.
    HeadThen(Sha),
    /// A review or a button: this very commit.
    Commit(Sha),
    /// GitHub's "Re-run": the commit's checks. It may be meant for other CI, so it approves nothing.
    Checks(Sha),
}

/// Deliveries come out of order and are retried, so acts carry their own order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub comment: Option<u64>,
    /// The latest moment at which it can have been done.
    pub at: Timestamp,
    pub arrival: u64,
}

impl Order {
    pub fn is_before(self, other: Order) -> bool {
        match (self.comment, other.comment) {
            (Some(ours), Some(theirs)) if ours != theirs => ours < theirs,
            _ => (self.at, self.arrival) < (other.at, other.arrival),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Button {
    Approve,
    Cancel,
    Rerun,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setback {
    ServerRestarted,
    /// Idle work gave way, or a bisection has had its turn.
    Yielded,
    /// No capacity, quota or budget yet.
    MustWait {
        reason: String,
        retry_after: Duration,
    },
    RigFailed(String),
    /// Trying again cannot help.
    RigRefused(String),
}
