//! The level of a series as its paired runs support it, and whether each step still stands.
//!
//! Chaining every run's ratio would add up their noise, and wander. So the level moves only at a
//! step, or where many small changes are beyond noise together.

use std::collections::HashMap;

use super::pairs::{Pair, Track, between, is_called, is_echo, log_of, pairs};
use super::{ChangePoint, Evidence, Series, Standing};
use crate::model::Sha;
use crate::stats;
use crate::stats::SmallChange;

/// Stands for the log of a step from or to zero.
const LEAP: f64 = 50.0;
/// So many of the newest medians put the level in the row's unit.
const SCALE_POINTS: usize = 20;
const RECENT_POINTS: usize = 40;
/// Well within the commits that the next record looks back on.
const CHECKPOINT_POINTS: usize = 200;
/// Fewer runs than this say little of a row's usual noise.
const FEWEST_RUNS: usize = 10;
/// About so many standard errors make a margin.
const ERRORS_IN_A_MARGIN: f64 = 3.0;

/// A value to draw, within its band.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub low: f64,
    pub value: f64,
    pub high: f64,
}

/// Each point's median, within the middle half of its samples.
pub fn medians(track: &Track<'_>) -> Vec<Level> {
    let levels = track.iter().map(|(_, point)| [point.p25, point.median, point.p75].map(f64::from));
    levels.map(|[low, value, high]| Level { low, value, high }).collect()
}

/// False for inserted results, and for rows that are shown but not judged.
pub fn is_judged(track: &Track<'_>) -> bool {
    track.iter().any(|(_, point)| point.verdict.is_some())
}

/// Each point's level, within what its own run allows. A row that is not judged has its medians.
pub fn levels(series: &Series, track: &Track<'_>) -> Vec<Level> {
    let pairs = pairs(track);
    scaled(track, &pairs, &logs(series, track, &pairs))
}

fn scaled(track: &Track<'_>, pairs: &[Option<Pair>], logs: &[f64]) -> Vec<Level> {
    if !is_judged(track) {
        return medians(track);
    }
    let places: Vec<usize> = (0..track.len()).collect();
    let is_linked = |a: &usize, b: &usize| {
        (logs[*b] - logs[*a]).abs() < LEAP / 2.0 && track[*a].1.unit == track[*b].1.unit
    };
    let mut levels = Vec::new();
    for stretch in places.chunk_by(is_linked) {
        let newest = &stretch[stretch.len().saturating_sub(SCALE_POINTS)..];
        let origin = logs[newest[0]];
        let scale = |at: &usize| f64::from(track[*at].1.median) / (logs[*at] - origin).exp();
        let scale = stats::median(&Vec::from_iter(newest.iter().map(scale)));
        levels.extend(stretch.iter().map(|&at| {
            let measured = pairs[at].map_or(logs[at], |pair| logs[pair.base] + pair.change);
            let margin = track[at].1.margin.map_or(0.0, f64::from);
            let [value, one, other] = [logs[at], measured - margin, measured + margin]
                .map(|log| scale * (log - origin).exp());
            Level { low: value.min(one).min(other), value, high: value.max(one).max(other) }
        }));
    }
    levels
}

/// The log of each point's level over the level before the first.
fn logs(series: &Series, track: &Track<'_>, pairs: &[Option<Pair>]) -> Vec<f64> {
    let small = |at: usize| pairs[at].filter(|it| it.base + 1 == at && !is_called(&track[at]));
    let changes: Vec<f64> = (0..track.len()).filter_map(small).map(|it| it.change).collect();
    let noise = (changes.len() >= FEWEST_RUNS).then(|| stats::spread(&changes));
    let mut open = Vec::from_iter((0..track.len()).map(|at| {
        let Pair { change, margin, .. } = small(at)?;
        let error = match margin {
            Some(margin) => (margin / ERRORS_IN_A_MARGIN).max(noise.unwrap_or_default()),
            None => 2.0 * noise?,
        };
        Some(SmallChange { change, error })
    }));

    let mut moves = vec![0.0; track.len()];
    let places = places(track);
    for step in &series.steps {
        let [good, at, bad] = [&step.good, &step.at, &step.bad].map(|sha| places.get(sha).copied());
        if let (Some(good), Some(at), Some(bad)) = (good, at, bad)
            && is_borne_out(step, between(pairs, good, bad), noise)
        {
            moves[at] = log_or_leap(step.change);
            open[good + 1..=bad].fill(None);
        }
    }
    for at in (0..track.len()).filter(|at| is_called(&track[*at])) {
        if pairs[at].map_or_else(|| !is_echo(track, at), |pair| pair.base + 1 == at) {
            moves[at] = log_or_leap(track[at].1.change);
        }
    }
    let medians = track.iter().map(|(_, point)| f64::from(point.median).abs().ln().max(-LEAP));
    stats::add_drift(&mut moves, open, &Vec::from_iter(medians));

    let mut logs: Vec<f64> = Vec::new();
    for (at, entry) in track.iter().enumerate() {
        let next = logs.last().unwrap_or(&0.0) + moves[at];
        // Commits were filled in between it and its base. It moves the level only if it disagrees.
        let reset = pairs[at].filter(|pair| pair.base + 1 < at).and_then(|pair| {
            let off = (logs[pair.base] + pair.change - next).abs();
            match is_called(entry) {
                true => (off > pair.margin.unwrap_or(f64::MAX).min(pair.change.abs() / 2.0))
                    .then_some(logs[pair.base] + pair.change),
                false => (off > pair.margin.unwrap_or_default().max(series.threshold))
                    .then_some(logs[pair.base]),
            }
        });
        logs.push(reset.unwrap_or(next));
    }
    logs
}

