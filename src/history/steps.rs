//! Finding the steps in one series. docs/history.md states the rules.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::pairs::{Rise, Track, calls, height, places, rises, verdict};
use super::{ChangePoint, Evidence, Noise, Series, Standing, Timeline, level, standing};
use crate::model::{Sha, Verdict};
use crate::stats::{self, Shift, SmallChange};

/// How many commits to either side of a step of the medians its cause may lie.
const REACH: usize = 2;
/// In thresholds: the least that counts where no run made a call. A size or a count is never quite still.
const SMALLEST_UNCALLED: f64 = 2.5;
/// About so many standard errors make a margin.
const ERRORS_IN_A_MARGIN: f64 = 3.0;
pub const MAX_STEPS: usize = 100;
/// A row is noisy if half of its last runs were inconclusive, out of so few or so many.
const NOISE_RUNS: (usize, usize) = (5, 20);

/// Brings what the series says of its points up to date. `track` is in order, and not empty.
///
/// It may be only the end of the series. The steps that began before the place `settled` then stay.
pub fn digest(timeline: &Timeline, series: &mut Series, track: &Track<'_>, settled: usize) {
    let places = places(track.iter().map(|entry| entry.0));
    let place = |commit: &Sha| places.get(commit).copied();
    let is_drift = |step: &ChangePoint| step.evidence == Evidence::Drift;
    let began = |step: &ChangePoint| place(if is_drift(step) { &step.good } else { &step.at });
    series.steps.retain(|old| settled > 0 && began(old) < Some(settled));
    let end_of_kept = |of_drifts: bool| {
        let kept = series.steps.iter().filter(|old| is_drift(old) == of_drifts);
        kept.filter_map(|old| place(&old.bad)).max()
    };
    let mut new = find(series, track, timeline.is_inserted(), end_of_kept(true).unwrap_or(0));
    let (first, last_kept) = (Some(settled), end_of_kept(false));
    new.retain(|step| is_drift(step) || place(&step.bad) >= first && place(&step.at) > last_kept);
    // A row that is only shown, or ignored, has a level but raises no alarm.
    new.retain(|step| timeline.is_inserted() || track[places[&step.at]].1.verdict.is_some());
    series.steps.extend(new);
    series.steps.retain(|_| !series.direction_unknown);
    series.steps.sort_by_key(|step| place(&step.at));
    while series.steps.len() > MAX_STEPS {
        let unconfirmed = series.steps.iter().position(|step| step.standing.is_none());
        series.steps.remove(unconfirmed.unwrap_or(0));
    }
    standing::update(series, track[0].0.label.is_some());
    level::update_recent(series, track);
    series.noise = noise(series, track);
}

/// In no order. Those that move the level have a standing, which is yet to be worked out.
/// A drift may begin only after the place `drifted`.
pub fn find(
    series: &Series,
    track: &Track<'_>,
    is_inserted: bool,
    drifted: usize,
) -> Vec<ChangePoint> {
    if is_inserted {
        let unpaired =
            |(at, near, shift)| of_medians(series, track, at, &near, shift, Evidence::Unpaired);
        return Vec::from_iter(shifts(series, track, true).into_iter().map(unpaired));
    }
    let (calls, rises) = (calls(track, series.threshold), rises(track));
    let medians = Vec::from_iter(track.iter().map(|(_, point)| height(point.median)));
    let small = |at: usize| {
        let Rise { by, margin } = rises[at].filter(|_| calls[at].is_none() && at > drifted)?;
        Some(SmallChange { change: by, error: margin? / ERRORS_IN_A_MARGIN })
    };
    let (mut small, mut steps) = (Vec::from_iter((0..track.len()).map(small)), Vec::new());
    let with_last_word = |step: ChangePoint, is_real: bool| {
        let is_real = series.search_of(&step).and_then(|search| search.is_real).unwrap_or(is_real);
        ChangePoint { standing: is_real.then(Standing::default), ..step }
    };
    for (at, call) in calls.iter().enumerate() {
        let Some((call, good)) = call.and_then(|call| Some((call, call.good?))) else { continue };
        let step = new_step(series, track, at, good, call.rise, Evidence::Paired);
        let is_alone = calls[at + 1..].iter().take(REACH).all(Option::is_none);
        let is_real = !(is_alone && is_outlier(&medians, at, call.rise.by));
        steps.push(with_last_word(ChangePoint { change: call.change, ..step }, is_real));
    }

    let (smallest, mut unconfirmed) = (SMALLEST_UNCALLED * series.threshold, Vec::new());
    let mut has_step = Vec::from_iter(calls.iter().map(Option::is_some));
    for (at, near, shift) in shifts(series, track, false) {
        if has_step[near.clone()].contains(&true) {
            continue;
        }
        let step = of_medians(series, track, at, &near, shift, Evidence::Level);
        let is_open = |at: &usize| verdict(&track[*at]) != Some(Verdict::Unchanged);
        let runs = near.clone().filter(is_open).map(|at| rises[at]);
        let runs = Vec::from_iter(runs.filter(|run| run.is_none_or(|run| allows(run, step.rise))));
        let is_real = runs.iter().any(|run| run.is_none_or(|run| backs(run, step.rise, smallest)));
        match with_last_word(step, is_real) {
            step if step.standing.is_some() => {
                has_step[near.clone()].fill(true);
                small[near].fill(None);
                steps.push(step);
            }
            step if runs.is_empty() => {
                unconfirmed.push((near, ChangePoint { evidence: Evidence::Machine, ..step }))
            }
            step => unconfirmed.push((near, step)),
        }
    }

    for stats::Drift { good, last, rise, variance } in stats::drifts(&small, &medians, smallest) {
        unconfirmed.retain(|(near, _)| *near.end() <= good || last < *near.start());
        let rise = Rise { by: rise, margin: Some(ERRORS_IN_A_MARGIN * variance.sqrt()) };
        steps.push(new_step(series, track, last, &track[good].0.sha, rise, Evidence::Drift));
    }
    steps.extend(unconfirmed.into_iter().map(|(_, step)| step));
    steps
}

