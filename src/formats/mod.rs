//! Reading the output of benchmark harnesses: one file for each.

mod asv;
mod bencher;
mod benchmarkdotnet;
mod benchmarkjs;
mod bmf;
mod catch2;
mod commas;
mod criterion;
mod custom_json;
mod dacapo;
mod direction;
mod divan;
mod frames;
mod go;
mod google_benchmark;
mod gungraun;
mod h2load;
mod hyperfine;
mod jmh;
mod json;
mod k6;
mod libtest;
mod mitata;
mod opensearch_benchmark;
mod pattern;
mod pyperf;
mod pytest_benchmark;
mod pytest_codspeed;
mod scan;
mod select;
mod sheet;
mod tinybench;
mod vitest;
mod wrk;

use std::fmt;
use std::str::FromStr;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub use self::pattern::Pattern;
pub use self::select::{Command, Frames, Harness, Selection, Start};
pub use self::sheet::unnumbered;
use self::sheet::{Read, Sheet};
use crate::model::Reading;
use crate::text::{decode, suggestion};

/// The most output of one invocation that is read.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The most rows that one invocation may give.
pub const MAX_ROWS: usize = 20_000;
/// A longer name is shortened.
pub const MAX_NAME_BYTES: usize = 2048;

/// Declares each harness once: its variant, its name in a suite, and the module that reads it.
macro_rules! formats {
    ($($variant:ident $name:literal $module:ident,)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "String")]
        pub enum Format {
            $($variant,)*
            Regex(Pattern),
        }

        impl Format {
            /// Every format but the regular expression.
            pub const HARNESSES: &[Format] = &[$(Format::$variant,)*];

            pub fn name(&self) -> &'static str {
                match self {
                    $(Format::$variant => $name,)*
                    Format::Regex(_) => "regex",
                }
            }

            fn read_into(&self, text: &str, sheet: &mut Sheet) -> Read {
                match self {
                    $(Format::$variant => $module::read(text, sheet),)*
                    Format::Regex(pattern) => pattern.read(text, sheet),
                }
            }
        }
    };
}

formats! {
    Asv "asv" asv,
    Bencher "bencher" bencher,
    BenchmarkDotNet "benchmarkdotnet" benchmarkdotnet,
    BenchmarkJs "benchmarkjs" benchmarkjs,
    Bmf "bmf" bmf,
    Catch2 "catch2" catch2,
    Criterion "criterion" criterion,
    CustomJson "custom-json" custom_json,
    Dacapo "dacapo" dacapo,
    Divan "divan" divan,
    Go "go" go,
    GoogleBenchmark "google-benchmark" google_benchmark,
    Gungraun "gungraun" gungraun,
    H2load "h2load" h2load,
    Hyperfine "hyperfine" hyperfine,
    Jmh "jmh" jmh,
    K6 "k6" k6,
    Libtest "libtest" libtest,
    Mitata "mitata" mitata,
    OpensearchBenchmark "opensearch-benchmark" opensearch_benchmark,
    Pyperf "pyperf" pyperf,
    PytestBenchmark "pytest-benchmark" pytest_benchmark,
    PytestCodspeed "pytest-codspeed" pytest_codspeed,
    Tinybench "tinybench" tinybench,
    Vitest "vitest" vitest,
    Wrk "wrk" wrk,
}

/// Words by which the console output of a JSON harness is known, and the option for its JSON.
const CONSOLE_OUTPUTS: [(&str, Format, &str); 8] = [
    ("· Discovering benchmarks", Format::Asv, "--set-commit-hash HEAD"),
    (
        "┃ Time (best) ┃",
        Format::PytestCodspeed,
        "--codspeed, which writes .codspeed/results_*.json",
    ),
    ("CPU   Iterations", Format::GoogleBenchmark, "--benchmark_format=json"),
    ("Name (time in ", Format::PytestBenchmark, "--benchmark-json FILE"),
    ("# JMH version", Format::Jmh, "-rf json -rff FILE"),
    ("// * Summary *", Format::BenchmarkDotNet, "--exporters json"),
    ("Time (mean ± σ)", Format::Hyperfine, "--export-json FILE"),
    ("BENCH  Summary", Format::Vitest, "--outputJson FILE"),
];