/// Whether a step of the medians moves the level. `paired` is what the runs around it add up to.
fn is_borne_out(step: &ChangePoint, paired: Option<Pair>, noise: Option<f64>) -> bool {
    let size = log_or_leap(step.change);
    let agrees = |pair: Pair| pair.change / size >= 0.5 && size.abs() >= 4.0 * noise.unwrap_or(0.0);
    match step.evidence {
        Evidence::Unpaired => true,
        Evidence::Level => paired.is_none_or(agrees),
        Evidence::Paired | Evidence::Machine => false,
    }
}

fn log_or_leap(change: Option<impl Into<f64> + Copy>) -> f64 {
    log_of(change).unwrap_or(if change.is_some() { -LEAP } else { LEAP })
}

fn places<'a>(track: &Track<'a>) -> HashMap<&'a Sha, usize> {
    track.iter().map(|(commit, _)| &commit.sha).zip(0..).collect()
}

/// Brings the series' recent levels, and the dates and standing of its steps, up to date.
/// `track` is not empty. Unless `is_whole`, it is only the end of the series.
pub fn follow(series: &mut Series, track: &Track<'_>, is_whole: bool) {
    let (pairs, places, last) = (pairs(track), places(track), track.len() - 1);
    let logs = logs(series, track, &pairs);
    let checkpoint = track.partition_point(|(commit, _)| commit.depth < series.checkpoint.0);
    let checkpoint = checkpoint.min(last);
    for step in &mut series.steps {
        let (direction, at) = (step.direction(), places.get(&step.at).copied());
        let since = |before: f64, from: usize| {
            let rises = logs[from..].iter().map(move |log| direction * (log - before));
            (direction * (logs[last] - before), rises.fold(f64::MAX, f64::min))
        };
        if let Some(at) = at {
            (step.depth, step.committed_at) = (track[at].0.depth, track[at].0.committed_at);
        }
        // Any step may be undone to within the threshold, and a large one to within its own error.
        let slack = series.threshold.min(step.size() / 2.0);
        let found = match at.filter(|_| is_whole || places.contains_key(&step.good)) {
            Some(at) => {
                let base = pairs[at].filter(|_| step.evidence == Evidence::Paired);
                let base = base.map(|pair| pair.base).or(at.checked_sub(1));
                let before = base.map_or(0.0, |base| logs[base]);
                let size = direction * (logs[at] - before);
                let error = 1.5 * track[at].1.margin.map_or(0.0, f64::from);
                let has_moved = size >= step.size().min(LEAP) / 2.0;
                let (now, least) = since(before, at);
                (step.evidence == Evidence::Paired
                    || has_moved && step.evidence != Evidence::Machine)
                    .then_some((now, least, slack.max(error.min(size / 2.0))))
            }
            None => step.standing.map(|old| {
                let then = logs[checkpoint] + series.checkpoint.1;
                let (now, least) = since(then - direction * f64::from(old.now), checkpoint);
                (now, least.min(old.least.into()), slack)
            }),
        };
        step.standing = found.map(|(now, least, slack)| Standing {
            now: now as f32,
            least: if least > slack { least as f32 } else { 0.0 },
        });
    }
    let checkpoint = last.saturating_sub(CHECKPOINT_POINTS);
    series.checkpoint = (track[checkpoint].0.depth, logs[last] - logs[checkpoint]);

    let (commit, newest) = track[last];
    series.newest = (commit.depth, commit.committed_at);
    series.unit = series.unit_of(&newest).to_owned();
    let levels = track.iter().zip(scaled(track, &pairs, &logs));
    let recent = levels.skip(track.len().saturating_sub(RECENT_POINTS));
    let recent = recent.filter(|((_, point), _)| point.unit == newest.unit);
    series.recent =
        recent.map(|(_, level)| (level.value as f32).clamp(f32::MIN, f32::MAX)).collect();
}
