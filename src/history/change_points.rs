//! Finding the steps in one series, and telling the code's from the machine's.

use super::{ChangePoint, Evidence, MeasuredCommit, Noise, Point, Series};
use crate::model::Verdict;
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
pub fn digest(series: &mut Series, track: &Track<'_>) {
    // A level means nothing across a change of rig, suite or unit.
    let stretches =
        || track.chunk_by(|(a, at_a), (b, at_b)| a.setup == b.setup && at_a.unit == at_b.unit);
    let mut steps: Vec<ChangePoint> =
        stretches().flat_map(|stretch| steps(series, stretch)).collect();
    series.steps = steps.split_off(steps.len().saturating_sub(MAX_STEPS));
    series.noise = stretches().next_back().and_then(noise);

    let newest = track[track.len() - 1].1;
    series.unit = series.unit_of(&newest).to_owned();
    let recent = track[track.len().saturating_sub(RECENT_POINTS)..].iter();
    series.recent = recent
        .filter(|(_, point)| point.unit == newest.unit)
        .map(|(_, point)| point.median)
        .collect();
}

fn steps(series: &Series, stretch: &Track<'_>) -> Vec<ChangePoint> {
    let is_called = |index: &usize| {
        matches!(stretch[*index].1.verdict, Some(Verdict::Regressed | Verdict::Improved))
    };
    let step = |at: usize, (good, bad): (usize, usize), change, is_worse, evidence| {
        let [at_sha, good, bad] = [at, good, bad].map(|index| stretch[index].0.sha.clone());
        (at, ChangePoint { at: at_sha, good, bad, change, is_worse, evidence })
    };
    let paired =
        (1..stretch.len()).filter(is_called).filter(|at| !is_echo(stretch, *at)).map(|at| {
            let point = stretch[at].1;
            let is_worse = point.verdict == Some(Verdict::Regressed);
            step(at, (at - 1, at), point.change.map(f64::from), is_worse, Evidence::Paired)
        });
    let medians: Vec<f64> = stretch.iter().map(|(_, point)| f64::from(point.median)).collect();
    let around = |at: usize, reach: usize| {
        at.saturating_sub(reach).max(1)..=(at + reach).min(stretch.len() - 1)
    };
    let is_judged = stretch.iter().any(|(_, point)| point.verdict.is_some());
    let levels = (stats::changes(&medians).into_iter())
        .filter(|found| is_judged && found.change.is_none_or(|by| by.abs() >= series.threshold))
        .filter(|found| !around(found.index, SAME_STEP).any(|index| is_called(&index)))
        .map(|found| {
            let near = around(found.index, REACH);
            let range = (near.start() - 1, *near.end());
            let held =
                stretch[near].iter().all(|(_, point)| point.verdict == Some(Verdict::Unchanged));
            let evidence = if held { Evidence::Machine } else { Evidence::Level };
            step(
                found.index,
                range,
                found.change,
                series.is_worse(found.change.unwrap_or(f64::INFINITY)),
                evidence,
            )
        });
    let mut steps: Vec<(usize, ChangePoint)> = paired.chain(levels).collect();
    steps.sort_by_key(|(at, _)| *at);
    steps.into_iter().map(|(_, step)| step).collect()
}

/// Whether a call only repeats an earlier commit's. That happens when the commits just before were
/// filled in later, as its base then lies further back than they do.
fn is_echo(stretch: &Track<'_>, at: usize) -> bool {
    let (commit, point) = stretch[at];
    let mut filled_in =
        stretch[..at].iter().rev().take_while(|(earlier, _)| earlier.slot > commit.slot);
    filled_in.any(|(_, earlier)| earlier.verdict == point.verdict)
}

fn noise(stretch: &Track<'_>) -> Option<Noise> {
    let last = &stretch[stretch.len().saturating_sub(NOISE_RUNS.1)..];
    let inconclusive =
        last.iter().filter(|(_, point)| point.verdict == Some(Verdict::Inconclusive)).count();
    let runs = last.len();
    (runs >= NOISE_RUNS.0 && 2 * inconclusive >= runs).then_some(Noise { inconclusive, runs })
}
