//! `benchbot parse`: what benchbot reads from a harness's output.

use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::{Context, Result, anyhow, ensure};

use crate::formats::{Format, MAX_OUTPUT_BYTES};
use crate::text::plain;
use crate::{formats, report};

#[derive(clap::Args)]
pub struct Args {
    /// A harness, such as go, criterion or jmh; or regex:PATTERN
    #[arg(long)]
    format: Format,
    /// The harness's output, or - for standard input
    file: PathBuf,
    /// Print the rows as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = args.file.display();
    let output = read(&args.file).with_context(|| format!("cannot read {file}"))?;
    let parsed = formats::parse(&args.format, &output)
        .map_err(|error| anyhow!("{file}: {}", plain(&error.to_string())))?;
    let shown = match args.json {
        true => serde_json::to_string_pretty(&parsed.readings)? + "\n",
        false => report::readings(&parsed.readings),
    };
    io::stdout().write_all(shown.as_bytes())?;
    for failed in &parsed.failed {
        eprintln!("failed: {}: {}", plain(&failed.benchmark), plain(&failed.reason));
    }
    for note in &parsed.notes {
        eprintln!("note: {}", plain(note));
    }
    ensure!(!parsed.readings.is_empty(), "{file}: every benchmark failed");
    Ok(ExitCode::SUCCESS)
}

/// Stops one byte past the limit, which is enough to be refused.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    };
    let mut output = Vec::new();
    source.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut output)?;
    Ok(output)
}
