//! Reading the output of benchmark harnesses: one file for each.

mod go;
mod scan;
mod sheet;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::config;
use crate::metric::Reading;
use sheet::Sheet;

/// The most output of one invocation that is read.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The most rows that one invocation may give.
pub const MAX_ROWS: usize = 20_000;
const MAX_NAME_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Format {
    Go,
}

/// One sample of every benchmark that an invocation printed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parsed {
    /// One finite value for each benchmark and metric, in the order printed.
    pub readings: Vec<Reading>,
    /// Benchmarks that the harness marked as failed. They have no readings.
    pub failed: Vec<Failed>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failed {
    pub benchmark: String,
    /// Often the harness's own words, so untrusted.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("the output is larger than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooLarge,
    #[error("the output has more than the limit of {MAX_ROWS} rows; split the benchmark")]
    TooManyRows,
    #[error("the output has a name longer than the limit of {MAX_NAME_BYTES} bytes")]
    NameTooLong,
    #[error("no benchmarks in the output")]
    NoBenchmarks,
}

/// Reads one invocation's output. Output with no benchmark in it, passed or failed, is an error.
pub fn parse(format: &Format, output: &[u8]) -> Result<Parsed, FormatError> {
    if output.len() > MAX_OUTPUT_BYTES {
        return Err(FormatError::TooLarge);
    }
    let text = config::text(output);
    let mut sheet = Sheet::default();
    match format {
        Format::Go => go::read(&text, &mut sheet),
    }
    let parsed = sheet.finish()?;
    if parsed == Parsed::default() {
        return Err(FormatError::NoBenchmarks);
    }
    Ok(parsed)
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "go" => Ok(Format::Go),
            _ => Err(format!("unknown format `{name}`")),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("go")
    }
}

impl TryFrom<String> for Format {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Format> for String {
    fn from(format: Format) -> String {
        format.to_string()
    }
}
