//! The level of a series as its paired runs support it.
//!
//! Chaining every run's ratio would add up their noise, and wander. So the level moves only at a
//! step, or where many small changes are beyond noise together.

use std::f64::consts::SQRT_2;

use super::pairs::{LEAP, Rise, Track, calls, height, log_of, places, rises, sum};
use super::{ChangePoint, Evidence, Series};
use crate::stats;
use crate::stats::SmallChange;

/// So many of the newest medians put the level in the row's unit.
const SCALE_POINTS: usize = 20;
/// Fewer runs than this say little of a row's usual noise.
const FEWEST_RUNS: usize = 10;
/// About so many standard errors make a margin.
pub const ERRORS_IN_A_MARGIN: f64 = 3.0;
/// A step of so many times the usual noise needs no call.
const GLARING: f64 = 10.0;

/// A value to draw, within its band.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub low: f64,
    pub value: f64,
    pub high: f64,
}

/// Each point's median, within the middle half of its samples.
pub fn medians(track: &Track<'_>) -> Vec<Reading> {
    let readings = track.iter().map(|(_, it)| [it.p25.into(), it.median, it.p75.into()]);
    readings.map(|[low, value, high]| Reading { low, value, high }).collect()
}

/// False for inserted results, and for a row that has neither verdicts nor an interval in each run.
pub fn has_level(track: &Track<'_>) -> bool {
    track.iter().any(|(_, it)| it.verdict.is_some())
        || track.iter().all(|(_, it)| it.margin.is_some())
}

/// Each point's level, within what its own run allows. A row without one has its medians.
pub fn levels(series: &Series, track: &Track<'_>) -> Vec<Reading> {
    Level::new(series, track).readings(track)
}

/// Each list has an entry for each point, on the scale of [`height`].
pub struct Level {
    rises: Vec<Option<Rise>>,
    /// The part of the level's move that a step accounts for, and the rest.
    pub steps: Vec<f64>,
    pub drift: Vec<f64>,
    /// Over the level before the first point.
    pub heights: Vec<f64>,
}

impl Level {
    pub fn new(series: &Series, track: &Track<'_>) -> Level {
        let (rises, calls) = (rises(track), calls(track, series.threshold));
        let mut steps = Vec::from_iter(calls.iter().map(|call| call.map_or(0.0, |it| it.rise)));
        let small = |at: usize| rises[at].filter(|_| calls[at].is_none());
        let changes: Vec<f64> = (0..track.len()).filter_map(small).map(|it| it.by).collect();
        // From one run to the next, so that a drift does not pass for noise.
        let jitter = Vec::from_iter(changes.array_windows().map(|[a, b]| (b - a) / SQRT_2));
        let noise = (changes.len() >= FEWEST_RUNS).then(|| stats::spread(&jitter));
        let mut open = Vec::from_iter((0..track.len()).map(|at| {
            let Rise { by, margin } = small(at)?;
            let error = match margin {
                Some(margin) => (margin / ERRORS_IN_A_MARGIN).max(noise.unwrap_or_default()),
                None => 2.0 * noise?,
            };
            Some(SmallChange { change: by, error })
        }));

        let places = places(track.iter().map(|it| it.0));
        for step in &series.steps {
            let [good, at, bad] =
                [&step.good, &step.at, &step.bad].map(|it| places.get(it).copied());
            let is_real = series.search_of(step).and_then(|search| search.is_real);
            match (step.evidence, good, at, bad) {
                (Evidence::Paired, _, Some(at), _) if is_real == Some(false) => steps[at] = 0.0,
                (Evidence::Level | Evidence::Unpaired, Some(good), Some(at), Some(bad))
                    if good < at && at <= bad =>
                {
                    let rise = rise_of(series, step, [track[good].1.median, track[bad].1.median]);
                    if is_real.unwrap_or_else(|| is_borne_out(rise, &rises[good + 1..=bad], noise))
                    {
                        steps[at] = rise;
                        open[good + 1..=bad].fill(None);
                    }
                }
                _ => {}
            }
        }
        let medians = Vec::from_iter(track.iter().map(|(_, point)| height(point.median)));
        let drift = stats::drift(&steps, open, &medians);
        let heights = stats::running(steps.iter().zip(&drift).map(|(step, drift)| step + drift));
        Level { rises, steps, drift, heights: heights[1..].to_vec() }
    }

    pub fn readings(&self, track: &Track<'_>) -> Vec<Reading> {
        if !has_level(track) {
            return medians(track);
        }
        let heights = &self.heights;
        let is_linked = |a: &usize, b: &usize| {
            (heights[*b] - heights[*a]).abs() < LEAP / 2.0 && track[*a].1.unit == track[*b].1.unit
        };
        let mut readings = Vec::new();
        for stretch in Vec::from_iter(0..track.len()).chunk_by(is_linked) {
            let newest = &stretch[stretch.len().saturating_sub(SCALE_POINTS)..];
            let (origin, sign) = (heights[newest[0]], track[newest[0]].1.median.signum());
            let ratio = |height: f64| (sign * (height - origin)).exp();
            let scales = newest.iter().map(|at| track[*at].1.median / ratio(heights[*at]));
            let scale = stats::median(&Vec::from_iter(scales));
            readings.extend(stretch.iter().map(|&at| {
                let rise = self.rises[at].filter(|_| at != stretch[0]);
                let measured = rise.map_or(heights[at], |rise| heights[at - 1] + rise.by);
                let margin = track[at].1.margin.map_or(0.0, f64::from);
                let [value, one, other] =
                    [heights[at], measured - margin, measured + margin].map(|it| scale * ratio(it));
                Reading { low: value.min(one).min(other), value, high: value.max(one).max(other) }
            }));
        }
        readings
    }
}

/// `medians` are from before and after it.
fn rise_of(series: &Series, step: &ChangePoint, medians: [f64; 2]) -> f64 {
    let leap = (height(medians[1]) - height(medians[0])).abs();
    log_of(step.change).map_or(leap, f64::abs) * if series.is_up(step) { 1.0 } else { -1.0 }
}

/// Whether a step of the medians moves the level before any bisection. `paired` are the runs around
/// it. They are noisiest just when the machine shifts, so it takes much for them to agree.
fn is_borne_out(rise: f64, paired: &[Option<Rise>], noise: Option<f64>) -> bool {
    let agrees = |paired: &Rise| (0.75..1.33).contains(&(paired.by / rise));
    sum(paired).is_none_or(|sum| {
        agrees(&sum)
            && paired.iter().flatten().any(agrees)
            && rise.abs() >= GLARING * noise.unwrap_or(0.0)
    })
}
