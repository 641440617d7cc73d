//! What history is made of: one point for each measured commit and row, and the steps in them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::bot::ids::{JobId, RepoId};
use crate::model::{Better, Finding, RowKey, Sha, Verdict, version};

/// One suite on one branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timeline {
    pub repo: RepoId,
    pub branch: String,
    pub suite: String,
}

/// Stands in a suite's place for results that were measured elsewhere.
pub const INSERTED: &str = "inserted results";

impl Timeline {
    pub fn is_inserted(&self) -> bool {
        self.suite == INSERTED
    }

    pub fn series_id(&self, row: &RowKey) -> String {
        format!("{}.{}", self.id(), row_id(row))
    }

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
    /// An inserted result's commit may be unknown, so there it is made from the date.
    pub depth: u64,
    pub committed_at: Timestamp,
    #[serde(default)]
    pub about: About,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub causes: Causes,

    /// Its tag, in the timeline of releases.
    pub label: Option<String>,
    pub job: Option<JobId>,
    /// The commit that it was measured beside.
    #[serde(default)]
    pub base: Option<Sha>,
    /// By `[[benchmark]]`, a hash of all that sets its level but the code.
    #[serde(default)]
    pub setups: BTreeMap<String, String>,
    /// Where its points are stored. Slots are given in order of arrival, so nothing moves when an
    /// older commit is filled in.
    pub slot: usize,
}

/// What people know a commit by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub title: String,
    pub pull: Option<u64>,
    /// The first.
    pub parent: Option<Sha>,
}

/// By [`row_id`], the functions that explain most of the row's change.
pub type Causes = BTreeMap<String, Vec<String>>;

pub fn row_id(row: &RowKey) -> String {
    short_hash(&row.names())
}

impl MeasuredCommit {
    /// Releases go by version, since one for an old branch can come after a newer one.
    pub fn order(&self) -> (Option<Vec<u64>>, u64) {
        (self.label.as_deref().and_then(version).map(|(numbers, _)| numbers), self.depth)
    }

    pub fn position(&self) -> Position {
        Position { depth: self.depth, date: self.committed_at }
    }

    /// None if it is not known.
    pub fn setup_of(&self, row: &RowKey) -> Option<&String> {
        self.setups.get(&row.group)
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
    /// The newest levels in that unit, oldest first.
    pub recent: Vec<f32>,
    pub steps: Vec<ChangePoint>,
    pub noise: Option<Noise>,
    /// The suite no longer has the row.
    #[serde(default)]
    pub is_gone: bool,
    #[serde(default)]
    pub newest: Position,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<Search>,
}

/// Of a commit in its timeline.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    pub depth: u64,
    pub date: Timestamp,
}

/// What a bisection showed of one row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub job: JobId,
    pub after_depth: u64,
    pub up_to_depth: u64,
    /// None if it could not tell.
    pub is_real: Option<bool>,
}

impl Series {
    pub fn unit_of(&self, point: &Point) -> &str {
        self.units.get(point.unit).map_or("", String::as_str)
    }

    pub fn is_worse(&self, rise: f64) -> bool {
        (rise > 0.0) == (self.better == Better::Lower)
    }

    /// A step's range narrows as commits are filled in, so any search around it counts. That the
    /// ends of a search agree says nothing of a call between them.
    pub fn search_of(&self, step: &ChangePoint) -> Option<&Search> {
        let depth = step.position.depth;
        self.searches.iter().rfind(|search| {
            let is_inside = depth < search.up_to_depth && step.evidence == Evidence::Paired;
            step.is_worse
                && (search.after_depth + 1..=search.up_to_depth).contains(&depth)
                && !(is_inside && search.is_real == Some(false))
        })
    }
}

