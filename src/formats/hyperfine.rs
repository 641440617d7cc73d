//! hyperfine's `--export-json`.

use serde::Deserialize;

use super::json;
use super::json::{Number, Parameters};
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
struct Report {
    results: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    command: String,
    parameters: Parameters,
    median: Number,
    user: Option<Number>,
    system: Option<Number>,
    /// Null where a signal ended the command.
    #[serde(default)]
    exit_codes: Vec<Option<i32>>,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |Report { results }| results.iter().try_for_each(|record| add(record, sheet)))
}

fn add(record: &Record, sheet: &mut Sheet) -> Read {
    let name = sheet.distinct(&json::with_parameters(&record.command, &record.parameters), "")?;
    match record.exit_codes.iter().find(|code| **code != Some(0)) {
        Some(Some(code)) => {
            return sheet.fail(&name, &format!("the command exited with status {code}"));
        }
        Some(None) => return sheet.fail(&name, "the command was killed by a signal"),
        None => sheet.time(&name, "time", record.median.0 * 1e9)?,
    }
    match record.user.zip(record.system) {
        Some((user, system)) => sheet.time(&name, "cpu", (user.0 + system.0) * 1e9),
        None => Ok(()),
    }
}
