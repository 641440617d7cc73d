//! The load generator k6: its summary, or the JSON of `--summary-export`.

use std::collections::HashMap;
use std::mem::take;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::json;
use super::scan::{duration, number, pattern, percentile};
use super::sheet::{Rates, Read, Sheet};

/// It ran to its end, but missed one of its own thresholds.
pub const THRESHOLD_EXIT: i32 = 99;
const NAME: &str = "k6";
/// A script that sends no HTTP requests is measured by its iterations.
const SOURCES: [(&str, &str); 2] =
    [("http_reqs", "http_req_duration"), ("iterations", "iteration_duration")];

#[derive(Deserialize)]
struct Report {
    metrics: HashMap<String, IndexMap<String, Value>>,
}

/// Each metric's figures as the JSON names them, with times in milliseconds.
type Metrics = HashMap<String, IndexMap<String, f64>>;

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    if pattern!(r"(?m)^[\s✓✗]*[a-z_]+\.{2,}: ").is_match(text) {
        return read_summaries(text, sheet);
    }
    json::each(text, |Report { metrics }| {
        let numbers = |all: IndexMap<String, Value>| {
            all.into_iter().filter_map(|(key, figure)| Some((key, figure.as_f64()?))).collect()
        };
        add(&metrics.into_iter().map(|(name, all)| (name, numbers(all))).collect(), sheet)
    })
}

/// `--summary-mode=full` follows the totals with the same metrics for each scenario and group.
fn read_summaries(text: &str, sheet: &mut Sheet) -> Read {
    let (mut totals, mut has_sections, mut in_part) = (Metrics::new(), false, false);
    for line in text.lines().map(str::trim) {
        if line == "█ TOTAL RESULTS" {
            add(&take(&mut totals), sheet)?;
            (has_sections, in_part) = (true, false);
        } else if line.starts_with('█') {
            in_part = has_sections;
        } else if let Some(found) = pattern!(r"^[\s✓✗]*([a-z_]+)\.{2,}: +(.*)").captures(line)
            && !in_part
        {
            // Before version 1, only this shows that another run's summary has begun.
            if totals.contains_key(&found[1]) {
                add(&take(&mut totals), sheet)?;
            }
            totals.insert(found[1].to_owned(), figures(&found[2]));
        }
    }
    add(&totals, sheet)
}

fn figures(text: &str) -> IndexMap<String, f64> {
    let time = |word: &str| {
        let (key, value) = word.split_once('=')?;
        let (minutes, rest) = pattern!(r"^([0-9]+)m([0-9].*)")
            .captures(value)
            .map_or(["0", value], |parts| parts.extract().1)
            .into();
        Some((key.to_owned(), number(minutes)? * 6e4 + duration(rest)? / 1e6))
    };
    let others = [
        ("rate", pattern!(r"([0-9.]+)/s")),
        ("passes", pattern!(r"%\s+✓?\s*([0-9]+)")),
        ("fails", pattern!(r"✗\s*([0-9]+)")),
        ("total", pattern!(r"out of ([0-9]+)")),
    ];
    let others = others
        .into_iter()
        .filter_map(|(key, pattern)| Some((key.to_owned(), number(&pattern.captures(text)?[1])?)));
    text.split_whitespace().filter_map(time).chain(others).collect()
}

fn add(metrics: &Metrics, sheet: &mut Sheet) -> Read {
    let found = SOURCES
        .iter()
        .find_map(|(count, times)| Some((metrics.get(*count)?.get("rate")?, metrics.get(*times)?)));
    let Some((rate, times)) = found else { return Ok(()) };
    let name = sheet.distinct(NAME, "")?;
    sheet.rates(&name, Rates::operations(*rate))?;
    let mut times: Vec<_> = times.iter().collect();
    times.sort_by_key(|(key, _)| *key);
    for (key, milliseconds) in times {
        let metric = match key.as_str() {
            "avg" => Some("latency_mean".to_owned()),
            "med" => percentile("latency", "50"),
            key => key
                .strip_prefix("p(")
                .and_then(|rest| percentile("latency", rest.strip_suffix(')')?)),
        };
        metric.iter().try_for_each(|metric| sheet.time(&name, metric, milliseconds * 1e6))?;
    }
    errors(metrics).map_or(Ok(()), |count| sheet.count(&name, "errors", count))
}

/// Failed requests and failed checks: a wrong answer is often a quick one, with status 200.
fn errors(metrics: &Metrics) -> Option<f64> {
    let figure = |metric: &str, key: &str| metrics.get(metric)?.get(key).copied();
    // What fails is what these two metrics count as "passes".
    let requests = figure("http_req_failed", "passes");
    let checks = figure("checks_failed", "passes")
        .or(figure("checks", "fails"))
        .or_else(|| Some(figure("checks", "total")? - figure("checks", "passes")?));
    requests.into_iter().chain(checks).reduce(|requests, checks| requests + checks)
}
