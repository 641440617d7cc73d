//! Results that were measured elsewhere and inserted through the API.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Store;
use super::tables::RESULTS;
use crate::bot::ids::{RepoId, User};
use crate::model::{Better, Sha, Summary};

const MAX_METADATA_KEYS: usize = 100;
const MAX_TEXT_BYTES: usize = 500;

/// One run of someone else's harness.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inserted {
    /// Counts up within the repository.
    pub id: u64,
    pub inserted_by: User,
    pub measured_at: Timestamp,
    pub commit: Sha,
    pub branch: Option<String>,
    pub metadata: BTreeMap<String, String>,
    pub measurements: Vec<Measurement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written")]
pub struct Measurement {
    pub scenario: String,
    pub metric: String,
    pub unit: String,
    pub better: Better,
    #[serde(flatten)]
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    #[serde(rename = "value")]
    Number(f64),
    Samples(Vec<f64>),
    /// In rising order, and not overlapping.
    Histogram(Vec<Bucket>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bucket {
    pub low: f64,
    pub high: f64,
    pub count: u64,
}

impl Value {
    /// A histogram's values are taken to lie evenly within each bucket.
    pub fn summary(&self) -> Option<Summary> {
        Summary::of(match self {
            Value::Number(number) => vec![*number],
            Value::Samples(samples) => samples.clone(),
            Value::Histogram(buckets) => {
                (0..=100).map(|percent| quantile(buckets, f64::from(percent) / 100.0)).collect()
            }
        })
    }

    /// How many numbers or buckets it has.
    pub fn size(&self) -> usize {
        match self {
            Value::Number(_) => 1,
            Value::Samples(samples) => samples.len(),
            Value::Histogram(buckets) => buckets.len(),
        }
    }
}

fn quantile(buckets: &[Bucket], share: f64) -> f64 {
    let mut below = share * buckets.iter().map(|bucket| bucket.count as f64).sum::<f64>();
    let mut value = 0.0;
    for Bucket { low, high, count } in buckets.iter().filter(|bucket| bucket.count > 0) {
        let within = (below / *count as f64).min(1.0);
        value = low * (1.0 - within) + high * within;
        below -= *count as f64;
        if below <= 0.0 {
            break;
        }
    }
    value
}

/// A measurement as its sender wrote it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    scenario: String,
    metric: String,
    #[serde(default)]
    unit: String,
    better: Option<Better>,
    value: Option<f64>,
    samples: Option<Vec<f64>>,
    histogram: Option<Vec<Bucket>>,
}

impl TryFrom<Written> for Measurement {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { scenario, metric, unit, .. } = written;
        if scenario.trim().is_empty() || metric.trim().is_empty() {
            return Err("`scenario` and `metric` must not be blank".into());
        }
        check_lengths([&scenario, &metric, &unit])?;
        let value = match (written.value, written.samples, written.histogram) {
            (Some(number), None, None) => Value::Number(number),
            (None, Some(samples), None) if !samples.is_empty() => Value::Samples(samples),
            (None, None, Some(buckets)) => Value::Histogram(ordered(buckets)?),
            _ => {
                return Err(
                    "give one of `value`, `samples` or `histogram`, and not an empty one".into()
                );
            }
        };
        let better = written.better.unwrap_or(Better::Lower);
        Ok(Measurement { scenario, metric, unit, better, value })
    }
}

fn ordered(mut buckets: Vec<Bucket>) -> Result<Vec<Bucket>, String> {
    buckets.sort_by(|a, b| a.low.total_cmp(&b.low).then(a.high.total_cmp(&b.high)));
    if buckets.iter().any(|b| b.low > b.high) || buckets.windows(2).any(|b| b[0].high > b[1].low) {
        return Err(
            "a histogram's buckets must run from `low` up to `high`, and not overlap".into()
        );
    }
    match buckets.iter().try_fold(0u64, |sum, bucket| sum.checked_add(bucket.count)) {
        Some(1..) => Ok(buckets),
        _ => Err("a histogram's counts must add up to at least 1, and fit in 64 bits".into()),
    }
}

fn check_lengths<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    match texts.into_iter().all(|text| text.len() <= MAX_TEXT_BYTES) {
        true => Ok(()),
        false => Err(format!("a name or a metadata value may have at most {MAX_TEXT_BYTES} bytes")),
    }
}

impl Inserted {
    /// How long it takes to read, in numbers. A measurement's names count as twenty.
    pub fn cost(&self) -> usize {
        self.measurements.iter().map(|one| 20 + one.value.size()).sum()
    }

    /// Each measurement has been checked already, as it was read.
    pub fn check(&self) -> Result<(), String> {
        if self.measurements.is_empty() {
            return Err("`measurements` is empty".into());
        }
        if self.metadata.len() > MAX_METADATA_KEYS {
            return Err(format!("`metadata` may have at most {MAX_METADATA_KEYS} keys"));
        }
        check_lengths(self.metadata.keys().chain(self.metadata.values()).chain(&self.branch))
    }
}

fn key(repo: RepoId, id: u64) -> String {
    format!("{repo}/{id:020}")
}

impl Store {
    /// Newest first, and with ids below `before`.
    pub fn results(
        &self,
        repo: RepoId,
        before: Option<u64>,
    ) -> impl Iterator<Item = Result<Inserted>> + use<> {
        let entries = self.range(&RESULTS, &key(repo, 0), &key(repo, before.unwrap_or(u64::MAX)));
        entries.rev().map(|entry| Ok(entry?.1))
    }

    /// Oldest first, and with ids above `after`.
    pub fn results_after(
        &self,
        repo: RepoId,
        after: u64,
    ) -> impl Iterator<Item = Result<Inserted>> + use<> {
        self.range(&RESULTS, &key(repo, after + 1), &key(repo, u64::MAX)).map(|entry| Ok(entry?.1))
    }

    /// Gives the run the next id. Callers must take turns.
    pub async fn insert_result(&self, repo: RepoId, run: &mut Inserted) -> Result<()> {
        let last = self.results(repo, None).next().transpose()?;
        run.id = last.map_or(0, |last| last.id) + 1;
        self.put(&RESULTS, &key(repo, run.id), run).await
    }
}
