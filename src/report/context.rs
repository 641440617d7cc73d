//! What surrounds the rows: failures, build outputs, caveats, and how the run was made.

use std::collections::HashSet;

use serde_json::Value;

use super::headline::{emoji, verb};
use super::layout::Section;
use super::medium::Column::{Left, Right};
use super::medium::Medium;
use super::units;
use crate::model::{Caveat, Commit, Failure, Mode, Output, Row, RunFile, Verdict, is_speed};
use crate::text::{counted, plain_lines, shorten};

const LOG_LINES: usize = 40;
const LOG_BYTES: usize = 6000;
/// Of a caveat's groups, and of a rig's facts.
const LIST_ITEMS: usize = 20;

pub fn failures(run: &RunFile, medium: Medium) -> Section {
    let paragraphs = run.failures.iter().enumerate().map(|(index, failure)| {
        let gap = if index > 0 { "\n" } else { "" };
        format!("{gap}{}", failure_with_log(failure, medium))
    });
    Section::lines(paragraphs)
}

fn failure_with_log(failure: &Failure, medium: Medium) -> String {
    let what = match failure.side {
        Some(side) => format!("The {side} failed to {}", verb(failure.stage)),
        None => "The run failed".to_owned(),
    };
    let group = failure.group.as_ref().map(|group| format!(" ({})", medium.code(group)));
    let reason = medium.prose(failure.reason.trim_end_matches('.'));
    let line = format!("{}{}: {reason}.", medium.strong(&what), group.unwrap_or_default());
    let line = medium.marked(emoji(Verdict::Failed), &line);
    match log_tail(&failure.log).as_str() {
        "" => line,
        tail => format!("{line} The end of its log:\n\n{}", medium.block(tail)),
    }
}

fn log_tail(log: &str) -> String {
    let mut room = LOG_BYTES;
    let fits = |line: &String| room.checked_sub(line.len()).map(|left| room = left).is_some();
    let lines = log.trim_end().lines().rev().take(LOG_LINES);
    let mut tail: Vec<String> =
        lines.map(|line| shorten(&plain_lines(line), 400)).take_while(fits).collect();
    tail.reverse();
    tail.join("\n")
}

pub fn caveats(run: &RunFile, medium: Medium) -> Section {
    let caveat = |caveat: &Caveat| {
        let groups =
            caveat.groups.iter().take(LIST_ITEMS).map(|group| medium.code(&shorten(group, 60)));
        let groups = match (groups.collect::<Vec<_>>().join(", "), caveat.groups.len()) {
            (_, 0) => String::new(),
            (some, count) if count > LIST_ITEMS => {
                format!("{some} and {} more: ", count - LIST_ITEMS)
            }
            (all, _) => format!("{all}: "),
        };
        let (cause, next_step) = (medium.prose(&caveat.cause), medium.prose(&caveat.next_step));
        medium.marked("⚠️", &format!("{groups}{cause} {next_step}"))
    };
    let notes = run.notes.iter().map(|note| medium.marked("ℹ️", &medium.prose(note)));
    Section::lines(run.caveats.iter().map(caveat).chain(notes).map(|line| format!("- {line}")))
}

pub fn outputs(run: &RunFile, medium: Medium) -> Section {
    let size = |size: Option<u64>| {
        size.map_or("not built".to_owned(), |size| units::quantity(size as f64, "B"))
    };
    let columns = [Left("Build output"), Right("Base"), Right("Head"), Right("Change")];
    let table = medium.table(
        &columns,
        run.outputs.iter().map(|output| {
            [vec![
                medium.cell(&output.path),
                size(output.base_size),
                size(output.head_size),
                growth(output),
            ]]
        }),
    );
    match Output::all_identical(&run.outputs) {
        true if run.rows.is_empty() => table.with_note("Both sides built identical outputs and the benchmarks use nothing else that differs, so benchbot measured nothing. To measure anyway, ask for a number of rounds: `rounds=N` in a comment, or `--rounds N`."),
        true => table.with_note("Both sides built identical outputs, so any difference comes from something else. If the benchmarks depend on other files, add those to `outputs`."),
        false => table,
    }
}

