//! Why a row changed, as far as a profile of both sides shows it.

use serde::{Deserialize, Serialize};

use super::{RowKey, Sides};

/// A function that explains part of a row's change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub function: String,
    /// In the repository: at the head or, if the function is gone, at the base.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Its own time, with that of the libraries it calls, in the profile's `unit`.
    pub base: f64,
    pub head: f64,
    /// `head - base`, as a fraction of the base's total time.
    pub change: f64,
    pub interval: [f64; 2],
    /// Its share of the row's change. Negative if it changed the other way.
    pub share: f64,
    pub edit: Option<Edit>,
    /// What it calls, where most of its change lies there.
    pub callee: Option<String>,
    /// Its times include the project's untouched functions that it calls.
    pub with_callees: bool,
}

/// What the head did to a function's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Touched,
    New,
    Gone,
}

/// What else was learnt by profiling a row, whose `causes` are on the row itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    #[serde(flatten)]
    pub key: RowKey,
    /// `ns` or `count`.
    pub unit: String,
    /// Sentences on the change that the causes do not explain, and on what the profile lacked.
    pub notes: Vec<String>,
    /// The call tree, each call before those that it makes. Empty if profiling failed.
    pub calls: Vec<CallNode>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallNode {
    pub function: String,
    pub depth: usize,
    /// With all that it calls.
    #[serde(flatten)]
    pub time: Sides<f64>,
}

impl CallNode {
    /// These stand as functions at the top of the tree, for the time that lies outside all stacks.
    pub const KERNEL: &str = "[kernel]";
    pub const WAITING: &str = "[waiting]";
}
