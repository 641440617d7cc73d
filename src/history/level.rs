//! The level of a series: the sum of its steps, in the row's unit.
//!
//! Chaining every run's ratio would add up their noise, and wander.

use super::pairs::{LEAP, Track, places, rises};
use super::steps::{MAX_STEPS, find};
use super::{ChangePoint, Evidence, Series};
use crate::stats;

/// So many of the newest medians put the level in the row's unit.
const SCALE_POINTS: usize = 20;
const RECENT_POINTS: usize = 40;

/// A value to draw, within its band.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub low: f64,
    pub value: f64,
    pub high: f64,
}

/// Each point's median, within the middle half of its samples.
pub fn medians(track: &Track<'_>) -> Vec<Reading> {
    let readings =
        track.iter().map(|(_, point)| [point.p25.into(), point.median, point.p75.into()]);
    readings.map(|[low, value, high]| Reading { low, value, high }).collect()
}

/// False for inserted results, and for a row that has neither verdicts nor an interval in each run.
pub fn has_level(track: &Track<'_>) -> bool {
    track.iter().any(|(_, point)| point.verdict.is_some())
        || track.iter().all(|(_, point)| point.margin.is_some())
}

/// Each point's level, within what its own run allows. A row without one has its medians.
pub fn levels(series: &Series, track: &Track<'_>) -> Vec<Reading> {
    if !has_level(track) {
        return medians(track);
    }
    let is_judged =
        !series.direction_unknown && track.iter().all(|(_, point)| point.verdict.is_some());
    let heights = match is_judged && series.steps.len() < MAX_STEPS {
        true => heights(&series.steps, track),
        false => heights(&find(series, track, false, 0), track),
    };
    let is_linked = |a: &usize, b: &usize| {
        (heights[*b] - heights[*a]).abs() < LEAP / 2.0 && track[*a].1.unit == track[*b].1.unit
    };
    let (rises, mut readings) = (rises(track), Vec::new());
    for stretch in Vec::from_iter(0..track.len()).chunk_by(is_linked) {
        let newest = &stretch[stretch.len().saturating_sub(SCALE_POINTS)..];
        let (origin, sign) = (heights[newest[0]], track[newest[0]].1.median.signum());
        let ratio = |height: f64| (sign * (height - origin)).exp();
        let scales = newest.iter().map(|at| track[*at].1.median / ratio(heights[*at]));
        let scale = stats::median(&Vec::from_iter(scales));
        readings.extend(stretch.iter().map(|&at| {
            let rise = rises[at].filter(|_| at != stretch[0]);
            let measured = rise.map_or(heights[at], |rise| heights[at - 1] + rise.by);
            let margin = track[at].1.margin.map_or(0.0, f64::from);
            let [value, one, other] = [heights[at], measured - margin, measured + margin]
                .map(|height| scale * ratio(height));
            Reading { low: value.min(one).min(other), value, high: value.max(one).max(other) }
        }));
    }
    readings
}

/// A drift is spread evenly over its commits.
fn heights(steps: &[ChangePoint], track: &Track<'_>) -> Vec<f64> {
    let (places, mut heights) = (places(track.iter().map(|entry| entry.0)), vec![0.0; track.len()]);
    for step in steps.iter().filter(|step| step.standing.is_some()) {
        let Some(&last) = places.get(&step.at) else { continue };
        let good = places.get(&step.good).filter(|_| step.evidence == Evidence::Drift);
        let moved = &mut heights[good.map_or(last, |good| last.min(good + 1))..=last];
        let each = step.rise / moved.len() as f64;
        moved.iter_mut().for_each(|height| *height += each);
    }
    for (at, (commit, _)) in track.iter().enumerate().skip(1) {
        let base =
            commit.label.as_ref().and(commit.base.as_ref()).and_then(|base| places.get(base));
        heights[at] += heights[base.map_or(at - 1, |base| (at - 1).min(*base))];
    }
    heights
}

/// What a list of series shows without their points. `track` is not empty.
pub fn update_recent(series: &mut Series, track: &Track<'_>) {
    let (commit, newest) = track[track.len() - 1];
    series.newest = commit.position();
    series.unit = series.unit_of(&newest).to_owned();
    let readings = track.iter().zip(levels(series, track));
    let recent = readings.skip(track.len().saturating_sub(RECENT_POINTS));
    let recent = recent.filter(|((_, point), _)| point.unit == newest.unit);
    series.recent =
        recent.map(|(_, level)| (level.value as f32).clamp(f32::MIN, f32::MAX)).collect();
}
