//! OpenSearch Benchmark's table of results, as Markdown or CSV.

use super::scan::{number, pattern, percentile, rate, slug, time_unit};
use super::sheet::{Rates, Read, Sheet};
use crate::metric::Better;

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    for [metric, task, value, unit] in text.lines().filter_map(cells) {
        if let Some(value) = number(value).filter(|_| !task.is_empty()) {
            add(sheet, &metric.to_lowercase(), task, value, unit)?;
        }
    }
    Ok(())
}

/// Metric, task, value and unit. Only a task's name can hold the separator.
fn cells(line: &str) -> Option<[&str; 4]> {
    let line = line.trim();
    let (row, separator) = match line.strip_prefix('|') {
        Some(row) => (row.strip_suffix('|')?, '|'),
        None => (line, ','),
    };
    let (metric, rest) = row.split_once(separator)?;
    let (rest, unit) = rest.rsplit_once(separator)?;
    let (task, value) = match rest.strip_suffix('"') {
        Some(rest) => rest.rsplit_once(",\"")?,
        None => rest.rsplit_once(separator)?,
    };
    // More columns make it another table, such as that of `compare`.
    let whole = !task.contains(separator) || task.starts_with('"');
    whole.then(|| [metric, task, value, unit].map(|cell| cell.trim().trim_matches('"')))
}

fn add(sheet: &mut Sheet, metric: &str, task: &str, value: f64, unit: &str) -> Read {
    let ranked = pattern!("^([0-9.]+)(?:st|nd|rd|th) percentile (latency|service time)$");
    if metric == "median throughput" {
        sheet.rates(task, rate(value, unit).unwrap_or(Rates::operations(value)))
    } else if metric == "error rate" && value > 0.0 {
        sheet.fail(task, &format!("{value}% of its requests failed"))
    } else if metric == "error rate" {
        sheet.add(task, "error_rate", "%", Better::Lower, value)
    } else if metric.starts_with("mean recall@") {
        sheet.add(task, &slug(metric), "", Better::Higher, value)
    } else if let Some(found) = ranked.captures(metric)
        && let (Some(metric), Some(ns)) = (percentile(&slug(&found[2]), &found[1]), time_unit(unit))
    {
        sheet.time(task, &metric, value * ns)
    } else {
        Ok(())
    }
}
