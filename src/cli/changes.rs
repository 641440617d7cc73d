//! `benchbot changes`: the steps in a series of numbers.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::report::units;
use crate::stats;
use crate::text::decode;

const MAX_BYTES: u64 = 64 << 20;
const MAX_POINTS: usize = 1_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON array of numbers, oldest first
    file: PathBuf,
    /// Print JSON, as [{"index", "change"}]. The index is that of the first point after the step, counted from 0
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let name = args.file.display();
    let mut bytes = Vec::new();
    let read =
        File::open(&args.file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    let size = read.with_context(|| format!("cannot read {name}"))?;
    ensure!(size as u64 <= MAX_BYTES, "{name} is larger than the limit of {} MiB", MAX_BYTES >> 20);
    let values: Vec<f64> = serde_json::from_str(&decode(&bytes))
        .with_context(|| format!("{name} is not a JSON array of numbers"))?;
    ensure!(values.len() <= MAX_POINTS, "{name} has more than the limit of {MAX_POINTS} points");

    let steps = stats::changes(&values);
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&steps)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if steps.is_empty() {
        writeln!(out, "No steps in {} points: any differences look like noise.", values.len())?;
    }
    for stats::Change { index, change } in steps {
        let change = change.map_or("away from zero".to_owned(), units::change);
        writeln!(out, "index {index}: {change}")?;
    }
    Ok(ExitCode::SUCCESS)
}
