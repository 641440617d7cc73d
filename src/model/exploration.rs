//! The record of an exploration. It is part of a run file, so it is stored.

use serde::{Deserialize, Serialize};

use super::{Better, RowKey, Scenario};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exploration {
    /// The matrix's scenarios, before exclusions.
    pub size: f64,
    /// One for each sample, in the order measured.
    pub scenarios: Vec<Scenario>,
    pub series: Vec<Series>,
    pub errors: Vec<SampleError>,
    /// Only effects that the data support, largest first within each series.
    pub factors: Vec<Factor>,
    pub failure_patterns: Vec<FailurePattern>,
    pub outliers: Vec<Outlier>,
    pub hypotheses: Vec<Tested>,
}

/// One metric of one benchmark, over all the samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    #[serde(flatten)]
    pub key: RowKey,
    pub unit: String,
    pub better: Better,
    #[serde(default)]
    pub direction_unknown: bool,
    pub threshold: f64,
    /// By sample.
    pub values: Vec<Option<f64>>,
    /// The same for the last release, where a hypothesis asks for it.
    pub release_values: Vec<Option<f64>>,
    /// The share of the variance that no factor explains.
    pub unexplained: f64,
    /// Axes that were varied, and showed no effect.
    pub idle_axes: Vec<String>,
}

impl Series {
    /// With no values yet.
    pub fn new(key: RowKey, unit: &str, better: Better, threshold: f64) -> Series {
        let unit = unit.to_owned();
        Series { key, unit, better, threshold, unexplained: 1.0, ..Series::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleError {
    pub sample: usize,
    pub reason: String,
}

/// An axis, or a pair of axes beyond what each does alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Factor {
    #[serde(flatten)]
    pub key: RowKey,
    pub axes: Vec<String>,
    /// Of the variance; of the logarithm's, where all values are positive.
    pub share: f64,
    /// The values of `axes` that go with the best results, and with the worst.
    pub best: Scenario,
    pub worst: Scenario,
    /// None in a run from before it was kept.
    pub size: Option<EffectSize>,
}

/// The worst values of a factor against its best.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EffectSize {
    pub best_median: f64,
    pub worst_median: f64,
    /// A fraction of the best, with the other axes' effects taken out.
    pub change: f64,
    pub interval: Option<[f64; 2]>,
}

/// A value, or a pair of them, under which samples fail more often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailurePattern {
    pub values: Scenario,
    pub failed: usize,
    pub samples: usize,
}

/// A sample far from what the factors predict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlier {
    #[serde(flatten)]
    pub key: RowKey,
    pub scenario: Scenario,
    pub value: f64,
    pub expected: f64,
    /// The lines that, added to the suite, have pull requests measure this scenario.
    pub pin: String,
}

/// A hypothesis, as tested on one series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tested {
    /// None where it matched nothing.
    pub benchmark: Option<String>,
    /// Such as "throughput is at least 900 in every scenario".
    pub claim: String,
    pub status: Status,
    /// The one that refutes it.
    pub scenario: Option<Scenario>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Held,
    Refuted,
    Open,
}
