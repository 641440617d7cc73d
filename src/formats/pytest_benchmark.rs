//! pytest-benchmark's `--benchmark-json`.

use serde::Deserialize;

use super::json::Number;
use super::select::{Command, Frames, Harness, Selection, Start};
use super::sheet::{Read, Sheet};
use super::{Steadied, json};
use crate::model::Plugin;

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
    min: Option<Number>,
}

pub const HARNESS: Harness = Harness {
    // Collecting tests does not show which of them are benchmarks.
    list: |command| {
        command.set("--benchmark-max-time", 1e-6);
        command.set("--benchmark-min-rounds", 1);
    },
    plugin: Some(plugin),
    frames: Some(Frames { timing: r"^pytest_benchmark\..*runner$", all: r"^(_?pytest|pluggy)" }),
    ..Harness::new(Start::Word("--benchmark-json"), select)
};

/// As an installed package, since `-p` would fail if the command sets its own `PYTHONPATH`.
fn plugin() -> Plugin {
    let files = [
        ("benchbot_pytest.py", include_str!("pytest_plugin.py")),
        ("benchbot-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: benchbot\nVersion: 0\n"),
        ("benchbot-0.dist-info/entry_points.txt", "[pytest11]\nbenchbot = benchbot_pytest\n"),
    ];
    Plugin {
        files: files.map(|(name, text)| (name.into(), text.into())).into(),
        variable: "PYTHONPATH".into(),
        entry: "{folder}".into(),
        separator: ':',
    }
}

fn select(command: &mut Command, &Selection { names, length, in_slices, .. }: &Selection<'_>) {
    if command.is_usual("--benchmark-max-time", "0.1") {
        command.set("--benchmark-max-time", length.as_secs_f64());
        // The run that calibrates a slow benchmark has warmed it up.
        if command.is_usual("--benchmark-min-rounds", "3") && !in_slices {
            command.set("--benchmark-min-rounds", 1);
        }
    }
    select_tests(command, names);
}

pub fn select_tests(command: &mut Command, names: &[&str]) {
    // A file or a folder would bring all of its tests along.
    command.retain(|word, _| {
        let path = word.trim_start_matches("./").trim_end_matches('/');
        let holds =
            |name: &&str| name.strip_prefix(path).is_some_and(|rest| rest.starts_with(['/', ':']));
        !(word == "." || path.ends_with(".py") && !path.starts_with('-') || names.iter().any(holds))
    });
    // A name that was shortened selects its test with all of that test's parameters.
    command
        .add(names.iter().filter_map(|name| name.split(|c| c == '[' && name.contains('…')).next()));
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |Report { benchmarks }| {
        benchmarks.iter().try_for_each(|record| {
            let name = sheet.distinct(&record.fullname, "")?;
            sheet.time(&name, "time", record.stats.median.0 * 1e9)?;
            if let Some(Number(fastest)) = record.stats.min {
                sheet.steady(&name, "time", Steadied::FastestSlice, |_| fastest * 1e9);
            }
            Ok(())
        })
    })
}
