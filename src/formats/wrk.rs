//! The load generators wrk and wrk2.

use std::mem::{replace, take};

use super::scan::{binary_bytes, duration, number, pattern, percentile};
use super::sheet::{Rates, Read, Sheet, UNFINISHED};

/// Not the URL, whose port may differ from run to run.
const NAME: &str = "wrk";

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let (mut errors, mut in_distribution, mut is_owed) = (0.0, false, false);
    let mut name = sheet.distinct(NAME, "")?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        if in_distribution && let Some((metric, ns)) = percentile_line(line) {
            sheet.time(&name, &metric, ns)?;
            continue;
        }
        in_distribution = line.starts_with("Latency Distribution") && !line.contains("Uncorrected");
        if let Some(counts) = line.strip_prefix("Socket errors:") {
            let words = counts.split_whitespace().map(|word| word.trim_end_matches(','));
            errors += words.filter_map(number).sum::<f64>();
        } else if let Some(count) = line.strip_prefix("Non-2xx or 3xx responses:") {
            errors += number(count).unwrap_or_default();
        } else if let Some(rate) = line.strip_prefix("Requests/sec:") {
            let transfer = lines.peek().and_then(|next| next.strip_prefix("Transfer/sec:"));
            let operations = Some(number(rate).unwrap_or(f64::NAN));
            sheet.rates(&name, Rates { operations, bytes: transfer.and_then(binary_bytes) })?;
            sheet.count(&name, "errors", take(&mut errors))?;
            (name, is_owed) = (sheet.distinct(NAME, "")?, false);
        } else if pattern!(r"^Running \S+ test @ ").is_match(line) {
            if replace(&mut is_owed, true) {
                sheet.fail(&name, UNFINISHED)?;
                name = sheet.distinct(NAME, "")?;
            }
        } else if let Some(ns) = mean_latency(line) {
            sheet.time(&name, "latency_mean", ns)?;
        }
    }
    if is_owed { sheet.fail(&name, UNFINISHED) } else { Ok(()) }
}

fn mean_latency(line: &str) -> Option<f64> {
    let columns = line.strip_prefix("Latency").filter(|_| line.ends_with('%'))?;
    duration(columns.split_whitespace().next()?)
}

fn percentile_line(line: &str) -> Option<(String, f64)> {
    let (percent, latency) = line.split_once('%')?;
    Some((percentile("latency", percent)?, duration(latency)?))
}
