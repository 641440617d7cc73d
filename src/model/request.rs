//! What someone asks to have measured, in a comment, a schedule or a terminal.

use serde::{Deserialize, Serialize};

use super::{RowKey, Scenario};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// The suite's name.
    pub suite: String,
    pub kind: JobKind,
    /// The base as it was named. Without one, it is the merge base.
    pub base: Option<String>,
    /// Names, globs or parts of names for the benchmarks to measure, one on each line.
    pub filter: Option<String>,
    /// Exactly this many rounds, whatever `max_rounds` and `budget` say. `timeout` still holds.
    pub rounds: Option<u32>,
    /// The suite's file is the pull request's own.
    pub suite_from_head: bool,
    /// One short round, to see that the suite runs.
    pub smoke: bool,
    /// Values picked from the suite's matrix.
    pub axes: Scenario,
    /// The bot sets it only where the matrix spans several rigs, each of which gets a job.
    pub rig: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    /// The head against the base.
    #[default]
    Compare,
    /// The head against itself, to learn how small a change each mode can see.
    Calibrate,
    /// Samples of the head's matrix. The base counts only where the suite compares with the last
    /// release, and must then be that release.
    Explore { samples: u32 },
    /// A search of the commits from the base to the head. Without a `row`, the ends show which to follow.
    Bisect { row: Option<RowKey> },
}

impl Request {
    /// A comparison of the whole suite.
    pub fn of(suite: &str) -> Request {
        Request { suite: suite.to_owned(), ..Request::default() }
    }

    pub fn is_bisection(&self) -> bool {
        matches!(self.kind, JobKind::Bisect { .. })
    }
}
