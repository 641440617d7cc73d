//! OpenSearch Benchmark's table of results, as Markdown or CSV.

use super::scan::{number, pattern, percentile, rate, slug, time_unit};
use super::sheet::{Rates, Read, Sheet};
use crate::model::Better;

const TITLES: [&str; 4] = ["metric", "task", "value", "unit"];

/// How a table is laid out, as its header shows.
struct Layout {
    separator: char,
    /// The column of each of [`TITLES`].
    columns: [usize; 4],
}

/// A workload's tasks have names of their own, and each run adds a table, so a task that comes again is a repeat.
pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut layout = None;
    for line in text.lines() {
        if let Some(next) = Layout::from_header(line) {
            layout = Some(next);
        } else if let Some(layout) = &layout
            && let Some([metric, task, value, unit]) = layout.row(line)
            && !task.is_empty()
        {
            // Where a spreadsheet separates with semicolons, a comma is a decimal point.
            let value = match layout.separator {
                ';' => number(&value.replace(',', ".")),
                _ => number(value),
            };
            if let Some(value) = value {
                add(sheet, &metric.to_lowercase(), task, value, unit)?;
            }
        }
    }
    Ok(())
}

impl Layout {
    fn from_header(line: &str) -> Option<Layout> {
        pattern!("(?i-u)metric").find(line)?;
        ['|', ',', ';', '\t'].into_iter().find_map(|separator| {
            let column =
                |title| cells(line, separator).position(|cell| cell.eq_ignore_ascii_case(title));
            let [metric, task, value, unit] = TITLES.map(column);
            Some(Layout { separator, columns: [metric?, task?, value?, unit?] })
        })
    }

    fn row<'a>(&self, line: &'a str) -> Option<[&'a str; 4]> {
        let [metric, task, value, unit] =
            self.columns.map(|column| cells(line, self.separator).nth(column));
        Some([metric?, task?, value?, unit.unwrap_or_default()])
    }
}

fn cells(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let cells = line.split(move |c| {
        quoted ^= c == '"';
        c == separator && !quoted
    });
    cells.map(|cell| cell.trim().trim_matches('"'))
}

fn add(sheet: &mut Sheet, metric: &str, task: &str, value: f64, unit: &str) -> Read {
    let ranked = pattern!("^([0-9.]+)(?:st|nd|rd|th) percentile (latency|service time)$");
    if metric == "median throughput" {
        sheet.rates(task, rate(value, unit).unwrap_or(Rates::operations(value)))
    } else if metric == "error rate" && value > 0.0 {
        sheet.fail(task, &format!("{value}% of its requests failed"))
    } else if metric == "error rate" {
        sheet.add(task, "error_rate", "%", Better::Lower, value)
    } else if metric.starts_with("mean recall@") {
        sheet.add(task, &slug(metric), "", Better::Higher, value)
    } else if let Some(found) = ranked.captures(metric)
        && let (Some(metric), Some(ns)) = (percentile(&slug(&found[2]), &found[1]), time_unit(unit))
    {
        sheet.time(task, &metric, value * ns)
    } else {
        Ok(())
    }
}
