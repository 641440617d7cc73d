//! How each branch has moved: one point for each measured commit and row, and the steps in them.

mod change_points;
mod query;
mod record;
mod tables;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::query::{
    Suspect, commits, lines, note_noise, outcomes, points, series, series_by_id, suspects,
};
pub use self::record::{Entry, drop_commits, record, record_all};
use crate::bot::ids::{JobId, RepoId};
use crate::model::{Better, Sha, Verdict};

/// One suite on one branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub repo: RepoId,
    pub branch: String,
    pub suite: String,
}

impl Line {
    /// Short, and safe in a key or a URL whatever the branch is called.
    pub fn id(&self) -> String {
        short_hash(&[&self.branch, &self.suite])
    }
}

/// A measured commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    /// How many commits it contains, which orders a line. Dates tie, and can be forged.
    pub depth: u64,
    pub committed_at: Timestamp,
    /// Such as a release's tag.
    pub label: Option<String>,
    pub job: Option<JobId>,
    /// A hash that changes with the rig or the suite.
    pub setup: String,
    /// Where its points are stored. Slots are given in order of arrival, so nothing moves when an
    /// older commit is filled in.
    slot: usize,
}

/// One row through a line's commits, with what is worth knowing without reading its points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The line's id, a dot, and the row's own.
    pub id: String,
    pub group: String,
    pub benchmark: String,
    pub metric: String,
    pub better: Better,
    pub threshold: f64,
    /// Every unit that it has had. A point names its own by position.
    units: Vec<String>,
    /// Of the newest point.
    pub unit: String,
    /// The newest medians in that unit, oldest first.
    pub recent: Vec<f32>,
    pub steps: Vec<Step>,
    pub noise: Option<Noise>,
}

impl Series {
    pub fn unit_of(&self, point: &Point) -> &str {
        self.units.get(point.unit).map_or("", String::as_str)
    }

    pub fn is_worse(&self, change: f64) -> bool {
        (change > 0.0) == (self.better == Better::Lower)
    }
}

/// A row at one commit. Single precision keeps long histories small, and is ample for a chart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "tables::PackedPoint", into = "tables::PackedPoint")]
pub struct Point {
    pub p25: f32,
    pub median: f32,
    pub p75: f32,
    /// Against the run's base, measured beside it.
    pub change: Option<f32>,
    pub verdict: Option<Verdict>,
    unit: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The first commit at the new level.
    pub at: Sha,
    /// The cause lies after `good`, and no later than `bad`.
    pub good: Sha,
    pub bad: Sha,
    /// None where the level before was zero.
    pub change: Option<f64>,
    pub is_worse: bool,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The commit's own paired run called it.
    Paired,
    /// The level of the medians moved, and the paired runs there were unclear.
    Level,
    /// The level moved, but the paired runs there showed no change: it was not the code.
    Machine,
}

/// A row that the recent runs on a rig could seldom decide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    pub inconclusive: usize,
    pub runs: usize,
}

/// Which of a suite's `[[benchmark]]`s ran to their end on a commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    pub build_failed: bool,
}

fn short_hash(parts: &[&str]) -> String {
    let digest = parts.iter().fold(Sha256::new(), |digest, part| {
        digest.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
    });
    hex::encode(&digest.finalize()[..8])
}
