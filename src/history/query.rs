//! Reading history.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::{Bisected, ChangePoint, CommitStatus, MeasuredCommit, Point, Search, Series, Timeline};
use crate::bot::ids::{OwnerId, RepoId};
use crate::bot::repo::RepoState;
use crate::history::Evidence;
use crate::model::{RowKey, RunFile, Sha, Verdict};
use crate::store::tables::{
    BISECTED, COMMITS, OUTCOMES, POINTS, SERIES, SLOTS_PER_CHUNK, STEP_INDEX, TIMELINES,
    series_key, timeline_key,
};
use crate::store::{Store, tables};

const MAX_NOISE_NOTES: usize = 5;

/// By branch, then suite.
pub fn timelines(store: &Store, repo: RepoId) -> Result<Vec<Timeline>> {
    let heads = store.values(&TIMELINES, &format!("{repo}/"))?;
    let mut timelines: Vec<Timeline> = heads.into_iter().map(|head| head.timeline).collect();
    timelines.sort_by(|a, b| (&a.branch, &a.suite).cmp(&(&b.branch, &b.suite)));
    Ok(timelines)
}

/// Oldest first.
pub fn commits(store: &Store, timeline: &Timeline) -> Result<Vec<MeasuredCommit>> {
    let mut commits = store.values(&COMMITS, &timeline_key(timeline))?;
    commits.sort_by_cached_key(MeasuredCommit::order);
    Ok(commits)
}

/// The first commit at a step's new level.
pub fn commit_at(
    store: &Store,
    timeline: &Timeline,
    step: &ChangePoint,
) -> Result<Option<MeasuredCommit>> {
    store.get(&COMMITS, &tables::commit_key(timeline, step.position.depth, &step.at))
}

pub fn bisected(store: &Store, search: &Search) -> Result<Option<Bisected>> {
    store.get(&BISECTED, &tables::job_key(search.job))
}

/// By group, benchmark and metric.
pub fn series(store: &Store, timeline: &Timeline) -> Result<Vec<Series>> {
    let mut all = store.values(&SERIES, &timeline_key(timeline))?;
    all.sort_by(|a, b| a.key.names().cmp(&b.key.names()));
    Ok(all)
}

/// The series of each of `timelines` that have its newest steps, for as long as `goes_on` takes those.
pub fn newest_stepped(
    store: &Store,
    timelines: &[Timeline],
    mut goes_on: impl FnMut(&Timeline, &Series, &ChangePoint) -> bool,
) -> Result<Vec<(Timeline, Vec<Series>)>> {
    let Some(repo) = timelines.first().map(|timeline| timeline.repo) else { return Ok(Vec::new()) };
    let mut read: HashMap<_, _> =
        timelines.iter().map(|timeline| (timeline.id(), (timeline, BTreeMap::new()))).collect();
    for entry in store.scan(&STEP_INDEX, &format!("{repo}/")).rev() {
        let (key, id) = entry?;
        let Some((timeline, all)) = read.get_mut(id.split('.').next().unwrap_or_default()) else {
            continue;
        };
        let series = match all.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => match store.get(&SERIES, &series_key(repo, new.key()))? {
                Some(series) => new.insert(series),
                None => continue,
            },
        };
        let is_it = |step: &&ChangePoint| tables::step_key(repo, step.position, &series.id) == key;
        if !series.steps.iter().filter(is_it).all(|step| goes_on(timeline, series, step)) {
            break;
        }
    }
    Ok(read
        .into_values()
        .map(|(timeline, all)| (timeline.clone(), all.into_values().collect()))
        .collect())
}

pub fn oldest(store: &Store, timeline: &Timeline) -> Result<Option<MeasuredCommit>> {
    let oldest = store.scan(&COMMITS, &timeline_key(timeline)).next().transpose()?;
    Ok(oldest.map(|(_, commit)| commit))
}

/// The deepest commit.
pub fn newest(store: &Store, timeline: &Timeline) -> Result<Option<MeasuredCommit>> {
    let newest = store.scan(&COMMITS, &timeline_key(timeline)).next_back().transpose()?;
    Ok(newest.map(|(_, commit)| commit))
}

