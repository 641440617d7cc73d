//! Finding the steps in one series, and telling the code's from the machine's.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{ChangePoint, Evidence, MeasuredCommit, Noise, Point, Series};
use crate::model::{Sha, Verdict};
use crate::stats;

/// How many commits to either side of a change point its cause may lie.
const REACH: usize = 2;
/// A change point this near a paired call is the same step.
const SAME_STEP: usize = 5;
const RECENT_POINTS: usize = 40;
const MAX_STEPS: usize = 100;
/// A row is noisy if half of its last runs were inconclusive, out of so few or so many.
const NOISE_RUNS: (usize, usize) = (5, 20);

type Track<'a> = [(&'a MeasuredCommit, Point)];

/// Brings what the series says of its points up to date. `track` is in order, and not empty.
///
/// With `settled`, it is only the end of the series, and the steps before that place stand.
pub fn digest(series: &mut Series, track: &Track<'_>, settled: Option<usize>) {
    // A level means nothing across a change of rig, suite or unit, but a pool's hosts take turns.
    let mut setups = IndexMap::<_, Vec<usize>>::new();
    for (at, (commit, point)) in track.iter().enumerate() {
        setups.entry((commit.setup_of(&series.key), point.unit)).or_default().push(at);
    }
    let (mut steps, mut earlier) = (paired_steps(track), Vec::new());
    if let Some(settled) = settled {
        steps = steps.split_off(&settled);
        for old in std::mem::take(&mut series.steps) {
            match track.iter().position(|(commit, _)| commit.sha == old.at) {
                Some(at) => steps.extend((at < settled).then_some((at, old))),
                None => earlier.push(old),
            }
        }
    }
    // A step's place is not exact, so one may have moved to just before `settled`.
    let first = settled.unwrap_or(0).saturating_sub(SAME_STEP);
    for places in setups.values() {
        add_levels(series, track, places, first, &mut steps);
    }
    let steps =
        earlier.into_iter().chain(steps.into_values()).filter(|_| !series.direction_unknown);
    series.steps = steps.rev().take(MAX_STEPS).collect();
    series.steps.reverse();
    let latest = setups.values().max_by_key(|places| places.last());
    series.noise = latest.and_then(|places| noise(track, places));

    let newest = track[track.len() - 1].1;
    series.unit = series.unit_of(&newest).to_owned();
    let recent = track[track.len().saturating_sub(RECENT_POINTS)..].iter();
    series.recent = recent
        .filter(|(_, point)| point.unit == newest.unit)
        .map(|(_, point)| point.median)
        .collect();
}

/// None where the commit was paired with itself, which shows nothing about its code.
fn verdict((commit, point): &(&MeasuredCommit, Point)) -> Option<Verdict> {
    point.verdict.filter(|_| commit.base.as_ref() != Some(&commit.sha))
}

fn is_called(entry: &(&MeasuredCommit, Point)) -> bool {
    matches!(verdict(entry), Some(Verdict::Regressed | Verdict::Improved))
}

/// By place. Both sides of a paired run had one setup, so its call holds whatever came before.
fn paired_steps(track: &Track<'_>) -> BTreeMap<usize, ChangePoint> {
    let called =
        track.iter().enumerate().filter(|(at, entry)| is_called(entry) && !is_echo(track, *at));
    let steps = called.filter_map(|(at, (commit, point))| {
        let good = at.checked_sub(1).map(|before| &track[before].0.sha).or(commit.base.as_ref())?;
        let step = ChangePoint {
            at: commit.sha.clone(),
            good: good.clone(),
            bad: commit.sha.clone(),
            change: point.change.map(f64::from),
            is_worse: point.verdict == Some(Verdict::Regressed),
            evidence: Evidence::Paired,
        };
        Some((at, step))
    });
    steps.collect()
}

/// Adds the new levels among the points at `places` from `first` on, unless they are known already.
fn add_levels(
    series: &Series,
    track: &Track<'_>,
    places: &[usize],
    first: usize,
    steps: &mut BTreeMap<usize, ChangePoint>,
) {
    if places.iter().all(|at| track[*at].1.verdict.is_none()) {
        return;
    }
    let medians: Vec<f64> = places.iter().map(|at| f64::from(track[*at].1.median)).collect();
    // From the last point that is surely before the step, to the first that is surely after it.
    let around = |index: usize, reach: usize| {
        (places[index.saturating_sub(reach + 1)], places[(index + reach).min(places.len() - 1)])
    };
    let mut found = Vec::new();
    for stats::Change { index, change } in stats::changes(&medians) {
        let (from, to) = around(index, SAME_STEP);
        let is_known = track[from + 1..=to].iter().any(is_called)
            || steps.range(from + 1..=to).next().is_some();
        if is_known || places[index] < first || change.is_some_and(|by| by.abs() < series.threshold)
        {
            continue;
        }
        let (good, bad) = around(index, REACH);
        // A run covers the commits since the point before it only if its base is no later.
        let held = (good + 1..=bad).all(|at| {
            let is_measured =
                |base: &Sha| track[..at].iter().rev().any(|(commit, _)| commit.sha == *base);
            verdict(&track[at]) == Some(Verdict::Unchanged)
                && track[at].0.base.as_ref().is_none_or(is_measured)
        });
        let [at, good, bad] = [places[index], good, bad].map(|place| track[place].0.sha.clone());
        let is_worse = series.is_worse(change.unwrap_or(f64::INFINITY));
        let evidence = if held { Evidence::Machine } else { Evidence::Level };
        found.push((places[index], ChangePoint { at, good, bad, change, is_worse, evidence }));
    }
    steps.extend(found);
}

/// Whether a call only repeats an earlier commit's. That happens when the commits just before were
/// filled in later, as its base then lies further back than they do.
fn is_echo(track: &Track<'_>, at: usize) -> bool {
    let (commit, point) = track[at];
    let mut filled_in =
        track[..at].iter().rev().take_while(|(earlier, _)| earlier.slot > commit.slot);
    filled_in.any(|(_, earlier)| earlier.verdict == point.verdict)
}

fn noise(track: &Track<'_>, places: &[usize]) -> Option<Noise> {
    let last = &places[places.len().saturating_sub(NOISE_RUNS.1)..];
    let inconclusive =
        last.iter().filter(|at| track[**at].1.verdict == Some(Verdict::Inconclusive)).count();
    let runs = last.len();
    (runs >= NOISE_RUNS.0 && 2 * inconclusive >= runs).then_some(Noise { inconclusive, runs })
}
