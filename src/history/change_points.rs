//! Finding the steps in one series, and telling the code's from the machine's.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::level::{ERRORS_IN_A_MARGIN, Level};
use super::pairs::{Rise, Track, calls, height, places, rises, sum, verdict};
use super::{ChangePoint, Evidence, Noise, Series, Timeline, standing};
use crate::model::{Sha, Verdict};
use crate::stats;

/// How many commits to either side of a change point its cause may lie.
const REACH: usize = 2;
/// A change point this near a paired call is the same step.
const SAME_STEP: usize = 5;
/// A drift goes on across so many commits without one.
const SAME_DRIFT: usize = 25;
/// In thresholds. A size or a count is never quite still.
const SMALLEST_DRIFT: f64 = 2.5;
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
    let places = places(track.iter().map(|it| it.0));
    let place = |step: &ChangePoint| places.get(&step.at).copied();
    series.steps.retain(|old| settled.is_some() && place(old) < settled);
    let mut steps = paired_steps(series, track).split_off(&settled.unwrap_or(0));
    let is_sudden = |old: &mut ChangePoint| old.evidence != Evidence::Drift && place(old).is_some();
    steps
        .extend(series.steps.extract_if(.., is_sudden).filter_map(|old| Some((place(&old)?, old))));

    // A step's place is not exact, so one may have moved to just before `settled`.
    let first = settled.unwrap_or(0).saturating_sub(SAME_STEP);
    let rises = (!timeline.is_inserted()).then(|| rises(track));
    let drift = Level::new(series, track).drift;
    for places in setups.values() {
        if timeline.is_inserted() || places.iter().any(|at| track[*at].1.verdict.is_some()) {
            add_levels(series, (track, rises.as_deref(), &drift), places, first, &mut steps);
        }
    }
    series.steps.extend(steps.into_values());

    let level = Level::new(series, track);
    for drift in drifts(series, track, &level).into_iter().filter(|it| place(it) >= settled) {
        let start = places.get(&drift.good).copied();
        series.steps.retain(|old| {
            old.evidence != Evidence::Drift || !(start..place(&drift)).contains(&place(old))
        });
        series.steps.push(drift);
    }
    // A row that is only shown, or ignored, has a level but raises no alarm.
    let is_judged = |step: &ChangePoint| {
        timeline.is_inserted() || place(step).is_none_or(|at| track[at].1.verdict.is_some())
    };
    series.steps.retain(|step| !series.direction_unknown && is_judged(step));
    series.steps.sort_by_key(place);
    while series.steps.len() > MAX_STEPS {
        let of_the_machine = series.steps.iter().position(|it| it.evidence == Evidence::Machine);
        series.steps.remove(of_the_machine.unwrap_or(0));
    }
    let latest = setups.values().max_by_key(|places| places.last());
    series.noise = latest.and_then(|places| noise(track, places));
    standing::update(series, track, &level, settled.is_none());
}

/// With no standing yet. Its cause lies in `range`.
fn step(
    track: &Track<'_>,
    at: usize,
    range: [&Sha; 2],
    change: Option<f64>,
    is_worse: bool,
    evidence: Evidence,
) -> ChangePoint {
    let (commit, [good, bad]) = (track[at].0, range.map(Sha::clone));
    let (at, position) = (commit.sha.clone(), commit.position());
    ChangePoint { at, good, bad, change, is_worse, evidence, position, standing: None }
}

/// By place.
fn paired_steps(series: &Series, track: &Track<'_>) -> BTreeMap<usize, ChangePoint> {
    let steps = calls(track, series.threshold).into_iter().enumerate().filter_map(|(at, call)| {
        // A release need not contain the one before it, so only its own run speaks of it.
        let call = if track[at].0.label.is_some() {
            calls(&track[at..=at], series.threshold)[0]
        } else {
            call
        };
        let (call, sha) = (call?, &track[at].0.sha);
        Some((
            at,
            step(
                track,
                at,
                [call.good?, sha],
                call.change,
                series.is_worse(call.rise),
                Evidence::Paired,
            ),
        ))
    });
    steps.collect()
}