/// The deepest commit, if anything failed on it and a schedule will measure another.
pub fn failing(store: &Store, timeline: &Timeline) -> Result<Option<MeasuredCommit>> {
    let Some(commit) = newest(store, timeline)? else { return Ok(None) };
    let outcome = store.get(&OUTCOMES, &tables::outcome_key(timeline, &commit.sha))?;
    let has_failed = outcome.is_some_and(|run| run.passed.is_empty() || !run.failed.is_empty());
    let owner = tables::owner_prefix(OwnerId::repo_state(timeline.repo));
    let state = store.get(&tables::owners::<RepoState>(), &owner)?;
    let is_scheduled =
        state.is_none_or(|(state, _)| state.may_measure(&timeline.branch, &timeline.suite));
    Ok((has_failed && is_scheduled).then_some(commit))
}

/// A series of any of the repository's timelines.
pub fn series_by_id(store: &Store, repo: RepoId, id: &str) -> Result<Option<(Timeline, Series)>> {
    let (timeline, _) = id.split_once('.').unwrap_or_default();
    let head = store.get(&TIMELINES, &format!("{repo}/{timeline}."))?;
    Ok(head.map(|head| head.timeline).zip(store.get(&SERIES, &tables::series_key(repo, id))?))
}

/// The series' point, if it has one, at each of its timeline's `commits`.
pub fn points(
    store: &Store,
    timeline: &Timeline,
    series: &Series,
    commits: &[MeasuredCommit],
) -> Result<Vec<Option<Point>>> {
    let slots = slots(store, timeline.repo, &series.id, 0)?;
    Ok(commits.iter().map(|commit| *slots.get(commit.slot)?).collect())
}

/// The commits that have a point, with it.
pub fn track<'a>(
    commits: &'a [MeasuredCommit],
    points: &[Option<Point>],
) -> Vec<(&'a MeasuredCommit, Point)> {
    commits.iter().zip(points).filter_map(|(commit, point)| Some((commit, (*point)?))).collect()
}

/// What passed and failed on each of `commits`, if it was run.
pub fn outcomes(
    store: &Store,
    timeline: &Timeline,
    commits: &[Sha],
) -> Result<Vec<Option<CommitStatus>>> {
    commits.iter().map(|sha| store.get(&OUTCOMES, &tables::outcome_key(timeline, sha))).collect()
}

/// Adds a note on each of the run's doubtful or called rows that is known to be noisy on its rig.
pub fn note_noise(store: &Store, repo: RepoId, run: &mut RunFile) -> Result<()> {
    use Verdict::{Improved, Inconclusive, Regressed};
    let notable = run
        .rows
        .iter()
        .filter(|row| matches!(row.verdict, Some(Regressed | Improved | Inconclusive)));
    let mut notable: HashSet<_> = notable.map(|row| &row.key).collect();
    let mut notes = Vec::new();
    for head in store.values(&TIMELINES, &format!("{repo}/"))? {
        if head.timeline.suite != run.suite || head.rig != run.rig.name {
            continue;
        }
        for Series { key, noise, .. } in series(store, &head.timeline)? {
            if let Some(noise) = noise.filter(|_| notable.remove(&key)) {
                let RowKey { benchmark, metric, .. } = key;
                notes.push(format!(
                    "The {metric} of `{benchmark}` is known to be noisy on this rig: {} of its last {} runs on `{}` were inconclusive.",
                    noise.inconclusive, noise.runs, head.timeline.branch
                ));
            }
        }
    }
    run.notes.extend(notes.into_iter().take(MAX_NOISE_NOTES));
    Ok(())
}

/// A series' points, by slot. Those before `first` may be left out.
pub(super) fn slots(
    store: &Store,
    repo: RepoId,
    id: &str,
    first: usize,
) -> Result<Vec<Option<Point>>> {
    let (prefix, mut slots) = (series_key(repo, id), Vec::new());
    let from = tables::chunk_key(repo, id, first / SLOTS_PER_CHUNK);
    for entry in store.range(&POINTS, &from, &format!("{prefix}~")) {
        let (key, chunk) = entry?;
        slots.resize(key[prefix.len()..].parse::<usize>()? * SLOTS_PER_CHUNK, None);
        slots.extend(chunk);
    }
    Ok(slots)
}

/// The steps for the worse that one commit is suspected of.
pub fn suspects(series: &[Series]) -> impl Iterator<Item = (&RowKey, &ChangePoint)> {
    let steps = series.iter().flat_map(|one| one.steps.iter().map(|step| (&one.key, step)));
    steps.filter(|(_, step)| {
        step.is_worse
            && step.standing.is_some()
            && matches!(step.evidence, Evidence::Paired | Evidence::Level)
    })
}
