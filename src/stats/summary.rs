//! The distribution of one side's samples.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub mean: f64,
    /// Divides by n - 1, and is zero for a single sample.
    pub stddev: f64,
    pub min: f64,
    pub p25: f64,
    pub median: f64,
    pub p75: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
    /// In the order taken.
    pub samples: Vec<f64>,
}

impl Summary {
    /// None when there are no samples.
    pub fn of(samples: Vec<f64>) -> Option<Summary> {
        let ordered = sorted(samples.iter().copied());
        let (&min, &max) = (ordered.first()?, ordered.last()?);
        let (mean, stddev) = mean_and_stddev(&samples);
        Some(Summary {
            mean,
            stddev,
            min,
            p25: quantile(&ordered, 0.25),
            median: quantile(&ordered, 0.5),
            p75: quantile(&ordered, 0.75),
            p90: quantile(&ordered, 0.9),
            p99: quantile(&ordered, 0.99),
            max,
            samples,
        })
    }
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// `values` is not empty.
pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values.iter().copied()), 0.5)
}

/// Interpolates linearly, as R and NumPy do. `ordered` is not empty.
pub fn quantile(ordered: &[f64], share: f64) -> f64 {
    let position = share * (ordered.len() - 1) as f64;
    let below = ordered[position.floor() as usize];
    let above = ordered[position.ceil() as usize];
    below + (above - below) * position.fract()
}

/// Welford's method, which gives a constant back exactly.
pub(super) fn mean_and_stddev(values: &[f64]) -> (f64, f64) {
    let (mut mean, mut squares) = (0.0, 0.0);
    for (seen, value) in values.iter().enumerate() {
        let step = value - mean;
        mean += step / (seen + 1) as f64;
        squares += step * (value - mean);
    }
    (mean, (squares / (values.len().max(2) - 1) as f64).sqrt())
}