fn growth(output: &Output) -> String {
    match output.base_size.zip(output.head_size).map(|(base, head)| (base as f64, head as f64)) {
        _ if output.identical => "identical".to_owned(),
        None => String::new(),
        Some((base, head)) if base == head => "same size, different content".to_owned(),
        Some((0.0, head)) => units::difference(head, "B"),
        Some((base, head)) => {
            let (bytes, share) = (units::difference(head - base, "B"), head / base - 1.0);
            format!("{bytes} ({})", units::change(share))
        }
    }
}

pub fn provenance(run: &RunFile, medium: Medium) -> Section {
    let commit = |commit: &Commit| match &commit.label {
        Some(label) => format!("{} ({})", commit.sha, medium.code(label)),
        None => commit.sha.to_string(),
    };
    let mut lines = vec![
        format!("- Base: {}", commit(&run.base)),
        format!("- Head: {}", commit(&run.head)),
        format!("- Rig: {}", rig(run, medium)),
        format!("- Method: {}", method(run, medium)),
    ];
    if !run.toolchains.is_empty() {
        let versions = run.toolchains.iter().take(LIST_ITEMS).map(|name| medium.code(name));
        lines.push(format!("- Toolchains: {}", versions.collect::<Vec<_>>().join(", ")));
    }
    if !run.repeat.is_empty() {
        lines.push(format!(
            "\nTo repeat it locally:\n\n{}",
            medium.block(&shorten(&run.repeat, 2000))
        ));
    }
    let cost = run.cost.map(|cost| format!(" and cost {}", units::dollars(cost)));
    let title = format!(
        "Commits, rig and how to repeat this run, which took {}{}",
        units::elapsed(run.seconds),
        cost.unwrap_or_default()
    );
    medium.fold(&title, false, Section::lines([lines.join("\n")]))
}

fn rig(run: &RunFile, medium: Medium) -> String {
    let name = run.rig.name.as_ref().map_or("this machine".to_owned(), |name| medium.code(name));
    let facts = run.rig.facts.iter().filter_map(|(key, value)| {
        let value = match value {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            Value::Number(bytes) if key == "memory" => units::quantity(bytes.as_f64()?, "B"),
            Value::Number(share) if key == "steal" => units::percent(share.as_f64()?),
            Value::Number(number) => units::quantity(number.as_f64()?, ""),
            other => other.to_string(),
        };
        Some(medium.code(&shorten(&format!("{}: {value}", key.replace('_', " ")), 100)))
    });
    std::iter::once(name).chain(facts.take(LIST_ITEMS)).collect::<Vec<_>>().join(", ")
}

fn method(run: &RunFile, medium: Medium) -> String {
    let rounds = || run.rows.iter().map(|row| row.rounds).filter(|rounds| *rounds > 0);
    let rounds = rounds().min().zip(rounds().max()).map(|range| match range {
        (least, most) if least == most => counted(most, "round"),
        (least, most) => format!("{least} to {most} rounds"),
    });
    let filter = run.filter.as_ref().map(|filter| filter.replace('\n', " or "));
    let filter = filter.map(|filter| format!("filter {}", medium.code(&filter)));
    let mode = if run.exploration.is_some() { "exploration".to_owned() } else { modes_used(run) };
    let is_relinked = run.rows.iter().any(|row| row.relinked);
    let layouts = is_relinked.then(|| "each with the code linked in a new layout".to_owned());
    let parts = [Some(mode), rounds, layouts, filter, Some(format!("seed {}", run.seed))];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `run.mode` is the mode that the suite asks for. A benchmark that cannot use it is timed in paired mode.
fn modes_used(run: &RunFile) -> String {
    let benchmarks = |has_row: &dyn Fn(&Row) -> bool| {
        let rows = run.rows.iter().filter(|row| row.rounds > 0 && has_row(row));
        rows.map(|row| (&row.key.group, &row.key.benchmark)).collect::<HashSet<_>>().len()
    };
    // A duet gives no time but the CPU's, and a count of instructions gives none at all.
    let is_duet = |row: &Row| run.mode == Mode::Duet && row.key.metric == "cpu";
    let paired = benchmarks(&|row| is_speed(&row.unit) && !is_duet(row));
    match (run.mode, benchmarks(&|_| true)) {
        (mode, _) if mode == Mode::Paired || paired == 0 => format!("{mode} mode"),
        (mode, all) if all == paired => format!("paired mode (the suite asks for {mode})"),
        (mode, all) => {
            format!("paired mode for {paired} of {all} benchmarks and {mode} for the rest")
        }
    }
}
