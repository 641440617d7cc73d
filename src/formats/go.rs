//! `go test -bench`, with or without `-json`.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Deserialize;

use super::direction::direction;
use super::scan::{number, pattern, slug};
use super::select::{Command, Frames, Harness, Selection, Start, any_of};
use super::sheet::{Read, Sheet, UNFINISHED, UNNAMED};
use super::{FormatError, Steadied};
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
    frames: Some(Frames { timing: r"^testing\.\(\*B\)\.(runN|RunParallel)", all: r"^testing\." }),
    ..Harness::new(Start::Launcher(["go", "test"]), select)
};

/// Most slices wait for a core, as the runtime's own threads cost it its turn. One in five does not.
const SLICES: u32 = 5;

fn only_benchmarks(command: &mut Command) {
    command.set("-test.run", "^$");
    command.set("-test.count", 1);
    command.retain(|word, _| word != "-test.v=test2json");
}

fn select(command: &mut Command, selection: &Selection<'_>) {
    only_benchmarks(command);
    if command.is_usual("-test.benchtime", "100ms") {
        let (count, length) = match selection.in_slices {
            true => (SLICES, format!("{}us", selection.length.as_micros() / 6)),
            false => (1, format!("{}ms", selection.length.as_millis())),
        };
        command.set("-test.count", count);
        command.set("-test.benchtime", length);
    }
    // Go cuts a pattern at each `|` and then at each `/`, and matches a name's parts one by one.
    let path = |name: &&str| {
        let name = format!("Benchmark{}", short_name(name));
        name.split('/').map(|part| format!("^{}$", any_of([part]))).collect::<Vec<_>>().join("/")
    };
    command.set("-test.bench", selection.names.iter().map(path).collect::<Vec<_>>().join("|"));
}