/// Adds the new levels among the points at `places` from `first` on, unless they are known already.
/// Inserted results have no `rises`.
fn add_levels(
    series: &Series,
    (track, rises, drift): (&Track<'_>, Option<&[Option<Rise>]>, &[f64]),
    places: &[usize],
    first: usize,
    steps: &mut BTreeMap<usize, ChangePoint>,
) {
    let medians: Vec<f64> = places.iter().map(|at| track[*at].1.median).collect();
    // From the last point that is surely before the step, to the first that is surely after it.
    let around = |index: usize, reach: usize| {
        (places[index.saturating_sub(reach + 1)], places[(index + reach).min(places.len() - 1)])
    };
    let (changes, mut found) = (stats::changes(&medians), Vec::new());
    for (number, &stats::Change { index, change }) in changes.iter().enumerate() {
        let (from, to) = around(index, SAME_STEP);
        let is_known = steps.range(from + 1..=to).next().is_some();
        if is_known || places[index] < first || change.is_some_and(|by| by.abs() < series.threshold)
        {
            continue;
        }
        let start = number.checked_sub(1).map_or(0, |before| changes[before].index);
        let end = changes.get(number + 1).map_or(medians.len(), |next| next.index);
        let rise = height(stats::median(&medians[index..end]))
            - height(stats::median(&medians[start..index]));
        let (from, to) = around(index, 2 * SAME_STEP);
        if drift[from + 1..=to].iter().sum::<f64>() / rise >= 0.5 {
            continue;
        }
        let (good, bad) = around(index, REACH);
        let held = track[good + 1..=bad].iter().all(|it| verdict(it) == Some(Verdict::Unchanged));
        let evidence = match rises.map(|rises| sum(&rises[good + 1..=bad])) {
            None => Evidence::Unpaired,
            Some(Some(paired)) if held || rules_out(paired, rise) => Evidence::Machine,
            Some(_) => Evidence::Level,
        };
        let (at, range) = (places[index], [good, bad].map(|place| &track[place].0.sha));
        found.push((at, step(track, at, range, change, series.is_worse(rise), evidence)));
    }
    steps.extend(found);
}

/// Runs that are too unclear to show no change may still be two standard errors short of this one.
fn rules_out(paired: Rise, rise: f64) -> bool {
    let is_short = |margin: f64| (rise - paired.by).abs() > 2.0 * margin / ERRORS_IN_A_MARGIN;
    paired.by / rise < 0.5 && paired.margin.is_some_and(is_short)
}

/// Each is placed at its end.
fn drifts(series: &Series, track: &Track<'_>, level: &Level) -> Vec<ChangePoint> {
    let moved = Vec::from_iter((1..track.len()).filter(|at| level.drift[*at] != 0.0));
    let drifts = moved.chunk_by(|a, b| b - a <= SAME_DRIFT).flat_map(|stretch| {
        // It may have turned, so it is cut at its lowest and its highest.
        let heights = stats::running(stretch.iter().map(|at| level.drift[*at]));
        let by_height = |a: &usize, b: &usize| heights[*a].total_cmp(&heights[*b]);
        let places = || 0..heights.len();
        let mut turns = Vec::from_iter(
            [places().min_by(by_height), places().max_by(by_height)]
                .into_iter()
                .flatten()
                .chain([0, stretch.len()]),
        );
        turns.sort();
        Vec::from_iter(turns.windows(2).filter_map(|turn| {
            let rise = heights[turn[1]] - heights[turn[0]];
            (rise.abs() > SMALLEST_DRIFT * series.threshold)
                .then(|| (stretch[turn[0]] - 1, stretch[turn[1] - 1], rise))
        }))
    });
    let drift = |(good, at, rise): (usize, usize, f64)| {
        let (range, change) =
            ([good, at].map(|at| &track[at].0.sha), (rise * track[at].1.median.signum()).exp_m1());
        step(
            track,
            at,
            range,
            Some(change).filter(|it| it.is_finite()),
            series.is_worse(rise),
            Evidence::Drift,
        )
    };
    drifts.map(drift).collect()
}

fn noise(track: &Track<'_>, places: &[usize]) -> Option<Noise> {
    let last = &places[places.len().saturating_sub(NOISE_RUNS.1)..];
    let inconclusive =
        last.iter().filter(|at| track[**at].1.verdict == Some(Verdict::Inconclusive)).count();
    let runs = last.len();
    (runs >= NOISE_RUNS.0 && 2 * inconclusive >= runs).then_some(Noise { inconclusive, runs })
}
