//! tinybench: `console.table(bench.table())`, or a line for each task that ends in `ops/sec`.

use super::scan::{last_digit, number, pattern};
use super::sheet::{Rates, Read, Sheet};

/// The titles of the mean rate, from version 2 on.
const RATES: [&str; 3] = ["ops/sec", "Throughput average (ops/s)", "Throughput avg (ops/s)"];
const LATENCIES: [&str; 3] = ["Average Time (ns)", "Latency average (ns)", "Latency avg (ns)"];

/// Where a table has each thing.
#[derive(Clone, Copy)]
struct Columns {
    name: usize,
    latency: Option<usize>,
    rate: Option<usize>,
    error: Option<usize>,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut columns = None;
    for line in text.lines().map(str::trim) {
        let cells: Vec<&str> = line.split('│').map(unquoted).collect();
        if let Some(name) = cells.iter().position(|cell| cell.eq_ignore_ascii_case("Task name")) {
            let [latency, rate, error] = [&LATENCIES[..], &RATES, &["Error"]]
                .map(|titles| cells.iter().position(|cell| titles.contains(cell)));
            columns = Some(Columns { name, latency, rate, error });
        } else if let Some(columns) = columns.filter(|columns| columns.name < cells.len()) {
            add_row(&cells, columns, sheet)?;
        } else if let Some((_, [name, rate])) =
            pattern!(r"^(.*?[^\s:]):?\s+([0-9][0-9,.]*) ops/sec$")
                .captures(line)
                .map(|found| found.extract())
        {
            let name = sheet.distinct(name, "")?;
            sheet.rates(&name, Rates::operations(number(rate).unwrap_or(f64::NAN)))?;
            sheet.rounded(&name, "throughput", last_digit(rate));
        } else if line.starts_with('└') {
            columns = None;
        }
    }
    Ok(())
}

fn add_row(cells: &[&str], columns: Columns, sheet: &mut Sheet) -> Read {
    let cell = |at: Option<usize>| cells.get(at?).copied().filter(|cell| !cell.is_empty());
    let figure = |at| number(cell(at)?.split(' ').next()?);
    let name = sheet.distinct(cells[columns.name], "")?;
    let (latency, rate) = (figure(columns.latency), figure(columns.rate));
    if latency.or(rate).is_none() {
        return sheet.fail(
            &name,
            cell(columns.error).unwrap_or("tinybench gave no result for this benchmark"),
        );
    }
    if let Some(ns) = latency {
        sheet.time(&name, "time", ns)?;
    }
    let Some(rate) = rate else { return Ok(()) };
    // The rate is a whole number, so 700 ms and 1900 ms are both 1. The latency has the lost digits.
    let unrounded = latency.map(|ns| 1e9 / ns).filter(|fine| (fine - rate).abs() < 1.0);
    sheet.rates(&name, Rates::operations(unrounded.unwrap_or(rate)))?;
    if latency.is_none() {
        sheet.rounded(&name, "throughput", 1.0);
    }
    Ok(())
}

fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    ['\'', '"', '`']
        .iter()
        .find_map(|mark| cell.strip_prefix(*mark)?.strip_suffix(*mark))
        .unwrap_or(cell)
}
