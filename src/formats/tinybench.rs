//! tinybench: `console.table(bench.table())`, or a line for each task that ends in `ops/sec`.

use super::scan::{number, pattern};
use super::sheet::{Rates, Read, Sheet};

/// The titles of the mean rate, from version 2 on.
const RATES: [&str; 3] = ["ops/sec", "Throughput average (ops/s)", "Throughput avg (ops/s)"];

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut columns = None;
    for line in text.lines().map(str::trim) {
        let cells: Vec<&str> = line.split('│').map(unquoted).collect();
        if let Some(name) = cells.iter().position(|it| it.eq_ignore_ascii_case("Task name")) {
            let error = cells.iter().position(|it| *it == "Error");
            columns = Some((name, cells.iter().position(|it| RATES.contains(it)), error));
        } else if let Some((name, rate, error)) = columns.filter(|(name, ..)| *name < cells.len()) {
            let cell = |at: Option<usize>| cells.get(at?).filter(|it| !it.is_empty());
            let name = sheet.distinct(cells[name], "")?;
            match cell(rate).and_then(|it| number(it.split(' ').next()?)) {
                Some(rate) => sheet.rates(&name, Rates::operations(rate))?,
                None => sheet.fail(&name, cell(error).unwrap_or(&"it has no result"))?,
            }
        } else if let Some((_, [name, rate])) =
            pattern!(r"^(.*?[^\s:]):?\s+([0-9][0-9,.]*) ops/sec$")
                .captures(line)
                .map(|it| it.extract())
        {
            let name = sheet.distinct(name, "")?;
            sheet.rates(&name, Rates::operations(number(rate).unwrap_or(f64::NAN)))?;
        } else if line.starts_with('└') {
            columns = None;
        }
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
