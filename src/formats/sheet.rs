//! Collecting what a harness printed into one reading for each benchmark and metric.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

use super::direction::direction;
use super::{Failed, FormatError, MAX_NAME_BYTES, MAX_ROWS, Parsed, Steadied, scan};
use crate::model::{Better, Reading, is_speed};
use crate::stats::median;
use crate::text::shorten;

/// Beyond this, a sum of squares could overflow. No real measurement comes near it.
const LARGEST_VALUE: f64 = 1e100;
/// Bounds the work on output that repeats a few rows without end.
const MAX_ENTRIES: usize = 25 * MAX_ROWS;

/// Bounds the work on output in which many rows share one very long part of their names.
pub const MAX_LABEL_BYTES: usize = 256 << 20;
pub const UNFINISHED: &str = "the benchmark started, but printed no result that benchbot can read";

/// The name and the reason for a result that belongs to nothing.
pub const UNNAMED: (&str, &str) =
    ("(unnamed)", "the harness printed a result with no benchmark's name before it");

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

/// A value in our own unit for its kind, and the metric that it is unless it has a name.
pub struct Quantity<'a> {
    pub metric: &'static str,
    unit: &'a str,
    value: f64,
}

impl Quantity<'_> {
    pub fn of(value: f64, unit: &str) -> Quantity<'_> {
        let each = ["/op", "/iter"].iter().find_map(|per| unit.strip_suffix(per));
        let rates = scan::rate(value, unit).unwrap_or_default();
        let (metric, unit, value) = if let Some(ns) = scan::time_unit(each.unwrap_or(unit)) {
            ("time", "ns", value * ns)
        } else if let Some(bytes) = scan::byte_unit(unit) {
            ("size", "B", value * bytes)
        } else if let Some(rate) = rates.operations {
            ("throughput", "ops/s", rate)
        } else if let Some(rate) = rates.bytes {
            ("throughput", "B/s", rate)
        } else {
            ("value", unit, value)
        };
        Quantity { metric, unit, value }
    }
}

struct Repeats {
    unit: String,
    better: Option<Better>,
    values: Vec<f64>,
    step: f64,
    steady: Vec<f64>,
}

/// Every format writes here, so the rules that they share hold in one place.
#[derive(Default)]
pub struct Sheet {
    rows: IndexMap<(String, String), Repeats>,
    failed: IndexMap<String, Failed>,
    /// Benchmarks that gave NaN or infinity for some metric.
    unusable: IndexSet<String>,
    /// How often each name has been taken, by kind.
    taken: HashMap<(String, String), usize>,
    notes: IndexSet<String>,
    pub suffix: String,
    steadied: Option<Steadied>,
    entries: usize,
    label_bytes: usize,
}

impl Sheet {
    /// The name for a benchmark that is no repeat: from its second time, `name #2` and so on. Each
    /// `kind` is counted apart, for output that gives a benchmark's metrics apart.
    pub fn distinct(&mut self, name: &str, kind: &str) -> Result<String, FormatError> {
        let mut name = name.to_owned();
        loop {
            self.admit(&[&name, kind])?;
            let times = self.taken.entry((name.clone(), kind.to_owned())).or_default();
            *times += 1;
            if *times == 1 {
                return Ok(name);
            }
            name = format!("{name} #{times}");
        }
    }