fn new_step(
    series: &Series,
    track: &Track<'_>,
    at: usize,
    good: &Sha,
    rise: Rise,
    evidence: Evidence,
) -> ChangePoint {
    let (commit, point) = track[at];
    ChangePoint {
        at: commit.sha.clone(),
        good: good.clone(),
        bad: commit.sha.clone(),
        change: Some((rise.by * point.median.signum()).exp_m1()),
        rise: rise.by,
        margin: rise.margin.unwrap_or(0.0),
        is_worse: series.is_worse(rise.by),
        evidence,
        position: commit.position(),
        standing: Some(Standing::default()),
    }
}

/// The places of the commits that may have caused a step of the medians.
type Near = RangeInclusive<usize>;

fn of_medians(
    series: &Series,
    track: &Track<'_>,
    at: usize,
    near: &Near,
    shift: Shift,
    evidence: Evidence,
) -> ChangePoint {
    let [old, new] = shift.levels;
    let finite = |ratio: f64| Some(ratio).filter(|ratio| ratio.is_finite());
    let rise = Rise { by: height(new) - height(old), margin: finite(shift.noise / old.abs()) };
    let step = new_step(series, track, at, &track[near.start() - 1].0.sha, rise, evidence);
    ChangePoint { bad: track[*near.end()].0.sha.clone(), change: finite(new / old - 1.0), ..step }
}

/// The steps of the medians, each with its place. Only inserted results take their sizes from them,
/// so only theirs are `refined` by later points.
fn shifts(series: &Series, track: &Track<'_>, refined: bool) -> Vec<(usize, Near, Shift)> {
    // A median means nothing across a change of rig, suite or unit, but a pool's hosts take turns.
    let mut setups = HashMap::<_, Vec<usize>>::new();
    for (at, (commit, point)) in track.iter().enumerate() {
        setups.entry((commit.setup_of(&series.key), point.unit)).or_default().push(at);
    }
    let mut found = Vec::new();
    for places in setups.values() {
        let medians = Vec::from_iter(places.iter().map(|at| track[*at].1.median));
        let shifts = stats::shifts(&medians);
        for shift in if refined { stats::refine(&medians, shifts) } else { shifts } {
            let Shift { index, levels: [old, new], .. } = shift;
            if (new - old).abs() >= series.threshold * old.abs() {
                found.push((
                    places[index],
                    places[index - REACH - 1] + 1..=places[index + REACH],
                    shift,
                ));
            }
        }
    }
    found.sort_by_key(|(at, ..)| *at);
    found
}

fn allows(run: Rise, rise: f64) -> bool {
    run.margin.is_none_or(|margin| (run.by - rise).abs() <= margin)
}

/// Whether a run that made no call is still within two standard errors of `rise`, and not of zero.
fn backs(run: Rise, rise: f64, smallest: f64) -> bool {
    let errors = run.margin.map(|margin| 2.0 * margin / ERRORS_IN_A_MARGIN);
    errors.is_some_and(|errors| {
        (run.by - rise).abs() <= errors && run.by * rise.signum() > smallest.max(errors)
    })
}

/// Whether the median at a call jumped with it, while those on both sides agree with each other.
fn is_outlier(medians: &[f64], at: usize, rise: f64) -> bool {
    let around = at.checked_sub(REACH).and_then(|first| medians.get(first..=at + REACH));
    around.is_some_and(|around| {
        let mut others = around[..REACH].iter().chain(&around[REACH + 1..]);
        others.all(|other| ((medians[at] - other) / rise - 1.0).abs() < 0.2)
    })
}

fn noise(series: &Series, track: &Track<'_>) -> Option<Noise> {
    let setup = track.last()?.0.setup_of(&series.key);
    let alike = track.iter().rev().filter(|(commit, _)| commit.setup_of(&series.key) == setup);
    let last = Vec::from_iter(alike.take(NOISE_RUNS.1).map(|(_, point)| point.verdict));
    let inconclusive =
        last.iter().filter(|verdict| **verdict == Some(Verdict::Inconclusive)).count();
    let runs = last.len();
    (runs >= NOISE_RUNS.0 && 2 * inconclusive >= runs).then_some(Noise { inconclusive, runs })
}
