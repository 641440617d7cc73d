//! How history is laid out in the store. Every key starts with the repository and the line.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Commit, Line, Outcome, Point, Series};
use crate::bot::ids::RepoId;
use crate::model::{Sha, Verdict};
use crate::store::{Store, Table};

pub const LINES: Table<Head> = Table::new("history-lines");
/// Then by depth and commit.
pub const COMMITS: Table<Commit> = Table::new("history-commits");
/// Then by commit.
pub const OUTCOMES: Table<Outcome> = Table::new("history-outcomes");
/// Then by row.
pub const SERIES: Table<Series> = Table::new("history-series");
/// Then by row and first slot. A series is a few long reads, and a new point one short write.
pub const POINTS: Table<Vec<Option<Point>>> = Table::new("history-points");
pub const SLOTS_PER_CHUNK: usize = 128;

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub line: Line,
    pub slots: usize,
    /// Where the newest commit was measured.
    pub rig: Option<String>,
}

/// p25, median, p75, change, the verdict's initial, and the unit's position.
pub type PackedPoint = (f32, f32, f32, Option<f32>, char, usize);

const INITIALS: [(char, Verdict); 5] = [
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

pub fn line_key(line: &Line) -> String {
    format!("{}/{}.", line.repo, line.id())
}

pub fn commit_key(line: &Line, commit: &Commit) -> String {
    format!("{}{:012}/{}", line_key(line), commit.depth, commit.sha)
}

pub fn outcome_key(line: &Line, commit: &Sha) -> String {
    format!("{}{commit}", line_key(line))
}

pub fn series_key(repo: RepoId, id: &str) -> String {
    format!("{repo}/{id}/")
}

pub fn chunk_key(repo: RepoId, id: &str, chunk: usize) -> String {
    format!("{}{chunk:08}", series_key(repo, id))
}

pub fn values<T: serde::de::DeserializeOwned>(
    store: &Store,
    table: &Table<T>,
    prefix: &str,
) -> Result<Vec<T>> {
    store.scan(table, prefix).map(|entry| Ok(entry?.1)).collect()
}

/// A series' points, by slot.
pub fn slots(store: &Store, repo: RepoId, id: &str) -> Result<Vec<Option<Point>>> {
    let (prefix, mut slots) = (series_key(repo, id), Vec::new());
    for entry in store.scan(&POINTS, &prefix) {
        let (key, chunk) = entry?;
        slots.resize(key[prefix.len()..].parse::<usize>()? * SLOTS_PER_CHUNK, None);
        slots.extend(chunk);
    }
    Ok(slots)
}
