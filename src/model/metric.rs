//! One number that a benchmark gave.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub benchmark: String,
    pub metric: String,
    pub unit: String,
    pub better: Better,
    /// Whether it is unknown which way is better. `better` is then only a placeholder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direction_unknown: bool,
    pub value: f64,
    /// The step to which the harness rounds this value, where that can be coarse. Otherwise zero.
    #[serde(skip)]
    pub step: f64,
    /// The value without any wait for a core, where there is a way to tell.
    #[serde(skip)]
    pub steady: Option<f64>,
}

impl Reading {
    pub fn new(
        benchmark: &str,
        metric: &str,
        unit: &str,
        better: Option<Better>,
        value: f64,
    ) -> Reading {
        Reading {
            benchmark: benchmark.to_owned(),
            metric: metric.to_owned(),
            unit: unit.to_owned(),
            better: better.unwrap_or(Better::Lower),
            direction_unknown: better.is_none(),
            value,
            step: 0.0,
            steady: None,
        }
    }

    /// A reading where lower is better.
    pub fn cost(benchmark: &str, metric: &str, unit: &str, value: f64) -> Reading {
        Reading::new(benchmark, metric, unit, Some(Better::Lower), value)
    }
}

/// Whether a value in `unit` is a time or a rate, which vary, and not a count or a size.
pub fn is_speed(unit: &str) -> bool {
    unit == "ns" || is_rate(unit)
}

/// Whether a unit, or a metric's name, is a count per unit of time, such as `ops/s`.
pub fn is_rate(label: &str) -> bool {
    static RATE: LazyLock<Regex> = LazyLock::new(|| {
        let span = r"(?:[nuµμm]?s|(?:nano|micro|milli|[num])?sec(?:ond)?|min(?:ute)?|h|hr|hour)";
        let short = r"[kmgt]?(?:hz|[bfqrtp]ps|iops|flops|mips)|[kmgt]ops";
        let source =
            format!(r"(?i)(?:/\s*|(?:^|[\s_-])per[\s_-]){span}\.?$|(?:^|[\s_-])(?:{short})$");
        Regex::new(&source).expect("a valid pattern")
    });
    RATE.is_match(label)
}
