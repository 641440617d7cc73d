//! `go test -bench`.

use super::FormatError;
use super::scan::{number, pattern, slug};
use super::select::{Command, Harness, Selection, Start, any_of};
use super::sheet::{Rates, Read, Sheet};
use crate::model::Better;

/// What one line says about a benchmark.
struct Entry<'a> {
    package: &'a str,
    /// As printed, less `Benchmark`.
    name: &'a str,
    /// Pairs of a value and a unit, or why there are none.
    outcome: Result<&'a str, &'a str>,
}

pub const HARNESS: Harness = Harness {
    // Sub-benchmarks are known only once their parent runs.
    list: |command| {
        only_benchmarks(command);
        command.set("-test.benchtime", "1x");
    },
    count: Some(|command, count| command.set("-test.benchtime", format!("{count}x"))),
    // With no collector or idle thread beside it, a short sample on a shared machine has a third of the noise.
    cores: Some("GOMAXPROCS"),
    ..Harness::new(Start::Launcher(["go", "test"]), select)
};

fn only_benchmarks(command: &mut Command) {
    command.set("-test.run", "^$");
    command.set("-test.count", 1);
}

fn select(command: &mut Command, selection: &Selection<'_>) {
    only_benchmarks(command);
    if command.is_usual("-test.benchtime", "100ms") {
        command.set("-test.benchtime", format!("{}ms", selection.length.as_millis()));
    }
    // Go cuts a pattern at each `|` and then at each `/`, and matches a name's parts one by one.
    let path = |name: &&str| {
        let name = format!("Benchmark{}", short_name(name));
        name.split('/').map(|part| format!("^{}$", any_of([part]))).collect::<Vec<_>>().join("/")
    };
    command.set("-test.bench", selection.names.iter().map(path).collect::<Vec<_>>().join("|"));
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let suffix = shared_suffix(text)?;
    scan(text, |entry| {
        let name = entry.name.strip_suffix(suffix).unwrap_or(entry.name);
        let name = match entry.package {
            "" => name.to_owned(),
            package => format!("{package}.{name}"),
        };
        match entry.outcome {
            Ok(values) => {
                pairs(values).try_for_each(|(value, unit)| add(sheet, &name, value, unit))
            }
            Err(reason) => sheet.fail(&name, reason),
        }
    })
}

/// A name less its package. An import path has no capital after a dot; a benchmark usually does.
pub fn short_name(name: &str) -> &str {
    let start = pattern!(r"\.[\p{Lu}_]").find(name);
    let start = start.or_else(|| pattern!(r"\.[0-9]").find(name));
    start.map_or(name, |dot| &name[dot.start() + 1..])
}

fn scan<'a>(text: &'a str, mut visit: impl FnMut(Entry<'a>) -> Read) -> Read {
    let mut package = "";
    // A benchmark that prints pushes its numbers to a later line.
    let mut running = None;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        let (name, outcome) = if let Some(name) = line.strip_prefix("pkg:") {
            (package, running) = (name.trim(), None);
            continue;
        } else if let Some((_, rest)) = line.split_once("--- FAIL: Benchmark") {
            let logged = lines.peek().filter(|next| next.contains(".go:"));
            let reason = logged.copied().unwrap_or("go test marked it as failed");
            (Some(first_word(rest).0), Err(reason))
        } else if line.starts_with("panic: ") || line.starts_with("fatal error: ") {
            (running, Err(line))
        } else if line.contains("--- SKIP: Benchmark") {
            running = None;
            continue;
        } else if let Some((name, rest)) = benchmark_line(line) {
            running = Some(name);
            let Some(values) = values(rest) else { continue };
            (running, Ok(values))
        } else if let Some(values) = values(line).filter(|values| values.contains('/')) {
            (running, Ok(values))
        } else {
            continue;
        };
        running = None;
        if let Some(name) = name {
            visit(Entry { package, name, outcome })?;
        }
    }
    Ok(())
}

/// Go takes `BenchmarkX` and `Benchmark_x` for benchmarks, but not `Benchmarking`.
fn benchmark_line(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = first_word(line);
    let name = word.strip_prefix("Benchmark")?;
    let legal = name.starts_with(|c: char| !c.is_lowercase() && c != ':');
    legal.then_some((name, rest))
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

/// What follows the count of iterations, if it is values with units.
fn values(text: &str) -> Option<&str> {
    let (iterations, rest) = first_word(text);
    if number(iterations).is_some() && pairs(rest).next().is_some() {
        return Some(rest);
    }
    // Output that ends without a newline runs into the count.
    let glued = pattern!(r"[0-9]\t *[0-9.]+ ns/op").find(text)?;
    Some(&text[glued.start() + 1..])
}

fn pairs(text: &str) -> impl Iterator<Item = (f64, &str)> {
    let mut words = text.split_whitespace();
    std::iter::from_fn(move || Some((number(words.next()?)?, words.next()?)))
        .take_while(|(_, unit)| number(unit).is_none())
}

/// The `-N` that GOMAXPROCS added, known by every result having it.
fn shared_suffix(text: &str) -> Result<&str, FormatError> {
    let mut shared = None;
    scan(text, |entry| {
        if entry.outcome.is_ok() {
            let stem = entry.name.trim_end_matches(|c: char| c.is_ascii_digit());
            let suffix = match stem.strip_suffix('-') {
                Some(name) if stem.len() < entry.name.len() => &entry.name[name.len()..],
                _ => "",
            };
            let agrees = shared.is_none_or(|shared| shared == suffix);
            shared = Some(if agrees { suffix } else { "" });
        }
        Ok(())
    })?;
    Ok(shared.unwrap_or_default())
}

fn add(sheet: &mut Sheet, name: &str, value: f64, unit: &str) -> Read {
    match unit {
        "ns/op" => sheet.time(name, "time", value),
        "MB/s" => sheet.rates(name, Rates::bytes(value * 1e6)),
        "B/op" => sheet.bytes(name, "alloc_bytes", value),
        "allocs/op" => sheet.count(name, "allocs", value),
        rate if rate.ends_with("/s") => sheet.add(name, &slug(unit), unit, Better::Higher, value),
        _ => sheet.add(name, &slug(unit), unit, Better::Lower, value),
    }
}