/// One sample of every benchmark that an invocation printed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parsed {
    /// One finite value for each benchmark and metric, in the order printed.
    pub readings: Vec<Reading>,
    /// Benchmarks that the harness marked as failed. They have no readings.
    pub failed: Vec<Failed>,
    /// What a reader of the report should know of how the output was read.
    pub notes: IndexSet<String>,
    /// An ending that was taken off every name, but that may be part of them.
    pub suffix: String,
    /// What the readings' `steady` values are.
    pub steadied: Option<Steadied>,
}

/// A way to tell a time without the wait for a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steadied {
    /// A command's time, less the wait that the kernel counted.
    LessWait,
    CpuTime,
    /// Of the short slices in which the harness timed a sample.
    MedianSlice,
    /// Of those that were too short to have waited.
    MeanSlice,
    FastestSlice,
}

impl Steadied {
    pub fn is_slice(self) -> bool {
        matches!(self, Steadied::MedianSlice | Steadied::MeanSlice | Steadied::FastestSlice)
    }
}

impl Parsed {
    pub fn names_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let failed = self.failed.iter_mut().map(|failed| &mut failed.benchmark);
        self.readings.iter_mut().map(|reading| &mut reading.benchmark).chain(failed)
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.readings.retain(|reading| keep(&reading.benchmark));
        self.failed.retain(|failed| keep(&failed.benchmark));
    }

    pub fn restore_suffix(&mut self) {
        let suffix = std::mem::take(&mut self.suffix);
        self.names_mut().for_each(|name| name.push_str(&suffix));
    }

    /// Of the benchmarks, passed or failed.
    pub fn names(&self) -> IndexSet<&str> {
        let failed = self.failed.iter().map(|failed| failed.benchmark.as_str());
        self.readings.iter().map(|reading| reading.benchmark.as_str()).chain(failed).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failed {
    pub benchmark: String,
    /// Often the harness's own words, so untrusted.
    pub reason: String,
    /// The line that was read as a failure may be only a heading in the output.
    pub is_doubtful: bool,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("the output is larger than the limit of {} MiB; make the benchmarks print less", MAX_OUTPUT_BYTES >> 20)]
    TooLarge,
    #[error(
        "the output has more than the limit of {MAX_ROWS} rows; split it over several [[benchmark]] tables"
    )]
    TooManyRows,
    #[error("the benchmarks' names are together longer than the limit of {} MiB; shorten them", sheet::MAX_LABEL_BYTES >> 20)]
    NameTooLong,
    #[error("no benchmarks in the output; if the harness prints them to stderr, add 2>&1")]
    NoBenchmarks,
    #[error(
        "no benchmarks in the output as `{given}`; it looks like `{likely}`, so set format = \"{likely}\""
    )]
    WrongFormat { given: &'static str, likely: &'static str },
    #[error(
        "no benchmarks in the output; it looks like the console output of `{likely}`, but benchbot reads its JSON: pass {option}, and if that writes a file, name it in `output`"
    )]
    NotJson { likely: &'static str, option: &'static str },
    /// `cause` may quote the output.
    #[error("the output's JSON cannot be read at line {line}: {cause}")]
    Malformed { line: usize, cause: String },
}

/// Reads one invocation's output. Output with no benchmark in it, passed or failed, is an error.
pub fn parse(format: &Format, output: &[u8]) -> Result<Parsed, FormatError> {
    if output.len() > MAX_OUTPUT_BYTES {
        return Err(FormatError::TooLarge);
    }
    let text = decode(output);
    let text = scan::clean(&text);
    match format.read(&text) {
        Ok(parsed) if !parsed.readings.is_empty() => Ok(parsed),
        Err(limit @ (FormatError::TooManyRows | FormatError::NameTooLong)) => Err(limit),
        fruitless => match diagnose(format, &text) {
            Some(advice) => Err(advice),
            None if fruitless == Ok(Parsed::default()) => Err(FormatError::NoBenchmarks),
            None => fruitless,
        },
    }
}

