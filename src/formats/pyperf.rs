//! pyperf: its console output, or the JSON of `--output`.

use serde::Deserialize;

use super::scan::{pattern, quantity};
use super::select::{Harness, Start};
use super::sheet::{Read, Sheet};
use super::{Format, json};

/// For `pyperf timeit`, which prints none.
const USUAL_NAME: &str = "timeit";

#[derive(Deserialize)]
struct Report {
    benchmarks: Vec<Benchmark>,
    /// What all of its benchmarks have in common.
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Benchmark {
    runs: Vec<Run>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Run {
    /// A run that only calibrates has none.
    #[serde(default)]
    values: Vec<f64>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    name: Option<String>,
    unit: Option<String>,
}

/// Options that only pyperf takes, each with a value.
const OPTIONS: [&str; 4] = ["--processes", "--values", "--warmups", "--min-time"];

impl Format {
    /// pyperf hides the environment from the processes that it times. This is `run` with the option
    /// against that, if it ends in pyperf's options and so shows that another would reach pyperf too.
    pub fn passing_environment(&self, run: &str) -> Option<String> {
        let any_options = Harness::new(Start::Word("--"), |_, _| ());
        let mut command = any_options.command(run).filter(|_| *self == Format::Pyperf)?;
        let words: Vec<&str> = command.words().flat_map(|word| word.splitn(2, '=')).collect();
        let has_chosen =
            words.iter().any(|word| ["--copy-env", "--inherit-environ"].contains(word));
        if has_chosen || !matches!(words[..], [.., option, _] if OPTIONS.contains(&option)) {
            return None;
        }
        command.add(["--copy-env"]);
        Some(command.to_string())
    }
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mean = pattern!(r"(?m)^\.*(?:(.+): )?Mean \+- std dev: (.+) \+- ");
    if !mean.is_match(text) {
        return json::each(text, |report| read_json(report, sheet));
    }
    for found in mean.captures_iter(text) {
        let name =
            sheet.distinct(found.get(1).map_or(USUAL_NAME, |label| label.as_str().trim()), "")?;
        let (value, unit) = quantity(&found[2]).unwrap_or((f64::NAN, ""));
        sheet.quantity(&name, None, value, unit)?;
    }
    Ok(())
}

fn read_json(Report { benchmarks, metadata: shared }: Report, sheet: &mut Sheet) -> Read {
    for Benchmark { runs, metadata } in benchmarks {
        let name = metadata.name.as_ref().or(shared.name.as_ref());
        let name = sheet.distinct(name.map_or(USUAL_NAME, String::as_str), "")?;
        let unit = match metadata.unit.as_ref().or(shared.unit.as_ref()).map(String::as_str) {
            None | Some("second") => "s",
            Some("byte") => "B",
            Some(_) => "",
        };
        runs.iter()
            .flat_map(|run| &run.values)
            .try_for_each(|value| sheet.quantity(&name, None, *value, unit))?;
    }
    Ok(())
}
