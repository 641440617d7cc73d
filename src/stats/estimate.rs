//! A change and its interval, from the pairs.

use serde::{Deserialize, Serialize};

use super::Pair;
use super::looks::Look;
use super::neighbours::Neighbours;
use super::summary::{mean_and_stddev, quantile, sorted};

/// What an interval rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// Each side gave the same value every time.
    Exact,
    /// The order of the samples, which holds for any noise.
    Ranks,
    /// Too few rounds for ranks: it assumes that the log ratios are roughly normal.
    Normal,
}

/// How far the head lies above the base, as a fraction of the base's size; or in the metric's own
/// unit, where the base is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub(super) rise: f64,
    pub(super) bounds: Option<(Basis, [f64; 2])>,
    /// The base's median.
    pub(super) base: f64,
}

impl Estimate {
    /// With no look, there is no interval. `grain` is the step of the instrument's readings.
    pub(super) fn of(pairs: &[Pair], look: Option<Look>, grain: f64) -> Estimate {
        let base = quantile(&sorted(pairs.iter().map(|pair| pair.base)), 0.5);
        let scale = Scale::of(pairs, base);
        let scaled: Vec<Pair> = pairs.iter().map(|pair| scale.apply(*pair)).collect();
        let shifts = sorted(scaled.iter().map(|pair| pair.head - pair.base));
        let (centre, bounds) = match look {
            None => (quantile(&shifts, 0.5), None),
            Some(Look::Ranks { z }) => {
                let neighbours = Neighbours::of(&scaled);
                (neighbours.shift(), Some((Basis::Ranks, neighbours.interval(z))))
            }
            Some(Look::Normal { t }) => {
                let (mean, stddev) = mean_and_stddev(&shifts);
                // Rounding can hide all the noise of a few rounds. Two roundings have this spread.
                let is_whole = |pair: &Pair| pair.base.fract() == 0.0 && pair.head.fract() == 0.0;
                let grain = grain.max(f64::from(pairs.iter().all(is_whole)));
                let rounding = grain / size(base) / 6_f64.sqrt();
                let margin = t * stddev.max(rounding) / (shifts.len() as f64).sqrt();
                (mean, Some((Basis::Normal, [mean - margin, mean + margin])))
            }
        };
        Estimate {
            rise: scale.rise(centre),
            bounds: bounds.map(|(basis, ends)| (basis, ends.map(|end| scale.rise(end)))),
            base,
        }
    }

    pub(super) fn exact(Pair { base, head }: Pair) -> Estimate {
        let rise = (head - base) / size(base);
        Estimate { rise, bounds: Some((Basis::Exact, [rise, rise])), base }
    }

    pub fn basis(&self) -> Option<Basis> {
        self.bounds.map(|(basis, _)| basis)
    }

    /// Head over base, less 1.
    pub fn change(&self) -> Option<f64> {
        self.as_change(self.rise)
    }

    pub fn interval(&self) -> Option<[f64; 2]> {
        let (_, [low, high]) = self.bounds?;
        let (low, high) = (self.as_change(low)?, self.as_change(high)?);
        Some([low.min(high), low.max(high)])
    }

    /// Head less base, in the metric's unit.
    pub fn difference(&self) -> f64 {
        self.rise * size(self.base)
    }

    fn as_change(&self, rise: f64) -> Option<f64> {
        // Adding zero turns -0 into 0.
        let change = rise * self.base.signum() + 0.0;
        (self.base != 0.0 && change.is_finite()).then_some(change)
    }
}

/// The change that a run with this interval would call about four times in five: its half-width,
/// and a quarter more for the noise of the estimate itself.
pub fn detectable([low, high]: [f64; 2]) -> f64 {
    let half_width = match low > -1.0 {
        true => ((1.0 + high) / (1.0 + low)).sqrt() - 1.0,
        false => high / 2.0 - low / 2.0,
    };
    (1.25 * half_width).min(f64::MAX)
}

fn size(base: f64) -> f64 {
    if base == 0.0 { 1.0 } else { base.abs() }
}

/// Ratios cancel drift, but need positive values. A pair's sign is the same on both scales.
#[derive(Clone, Copy)]
enum Scale {
    LogRatio,
    Difference { per: f64 },
}

impl Scale {
    fn of(pairs: &[Pair], base: f64) -> Scale {
        match pairs.iter().all(|pair| pair.base > 0.0 && pair.head > 0.0) {
            true => Scale::LogRatio,
            false => Scale::Difference { per: size(base) },
        }
    }

    fn apply(self, Pair { base, head }: Pair) -> Pair {
        let [base, head] = [base, head].map(|value| match self {
            Scale::LogRatio => value.ln(),
            Scale::Difference { per } => value / per,
        });
        Pair { base, head }
    }

    fn rise(self, shift: f64) -> f64 {
        match self {
            Scale::LogRatio => shift.exp_m1(),
            Scale::Difference { .. } => shift,
        }
    }
}
