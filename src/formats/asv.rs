//! The file of results that `asv run` writes for one commit.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::json;
use super::select::{Command, Harness, Selection, Start, any_of};
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
struct Report {
    result_columns: Vec<String>,
    results: IndexMap<String, Vec<Value>>,
}

pub const HARNESS: Harness = Harness {
    list: |command| command.add(["--quick"]),
    ..Harness::new(Start::Word("--set-commit-hash"), select)
};

fn select(command: &mut Command, selection: &Selection<'_>) {
    command.remove("-b");
    command.set("--bench", format!("^{}$", any_of(selection.names.iter().copied())));
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    // A combination of parameters that was skipped is NaN, and one that failed is null.
    json::each(&json::with_nan_as("false", text), |Report { result_columns, results }| {
        for (name, row) in &results {
            let column = |title: &str| {
                row.get(result_columns.iter().position(|column| column == title)?)?.as_array()
            };
            let axes: Vec<_> =
                column("params").into_iter().flatten().filter_map(Value::as_array).collect();
            // Where all of them failed, one null stands for the whole list.
            let values = column("result");
            let combinations = axes.iter().map(|axis| axis.len().max(1));
            let count = values.map_or(combinations.fold(1, usize::saturating_mul), Vec::len);
            for index in 0..count {
                let value = values.map_or(&Value::Null, |values| &values[index]);
                if value.is_null() || value.is_number() {
                    let full = sheet.distinct(&with_parameters(name, &axes, index), "")?;
                    add(name, &full, value.as_f64(), sheet)?;
                }
            }
        }
        Ok(())
    })
}

/// The start of the function's name says what it measures.
fn add(name: &str, full: &str, value: Option<f64>, sheet: &mut Sheet) -> Read {
    let Some(value) = value else { return sheet.fail(full, "asv marked this benchmark as failed") };
    match name.rsplit('.').next().and_then(|function| function.split('_').next()) {
        Some("time" | "timeraw") => sheet.time(full, "time", value * 1e9),
        Some(kind @ ("mem" | "peakmem")) => sheet.bytes(full, kind, value),
        _ => sheet.quantity(full, None, value, ""),
    }
}

/// As `--bench` knows it. The last parameter changes fastest.
fn with_parameters(name: &str, axes: &[&Vec<Value>], mut index: usize) -> String {
    let mut values = Vec::new();
    for axis in axes.iter().rev().filter(|axis| !axis.is_empty()) {
        values.push(axis[index % axis.len()].as_str().unwrap_or_default());
        index /= axis.len();
    }
    values.reverse();
    if values.is_empty() { name.to_owned() } else { format!("{name}({})", values.join(", ")) }
}
