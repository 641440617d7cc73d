//! A list of `{"name", "unit", "value"}`, as github-action-benchmark reads it.

use serde::Deserialize;

use super::json;
use super::json::Number;
use super::sheet::{Read, Sheet};

#[derive(Deserialize)]
struct Record {
    name: String,
    #[serde(default)]
    unit: String,
    value: Number,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |records: Vec<Record>| {
        let add = |record: &Record| {
            sheet.quantity(&record.name, None, record.value.0, record.unit.trim())
        };
        records.iter().try_for_each(add)
    })
}
