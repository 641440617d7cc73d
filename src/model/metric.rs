//! One number that a benchmark gave.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub benchmark: String,
    pub metric: String,
    pub unit: String,
    pub better: Better,
    pub value: f64,
}

/// Whether a value in `unit` is a time or a rate, which vary, and not a count or a size.
pub fn is_speed(unit: &str) -> bool {
    unit == "ns" || unit.ends_with("/s")
}
