//! Vitest: `--outputJson` up to version 4, and the JSON reporter from version 5.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::json::Number;
use super::select::{Command, Frames, Harness, Selection, Start, any_of};
use super::sheet::{Read, Sheet, unnumbered};
use super::{Format, Steadied, json, scan};
use crate::model::Plugin;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Report {
    files: Vec<File>,
    test_results: Vec<TestFile>,
}

#[derive(Deserialize)]
struct File {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(alias = "fullName")]
    name: String,
    #[serde(alias = "benchmarks")]
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    name: String,
    /// The median would move in steps of the timer.
    mean: Option<Number>,
    /// From benchbot's plugin.
    #[serde(rename = "meanWithoutWaits")]
    mean_without_waits: Option<Number>,
    latency: Option<Latency>,
}

#[derive(Deserialize)]
struct Latency {
    mean: Number,
    p50: Option<Number>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestFile {
    name: String,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    benchmarks: Vec<Group>,
}

const REPORTER: &str = include_str!("vitest_list.mjs");
/// Below this, one step of the timer is more than a percent of the median.
const SHORTEST_MEDIAN_MS: f64 = 0.001;
const NO_NAME: &str = "(?!)";
/// What the plugin reads.
const LENGTH_VARIABLE: &str = "BENCHBOT_LENGTH_MS";
/// The warm-up is as long as the sample, and V8 needs about this long to optimise a small function.
const SHORTEST: Duration = Duration::from_millis(10);

pub const HARNESS: Harness = Harness {
    list,
    names: Some(names),
    plugin: Some(plugin),
    // What V8 makes of a function differs from process to process, and with what ran before it.
    tolerance: 1.5,
    frames: Some(Frames {
        timing: r"\(tinybench\)$",
        all: r"\((tinybench|vitest|@vitest/.*|vite|vite-node)\)$",
    }),
    ..Harness::new(Start::Word("--output"), select)
};

fn plugin() -> Plugin {
    Plugin {
        files: vec![("vitest.mjs".into(), include_str!("vitest_plugin.mjs").into())],
        variable: "NODE_OPTIONS".into(),
        entry: r#"--import "{folder}/vitest.mjs""#.into(),
        separator: ' ',
    }
}

fn is_before_version_5(command: &Command) -> bool {
    command.words().any(|word| word.starts_with("--outputJson"))
}

/// `vitest list` leaves benchmarks out, and to run them all takes seconds for each. So none is
/// selected, and a reporter prints those that were found. Version 5 finds them only by running them.
fn list(command: &mut Command) {
    if !is_before_version_5(command) {
        return command.set("--outputFile", "/dev/stdout");
    }
    let is_pattern =
        |word: &str| matches!(word.split('=').next(), Some("-t" | "--testNamePattern"));
    if !command.words().any(is_pattern) {
        command.set("--testNamePattern", NO_NAME);
    }
    command.set("--reporter", format!("data:text/javascript;base64,{}", STANDARD.encode(REPORTER)));
    command.set_variable(LENGTH_VARIABLE, 1);
}

fn names(text: &str) -> Vec<String> {
    let listed = Format::Vitest.read(&scan::clean(text)).unwrap_or_default();
    listed.names().into_iter().map(String::from).collect()
}

/// From version 5, a benchmark is selected by the test that it is in.
fn select(command: &mut Command, &Selection { names, length, .. }: &Selection<'_>) {
    let has_own_title = is_before_version_5(command);
    // With its groups, since `describe.each` gives many benchmarks one title.
    let titles = names.iter().filter_map(|name| match has_own_title {
        true => Some(unnumbered(name).split_once(" > ")?.1),
        false => name.rsplit(" > ").nth(1),
    });
    command.remove("-t");
    command.set("--testNamePattern", any_of(titles).replace(" > ", " (> )?") + "( #[0-9]+)?$");
    command.add(names.iter().filter_map(|name| name.split(" > ").next()).collect::<BTreeSet<_>>());
    if has_own_title {
        command.set_variable(LENGTH_VARIABLE, length.max(SHORTEST).as_millis());
    }
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |report: Report| {
        for group in report.files.iter().flat_map(|file| &file.groups) {
            add(&group.name, &group.tasks, None, sheet)?;
        }
        for file in &report.test_results {
            // The path is absolute, so it depends on where the checkout is.
            let base = file.name.rsplit(['/', '\\']).next().unwrap_or_default();
            file.assertion_results.iter().try_for_each(|test| add_test(base, test, sheet))?;
        }
        Ok(())
    })
}

fn add_test(file: &str, test: &Test, sheet: &mut Sheet) -> Read {
    let message = test.failure_messages.iter().flatten().next();
    let failure = (test.status == "failed").then(|| message.map_or("", String::as_str));
    if let (Some(reason), []) = (failure, test.benchmarks.as_slice()) {
        let titles = test.ancestor_titles.iter().chain([&test.title]);
        let name = titles.fold(file.to_owned(), |name, title| name + " > " + title);
        return sheet.fail_next(&name, reason);
    }
    for group in &test.benchmarks {
        let name = format!("{file} > {}", group.name);
        sheet.check_name(&name)?;
        add(&name, &group.tasks, failure, sheet)?;
    }
    Ok(())
}

fn add(group: &str, tasks: &[Task], failure: Option<&str>, sheet: &mut Sheet) -> Read {
    tasks.iter().try_for_each(|task| {
        let name = sheet.distinct(&format!("{group} > {}", task.name), "")?;
        match (failure, task.mean.or(task.latency.as_ref().map(|latency| latency.mean))) {
            (None, Some(Number(ms))) => {
                sheet.time(&name, "time", ms * 1e6)?;
                let median = task.latency.as_ref().and_then(|latency| latency.p50);
                if let Some(Number(ms)) = task.mean_without_waits {
                    sheet.steady(&name, "time", Steadied::MeanSlice, |_| ms * 1e6);
                } else if let Some(Number(ms)) = median.filter(|ms| ms.0 >= SHORTEST_MEDIAN_MS) {
                    sheet.steady(&name, "time", Steadied::MedianSlice, |_| ms * 1e6);
                }
                Ok(())
            }
            _ => sheet.fail(&name, failure.unwrap_or("Vitest gave no result for this benchmark")),
        }
    })
}
