//! Reasons to doubt a run, each with its cause and a next step.

use serde::{Deserialize, Serialize};

/// The sentences are stored with the run, so that an old run file needs no old code to explain it.
/// They are our own words: a benchmark's name is only ever in `groups`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caveat {
    /// Such as `steal` or `too_short`.
    pub kind: String,
    /// The `[[benchmark]]`s concerned. Empty when it is the whole run.
    pub groups: Vec<String>,
    pub cause: String,
    pub next_step: String,
}
