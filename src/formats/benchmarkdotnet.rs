//! BenchmarkDotNet's JSON exporters.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::json;
use super::json::Number;
use super::scan::pattern;
use super::select::{Command, Harness, Selection, Start};
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    /// The class, and when it ran.
    title: Option<String>,
    benchmarks: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    full_name: Option<String>,
    display_info: String,
    statistics: Option<Statistics>,
    memory: Option<Memory>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Statistics {
    median: Number,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Memory {
    bytes_allocated_per_operation: Option<Number>,
}

pub const HARNESS: Harness = Harness::new(Start::Word("--filter"), select);

fn select(command: &mut Command, selection: &Selection<'_>) {
    let methods = selection.names.iter().filter_map(|name| name.split(['(', '/']).next());
    command.remove("--filter");
    command.add(["--filter"]);
    command.add(methods.flat_map(|method| [method.to_owned(), format!("{method}(*")]));
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut titles = HashSet::new();
    json::each(text, |Report { title, benchmarks }| {
        // Each exporter writes a file of the same results, and a glob may match them all.
        let first = benchmarks.first().map(|record| record.display_info.clone());
        if title.is_some_and(|title| !titles.insert((title, first))) {
            return Ok(());
        }
        let mut jobs: HashMap<&str, usize> = HashMap::new();
        for record in &benchmarks {
            *jobs.entry(record.name()).or_default() += 1;
        }
        benchmarks.iter().try_for_each(|record| match jobs[record.name()] {
            1 => record.add_as(record.name(), sheet),
            _ => record.add_as(&format!("{}/{}", record.name(), record.job()), sheet),
        })
    })
}

impl Record {
    fn name(&self) -> &str {
        self.full_name.as_ref().unwrap_or(&self.display_info)
    }

    /// From `Type.Method: JOB [parameters]`.
    fn job(&self) -> &str {
        let (_, rest) = self.display_info.split_once(": ").unwrap_or_default();
        rest.split_once(" [").map_or(rest, |(job, _)| job)
    }

    fn add_as(&self, name: &str, sheet: &mut Sheet) -> Read {
        // A job without a name of its own gets a random one in each process.
        let name = &sheet.distinct(&pattern!(r"\bJob-[A-Z]{6}\b").replace_all(name, "Job"), "")?;
        let Some(statistics) = &self.statistics else {
            return sheet.fail(
                name,
                "BenchmarkDotNet gave no statistics for this benchmark; its log says why",
            );
        };
        sheet.time(name, "time", statistics.median.0)?;
        match self.memory.as_ref().and_then(|memory| memory.bytes_allocated_per_operation) {
            Some(Number(bytes)) => sheet.bytes(name, "alloc_bytes", bytes),
            None => Ok(()),
        }
    }
}
