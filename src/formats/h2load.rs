//! The load generator h2load.

use super::scan::{binary_bytes, duration, number, pattern};
use super::sheet::{Rates, Read, Sheet};

const NAME: &str = "h2load";

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let finished = pattern!(r"^finished in .*\s([0-9][0-9,.]*)\sreq/s,\s+([0-9][0-9,.]*\s?\w+)/s");
    let failed = pattern!(r"^requests:.*\s([0-9][0-9,]*)\sfailed");
    // The columns differ between versions.
    let (mut header, mut name) = ("", NAME.to_owned());
    for line in text.lines().map(str::trim) {
        if let Some(found) = finished.captures(line) {
            let (operations, bytes) = (number(&found[1]), binary_bytes(&found[2]));
            name = sheet.distinct(NAME, "")?;
            sheet.rates(&name, Rates { operations, bytes })?;
        } else if let Some(count) = failed.captures(line).and_then(|found| number(&found[1])) {
            sheet.count(&name, "errors", count)?;
        } else if line.starts_with("min") && line.contains("mean") {
            header = line;
        } else if let Some((label, cells)) = line.split_once(':')
            && matches!(label.trim_end(), "time for request" | "request")
        {
            latencies(&name, std::mem::take(&mut header), cells, sheet)?;
        }
    }
    Ok(())
}

fn latencies(name: &str, header: &str, cells: &str, sheet: &mut Sheet) -> Read {
    for (title, cell) in header.split_whitespace().zip(cells.split_whitespace()) {
        let metric = match title {
            "mean" => "latency_mean",
            "median" => "latency_p50",
            "p95" => "latency_p95",
            "p99" => "latency_p99",
            _ => continue,
        };
        if let Some(ns) = duration(cell) {
            sheet.time(name, metric, ns)?;
        }
    }
    Ok(())
}