    /// Values under one name and metric are repeats, and give their median.
    pub fn add(
        &mut self,
        name: &str,
        metric: &str,
        unit: &str,
        better: impl Into<Option<Better>>,
        value: f64,
    ) -> Read {
        self.admit(&[name, metric, unit])?;
        let ([name, metric, unit], better) = ([name, metric, unit].map(fit), better.into());
        let [name, metric, unit] = [&*name, &*metric, &*unit];
        if value.is_nan() || value.abs() > LARGEST_VALUE {
            self.unusable.insert(name.to_owned());
            return Ok(());
        }
        let key = (name.to_owned(), metric.to_owned());
        let repeats = self.rows.entry(key).or_insert_with(|| Repeats {
            unit: unit.to_owned(),
            better,
            values: Vec::new(),
            step: 0.0,
            steady: Vec::new(),
        });
        if repeats.unit != unit {
            let first = &repeats.unit;
            let reason = format!("{metric} is given in both {first} and {unit}; use one unit");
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
        let Quantity { metric: usual, unit, value } = Quantity::of(value, unit);
        let metric = metric.unwrap_or(usual);
        self.add(name, metric, unit, direction(metric, unit), value)
    }

    /// Says that the harness rounds a value that has been added, to steps of this size in our unit.
    pub fn rounded(&mut self, name: &str, metric: &str, step: f64) {
        if let Some(repeats) = self.rows.get_mut(&(fit(name).into_owned(), metric.to_owned())) {
            repeats.step = step;
        }
    }

    /// Gives a speed that has been added its value without the wait for a core. Of repeats, the fastest counts.
    pub fn steady(&mut self, name: &str, metric: &str, how: Steadied, value: impl Fn(f64) -> f64) {
        if let Some(repeats) = self.rows.get_mut(&(fit(name).into_owned(), metric.to_owned()))
            && is_speed(&repeats.unit)
        {
            let steady = repeats.values.last().copied().map(value);
            repeats.steady.extend(steady.filter(|value| *value > 0.0 && *value <= LARGEST_VALUE));
            self.steadied = Some(how);
        }
    }

    /// The same for a time and the rates that were worked out from it, if it would be `share` of itself.
    pub fn steady_all(&mut self, name: &str, how: Steadied, share: f64) {
        self.steady(name, "time", how, |time| time * share);
        for metric in ["throughput", "transfer"] {
            self.steady(name, metric, how, |rate| rate / share);
        }
    }

    /// Marks a benchmark as failed, which voids all its numbers.
    pub fn fail(&mut self, name: &str, reason: &str) -> Read {
        self.mark(name, reason, false)
    }

    /// The same for a benchmark that is no repeat, and has no name of its own yet.
    pub fn fail_next(&mut self, name: &str, reason: &str) -> Read {
        let name = self.distinct(name, "")?;
        self.fail(&name, reason)
    }

    pub fn mark(&mut self, name: &str, reason: &str, is_doubtful: bool) -> Read {
        self.admit(&[name])?;
        let (benchmark, first_line) = (fit(name).into_owned(), reason.trim().lines().next());
        let reason = shorten(first_line.unwrap_or("it failed"), 300);
        self.failed.entry(benchmark.clone()).or_insert(Failed { benchmark, reason, is_doubtful });
        Ok(())
    }

    pub fn note(&mut self, note: &str) {
        self.notes.insert(note.to_owned());
    }

    /// Holds a name that gives no row of its own to the same limits.
    pub fn check_name(&mut self, name: &str) -> Read {
        self.admit(&[name])
    }

    fn admit(&mut self, labels: &[&str]) -> Read {
        self.entries += 1;
        let rows = self.rows.len() + self.failed.len() + self.unusable.len();
        self.label_bytes += labels.iter().map(|label| label.len()).sum::<usize>();
        if self.label_bytes > MAX_LABEL_BYTES {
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
        for benchmark in std::mem::take(&mut self.unusable) {
            self.fail(&benchmark, "the benchmark's result is not a usable number")?;
        }
        let readings = (self.rows.into_iter())
            .filter(|((benchmark, _), _)| !self.failed.contains_key(benchmark))
            .map(|((name, metric), Repeats { unit, better, values, step, steady })| Reading {
                step,
                steady: steady.into_iter().reduce(if unit == "ns" { f64::min } else { f64::max }),
                ..Reading::new(&name, &metric, &unit, better, median(&values))
            })
            .collect();
        let failed = self.failed.into_values().collect();
        Ok(Parsed {
            readings,
            failed,
            notes: self.notes,
            suffix: self.suffix,
            steadied: self.steadied,
        })
    }
}

/// A name without the number that [`Sheet::distinct`] may have given it.
pub fn unnumbered(name: &str) -> &str {
    scan::pattern!(" #[0-9]+$").split(name).next().unwrap_or(name)
}

/// The digest keeps apart two names that differ only in what is cut.
fn fit(label: &str) -> Cow<'_, str> {
    match label.len() > MAX_NAME_BYTES {
        true => {
            format!("{} ~{}", shorten(label, 300), hex::encode(&Sha256::digest(label)[..4])).into()
        }
        false => label.into(),
    }
}
