//! Adding commits to a timeline, and taking them out. Steps are found here, so that reading is quick.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;

use super::{CommitStatus, MeasuredCommit, Point, Series, Timeline, change_points, query};
use crate::bot::ids::JobId;
use crate::model::{FailureStage, Row, RunFile, Sha, Side, Verdict};
use crate::store::tables::{COMMITS, OUTCOMES, POINTS, SERIES, SLOTS_PER_CHUNK, TIMELINES};
use crate::store::timelines::{TimelineHead, short_hash};
use crate::store::{Batch, Store, tables};
use crate::sync::blocking;

/// Bounds a timeline whose benchmarks have new names at every run. Later names are left out.
const MAX_SERIES: usize = 20_000;

/// A new commit is analysed with so many before it. The steps among the older half stay as they are.
const LOOK_BACK: usize = 500;

/// Each change reads a timeline and writes it back.
static WRITING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// What a run file does not say of its head commit. [`MeasuredCommit`] explains the fields.
#[derive(Clone, Debug)]
pub struct CommitInfo {
    pub depth: u64,
    pub committed_at: Timestamp,
    pub job: Option<JobId>,
    pub setups: BTreeMap<String, String>,
}

/// Records each run's head, in any order of commits. A commit measured again keeps the later run.
pub async fn record(
    store: &Store,
    timeline: &Timeline,
    runs: Vec<(CommitInfo, RunFile)>,
) -> Result<()> {
    change(store, timeline, move |edit| edit.add(&runs)).await
}

/// Gives the commits of format 1 that have the hash `setup` the `setups` that it stood for.
pub async fn name_setups(
    store: &Store,
    timeline: &Timeline,
    setup: String,
    setups: BTreeMap<String, String>,
) -> Result<()> {
    change(store, timeline, move |mut edit| {
        for commit in edit.commits.iter_mut().filter(|commit| commit.setup == setup) {
            commit.setups.clone_from(&setups);
            edit.batch.put(&COMMITS, &tables::commit_key(&edit.head.timeline, commit), commit)?;
        }
        Ok(edit.batch)
    })
    .await
}

/// Forgets commits that a force-push removed. With its last commit, the timeline goes too.
pub async fn drop_commits(store: &Store, timeline: &Timeline, gone: &[Sha]) -> Result<()> {
    let gone: HashSet<Sha> = gone.iter().cloned().collect();
    change(store, timeline, move |edit| edit.remove(&gone)).await
}

async fn change(
    store: &Store,
    timeline: &Timeline,
    how: impl FnOnce(Edit) -> Result<Batch> + Send + 'static,
) -> Result<()> {
    let _alone = WRITING.lock().await;
    let (reader, timeline) = (store.clone(), timeline.clone());
    store.commit(blocking(move || how(Edit::open(reader, timeline)?)).await?).await
}

struct Edit {
    store: Store,
    head: TimelineHead,
    commits: Vec<MeasuredCommit>,
    series: BTreeMap<String, Series>,
    batch: Batch,
}

/// Of one series: each slot's new point.
type NewPoints = HashMap<usize, Point>;

impl Edit {
    fn open(store: Store, timeline: Timeline) -> Result<Edit> {
        let commits = query::commits(&store, &timeline)?;
        let series =
            query::series(&store, &timeline)?.into_iter().map(|series| (series.id.clone(), series));
        let head = store.get(&TIMELINES, &tables::timeline_key(&timeline))?;
        let head = head.unwrap_or(TimelineHead { timeline, slots: 0, rig: None });
        Ok(Edit { head, commits, series: series.collect(), store, batch: Batch::default() })
    }

    fn add(mut self, runs: &[(CommitInfo, RunFile)]) -> Result<Batch> {
        let mut fresh: HashMap<String, NewPoints> = HashMap::new();
        let mut written = BTreeSet::new();
        for (entry, run) in runs {
            let slot = self.add_commit(entry, run)?;
            written.insert(slot);
            for row in &run.rows {
                if let Some((id, point)) = self.point(row) {
                    fresh.entry(id).or_default().insert(slot, point);
                }
            }
        }
        let first = self.commits.iter().position(|commit| written.contains(&commit.slot));
        self.finish(&written, fresh, first.unwrap_or(0).saturating_sub(LOOK_BACK))
    }

    fn add_commit(&mut self, entry: &CommitInfo, run: &RunFile) -> Result<usize> {
        let (timeline, sha) = (&self.head.timeline, &run.head.sha);
        let earlier = self.commits.iter().position(|commit| commit.sha == *sha);
        let earlier = earlier.map(|index| self.commits.remove(index));
        if let Some(earlier) = &earlier {
            self.batch.remove(&COMMITS, &tables::commit_key(timeline, earlier));
        }
        let commit = MeasuredCommit {
            sha: sha.clone(),
            depth: entry.depth,
            committed_at: entry.committed_at,
            label: run.head.label.clone().filter(|label| *label != timeline.branch),
            job: entry.job,
            base: Some(run.base.sha.clone()),
            setups: entry.setups.clone(),
            setup: String::new(),
            slot: earlier.map_or(self.head.slots, |earlier| earlier.slot),
        };
        self.batch.put(&COMMITS, &tables::commit_key(timeline, &commit), &commit)?;
        self.batch.put(&OUTCOMES, &tables::outcome_key(timeline, sha), &outcome(run))?;
        let place =
            self.commits.partition_point(|other| (other.depth, &other.sha) < (entry.depth, sha));
        if place == self.commits.len() {
            self.head.rig.clone_from(&run.rig.name);
        }
        let slot = commit.slot;
        self.head.slots = self.head.slots.max(slot + 1);
        self.commits.insert(place, commit);
        Ok(slot)
    }

