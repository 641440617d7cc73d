//! A list of `{"name", "unit", "value"}`, as github-action-benchmark reads it.

use serde::Deserialize;

use super::commas::Commas;
use super::json;
use super::json::Written;
use super::sheet::{Quantity, Read, Sheet};

#[derive(Deserialize)]
struct Record {
    name: String,
    #[serde(default)]
    unit: String,
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Written>,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |records: Vec<Record>| {
        let texts = records.iter().filter_map(|record| match &record.value {
            Some(Written::Text(text)) => Some(text.trim()),
            _ => None,
        });
        let commas = Commas::of("", texts);
        records.iter().try_for_each(|Record { name, unit, value }| {
            let unit = unit.trim();
            let name = sheet.distinct(name, Quantity::of(1.0, unit).metric)?;
            match value {
                Some(Written::Text(text)) => commas.add(sheet, &name, None, text.trim(), unit),
                Some(Written::Number(value)) => sheet.quantity(&name, None, *value, unit),
                None => sheet.quantity(&name, None, f64::NAN, unit),
            }
        })
    })
}
