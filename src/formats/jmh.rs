//! JMH's `-rf json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::json;
use super::json::{Number, Parameters};
use super::select::{Command, Frames, Harness, Selection, Start, any_of};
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

pub const HARNESS: Harness = Harness {
    // Its own list does not show the names that modes and parameters lead to.
    list: |command| {
        for (option, value) in
            [("-f", "1"), ("-foe", "true"), ("-wi", "0"), ("-i", "1"), ("-r", "1ms")]
        {
            command.remove(option);
            command.add([option, value]);
        }
    },
    frames: Some(Frames { timing: r"_jmhStub$", all: r"^org\.openjdk\.jmh\.|\.jmh_generated\." }),
    ..Harness::new(Start::Word("-rf"), select)
};

/// A pattern would be added to the suite's own, so all else is excluded. Lengths stay, for the JIT's sake.
fn select(command: &mut Command, &Selection { names, .. }: &Selection<'_>) {
    let methods = names.iter().filter_map(|name| name.split('/').next());
    command.add(["-e", &format!("^(?!{}$)", any_of(methods))]);
    let parameters =
        names.iter().flat_map(|name| name.split('/').filter_map(|part| part.split_once('=')));
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    parameters.for_each(|(key, value)| _ = values.entry(key).or_default().insert(value));
    let is_plain = |value: &&str| value.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let has_own = command.words().any(|word| word == "-p");
    for (key, values) in
        values.into_iter().filter(|(_, seen)| !has_own && seen.iter().all(is_plain))
    {
        command.add(["-p", &format!("{key}={}", Vec::from_iter(values).join(","))]);
    }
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
    let (name, primary) = (sheet.distinct(&name, &record.mode)?, &record.primary_metric);
    sheet.quantity(&name, None, primary.score.0, &primary.score_unit)?;
    for (label, metric) in &record.secondary_metrics {
        if label.trim_start_matches(|c: char| !c.is_ascii()) == "gc.alloc.rate.norm" {
            sheet.bytes(&name, "alloc_bytes", metric.score.0)?;
        }
    }
    Ok(())
}