    /// The row's series, which is made if it is new, and its point.
    fn point(&mut self, row: &Row) -> Option<(String, Point)> {
        let head = row.head.as_ref().filter(|_| row.verdict != Some(Verdict::Failed))?;
        let single = |value: f64| Some(value as f32).filter(|value| value.is_finite());
        let (p25, median, p75) = (single(head.p25)?, single(head.median)?, single(head.p75)?);
        let id = format!("{}.{}", self.head.timeline.id(), short_hash(&row.key.names()));
        if self.series.len() >= MAX_SERIES && !self.series.contains_key(&id) {
            return None;
        }
        let series = self.series.entry(id.clone()).or_insert_with(|| Series {
            id: id.clone(),
            key: row.key.clone(),
            better: row.better,
            direction_unknown: false,
            threshold: row.threshold,
            units: Vec::new(),
            unit: String::new(),
            recent: Vec::new(),
            steps: Vec::new(),
            noise: None,
        });
        series.key.clone_from(&row.key);
        series.direction_unknown = row.direction_unknown;
        (series.better, series.threshold) = (row.better, row.threshold);
        let unit = series.units.iter().position(|unit| *unit == row.unit).unwrap_or_else(|| {
            series.units.push(row.unit.clone());
            series.units.len() - 1
        });
        let change = row.change.and_then(single);
        Some((id, Point { p25, median, p75, change, verdict: row.verdict, unit }))
    }

    fn remove(mut self, gone: &HashSet<Sha>) -> Result<Batch> {
        let mut emptied = BTreeSet::new();
        for commit in self.commits.extract_if(.., |commit| gone.contains(&commit.sha)) {
            self.batch.remove(&COMMITS, &tables::commit_key(&self.head.timeline, &commit));
            self.batch.remove(&OUTCOMES, &tables::outcome_key(&self.head.timeline, &commit.sha));
            emptied.insert(commit.slot);
        }
        self.finish(&emptied, HashMap::new(), 0)
    }

    /// Gives each of the `written` slots its fresh point or none, in every series. The commits before
    /// number `start` need not be read.
    fn finish(
        mut self,
        written: &BTreeSet<usize>,
        mut fresh: HashMap<String, NewPoints>,
        start: usize,
    ) -> Result<Batch> {
        for (id, series) in std::mem::take(&mut self.series) {
            let fresh = fresh.remove(&id).unwrap_or_default();
            self.rewrite(series, written, &fresh, start)?;
        }
        let key = tables::timeline_key(&self.head.timeline);
        match self.commits.is_empty() {
            true => self.batch.remove(&TIMELINES, &key),
            false => self.batch.put(&TIMELINES, &key, &self.head)?,
        }
        Ok(self.batch)
    }

    fn rewrite(
        &mut self,
        mut series: Series,
        written: &BTreeSet<usize>,
        fresh: &NewPoints,
        start: usize,
    ) -> Result<()> {
        let repo = self.head.timeline.repo;
        let first_slot =
            self.commits[start..].iter().map(|commit| commit.slot).filter(|_| start > 0).min();
        let mut slots = query::slots(&self.store, repo, &series.id, first_slot.unwrap_or(0))?;
        slots.resize(self.head.slots, None);
        let mut changed = BTreeSet::new();
        for &slot in written {
            let point = fresh.get(&slot).copied();
            if std::mem::replace(&mut slots[slot], point) != point {
                changed.insert(slot / SLOTS_PER_CHUNK);
            }
        }
        if changed.is_empty() && fresh.is_empty() {
            return Ok(());
        }
        for (index, chunk) in
            slots.chunks(SLOTS_PER_CHUNK).enumerate().filter(|(index, _)| changed.contains(index))
        {
            let key = tables::chunk_key(repo, &series.id, index);
            match chunk.iter().any(Option::is_some) {
                true => self.batch.put(&POINTS, &key, &chunk.to_vec())?,
                false => self.batch.remove(&POINTS, &key),
            }
        }
        let track: Vec<(&MeasuredCommit, Point)> = self.commits[start..]
            .iter()
            .filter_map(|commit| Some((commit, slots[commit.slot]?)))
            .collect();
        // A row that few commits have needs its older points too.
        if start > 0 && track.len() <= LOOK_BACK / 2 {
            return self.rewrite(series, written, fresh, 0);
        }
        let key = tables::series_key(repo, &series.id);
        if track.is_empty() {
            self.batch.remove(&SERIES, &key);
            return Ok(());
        }
        let half = self.commits.get(start + LOOK_BACK / 2).filter(|_| start > 0);
        let settled =
            track.partition_point(|(commit, _)| half.is_some_and(|it| commit.depth < it.depth));
        change_points::digest(&mut series, &track, (start > 0).then_some(settled));
        self.batch.put(&SERIES, &key, &series)
    }
}

/// Only the head's own failures count: its base has an outcome of its own.
fn outcome(run: &RunFile) -> CommitStatus {
    let own = || run.failures.iter().filter(|failure| failure.side != Some(Side::Base));
    let failed_rows =
        run.rows.iter().filter(|row| row.verdict == Some(Verdict::Failed) && row.head.is_none());
    let failed: BTreeSet<&String> = own()
        .filter_map(|failure| failure.group.as_ref())
        .chain(failed_rows.map(|row| &row.key.group))
        .collect();
    let ran: BTreeSet<&String> =
        run.rows.iter().filter(|row| row.head.is_some()).map(|row| &row.key.group).collect();
    CommitStatus {
        passed: ran.difference(&failed).copied().cloned().collect(),
        build_failed: own().any(|failure| failure.stage == FailureStage::Build),
        failed: failed.into_iter().cloned().collect(),
    }
}
