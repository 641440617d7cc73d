//! mitata: its table, in plain text or Markdown, or the JSON of `run({ format: "json" })`.

use regex::Captures;
use serde::Deserialize;
use serde_json::Value;

use super::json;
use super::json::Number;
use super::scan::{number, pattern};
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Benchmark>,
}

#[derive(Deserialize)]
struct Benchmark {
    /// One for each set of arguments.
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    name: String,
    stats: Option<Stats>,
    #[serde(default)]
    error: Value,
}

#[derive(Deserialize)]
struct Stats {
    avg: Number,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    if pattern!(r"(?m)^\s*benchmark\s.*\bavg\b.*\(min … max\)").is_match(text) {
        read_plain(text, sheet)
    } else if pattern!(r"\| +avg \| +min \| +p75 \|").is_match(text) {
        read_markdown(text, sheet)
    } else {
        json::each(text, |report| read_json(report, sheet))
    }
}

fn read_plain(text: &str, sheet: &mut Sheet) -> Read {
    let row = pattern!(r"^(.*?\S)\s+(?:([0-9][0-9.,']*) (\S+)/iter|error: (.*))");
    let (mut heading, mut above) = ("", "");
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line.starts_with("---") {
            heading = above;
        } else if let Some(found) = row.captures(line) {
            add_row(heading, &found, sheet)?;
        }
        above = line;
    }
    Ok(())
}

/// mitata does not escape a bar in a name, so the line cannot be cut at its bars.
fn read_markdown(text: &str, sheet: &mut Sheet) -> Read {
    let row = pattern!(r"^\| (.*?) +\| (?:` *([0-9][0-9.,']*) (\S+)/iter`|error: (.*) \|$)");
    let mut heading = "";
    for line in text.lines().map(str::trim) {
        if let Some(found) = pattern!(r"^\| (.*?) *\| +avg \| +min \|").captures(line) {
            heading = found.extract::<1>().1[0];
        } else if let Some(found) = row.captures(line) {
            add_row(heading, &found, sheet)?;
        }
    }
    Ok(())
}

/// `found` has the name, and then a figure with its unit or else an error.
fn add_row(heading: &str, found: &Captures<'_>, sheet: &mut Sheet) -> Read {
    let group = heading.strip_prefix("• ").map_or(String::new(), |name| format!("{name}/"));
    let name = sheet.distinct(&format!("{group}{}", &found[1]), "")?;
    match found.get(4) {
        Some(error) => sheet.fail(&name, error.as_str()),
        None => {
            let value = number(&found[2].replace('\'', "")).unwrap_or(f64::NAN);
            sheet.quantity(&name, None, value, &found[3])
        }
    }
}

fn read_json(report: Report, sheet: &mut Sheet) -> Read {
    for Run { name, stats, error } in
        report.benchmarks.into_iter().flat_map(|benchmark| benchmark.runs)
    {
        let name = sheet.distinct(&name, "")?;
        match stats {
            Some(stats) => sheet.time(&name, "time", stats.avg.0)?,
            None => sheet.fail(&name, error["message"].as_str().unwrap_or("it threw"))?,
        }
    }
    Ok(())
}