/// A row at one commit. Single precision keeps long histories small, and is ample for a band.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "PackedPoint", into = "PackedPoint")]
pub struct Point {
    pub p25: f32,
    pub median: f64,
    pub p75: f32,
    /// Against the run's base, measured beside it.
    pub change: Option<f32>,
    /// Half the width of that change's interval, on the log scale. Format 1 has none.
    pub margin: Option<f32>,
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
    /// On a log scale that goes on through zero. Where values are below zero, its sign is not the change's.
    pub rise: f64,
    /// How far that may be off.
    pub margin: f64,
    pub is_worse: bool,
    pub evidence: Evidence,
    /// Of `at`.
    pub position: Position,
    /// None if it does not move the level, as the paired runs or a bisection do not bear it out.
    pub standing: Option<Standing>,
}

/// What has become of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// How much of the size of its rise is left. Zero once it is undone.
    pub left: f64,
    /// Part of it was undone, and the rest may be noise.
    pub is_unclear: bool,
    /// It took back the gain of the commit before it.
    pub is_rebound: bool,
}

impl ChangePoint {
    /// On the log scale, so that a halving is as large as a doubling.
    pub fn log_size(&self) -> f64 {
        self.change.map_or(f64::INFINITY, |change| change.max(-1.0).ln_1p().abs())
    }

    /// What is left of its change. Of one to zero or across it, that is all or nothing.
    pub fn remaining(&self) -> Option<f64> {
        match (self.standing?.left, self.change) {
            (0.0, _) => Some(0.0),
            (left, Some(change)) if (self.log_size() - self.rise.abs()).abs() < 1.0 => {
                Some((change.signum() * left).exp_m1())
            }
            (_, change) => change,
        }
    }

    pub fn stands(&self) -> bool {
        self.standing.is_some_and(|standing| standing.left > 0.0)
    }

    pub fn is_unclear(&self) -> bool {
        self.standing.is_some_and(|standing| standing.is_unclear)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// The commit's own paired run called it.
    Paired,
    /// The level of the medians moved, and the paired runs there allow that, but called nothing.
    Level,
    /// The level moved, but the paired runs there rule that out: it was not the code.
    Machine,
    /// Many paired runs that each called nothing add up to it.
    Drift,
    /// The level of inserted results moved.
    Unpaired,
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

/// What the bisection of a step found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bisected {
    pub finding: Finding,
    /// The rest is of the commit, if one was found.
    pub committed_at: Option<Timestamp>,
    pub about: About,
    pub causes: Causes,
}

/// How far a repository's inserted results have been entered in timelines.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ResultIndex {
    pub last: u64,
    /// The metadata keys that tell one series from another.
    pub axes: BTreeSet<String>,
    /// The latest keys that had two values on one commit: a hash of the three, and the commit.
    pub clashes: Vec<(String, Sha)>,
}

/// A step that has been bisected. Its range can shift as results arrive, so overlap is what counts.
#[derive(Serialize, Deserialize)]
pub struct BisectedStep {
    pub row: RowKey,
    pub after_depth: u64,
    pub up_to_depth: u64,
}

/// p25, median, p75, change, the verdict's initial, the unit's position, and the margin.
#[derive(Serialize, Deserialize)]
struct PackedPoint(f32, f64, f32, Option<f32>, char, usize, #[serde(default)] Option<f32>);

const INITIALS: [(char, Verdict); 6] = [
    ('c', Verdict::Changed),
    ('r', Verdict::Regressed),
    ('i', Verdict::Improved),
    ('u', Verdict::Unchanged),
    ('?', Verdict::Inconclusive),
    ('a', Verdict::Added),
];

impl From<PackedPoint> for Point {
    fn from(PackedPoint(p25, median, p75, change, initial, unit, margin): PackedPoint) -> Point {
        let verdict = INITIALS.iter().find(|known| known.0 == initial).map(|known| known.1);
        Point { p25, median, p75, change, margin, verdict, unit }
    }
}

impl From<Point> for PackedPoint {
    fn from(point: Point) -> PackedPoint {
        let initial = INITIALS.iter().find(|known| Some(known.1) == point.verdict);
        PackedPoint(
            point.p25,
            point.median,
            point.p75,
            point.change,
            initial.map_or('-', |known| known.0),
            point.unit,
            point.margin,
        )
    }
}
