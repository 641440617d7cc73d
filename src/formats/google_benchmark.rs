//! Google Benchmark's `--benchmark_format=json`.

use std::collections::HashSet;

use serde::Deserialize;

use super::json;
use super::json::Number;
use super::scan::time_unit;
use super::select::{Command, Harness, Selection, Start, any_of};
use super::sheet::{Rates, Read, Sheet};

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    /// Like `run_type`, absent before version 1.5.
    run_name: Option<String>,
    run_type: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<Number>,
    cpu_time: Option<Number>,
    time_unit: Option<String>,
    items_per_second: Option<Number>,
    bytes_per_second: Option<Number>,
    #[serde(default)]
    error_occurred: bool,
    #[serde(default)]
    error_message: String,
    #[serde(default)]
    skipped: bool,
}

pub const HARNESS: Harness = Harness {
    list: |command| command.set("--benchmark_list_tests", true),
    names: Some(|text| text.lines().map(|name| name.trim().to_owned()).collect()),
    // From version 1.8.
    count: Some(|command, count| command.set("--benchmark_min_time", format!("{count}x"))),
    ..Harness::new(Start::Word("--benchmark_"), select)
};

fn select(command: &mut Command, selection: &Selection<'_>) {
    // Versions before 1.8 take no unit, and later ones do without.
    if command.is_usual("--benchmark_min_time", "0.1") {
        command.set("--benchmark_min_time", selection.length.as_secs_f64());
    }
    command.set("--benchmark_filter", format!("^{}$", any_of(selection.names.iter().copied())));
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |Report { benchmarks }| {
        let iterations = benchmarks.iter().filter(|record| record.is_iteration());
        let iterated: HashSet<&str> = iterations.map(Record::run).collect();
        for record in &benchmarks {
            let is_median = record.aggregate_name.as_deref() == Some("median");
            let counts = record.is_iteration() || is_median && !iterated.contains(record.run());
            if record.error_occurred {
                sheet.fail(record.run(), &record.error_message)?;
            } else if counts && !record.skipped {
                record.add_to(sheet)?;
            }
        }
        Ok(())
    })
}

impl Record {
    fn run(&self) -> &str {
        self.run_name.as_ref().unwrap_or(&self.name)
    }

    fn is_iteration(&self) -> bool {
        self.run_type.as_ref().is_none_or(|kind| kind == "iteration")
    }

    fn add_to(&self, sheet: &mut Sheet) -> Read {
        let ns = time_unit(self.time_unit.as_deref().unwrap_or("ns")).unwrap_or(f64::NAN);
        for (metric, time) in [("time", self.real_time), ("cpu", self.cpu_time)] {
            if let Some(Number(time)) = time {
                sheet.time(self.run(), metric, time * ns)?;
            }
        }
        let rates = Rates {
            operations: self.items_per_second.map(|rate| rate.0),
            bytes: self.bytes_per_second.map(|rate| rate.0),
        };
        sheet.rates(self.run(), rates)
    }
}
