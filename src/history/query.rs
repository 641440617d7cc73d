//! Reading history.

use std::collections::HashSet;

use anyhow::Result;

use super::tables::{
    COMMITS, LINES, OUTCOMES, SERIES, line_key, values, {self},
};
use super::{Commit, Evidence, Line, Outcome, Point, Series};
use crate::bot::ids::RepoId;
use crate::model::{RunFile, Sha, Verdict};
use crate::store::Store;

const MAX_NOISE_NOTES: usize = 5;

/// A step for the worse that the code may have caused.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub group: String,
    pub benchmark: String,
    pub metric: String,
    pub good: Sha,
    pub bad: Sha,
    /// None where the level before was zero.
    pub change: Option<f64>,
}

/// By branch, then suite.
pub fn lines(store: &Store, repo: RepoId) -> Result<Vec<Line>> {
    let heads = values(store, &LINES, &format!("{repo}/"))?;
    let mut lines: Vec<Line> = heads.into_iter().map(|head| head.line).collect();
    lines.sort_by(|a, b| (&a.branch, &a.suite).cmp(&(&b.branch, &b.suite)));
    Ok(lines)
}

/// Oldest first.
pub fn commits(store: &Store, line: &Line) -> Result<Vec<Commit>> {
    values(store, &COMMITS, &line_key(line))
}

/// By group, benchmark and metric.
pub fn series(store: &Store, line: &Line) -> Result<Vec<Series>> {
    let mut all = values(store, &SERIES, &line_key(line))?;
    all.sort_by(|a, b| {
        (&a.group, &a.benchmark, &a.metric).cmp(&(&b.group, &b.benchmark, &b.metric))
    });
    Ok(all)
}

/// A series of any of the repository's lines.
pub fn series_by_id(store: &Store, repo: RepoId, id: &str) -> Result<Option<(Line, Series)>> {
    let (line, _) = id.split_once('.').unwrap_or_default();
    let head = store.get(&LINES, &format!("{repo}/{line}."))?;
    Ok(head.map(|head| head.line).zip(store.get(&SERIES, &tables::series_key(repo, id))?))
}

/// The series' point, if it has one, at each of its line's `commits`.
pub fn points(
    store: &Store,
    line: &Line,
    series: &Series,
    commits: &[Commit],
) -> Result<Vec<Option<Point>>> {
    let slots = tables::slots(store, line.repo, &series.id)?;
    Ok(commits.iter().map(|commit| *slots.get(commit.slot)?).collect())
}

/// What passed and failed on each of `commits`, if it was run.
pub fn outcomes(store: &Store, line: &Line, commits: &[Sha]) -> Result<Vec<Option<Outcome>>> {
    commits.iter().map(|sha| store.get(&OUTCOMES, &tables::outcome_key(line, sha))).collect()
}

/// The range of a step that no paired run called can shift by a commit or two as points arrive.
pub fn suspects(store: &Store, line: &Line) -> Result<Vec<Suspect>> {
    let all = series(store, line)?;
    let suspects = all.iter().flat_map(|series| {
        let steps =
            series.steps.iter().filter(|step| step.is_worse && step.evidence != Evidence::Machine);
        steps.map(|step| Suspect {
            group: series.group.clone(),
            benchmark: series.benchmark.clone(),
            metric: series.metric.clone(),
            good: step.good.clone(),
            bad: step.bad.clone(),
            change: step.change,
        })
    });
    Ok(suspects.collect())
}

/// Adds a note on each of the run's doubtful or called rows that is known to be noisy on its rig.
pub fn note_noise(store: &Store, repo: RepoId, run: &mut RunFile) -> Result<()> {
    use Verdict::{Improved, Inconclusive, Regressed};
    let notable = run
        .rows
        .iter()
        .filter(|row| matches!(row.verdict, Some(Regressed | Improved | Inconclusive)));
    let mut notable: HashSet<_> =
        notable.map(|row| [&row.group, &row.benchmark, &row.metric].map(String::clone)).collect();
    let mut notes = Vec::new();
    for head in values(store, &LINES, &format!("{repo}/"))? {
        if head.line.suite != run.suite || head.rig != run.rig.name {
            continue;
        }
        for Series { group, benchmark, metric, noise, .. } in series(store, &head.line)? {
            if let Some(noise) =
                noise.filter(|_| notable.remove(&[group, benchmark.clone(), metric.clone()]))
            {
                notes.push(format!(
                    "The {metric} of `{benchmark}` is known to be noisy on this rig: {} of its last {} runs on `{}` were inconclusive.",
                    noise.inconclusive, noise.runs, head.line.branch
                ));
            }
        }
    }
    run.notes.extend(notes.into_iter().take(MAX_NOISE_NOTES));
    Ok(())
}
