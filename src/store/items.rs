//! The server's work in progress: what is yet to be decided or sent, and what GitHub has so far.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::bot::event::Event;
use crate::bot::gate::Gate;
use crate::bot::ids::{JobId, OwnerId};
use crate::config::Mistake;
use crate::model::Sha;

/// An event that is yet to be decided on.
#[derive(Serialize, Deserialize)]
pub struct InboxItem {
    pub owner: OwnerId,
    pub event: Event,
    pub due: Timestamp,
    /// The GUID of the webhook that brought it.
    pub delivery: Option<String>,
    /// It does not wait behind the pull request's other events.
    pub urgent: bool,
}

impl InboxItem {
    /// One that no webhook brought.
    pub fn new(owner: OwnerId, event: Event, due: Timestamp) -> InboxItem {
        InboxItem { owner, event, due, delivery: None, urgent: false }
    }
}

/// Something on GitHub that is yet to be brought up to date.
#[derive(Serialize, Deserialize)]
pub struct OutboxItem {
    pub owner: OwnerId,
    pub action: OutboxAction,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutboxAction {
    /// Its comments and check, as the job is by then, so that pending edits merge.
    Job(JobId),
    Label,
    Record(JobId),
    Prune {
        branch: String,
    },
    PostFinding(JobId),
    Reply {
        number: u64,
        text: String,
    },
    Acknowledge {
        comment: u64,
    },
    Gate {
        number: u64,
        gate: Gate,
    },
    SetupCheck {
        head: Sha,
        mistakes: Vec<Mistake>,
    },
}

/// What GitHub has of one comment or check.
#[derive(Default, Serialize, Deserialize)]
pub struct Posted {
    pub id: Option<u64>,
    /// Of what was last written, so that nothing is written twice. Empty while that is unknown.
    pub digest: String,
    pub unconfirmed: Option<PendingWrite>,
    /// For a completed check, its `external_id`.
    pub completed_as: Option<String>,
}

/// A write that was begun, and whose end is unknown.
#[derive(Serialize, Deserialize)]
pub struct PendingWrite {
    /// Of what it would make, if it makes something new.
    pub makes: Option<String>,
    /// If a crash cut it off, GitHub may go on with it until then.
    pub lands_by: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Labels {
    pub maybe_on: BTreeSet<String>,
    pub surely_on: Option<String>,
}