/// What to do about output from which `given` read nothing, if another format knows it.
fn diagnose(given: &Format, text: &str) -> Option<FormatError> {
    let start = &text[..text.floor_char_boundary(8 << 20)];
    let rows = |format: &Format| Some((format.read(start).ok()?.readings.len(), format.name()));
    if let Some((1.., likely)) = Format::HARNESSES.iter().filter_map(rows).max() {
        return Some(FormatError::WrongFormat { given: given.name(), likely });
    }
    let mut consoles = CONSOLE_OUTPUTS.into_iter();
    let (_, likely, option) = consoles.find(|(sign, ..)| start.contains(sign))?;
    Some(FormatError::NotJson { likely: likely.name(), option })
}

impl Format {
    /// Whether the harness can exit with `code` although every benchmark ran.
    pub fn accepts_exit(&self, code: i32) -> bool {
        code == 0
            || *self == Format::Gungraun && code == gungraun::REGRESSION_EXIT
            || *self == Format::K6 && code == k6::THRESHOLD_EXIT
    }

    /// How to run its benchmarks one at a time.
    pub fn harness(&self) -> Option<&'static Harness> {
        Some(match self {
            Format::Asv => &asv::HARNESS,
            Format::Bencher => &bencher::HARNESS,
            Format::PytestCodspeed => &pytest_codspeed::HARNESS,
            Format::BenchmarkDotNet => &benchmarkdotnet::HARNESS,
            Format::Catch2 => &catch2::HARNESS,
            Format::Criterion => &criterion::HARNESS,
            Format::Divan => &divan::HARNESS,
            Format::Go => &go::HARNESS,
            Format::GoogleBenchmark => &google_benchmark::HARNESS,
            Format::Jmh => &jmh::HARNESS,
            Format::Libtest => &libtest::HARNESS,
            Format::PytestBenchmark => &pytest_benchmark::HARNESS,
            Format::Vitest => &vitest::HARNESS,
            _ => return None,
        })
    }

    /// Whether it can carry any figure at all, such as a program's size.
    pub fn is_general(&self) -> bool {
        matches!(self, Format::Regex(_) | Format::CustomJson | Format::Bmf | Format::Gungraun)
    }

    /// A benchmark's name as its author knows it: for Go, less the package.
    pub fn short_name<'a>(&self, name: &'a str) -> &'a str {
        match self {
            Format::Go => go::short_name(name),
            _ => name,
        }
    }

    fn read(&self, text: &str) -> Result<Parsed, FormatError> {
        let mut sheet = Sheet::default();
        self.read_into(text, &mut sheet)?;
        sheet.finish()
    }
}

/// A format's name, or `regex:PATTERN`.
impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(pattern) = text.strip_prefix("regex:") {
            return Pattern::new(pattern).map(Format::Regex);
        }
        let name = text.trim().to_lowercase();
        let name = match name.as_str() {
            "iai-callgrind" => "gungraun",
            "go-json" => "go",
            "wrk2" => "wrk",
            "regex" => {
                return Err(format!("`regex` needs a pattern, as in '{}'", pattern::EXAMPLE));
            }
            name => name,
        };
        let found = Format::HARNESSES.iter().find(|format| format.name() == name);
        found.cloned().ok_or_else(|| {
            let names: Vec<&str> =
                Format::HARNESSES.iter().map(Format::name).chain(["regex:PATTERN"]).collect();
            format!("unknown format `{text}`; {}", suggestion(name, &names))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Format::Regex(pattern) => write!(f, "regex:{}", pattern.as_str()),
            harness => f.write_str(harness.name()),
        }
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
