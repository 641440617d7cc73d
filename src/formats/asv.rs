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
    json::each(text, |Report { result_columns, results }| {
        for (name, row) in &results {
            let column = |title: &str| {
                row.get(result_columns.iter().position(|it| it == title)?)?.as_array()
            };
            let Some(values) = column("result") else {
                sheet.fail(name, "asv marked it as failed")?;
                continue;
            };
            let axes: Vec<_> =
                column("params").into_iter().flatten().filter_map(Value::as_array).collect();
            // A combination that was not run has no number.
            for (index, value) in
                values.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_f64()?)))
            {
                let full = with_parameters(name, &axes, index);
                match name
                    .rsplit('.')
                    .next()
                    .and_then(|it| it.split('_').next())
                    .unwrap_or_default()
                {
                    "time" | "timeraw" => sheet.time(&full, "time", value * 1e9),
                    kind @ ("mem" | "peakmem") => sheet.bytes(&full, kind, value),
                    _ => sheet.quantity(&full, None, value, ""),
                }?;
            }
        }
        Ok(())
    })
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
