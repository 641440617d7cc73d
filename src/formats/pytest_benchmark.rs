//! pytest-benchmark's `--benchmark-json`.

use serde::Deserialize;

use super::json;
use super::json::Number;
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    /// `name` repeats across files.
    fullname: String,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    median: Number,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |Report { benchmarks }| {
        let add =
            |record: &Record| sheet.time(&record.fullname, "time", record.stats.median.0 * 1e9);
        benchmarks.iter().try_for_each(add)
    })
}
