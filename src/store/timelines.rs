//! What history is made of: one point for each measured commit and row, and the steps in them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::bot::ids::{JobId, RepoId};
use crate::model::{Better, RowKey, Sha, Verdict};

/// One suite on one branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    pub repo: RepoId,
    pub branch: String,
    pub suite: String,
}

impl Timeline {
    /// Short, and safe in a key or a URL whatever the branch is called.
    pub fn id(&self) -> String {
        short_hash(&[&self.branch, &self.suite])
    }
}

/// A measured commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MeasuredCommit {
    pub sha: Sha,
    /// How many commits it contains, which orders a timeline. Dates tie, and can be forged.
    pub depth: u64,
    pub committed_at: Timestamp,
    /// Such as a release's tag.
    pub label: Option<String>,
    pub job: Option<JobId>,
    /// The commit that it was measured beside.
    #[serde(default)]
    pub base: Option<Sha>,
    /// By `[[benchmark]]`, a hash of all that sets its level but the code.
    #[serde(default)]
    pub setups: BTreeMap<String, String>,
    /// Format 1 has only this, for the whole suite.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub setup: String,
    /// Where its points are stored. Slots are given in order of arrival, so nothing moves when an
    /// older commit is filled in.
    pub slot: usize,
}

impl MeasuredCommit {
    pub fn setup_of(&self, row: &RowKey) -> &str {
        self.setups.get(&row.group).unwrap_or(&self.setup)
    }
}

/// One row through a timeline's commits, with what is worth knowing without reading its points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The timeline's id, a dot, and the row's own.
    pub id: String,
    #[serde(flatten)]
    pub key: RowKey,
    pub better: Better,
    /// Then no step in it is for the better or the worse.
    #[serde(default)]
    pub direction_unknown: bool,
    pub threshold: f64,
    /// Every unit that it has had. A point names its own by position.
    pub units: Vec<String>,
    /// Of the newest point.
    pub unit: String,
    /// The newest medians in that unit, oldest first.
    pub recent: Vec<f32>,
    pub steps: Vec<ChangePoint>,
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
#[serde(from = "PackedPoint", into = "PackedPoint")]
pub struct Point {
    pub p25: f32,
    pub median: f32,
    pub p75: f32,
    /// Against the run's base, measured beside it.
    pub change: Option<f32>,
    pub verdict: Option<Verdict>,
    pub unit: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangePoint {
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
pub struct CommitStatus {
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    pub build_failed: bool,
}

pub fn short_hash(parts: &[&str]) -> String {
    let digest = parts.iter().fold(Sha256::new(), |digest, part| {
        digest.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
    });
    hex::encode(&digest.finalize()[..8])
}

#[derive(Serialize, Deserialize)]
pub struct TimelineHead {
    pub timeline: Timeline,
    pub slots: usize,
    /// Where the newest commit was measured.
    pub rig: Option<String>,
}

/// A step that has been bisected. Its range can shift as results arrive, so overlap is what counts.
#[derive(Serialize, Deserialize)]
pub struct BisectedStep {
    pub row: RowKey,
    pub after_depth: u64,
    pub up_to_depth: u64,
}

/// p25, median, p75, change, the verdict's initial, and the unit's position.
type PackedPoint = (f32, f32, f32, Option<f32>, char, usize);

const INITIALS: [(char, Verdict); 6] = [
    ('c', Verdict::Changed),
    ('r', Verdict::Regressed),
    ('i', Verdict::Improved),
    ('u', Verdict::Unchanged),
    ('?', Verdict::Inconclusive),
    ('a', Verdict::Added),
];

impl From<PackedPoint> for Point {
    fn from((p25, median, p75, change, initial, unit): PackedPoint) -> Point {
        let verdict = INITIALS.iter().find(|known| known.0 == initial).map(|known| known.1);
        Point { p25, median, p75, change, verdict, unit }
    }
}

impl From<Point> for PackedPoint {
    fn from(point: Point) -> PackedPoint {
        let initial = INITIALS.iter().find(|known| Some(known.1) == point.verdict);
        (
            point.p25,
            point.median,
            point.p75,
            point.change,
            initial.map_or('-', |known| known.0),
            point.unit,
        )
    }
}
