//! Criterion.rs's console report.

use super::Steadied;
use super::scan::{pattern, quantity, rate, time_unit};
use super::select::{Command, Frames, Harness, Selection, Start, any_of, rust_names};
use super::sheet::{Rates, Read, Sheet, UNFINISHED};

pub const HARNESS: Harness = Harness {
    list: |command| command.add(["--list"]),
    names: Some(rust_names),
    ways: 3,
    // Or it would ask Cargo for the folder at every start.
    env: &[("CRITERION_HOME", "target/criterion")],
    // CodSpeed's fork has other names for its crates, and times in `__codspeed_root_frame__iter`.
    frames: Some(Frames {
        timing: "criterion(_compat_walltime)?::bencher::.*(::|__)ite",
        all: "criterion(_compat|_compat_walltime)?::",
    }),
    ..Harness::new(Start::Launcher(["cargo", "bench"]), select)
};

const LENGTHS: [&str; 3] = ["--warm-up-time", "--measurement-time", "--sample-size"];
/// The values that `benchbot init` writes for them, and those in suites that it wrote earlier.
const USUAL: [[&str; 3]; 2] = [["0.02", "0.1", "10"], ["0.1", "0.2", "10"]];
/// And those for version 0.3, where the code sets no lengths and where it does.
const OF_VERSION_0_3: [[Option<&str>; 3]; 2] =
    [[Some("1"), Some("1"), Some("10")], [None, None, Some("20")]];

/// Lengths that are set in the code beat the options, but not `--quick`, which takes about 0.2 s.
/// The last way is for version 0.3, which has neither that nor `--discard-baseline`, and takes
/// only whole seconds.
fn select(command: &mut Command, &Selection { names, length, way, in_slices }: &Selection<'_>) {
    let is_usual = USUAL.iter().any(|usual| {
        LENGTHS.iter().zip(usual).all(|(option, usual)| command.is_usual(option, usual))
    });
    // A suite may outlive that version, and only a later one takes the first two ways.
    let is_outdated = way < 2 && has_lengths_of_version_0_3(command);
    if (is_usual || is_outdated) && !command.words().any(|word| word == "--quick") {
        LENGTHS.iter().for_each(|option| command.remove(option));
        if way == 1 {
            command.add(["--quick"]);
            command.set("--significance-level", 0.5);
        } else {
            let seconds = |time: f64| if way == 2 { time.ceil() } else { time };
            command.set("--warm-up-time", seconds(length.as_secs_f64() / 4.0));
            command.set("--measurement-time", seconds(length.as_secs_f64()));
            command.set("--sample-size", 10);
        }
    }
    // Only Criterion's own interval depends on it.
    command.set("--nresamples", 10);
    for flag in ["--noplot"].into_iter().chain((way < 2).then_some("--discard-baseline")) {
        command.add_flag(flag);
    }
    if in_slices {
        // It prints only an interval for the median, and this makes that as narrow as a point.
        command.retain(|word, _| !["--quiet", "-v"].contains(&word));
        command.add_flag("--verbose");
        command.set("--confidence-level", 0.001);
    }
    // A long name is cut short with dots, and numbered if that makes two alike.
    let ids =
        names.iter().map(|name| pattern!(r"\.\.\.(?: #[0-9]+)?$| #[0-9]+$").replace(name, "\0"));
    let ids = any_of(ids.collect::<Vec<_>>().iter().map(AsRef::as_ref)).replace('\0', ".*");
    command.remove_rust_filters();
    command.add([format!("^{ids}$")]);
}

/// `--nresamples 1001` tells a command that `init` wrote from one with lengths that its author chose.
fn has_lengths_of_version_0_3(command: &Command) -> bool {
    let value = |option: &str| command.words().skip_while(|word| *word != option).nth(1);
    let is_apart = |option: &&str| value(option).is_some() || command.is_usual(option, "");
    value("--nresamples") == Some("1001")
        && OF_VERSION_0_3.contains(&LENGTHS.map(value))
        && LENGTHS.iter().all(is_apart)
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    // It says what is running only where its progress goes to the same stream.
    let (mut above, mut running) = ("", None::<&str>);
    let stage =
        pattern!("Benchmarking (.+): (Warming up for|Collecting [0-9]+ samples|Analyzing$)");
    let zero = pattern!("At least one measurement of benchmark (.+) took zero time");
    let median = pattern!(r"^median +\[(\S+ \S+) .* med\. abs\. dev\. ");
    // The latest result's name and nanoseconds.
    let mut latest = None;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        let (failed, reason) = if let Some((name, value, unit)) = estimate(line, "time:") {
            let name = if name.is_empty() { above } else { name };
            // What the benchmark printed without a newline comes before its name.
            let name = running.take().filter(|own| name.ends_with(*own)).unwrap_or(name);
            let name = sheet.distinct(name, "")?;
            sheet.quantity(&name, None, value, unit)?;
            let mut rates = Rates::default();
            while let Some(line) = lines.next_if(|line| line.starts_with("thrpt:")) {
                let found = estimate(line, "thrpt:").and_then(|(_, value, unit)| rate(value, unit));
                rates = rates.or(found.unwrap_or_default());
            }
            sheet.rates(&name, rates)?;
            latest = time_unit(unit).map(|ns| (name, value * ns));
            continue;
        } else if let Some((_, [low])) = median.captures(line).map(|found| found.extract()) {
            let median = quantity(low).and_then(|(value, unit)| Some(value * time_unit(unit)?));
            if let Some(((name, time), median)) = latest.take().zip(median) {
                sheet.steady_all(&name, Steadied::MedianSlice, median / time);
            }
            continue;
        } else if let Some((_, [name, _])) = stage.captures(line).map(|found| found.extract()) {
            (running.replace(name).filter(|before| *before != name), UNFINISHED)
        } else if let Some((_, [name])) = zero.captures(line).map(|found| found.extract()) {
            running = None;
            (
                Some(name),
                "Criterion says that an iteration took zero time; the compiler may have removed the work, so pass its result to `black_box`",
            )
        } else {
            above = line;
            (running.take_if(|_| line.contains(" panicked at ")), line)
        };
        if let Some(name) = failed {
            sheet.fail_next(name, reason)?;
        }
    }
    running.map_or(Ok(()), |name| sheet.fail_next(name, UNFINISHED))
}

/// What precedes `label`, and the middle of the `[low middle high]` after it.
/// The lines under `change:` give none, as a percentage is one word.
fn estimate<'a>(line: &'a str, label: &str) -> Option<(&'a str, f64, &'a str)> {
    let (before, after) = line.rsplit_once(label)?;
    let three = pattern!(r"^\s*\[\s*\S+\s+[^\s%]+\s+(\S+\s+[^\s%]+)\s+\S+\s+[^\s%]+\s*\]");
    let (value, unit) = quantity(three.captures(after)?.get(1)?.as_str())?;
    Some((before.trim_end(), value, unit))
}
