//! Google Benchmark's `--benchmark_format=json`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::direction::direction;
use super::json::Number;
use super::scan::{slug, time_unit};
use super::select::{Command, Frames, Harness, Selection, Start, any_of};
use super::sheet::{Rates, Read, Sheet};
use super::{Steadied, json};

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
    family_index: Option<u64>,
    per_family_instance_index: Option<u64>,
    repetition_index: Option<u64>,
    /// The user's counters are among these.
    #[serde(flatten)]
    others: IndexMap<String, Value>,
}

const NO_COUNTERS: [&str; 3] = ["iterations", "repetitions", "threads"];

const OWN_FUNCTIONS: &str = r"^benchmark::|^\[libbenchmark";

pub const HARNESS: Harness = Harness {
    list: |command| command.set("--benchmark_list_tests", true),
    names: Some(|text| text.lines().map(|name| name.trim().to_owned()).collect()),
    // From version 1.8.
    count: Some(|command, count| command.set("--benchmark_min_time", format!("{count}x"))),
    // As a shared library it has no names for the functions that do the timing.
    frames: Some(Frames { timing: OWN_FUNCTIONS, all: OWN_FUNCTIONS }),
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
        let medians = benchmarks.iter().filter(|record| record.name.ends_with("_median"));
        let summed: HashSet<&str> =
            medians.map(|record| record.name.trim_end_matches("_median")).collect();
        let mut names = HashMap::new();
        for record in &benchmarks {
            let is_median = record.aggregate_name.as_deref() == Some("median");
            let counts = record.is_iteration() || is_median && !iterated.contains(record.run());
            if record.skipped || !counts && !record.error_occurred {
                continue;
            }
            let id = (record.run(), record.family_index, record.per_family_instance_index);
            // Older versions number only the repetitions, and the oldest only follow them with a median.
            let may_repeat = record.family_index.is_some()
                || record.repetition_index.map_or(summed.contains(record.run()), |index| index > 0);
            if !may_repeat || !names.contains_key(&id) {
                names.insert(id, sheet.distinct(record.run(), "")?);
            }
            match record.error_occurred {
                true => sheet.fail(&names[&id], &record.error_message)?,
                false => record.add_as(&names[&id], sheet)?,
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

    fn add_as(&self, name: &str, sheet: &mut Sheet) -> Read {
        let ns = time_unit(self.time_unit.as_deref().unwrap_or("ns")).unwrap_or(f64::NAN);
        for (metric, time) in [("time", self.real_time), ("cpu", self.cpu_time)] {
            if let Some(Number(time)) = time {
                sheet.time(name, metric, time * ns)?;
            }
        }
        let rates = Rates {
            operations: self.items_per_second.map(|rate| rate.0),
            bytes: self.bytes_per_second.map(|rate| rate.0),
        };
        sheet.rates(name, rates)?;
        // A benchmark's name says which clock its rates go by, and whether it reads the clock itself.
        let has = |part| self.run().split('/').any(|own| own == part);
        if let (Some(Number(real)), Some(Number(cpu))) = (self.real_time, self.cpu_time) {
            match (has("manual_time"), has("real_time")) {
                (true, _) => {}
                (_, true) => sheet.steady_all(name, Steadied::CpuTime, cpu / real),
                _ => sheet.steady(name, "time", Steadied::CpuTime, |_| cpu * ns),
            }
        }
        for (label, value) in
            self.others.iter().filter(|(label, _)| !NO_COUNTERS.contains(&label.as_str()))
        {
            let Some(value) = value.as_f64() else { continue };
            let metric = match slug(label) {
                own if ["time", "cpu", "throughput", "transfer"].contains(&&*own) => {
                    own + "_counter"
                }
                metric => metric,
            };
            sheet.add(name, &metric, "", direction(label, ""), value)?;
        }
        Ok(())
    }
}
