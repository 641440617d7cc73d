//! One change to a timeline. Steps are found here, so that reading is quick.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::pairs::log_of;
use super::{Evidence, MeasuredCommit, Point, Series, Timeline, query, steps};
use crate::model::{Row, Sha, Verdict};
use crate::store::tables::{
    COMMITS, OUTCOMES, POINTS, SERIES, SLOTS_PER_CHUNK, STEP_INDEX, TIMELINES,
};
use crate::store::timelines::TimelineHead;
use crate::store::{Batch, Store, tables};
use crate::sync::{blocking, release_memory};

/// Bounds a timeline whose benchmarks have new names at every run. Later names are left out.
const MAX_SERIES: usize = 20_000;

/// A new commit is analysed with so many before it. The steps among the older half stay as they are.
const LOOK_BACK: usize = 500;

/// Series are written as they are done, so that a large timeline is never all in memory.
const BYTES_AT_A_TIME: usize = 256 << 10;

/// Each change reads a timeline and writes it back.
static WRITING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// A commit is written before its points, and removed after them. So a crash leaves at worst a commit
/// that lacks some points, and making the change again completes it.
pub async fn change(
    store: &Store,
    timeline: &Timeline,
    how: impl FnOnce(&mut Edit) -> Result<()> + Send + 'static,
) -> Result<()> {
    let _alone = WRITING.lock().await;
    let (reader, timeline) = (store.clone(), timeline.clone());
    let batch = blocking(move || {
        let mut edit = Edit::open(reader, timeline)?;
        how(&mut edit)?;
        edit.finish().inspect(|_| release_memory())
    });
    store.commit(batch.await?).await
}

pub struct Edit {
    store: Store,
    pub head: TimelineHead,
    pub commits: Vec<MeasuredCommit>,
    series: BTreeMap<String, Series>,
    /// Written before the series.
    pub batch: Batch,
    /// Written after the series.
    removals: Batch,
    /// By series, then slot.
    fresh: HashMap<String, HashMap<usize, Point>>,
    /// The slots that keep no point but a fresh one.
    emptied: BTreeSet<usize>,
    /// The lowest depth at which a point came or went.
    changed_from: u64,
    /// The series that have changed apart from their points, and whether their steps may have.
    touched: HashMap<String, bool>,
}

impl Edit {
    fn open(store: Store, timeline: Timeline) -> Result<Edit> {
        let commits = query::commits(&store, &timeline)?;
        let series =
            query::series(&store, &timeline)?.into_iter().map(|series| (series.id.clone(), series));
        let head = store.get(&TIMELINES, &tables::timeline_key(&timeline))?;
        let head = head.unwrap_or(TimelineHead { timeline, slots: 0, rig: None });
        let (batch, removals, fresh, emptied, touched) = Default::default();
        let (series, changed_from) = (BTreeMap::from_iter(series), u64::MAX);
        Ok(Edit {
            store,
            head,
            commits,
            series,
            batch,
            removals,
            fresh,
            emptied,
            changed_from,
            touched,
        })
    }

    /// Gives the commit a slot and a place, and returns the place. It replaces one of the same id.
    pub fn put_commit(&mut self, mut commit: MeasuredCommit) -> Result<usize> {
        commit.slot = self.head.slots;
        if let Some(earlier) = self.commits.iter().rposition(|other| other.sha == commit.sha) {
            let earlier = self.commits.remove(earlier);
            self.batch.remove(&COMMITS, &self.key(&earlier));
            commit.slot = earlier.slot;
        }
        self.head.slots = self.head.slots.max(commit.slot + 1);
        self.batch.put(&COMMITS, &self.key(&commit), &commit)?;
        self.changed_from = self.changed_from.min(commit.depth);
        let place = self
            .commits
            .partition_point(|other| (other.order(), &other.sha) < (commit.order(), &commit.sha));
        self.commits.insert(place, commit);
        Ok(place)
    }

    pub fn amend_commits(&mut self, amend: impl Fn(&mut MeasuredCommit)) -> Result<()> {
        self.commits.iter_mut().for_each(amend);
        self.commits.sort_by_cached_key(MeasuredCommit::order);
        for commit in &self.commits {
            self.batch.put(&COMMITS, &self.key(commit), commit)?;
        }
        self.amend_series(|_| true);
        Ok(())
    }

    fn key(&self, commit: &MeasuredCommit) -> String {
        tables::commit_key(&self.head.timeline, commit.depth, &commit.sha)
    }

    /// Forgets the points that the commit at `place` had.
    pub fn empty(&mut self, place: usize) {
        self.emptied.insert(self.commits[place].slot);
    }

