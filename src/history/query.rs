//! Reading history.

use std::collections::HashSet;

use anyhow::Result;

use super::pairs::skip_identical_bases;
use super::{Bisected, ChangePoint, CommitStatus, MeasuredCommit, Point, Series, Timeline};
use crate::bot::ids::RepoId;
use crate::history::Evidence;
use crate::model::{RowKey, RunFile, Sha, Verdict};
use crate::store::tables::{
    BISECTED, COMMITS, OUTCOMES, POINTS, SERIES, SLOTS_PER_CHUNK, TIMELINES, series_key,
    timeline_key,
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
    commits.sort_by_key(|commit| commit.depth);
    skip_identical_bases(&mut commits);
    Ok(commits)
}

/// The first commit at a step's new level.
pub fn commit_at(
    store: &Store,
    timeline: &Timeline,
    step: &ChangePoint,
) -> Result<Option<MeasuredCommit>> {
    store.get(&COMMITS, &tables::commit_key(timeline, step.depth, &step.at))
}

pub fn bisected(
    store: &Store,
    timeline: &Timeline,
    step: &ChangePoint,
) -> Result<Option<Bisected>> {
    store.get(
        &BISECTED,
        &tables::bisected_key(timeline.repo, &timeline.suite, &step.good, &step.bad),
    )
}

/// By group, benchmark and metric.
pub fn series(store: &Store, timeline: &Timeline) -> Result<Vec<Series>> {
    let mut all = store.values(&SERIES, &timeline_key(timeline))?;
    all.sort_by(|a, b| a.key.names().cmp(&b.key.names()));
    Ok(all)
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

/// The steps for the worse that the code, and not the machine, is suspected of.
pub fn suspects(series: &[Series]) -> impl Iterator<Item = (&RowKey, &ChangePoint)> {
    let steps = series.iter().flat_map(|one| one.steps.iter().map(|step| (&one.key, step)));
    steps.filter(|(_, step)| step.is_worse && step.evidence != Evidence::Machine)
}
