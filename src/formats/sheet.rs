//! Collecting what a harness printed into one reading for each benchmark and metric.

use indexmap::{IndexMap, IndexSet};

use super::{Failed, FormatError, MAX_NAME_BYTES, MAX_ROWS, Parsed, scan};
use crate::model::{Better, Reading};
use crate::stats::median;
use crate::text::shorten;

/// Beyond this, a sum of squares could overflow. No real measurement comes near it.
const LARGEST_VALUE: f64 = 1e100;
/// Bounds the work on output that repeats a few rows without end.
const MAX_ENTRIES: usize = 25 * MAX_ROWS;

/// An error ends the reading at once.
pub type Read = Result<(), FormatError>;

/// What a benchmark got done in a second.
#[derive(Clone, Copy, Default)]
pub struct Rates {
    pub operations: Option<f64>,
    pub bytes: Option<f64>,
}

impl Rates {
    pub fn operations(rate: f64) -> Rates {
        Rates { operations: Some(rate), bytes: None }
    }

    pub fn bytes(rate: f64) -> Rates {
        Rates { operations: None, bytes: Some(rate) }
    }

    /// These rates, with any that they lack taken from `other`.
    pub fn or(self, other: Rates) -> Rates {
        Rates {
            operations: self.operations.or(other.operations),
            bytes: self.bytes.or(other.bytes),
        }
    }
}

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
    /// Benchmarks that gave NaN or infinity for some metric.
    unusable: IndexSet<String>,
    entries: usize,
}

impl Sheet {
    pub fn add(
        &mut self,
        name: &str,
        metric: &str,
        unit: &str,
        better: Better,
        value: f64,
    ) -> Read {
        self.admit(&[name, metric, unit])?;
        if value.is_nan() || value.abs() > LARGEST_VALUE {
            self.unusable.insert(name.to_owned());
            return Ok(());
        }
        let key = (name.to_owned(), metric.to_owned());
        let repeats = self.rows.entry(key).or_insert_with(|| Repeats {
            unit: unit.to_owned(),
            better,
            values: Vec::new(),
        });
        if repeats.unit != unit {
            let reason = format!("{metric} is given in both {} and {unit}", repeats.unit);
            return self.fail(name, &reason);
        }
        repeats.values.push(value);
        Ok(())
    }

    /// A duration, in nanoseconds.
    pub fn time(&mut self, name: &str, metric: &str, ns: f64) -> Read {
        self.add(name, metric, "ns", Better::Lower, ns)
    }

    pub fn bytes(&mut self, name: &str, metric: &str, bytes: f64) -> Read {
        self.add(name, metric, "B", Better::Lower, bytes)
    }

    pub fn count(&mut self, name: &str, metric: &str, count: f64) -> Read {
        self.add(name, metric, "count", Better::Lower, count)
    }

    /// Either rate alone is `throughput`; with both, the bytes are `transfer`.
    pub fn rates(&mut self, name: &str, rates: Rates) -> Read {
        if let Some(rate) = rates.operations {
            self.add(name, "throughput", "ops/s", Better::Higher, rate)?;
        }
        if let Some(rate) = rates.bytes {
            let metric = rates.operations.map_or("throughput", |_| "transfer");
            self.add(name, metric, "B/s", Better::Higher, rate)?;
        }
        Ok(())
    }

    /// A value whose meaning is known only by its unit, unless `metric` names it.
    pub fn quantity(&mut self, name: &str, metric: Option<&str>, value: f64, unit: &str) -> Read {
        let each = ["/op", "/iter"].iter().find_map(|per| unit.strip_suffix(per));
        let rates = scan::rate(value, unit).unwrap_or_default();
        let (usual, unit, better, value) = if let Some(ns) = scan::time_unit(each.unwrap_or(unit)) {
            ("time", "ns", Better::Lower, value * ns)
        } else if let Some(bytes) = scan::byte_unit(unit) {
            ("size", "B", Better::Lower, value * bytes)
        } else if let Some(rate) = rates.operations {
            ("throughput", "ops/s", Better::Higher, rate)
        } else if let Some(rate) = rates.bytes {
            ("throughput", "B/s", Better::Higher, rate)
        } else {
            ("value", unit, Better::Lower, value)
        };
        self.add(name, metric.unwrap_or(usual), unit, better, value)
    }

    /// Marks a benchmark as failed, which voids all its numbers.
    pub fn fail(&mut self, name: &str, reason: &str) -> Read {
        self.admit(&[name])?;
        let first_line = reason.trim().lines().next().unwrap_or("it failed");
        let failure = self.failed.entry(name.to_owned());
        failure.or_insert_with(|| shorten(first_line, 300));
        Ok(())
    }

    /// Holds a name that gives no row of its own to the same limits.
    pub fn check_name(&mut self, name: &str) -> Read {
        self.admit(&[name])
    }

    fn admit(&mut self, labels: &[&str]) -> Read {
        self.entries += 1;
        let rows = self.rows.len() + self.failed.len() + self.unusable.len();
        if labels.iter().any(|label| label.len() > MAX_NAME_BYTES) {
            Err(FormatError::NameTooLong)
        } else if rows > MAX_ROWS || self.entries > MAX_ENTRIES {
            Err(FormatError::TooManyRows)
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self) -> Result<Parsed, FormatError> {
        self.admit(&[])?;
        for (benchmark, _) in self.rows.keys() {
            self.unusable.swap_remove(benchmark);
        }
        for benchmark in self.unusable {
            let failure = self.failed.entry(benchmark);
            failure.or_insert_with(|| "its result is not a usable number".to_owned());
        }
        let readings = (self.rows.into_iter())
            .filter(|((benchmark, _), _)| !self.failed.contains_key(benchmark))
            .map(|((benchmark, metric), repeats)| Reading {
                benchmark,
                metric,
                unit: repeats.unit,
                better: repeats.better,
                value: median(&repeats.values),
            })
            .collect();
        let failed = (self.failed.into_iter())
            .map(|(benchmark, reason)| Failed { benchmark, reason })
            .collect();
        Ok(Parsed { readings, failed })
    }
}
