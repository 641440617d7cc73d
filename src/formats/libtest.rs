//! Rust's `#[bench]`, and Criterion's `--output-format bencher`.

use super::scan::{last_digit, number, pattern};
use super::select::{Command, Frames, Harness, Selection, Start, rust_names};
use super::sheet::{Rates, Read, Sheet, UNFINISHED, UNNAMED};

pub const HARNESS: Harness = Harness {
    list: |command| command.add(["--list"]),
    names: Some(rust_names),
    frames: Some(Frames { timing: "^test::bench::ns_iter_inne", all: "^<?test::" }),
    ..Harness::new(Start::Launcher(["cargo", "bench"]), select)
};

/// libtest chooses how long to run.
fn select(command: &mut Command, selection: &Selection<'_>) {
    command.remove_rust_filters();
    command.add(["--exact"].iter().chain(selection.names));
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let result = pattern!(r"bench:\s+([0-9][0-9,.]*)\s(\S+/iter)(?:.*=\s+([0-9][0-9,.]*)\sMB/s)?");
    // Whatever a benchmark prints comes between its name and its result.
    let (mut running, mut is_owed) = (None, false);
    for line in text.lines().map(str::trim) {
        let mut rest = line;
        // What a benchmark prints without a newline may come before its line too.
        let own = line.strip_prefix("test ").or_else(|| {
            Some(line.split_once("test ")?.1).filter(|rest| rest.contains(" ... bench:"))
        });
        if let Some((name, after)) = own.and_then(split_name) {
            if let Some(before) = running.replace(name.trim()).filter(|_| is_owed) {
                sheet.fail_next(before, UNFINISHED)?;
            }
            (rest, is_owed) = (after.trim(), true);
        }
        let Some(name) = running else {
            if result.is_match(rest) {
                sheet.fail(UNNAMED.0, UNNAMED.1)?;
            }
            continue;
        };
        if let Some(found) = result.captures(rest) {
            let (name, value) =
                (sheet.distinct(name, "")?, |group| number(found.get(group)?.as_str()));
            sheet.quantity(&name, None, value(1).unwrap_or(f64::NAN), &found[2])?;
            sheet.rounded(&name, "time", last_digit(&found[1]));
            if let Some(megabytes) = value(3) {
                sheet.rates(&name, Rates::bytes(megabytes * 1e6))?;
            }
            running = None;
        } else if rest.ends_with("FAILED") {
            sheet.fail_next(name, "it panicked")?;
            running = None;
        } else if rest.ends_with("ok") || rest.starts_with("ignored") {
            // The benchmark may have printed that, so a result can still follow.
            is_owed = false;
        }
    }
    running.filter(|_| is_owed).map_or(Ok(()), |name| sheet.fail_next(name, UNFINISHED))
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let dots = text.rfind(" ... bench:").or_else(|| text.find(" ..."))?;
    Some((&text[..dots], &text[dots + " ...".len()..]))
}
