//! Vitest: `--outputJson` up to version 4, and the JSON reporter from version 5.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::json;
use super::json::Number;
use super::select::{Command, Frames, Harness, Selection, Start, any_of};
use super::sheet::{Read, Sheet};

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
    latency: Option<Latency>,
}

#[derive(Deserialize)]
struct Latency {
    mean: Number,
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

pub const HARNESS: Harness = Harness {
    frames: Some(Frames {
        timing: r"\(tinybench\)$",
        all: r"\((tinybench|vitest|@vitest/.*|vite|vite-node)\)$",
    }),
    ..Harness::new(Start::Word("--output"), select)
};

/// From version 5, which has no `--outputJson`, a benchmark is selected by the test that it is in.
fn select(command: &mut Command, &Selection { names, .. }: &Selection<'_>) {
    let from_end = usize::from(!command.words().any(|word| word.starts_with("--outputJson")));
    let titles = names.iter().filter_map(|name| name.rsplit(" > ").nth(from_end));
    command.remove("-t");
    command.set("--testNamePattern", any_of(titles) + "$");
    command.add(names.iter().filter_map(|name| name.split(" > ").next()).collect::<BTreeSet<_>>());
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
            (None, Some(Number(ms))) => sheet.time(&name, "time", ms * 1e6),
            _ => sheet.fail(&name, failure.unwrap_or("Vitest has no result for it")),
        }
    })
}
