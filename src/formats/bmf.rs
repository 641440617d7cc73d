//! The Bencher Metric Format, versions 0 and 1.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::direction::direction;
use super::json;
use super::json::{Number, Parameters};
use super::scan::slug;
use super::sheet::{Rates, Read, Sheet};

/// In order, and with any name that comes twice, of which a map would keep only the last.
struct Report(Vec<(String, Benchmark)>);

impl<'de> Deserialize<'de> for Report {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Report, D::Error> {
        from.deserialize_map(Report(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Report {
    type Value = Report;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Report, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Report)
    }
}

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
    json::each(text, |Report(report)| {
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
    let name = &sheet.distinct(name, "")?;
    for (label, measure) in measures {
        let value = measure.value.map_or(f64::NAN, |number| number.0);
        match slug(label).as_str() {
            "latency" => sheet.time(name, "time", value),
            "throughput" => sheet.rates(name, Rates::operations(value)),
            "build_time" => sheet.time(name, "build_time", value * 1e9),
            "file_size" => sheet.bytes(name, "file_size", value),
            other => sheet.add(name, other, "", direction(label, ""), value),
        }?;
    }
    Ok(())
}
