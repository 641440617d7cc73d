//! The Bencher Metric Format, versions 0 and 1.

use indexmap::IndexMap;
use serde::Deserialize;

use super::json;
use super::json::{Number, Parameters};
use super::scan::slug;
use super::sheet::{Rates, Read, Sheet};
use crate::model::Better;

type Measures = IndexMap<String, Measure>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected measures, each with a `value`")]
enum Benchmark {
    Plain(Measures),
    Variants(Vec<Variant>),
}

#[derive(Deserialize)]
struct Variant {
    parameters: Parameters,
    measures: Measures,
}

#[derive(Deserialize)]
struct Measure {
    value: Option<Number>,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    json::each(text, |report: IndexMap<String, Benchmark>| {
        report.iter().try_for_each(|(name, benchmark)| match benchmark {
            Benchmark::Plain(measures) => add(name, measures, sheet),
            Benchmark::Variants(variants) => variants.iter().try_for_each(|variant| {
                let name = json::with_parameters(name, &variant.parameters);
                add(&name, &variant.measures, sheet)
            }),
        })
    })
}

fn add(name: &str, measures: &Measures, sheet: &mut Sheet) -> Read {
    sheet.check_name(name)?;
    for (label, measure) in measures {
        let Some(Number(value)) = measure.value else {
            continue;
        };
        match slug(label).as_str() {
            "latency" => sheet.time(name, "time", value),
            "throughput" => sheet.rates(name, Rates::operations(value)),
            "build_time" => sheet.time(name, "build_time", value * 1e9),
            "file_size" => sheet.bytes(name, "file_size", value),
            other => sheet.add(name, other, "", Better::Lower, value),
        }?;
    }
    Ok(())
}
