//! The JSON that `pytest --codspeed` writes when it measures wall time.

use serde::Deserialize;

use super::json;
use super::json::Number;
use super::pytest_benchmark::select_tests;
use super::select::{Command, Frames, Harness, Selection, Start};
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    /// The test's id, with its file's path from the repository's root.
    uri: String,
    stats: Stats,
}

#[derive(Deserialize)]
struct Stats {
    median_ns: Number,
}

pub const HARNESS: Harness = Harness {
    list: |command| {
        command.set("--codspeed-warmup-time", 0.001);
        command.set("--codspeed-max-rounds", 1);
    },
    ways: 2,
    frames: Some(Frames { timing: r"^pytest_codspeed\..*measure$", all: r"^(_?pytest|pluggy)" }),
    ..Harness::new(Start::Word("--codspeed"), select)
};

/// The second way is for a command that runs in a subfolder, where those paths lead nowhere.
fn select(command: &mut Command, &Selection { names, length, way, .. }: &Selection<'_>) {
    if command.is_usual("--codspeed-max-time", "0.1") {
        command.set("--codspeed-max-time", length.as_secs_f64());
        command.set("--codspeed-warmup-time", length.as_secs_f64() / 4.0);
    }
    if way == 0 {
        return select_tests(command, names);
    }
    let functions = names.iter().filter_map(|name| name.split('[').next()?.rsplit("::").next());
    command.add(["-k", &functions.collect::<Vec<_>>().join(" or ")]);
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |Report { benchmarks }| {
        benchmarks.iter().try_for_each(|record| {
            let name = sheet.distinct(&record.uri, "")?;
            sheet.time(&name, "time", record.stats.median_ns.0)
        })
    })
}
