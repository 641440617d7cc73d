//! What someone asks to have measured.

use serde::{Deserialize, Serialize};

use super::Scenario;

/// What is to be measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub suite: String,
    pub base: Option<String>,
    pub filter: Option<String>,
    pub rounds: Option<u32>,
    pub suite_from_head: bool,
    pub calibrate: bool,
    /// One short round, to see that the suite runs.
    pub smoke: bool,
    /// Search the commits from the base to the head.
    pub bisect: bool,
    /// Values picked from the suite's matrix.
    pub axes: Scenario,
    /// Take this many samples of the whole matrix.
    pub explore: Option<u32>,
    /// Only where the matrix spans several rigs, each of which gets a job.
    pub rig: Option<String>,
}

impl Request {
    pub fn of(suite: &str) -> Request {
        Request { suite: suite.to_owned(), ..Request::default() }
    }

    pub fn is_custom(&self) -> bool {
        *self != Request { rig: self.rig.clone(), ..Request::of(&self.suite) }
    }

    /// Whether its result is a table of the head against a base.
    pub fn compares(&self) -> bool {
        !self.calibrate && !self.smoke && !self.bisect && self.explore.is_none()
    }

    /// What its check, gate and history are known by.
    pub fn title(&self) -> String {
        self.rig.as_ref().map_or(self.suite.clone(), |rig| format!("{} ({rig})", self.suite))
    }

    /// A custom run has a name of its own, so that it cannot clear a gate.
    pub fn check_name(&self) -> String {
        let custom = if self.is_custom() { " (custom)" } else { "" };
        format!("benchbot / {}{custom}", self.title())
    }
}
