//! Finding the steps in one series, and telling the code's from the machine's.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::level;
use super::pairs::{Pair, Track, between, is_called, is_echo, log_of, pairs, verdict};
use super::{ChangePoint, Evidence, Noise, Series, Timeline};
use crate::model::{Sha, Verdict};
use crate::stats;

/// How many commits to either side of a change point its cause may lie.
const REACH: usize = 2;
/// A change point this near a paired call is the same step.
const SAME_STEP: usize = 5;

const MAX_STEPS: usize = 100;
/// A row is noisy if half of its last runs were inconclusive, out of so few or so many.
const NOISE_RUNS: (usize, usize) = (5, 20);

/// Brings what the series says of its points up to date. `track` is in order, and not empty.
///
/// With `settled`, it is only the end of the series, and the steps before that place stand.
pub fn digest(timeline: &Timeline, series: &mut Series, track: &Track<'_>, settled: Option<usize>) {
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
    let pairs = (!timeline.is_inserted()).then(|| pairs(track));
    for places in setups.values() {
        if timeline.is_inserted() || places.iter().any(|at| track[*at].1.verdict.is_some()) {
            add_levels(series, (track, pairs.as_deref()), places, first, &mut steps);
        }
    }
    let steps =
        earlier.into_iter().chain(steps.into_values()).filter(|_| !series.direction_unknown);
    series.steps = steps.rev().take(MAX_STEPS).collect();
    series.steps.reverse();
    let latest = setups.values().max_by_key(|places| places.last());
    series.noise = latest.and_then(|places| noise(track, places));
    level::follow(series, track, settled.is_none());
}

/// Without the date and the standing, which [`level::follow`] gives it.
fn new_step(
    [good, at, bad]: [&Sha; 3],
    change: Option<f64>,
    is_worse: bool,
    evidence: Evidence,
) -> ChangePoint {
    let [good, at, bad] = [good, at, bad].map(Sha::clone);
    let (depth, committed_at, standing) = Default::default();
    ChangePoint { at, good, bad, change, is_worse, evidence, depth, committed_at, standing }
}

/// By place. Both sides of a paired run had one setup, so its call holds whatever came before.
fn paired_steps(track: &Track<'_>) -> BTreeMap<usize, ChangePoint> {
    let called =
        track.iter().enumerate().filter(|(at, entry)| is_called(entry) && !is_echo(track, *at));
    let steps = called.filter_map(|(at, (commit, point))| {
        let good = at.checked_sub(1).map(|before| &track[before].0.sha).or(commit.base.as_ref())?;
        let (change, is_worse) =
            (point.change.map(f64::from), point.verdict == Some(Verdict::Regressed));
        Some((at, new_step([good, &commit.sha, &commit.sha], change, is_worse, Evidence::Paired)))
    });
    steps.collect()
}

/// Adds the new levels among the points at `places` from `first` on, unless they are known already.
fn add_levels(
    series: &Series,
    (track, pairs): (&Track<'_>, Option<&[Option<Pair>]>),
    places: &[usize],
    first: usize,
    steps: &mut BTreeMap<usize, ChangePoint>,
) {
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
        let evidence = match pairs {
            None => Evidence::Unpaired,
            Some(pairs) if held || rules_out(between(pairs, good, bad), change) => {
                Evidence::Machine
            }
            Some(_) => Evidence::Level,
        };
        let commits = [good, places[index], bad].map(|place| &track[place].0.sha);
        let is_worse = series.is_worse(change.unwrap_or(f64::INFINITY));
        found.push((places[index], new_step(commits, change, is_worse, evidence)));
    }
    steps.extend(found);
}

/// Runs that are too unclear to show no change may still be clear enough to exclude this one.
fn rules_out(paired: Option<Pair>, change: Option<f64>) -> bool {
    paired.zip(log_of(change)).is_some_and(|(paired, step)| {
        let is_outside = paired.margin.is_some_and(|margin| (step - paired.change).abs() > margin);
        is_outside && paired.change / step < 0.5
    })
}

fn noise(track: &Track<'_>, places: &[usize]) -> Option<Noise> {
    let last = &places[places.len().saturating_sub(NOISE_RUNS.1)..];
    let inconclusive =
        last.iter().filter(|at| track[**at].1.verdict == Some(Verdict::Inconclusive)).count();
    let runs = last.len();
    (runs >= NOISE_RUNS.0 && 2 * inconclusive >= runs).then_some(Noise { inconclusive, runs })
}
