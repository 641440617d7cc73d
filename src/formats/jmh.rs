//! JMH's `-rf json`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::json;
use super::json::{Number, Parameters};
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    benchmark: String,
    #[serde(default)]
    mode: String,
    params: Parameters,
    primary_metric: Metric,
    #[serde(default)]
    secondary_metrics: BTreeMap<String, Metric>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    score: Number,
    score_unit: String,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |records: Vec<Record>| {
        records.iter().try_for_each(|record| add(record, sheet))
    })
}

fn add(record: &Record, sheet: &mut Sheet) -> Read {
    let mut name = json::with_parameters(&record.benchmark, &record.params);
    // These give a time as `avgt` does, but not the same one.
    if matches!(record.mode.as_str(), "sample" | "ss") {
        name = format!("{name}/{}", record.mode);
    }
    let primary = &record.primary_metric;
    sheet.quantity(&name, None, primary.score.0, &primary.score_unit)?;
    for (label, metric) in &record.secondary_metrics {
        if label.trim_start_matches(|c: char| !c.is_ascii()) == "gc.alloc.rate.norm" {
            sheet.bytes(&name, "alloc_bytes", metric.score.0)?;
        }
    }
    Ok(())
}
