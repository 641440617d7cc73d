//! Collecting what a harness printed into one reading for each benchmark and metric.

use indexmap::IndexMap;

use super::{Failed, FormatError, MAX_NAME_BYTES, MAX_ROWS, Parsed};
use crate::metric::{Better, Reading};
use crate::report::text::shorten;

/// Beyond this, a sum of squares could overflow. No real measurement comes near it.
const LARGEST_VALUE: f64 = 1e100;

struct Repeats {
    unit: String,
    better: Better,
    values: Vec<f64>,
}

/// Every format writes here, so the rules that they share hold in one place.
#[derive(Default)]
pub struct Sheet {
    rows: IndexMap<(String, String), Repeats>,
    failed: IndexMap<String, String>,
    refusal: Option<FormatError>,
}

impl Sheet {
    pub fn add(&mut self, name: &str, metric: &str, unit: &str, better: Better, value: f64) {
        if !self.admits(&[name, metric, unit]) || value.is_nan() || value.abs() > LARGEST_VALUE {
            return;
        }
        let key = (name.to_owned(), metric.to_owned());
        let repeats = self.rows.entry(key).or_insert_with(|| Repeats {
            unit: unit.to_owned(),
            better,
            values: Vec::new(),
        });
        if repeats.unit == unit {
            repeats.values.push(value);
        } else {
            let reason = format!("{metric} is given in both {} and {unit}", repeats.unit);
            self.fail(name, &reason);
        }
    }

    /// A duration, in nanoseconds.
    pub fn time(&mut self, name: &str, metric: &str, ns: f64) {
        self.add(name, metric, "ns", Better::Lower, ns);
    }

    pub fn bytes(&mut self, name: &str, metric: &str, bytes: f64) {
        self.add(name, metric, "B", Better::Lower, bytes);
    }

    pub fn count(&mut self, name: &str, metric: &str, count: f64) {
        self.add(name, metric, "count", Better::Lower, count);
    }

    /// Rates for each second. Either alone is `throughput`; with both, bytes are `transfer`.
    pub fn rates(&mut self, name: &str, operations: Option<f64>, bytes: Option<f64>) {
        if let Some(rate) = operations {
            self.add(name, "throughput", "ops/s", Better::Higher, rate);
        }
        if let Some(rate) = bytes {
            let metric = operations.map_or("throughput", |_| "transfer");
            self.add(name, metric, "B/s", Better::Higher, rate);
        }
    }

    /// Marks a benchmark as failed, which voids all its numbers.
    pub fn fail(&mut self, name: &str, reason: &str) {
        if self.admits(&[name]) && !self.failed.contains_key(name) {
            let reason = shorten(reason.trim(), 300);
            self.failed.insert(name.to_owned(), reason);
        }
    }

    /// Whether the output has passed a limit, so that reading on is pointless.
    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    fn admits(&mut self, labels: &[&str]) -> bool {
        if labels.iter().any(|label| label.len() > MAX_NAME_BYTES) {
            self.refusal.get_or_insert(FormatError::NameTooLong);
        } else if self.rows.len() + self.failed.len() > MAX_ROWS {
            self.refusal.get_or_insert(FormatError::TooManyRows);
        }
        !self.is_refused() && !labels[0].is_empty()
    }

    pub fn finish(mut self) -> Result<Parsed, FormatError> {
        self.admits(&[""]);
        if let Some(refusal) = self.refusal {
            return Err(refusal);
        }
        let readings = (self.rows.into_iter())
            .filter(|((benchmark, _), _)| !self.failed.contains_key(benchmark))
            .map(|((benchmark, metric), repeats)| Reading {
                benchmark,
                metric,
                unit: repeats.unit,
                better: repeats.better,
                value: median(repeats.values),
            })
            .collect();
        let failed = (self.failed.into_iter())
            .map(|(benchmark, reason)| Failed { benchmark, reason })
            .collect();
        Ok(Parsed { readings, failed })
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
