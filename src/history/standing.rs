//! What a series says of itself without its points: its recent level, and whether each step stands.

use super::level::Level;
use super::pairs::{LEAP, Track, places};
use super::{ChangePoint, Checkpoint, Evidence, Series, Standing};
use crate::stats;

/// Of a step's size.
const MIRROR_ERROR: f64 = 0.1;
const RECENT_POINTS: usize = 40;
/// Well within the commits that the next record looks back on.
const CHECKPOINT_POINTS: usize = 200;

/// `track` is not empty. Unless `is_whole`, it is only the end of the series.
pub fn update(series: &mut Series, track: &Track<'_>, level: &Level, is_whole: bool) {
    update_steps(series, track, level, is_whole);
    update_recent(series, track, level);
}

fn update_steps(series: &mut Series, track: &Track<'_>, level: &Level, is_whole: bool) {
    let (heights, places, last) =
        (&level.heights, places(track.iter().map(|it| it.0)), track.len() - 1);
    let checkpoint =
        track.iter().position(|it| it.0.depth >= series.checkpoint.depth).unwrap_or(last);
    // None for a step that began before the track, and is carried on from the checkpoint.
    let start = |step: &ChangePoint| {
        let is_new = step.evidence == Evidence::Paired && step.standing.is_none();
        places
            .get(&step.at)
            .copied()
            .filter(|_| is_whole || is_new || places.contains_key(&step.good))
    };
    let starts = Vec::from_iter(series.steps.iter().map(start));
    let rises = Vec::from_iter(series.steps.iter().zip(&starts).map(|(step, start)| {
        let has_moved = match (start, step.evidence) {
            (None, _) => step.standing.is_some(),
            (_, Evidence::Machine) => false,
            (_, Evidence::Drift) => true,
            (Some(at), _) => level.steps[*at] != 0.0,
        };
        let direction = if series.is_up(step) { 1.0 } else { -1.0 };
        if has_moved { direction * step.log_size().min(LEAP) } else { 0.0 }
    }));
    let reverts = reverts(&rises, series.threshold);
    let all_places = Vec::from_iter(series.steps.iter().map(|step| places.get(&step.at).copied()));
    for (number, step) in series.steps.iter_mut().enumerate() {
        if rises[number] == 0.0 {
            step.standing = None;
            continue;
        }
        let (direction, size) = (rises[number].signum(), rises[number].abs());
        // A step may be undone to within the threshold, and one from zero only by a return to it.
        let mut slack =
            if step.change.is_some() { series.threshold.min(size / 2.0) } else { LEAP / 2.0 };
        let (before, from, mut least) = match starts[number] {
            Some(at) => {
                // A large one has a larger error, and so has the step that undoes it.
                let error = 1.5 * track[at].1.margin.map_or(0.0, f64::from);
                slack = slack.max(error.min(size / 2.0));
                let rise = if size < LEAP { rises[number] } else { level.steps[at] };
                (heights[at] - rise, at, f64::MAX)
            }
            None => {
                let Standing { now, least } = step.standing.unwrap_or_default();
                let then = heights[checkpoint] + series.checkpoint.rise;
                (then - direction * f64::from(now), checkpoint, least.into())
            }
        };
        // The revert of an earlier step does not mend this one.
        let of_others = reverts.iter().filter(|it| it.undone < number && number < it.by);
        let of_others =
            Vec::from_iter(of_others.map(|it| (all_places[it.by].unwrap_or(0), rises[it.by])));
        for (at, height) in heights.iter().enumerate().skip(from) {
            let reverted: f64 = of_others.iter().filter(|it| it.0 <= at).map(|it| it.1).sum();
            least = least.min(direction * (height - reverted - before));
        }
        if let Some(own) = reverts.iter().find(|it| it.undone == number) {
            least = least.min(size - rises[own.by].abs());
        }
        let now = (direction * (heights[last] - before)) as f32;
        step.standing =
            Some(Standing { now, least: if least > slack { least as f32 } else { 0.0 } });
    }

    let checkpoint = last.saturating_sub(CHECKPOINT_POINTS);
    series.checkpoint =
        Checkpoint { depth: track[checkpoint].0.depth, rise: heights[last] - heights[checkpoint] };
}

fn update_recent(series: &mut Series, track: &Track<'_>, level: &Level) {
    let (commit, newest) = track[track.len() - 1];
    series.newest = commit.position();
    series.unit = series.unit_of(&newest).to_owned();
    let readings = track.iter().zip(level.readings(track));
    let recent = readings.skip(track.len().saturating_sub(RECENT_POINTS));
    let recent = recent.filter(|((_, point), _)| point.unit == newest.unit);
    series.recent = recent.map(|(_, it)| (it.value as f32).clamp(f32::MIN, f32::MAX)).collect();
}

/// Two steps, by their numbers.
struct Revert {
    undone: usize,
    by: usize,
}

/// Each step that mirrors an earlier one, of those that the level has not yet gone back on.
fn reverts(rises: &[f64], threshold: f64) -> Vec<Revert> {
    let mut reverts: Vec<Revert> = Vec::new();
    let levels = stats::running(rises.iter().copied());
    for (by, rise) in
        rises.iter().enumerate().filter(|(_, rise)| **rise != 0.0 && rise.abs() < LEAP)
    {
        let off = |undone: &usize| (rises[*undone] + rise).abs();
        let is_open = |undone: &usize| {
            rises[*undone] * rise < 0.0
                && off(undone) <= threshold.max(MIRROR_ERROR * rise.abs())
                && reverts.iter().all(|it| it.undone != *undone && it.by != *undone)
                && levels[undone + 1..=by]
                    .iter()
                    .all(|it| (it - levels[*undone]) / rises[*undone] > 0.5)
        };
        let undone = (0..by).rev().filter(is_open).min_by(|a, b| off(a).total_cmp(&off(b)));
        reverts.extend(undone.map(|undone| Revert { undone, by }));
    }
    reverts
}