/// With `-json`, the text comes in pieces that may end in the middle of a line.
fn unwrap_events(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Event {
        #[serde(default)]
        package: String,
        output: String,
    }
    let mut packages = IndexMap::<String, String>::new();
    let lines = text
        .lines()
        .map(str::trim_start)
        .filter(|line| line.starts_with('{') && line.contains("\"Action\""));
    for Event { package, output } in lines.flat_map(serde_json::from_str) {
        *packages.entry(package).or_default() += &output;
    }
    (!packages.is_empty()).then(|| packages.into_values().collect())
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let unwrapped = unwrap_events(text);
    let text = unwrapped.as_deref().unwrap_or(text);
    let (suffix, is_sure) = shared_suffix(text)?;
    sheet.suffix = if is_sure { String::new() } else { suffix.to_owned() };
    let units =
        pattern!(r"(?m)^\s*Unit\s+(\S+)[ \t].*\bbetter=(higher|lower)\b").captures_iter(text);
    let stated = units
        .map(|found| found.extract().1)
        .map(|[unit, way]| (unit, if way == "higher" { Better::Higher } else { Better::Lower }));
    let stated: HashMap<&str, Better> = stated.collect();
    // Go gives each benchmark of a package its own name, so one that comes again is a repeat.
    scan(text, |entry| {
        let name = entry.name.strip_suffix(suffix).unwrap_or(entry.name);
        let name = match entry.package {
            "" => name.to_owned(),
            package => format!("{package}.{name}"),
        };
        match entry.outcome {
            Ok(values) => {
                pairs(values).try_for_each(|(value, unit)| add(sheet, &name, value, unit, &stated))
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

/// A benchmark whose name has been printed. What it prints itself comes before its numbers.
struct Running<'a> {
    name: &'a str,
    /// A tab follows the name, as it does only when Go has begun the line of a result.
    is_owed: bool,
    /// What looked like its numbers, and stands unless Go's own follow.
    values: Option<&'a str>,
}

impl<'a> Running<'a> {
    /// Its entry, where nothing more will come.
    fn end(self, package: &'a str) -> Option<Entry<'a>> {
        let outcome = self.values.map(Ok).or(self.is_owed.then_some(Err(UNFINISHED)))?;
        Some(Entry { package, name: self.name, outcome })
    }
}

fn scan<'a>(text: &'a str, mut visit: impl FnMut(Entry<'a>) -> Read) -> Read {
    let (mut package, mut running) = ("", None::<Running<'a>>);
    let mut lines = text.lines().filter(|line| !line.trim().is_empty()).peekable();
    while let Some(line) = lines.next() {
        let is_waiting = running.as_ref().is_some_and(|run| run.is_owed && run.values.is_none());
        let mut rest = line.trim();
        if let Some((_, [mark, name])) =
            pattern!(r"--- (FAIL|SKIP): Benchmark(\S+)").captures(line).map(|found| found.extract())
        {
            let ended = running.take().filter(|run| run.values.is_some());
            ended.and_then(|run| run.end(package)).map(&mut visit).transpose()?;
            let logged = lines.peek().filter(|next| next.contains(".go:"));
            let reason = logged.copied().unwrap_or("go test marked this benchmark as failed");
            if mark == "FAIL" {
                visit(Entry { package, name, outcome: Err(reason) })?;
            }
            continue;
        } else if let Some(name) = rest.strip_prefix("pkg:") {
            running.take().and_then(|run| run.end(package)).map(&mut visit).transpose()?;
            package = name.trim();
            continue;
        } else if let Some(crash) = pattern!(r"(?:^|\t)((?:panic|fatal error): .*)").captures(rest)
        {
            if let Some(Running { name, .. }) = running.take_if(|run| run.values.is_none()) {
                visit(Entry { package, name, outcome: Err(crash.extract::<1>().1[0]) })?;
            }
            continue;
        } else if let Some((name, after, is_owed)) =
            name_in(line).filter(|(.., is_owed)| *is_owed || !is_waiting)
        {
            let next = Running { name, is_owed, values: None };
            running.replace(next).and_then(|run| run.end(package)).map(&mut visit).transpose()?;
            rest = after;
            running.iter_mut().for_each(|run| run.values = values(after));
        } else if let Some(it) = running.as_mut().filter(|run| run.values.is_none()) {
            it.values = values(rest).filter(|values| values.contains('/'));
        }
        // Output that ends without a newline runs into the count.
        if let Some(own) = pattern!(r"[0-9]\t *[0-9.]+ ns/op").find(rest) {
            visit(match running.take() {
                Some(it) => Entry { package, name: it.name, outcome: Ok(&rest[own.start() + 1..]) },
                None => Entry { package, name: UNNAMED.0, outcome: Err(UNNAMED.1) },
            })?;
        }
    }
    running.and_then(|run| run.end(package)).map_or(Ok(()), visit)
}

/// A name less `Benchmark`, what follows it, and whether that is a tab. With a tab, it may come after
/// what was printed. Go takes `BenchmarkX` and `Benchmark_x` for benchmarks, but not `Benchmarking`.
fn name_in(line: &str) -> Option<(&str, &str, bool)> {
    let own = pattern!(r"Benchmark([^\s\p{Ll}:]\S*) *\t(.*)").captures(line);
    let is_own = own.is_some();
    let found = own.or_else(|| pattern!(r"^\s*Benchmark([^\s\p{Ll}:]\S*)(.*)").captures(line))?;
    let (_, [name, rest]) = found.extract();
    Some((name, rest, is_own))
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

/// What follows the count of iterations, if it is values with units.
fn values(text: &str) -> Option<&str> {
    let (iterations, rest) = first_word(text);
    (number(iterations).is_some() && pairs(rest).next().is_some()).then_some(rest)
}

fn pairs(text: &str) -> impl Iterator<Item = (f64, &str)> {
    let mut words = text.split_whitespace();
    std::iter::from_fn(move || Some((number(words.next()?)?, words.next()?)))
        .take_while(|(_, unit)| number(unit).is_none())
}

/// The `-N` that GOMAXPROCS added, known by every result having it. That is sure only where some
/// result is of a whole function, as a sub-benchmark can be called `size-64`.
fn shared_suffix(text: &str) -> Result<(&str, bool), FormatError> {
    let (mut shared, mut is_sure) = (None, false);
    scan(text, |entry| {
        if entry.outcome.is_ok() {
            is_sure |= !entry.name.contains('/');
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
    Ok((shared.unwrap_or_default(), is_sure))
}

fn add(
    sheet: &mut Sheet,
    name: &str,
    value: f64,
    unit: &str,
    stated: &HashMap<&str, Better>,
) -> Read {
    let custom = slug(unit);
    let (metric, shown, value) = match unit {
        "ns/op" => ("time", "ns", value),
        "MB/s" => ("throughput", "B/s", value * 1e6),
        "B/op" => ("alloc_bytes", "B", value),
        "allocs/op" => ("allocs", "count", value),
        _ => (&*custom, unit, value),
    };
    sheet.add(
        name,
        metric,
        shown,
        stated.get(unit).copied().or_else(|| direction("", unit)),
        value,
    )?;
    sheet.steady(name, metric, Steadied::FastestSlice, |value| value);
    Ok(())
}