    /// Makes the row's series too, if it is new.
    pub fn put_point(&mut self, place: usize, row: &Row) -> Option<()> {
        let head = row.head.as_ref().filter(|_| row.verdict != Some(Verdict::Failed))?;
        let single = |value: f64| Some(value as f32).filter(|value| value.is_finite());
        let (p25, median, p75) = (single(head.p25)?, head.median, single(head.p75)?);
        let id = self.head.timeline.series_id(&row.key);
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
            // Until a run of the newest commit has it.
            is_gone: true,
            newest: Default::default(),
            searches: Vec::new(),
        });
        series.key.clone_from(&row.key);
        series.direction_unknown = row.direction_unknown;
        (series.better, series.threshold) = (row.better, row.threshold);
        series.newest = series.newest.max(self.commits[place].position());
        let unit = series.units.iter().position(|unit| *unit == row.unit).unwrap_or_else(|| {
            series.units.push(row.unit.clone());
            series.units.len() - 1
        });
        let width = |[low, high]: [f64; 2]| Some(log_of(Some(high))? - log_of(Some(low))?);
        let margin = row.interval.and_then(width).and_then(|width| single(width / 2.0));
        let (change, verdict) = (row.change.and_then(single), row.verdict);
        let point = Point { p25, median, p75, change, margin, verdict, unit };
        self.fresh.entry(id).or_default().insert(self.commits[place].slot, point);
        Some(())
    }

    /// `is_gone` gives None for a series of which it knows nothing new.
    pub fn retire(&mut self, is_gone: impl Fn(&Series) -> Option<bool>) {
        for series in self.series.values_mut() {
            if is_gone(series) == Some(!series.is_gone) {
                series.is_gone = !series.is_gone;
                self.touched.entry(series.id.clone()).or_default();
            }
        }
    }

    pub fn remove(&mut self, is_gone: impl Fn(&Sha) -> bool) {
        for commit in Vec::from_iter(self.commits.extract_if(.., |commit| is_gone(&commit.sha))) {
            self.removals.remove(&COMMITS, &self.key(&commit));
            self.removals.remove(&OUTCOMES, &tables::outcome_key(&self.head.timeline, &commit.sha));
            self.emptied.insert(commit.slot);
            self.changed_from = 0;
        }
    }

    /// Finds the steps anew of each series that `amend` says it changed.
    pub fn amend_series(&mut self, amend: impl Fn(&mut Series) -> bool) {
        for series in self.series.values_mut() {
            if amend(series) {
                self.touched.insert(series.id.clone(), true);
            }
        }
    }

    fn finish(mut self) -> Result<Batch> {
        let key = tables::timeline_key(&self.head.timeline);
        match self.commits.is_empty() {
            true => self.removals.remove(&TIMELINES, &key),
            false => self.batch.put(&TIMELINES, &key, &self.head)?,
        }
        self.store.write(std::mem::take(&mut self.batch))?;
        let first =
            self.commits.iter().take_while(|commit| commit.depth < self.changed_from).count();
        let mut done = Batch::default();
        for (id, series) in std::mem::take(&mut self.series) {
            if self.fresh.contains_key(&id)
                || self.touched.contains_key(&id)
                || !self.emptied.is_empty()
            {
                let is_amended = self.touched.get(&id) == Some(&true);
                let start = if is_amended { 0 } else { first.saturating_sub(LOOK_BACK) };
                self.rewrite(series, start, &mut done)?;
            }
            if done.bytes() >= BYTES_AT_A_TIME {
                self.store.write(std::mem::take(&mut done))?;
            }
        }
        self.store.write(done)?;
        Ok(self.removals)
    }

    /// The commits before number `start` need not be read.
    fn rewrite(&self, mut series: Series, start: usize, batch: &mut Batch) -> Result<()> {
        let (repo, commits) = (self.head.timeline.repo, &self.commits[start..]);
        let first_slot = commits.iter().map(|commit| commit.slot).filter(|_| start > 0).min();
        let mut slots = query::slots(&self.store, repo, &series.id, first_slot.unwrap_or(0))?;
        slots.resize(self.head.slots, None);
        let (fresh, mut changed) = (self.fresh.get(&series.id), BTreeSet::new());
        for &slot in self.emptied.iter().chain(fresh.into_iter().flat_map(HashMap::keys)) {
            let point = fresh.and_then(|fresh| fresh.get(&slot)).copied();
            if std::mem::replace(&mut slots[slot], point) != point {
                changed.insert(slot / SLOTS_PER_CHUNK);
            }
        }
        if changed.is_empty() && fresh.is_none() && !self.touched.contains_key(&series.id) {
            return Ok(());
        }
        let track =
            Vec::from_iter(commits.iter().filter_map(|commit| Some((commit, slots[commit.slot]?))));
        let half = commits.get(LOOK_BACK / 2).filter(|_| start > 0);
        let settled =
            track.partition_point(|(commit, _)| half.is_some_and(|half| commit.depth < half.depth));
        // A row that few commits have needs its older points too.
        if start > 0 && (track.len() <= LOOK_BACK / 2 || settled == 0) {
            return self.rewrite(series, 0, batch);
        }
        for (index, chunk) in
            slots.chunks(SLOTS_PER_CHUNK).enumerate().filter(|(index, _)| changed.contains(index))
        {
            let key = tables::chunk_key(repo, &series.id, index);
            match chunk.iter().any(Option::is_some) {
                true => batch.put(&POINTS, &key, &chunk.to_vec())?,
                false => batch.remove(&POINTS, &key),
            }
        }
        let (key, old) = (tables::series_key(repo, &series.id), self.step_keys(&series));
        if track.is_empty() {
            series.steps.clear();
            batch.remove(&SERIES, &key);
        } else {
            steps::digest(&self.head.timeline, &mut series, &track, settled);
            batch.put(&SERIES, &key, &series)?;
        }
        let new = self.step_keys(&series);
        old.difference(&new).for_each(|key| batch.remove(&STEP_INDEX, key));
        new.difference(&old).try_for_each(|key| batch.put(&STEP_INDEX, key, &series.id))
    }

    fn step_keys(&self, series: &Series) -> BTreeSet<String> {
        let steps = series.steps.iter().filter(|step| step.evidence != Evidence::Machine);
        steps
            .map(|step| tables::step_key(self.head.timeline.repo, step.position, &series.id))
            .collect()
    }
}
