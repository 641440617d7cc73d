//! Criterion.rs's console report.

use super::scan::{pattern, quantity, rate};
use super::sheet::{Rates, Read, Sheet};

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let (mut above, mut running) = ("", None);
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        if let Some((name, value, unit)) = estimate(line, "time:") {
            let name = if name.is_empty() { above } else { name };
            sheet.quantity(name, None, value, unit)?;
            let mut rates = Rates::default();
            while let Some(line) = lines.next_if(|line| line.starts_with("thrpt:")) {
                let found = estimate(line, "thrpt:").and_then(|(_, value, unit)| rate(value, unit));
                rates = rates.or(found.unwrap_or_default());
            }
            sheet.rates(name, rates)?;
            running = None;
        } else if let Some(progress) = line.strip_prefix("Benchmarking ") {
            let stage = pattern!(": (?:Warming up for|Collecting [0-9]+ samples|Analyzing$)");
            running = stage.split(progress).next();
        } else if let Some(name) = running.take_if(|_| line.contains(" panicked at ")) {
            sheet.fail(name, line)?;
        } else {
            above = line;
        }
    }
    Ok(())
}

/// What precedes `label`, and the middle of the `[low middle high]` after it.
/// The lines under `change:` give none, as a percentage is one word.
fn estimate<'a>(line: &'a str, label: &str) -> Option<(&'a str, f64, &'a str)> {
    let (before, after) = line.rsplit_once(label)?;
    let three = pattern!(r"^\s*\[\s*\S+\s+[^\s%]+\s+(\S+\s+[^\s%]+)\s+\S+\s+[^\s%]+\s*\]");
    let (value, unit) = quantity(three.captures(after)?.get(1)?.as_str())?;
    Some((before.trim_end(), value, unit))
}
