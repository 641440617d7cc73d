//! Puts the statistics to the test on recorded or planted data, and prints the figures in docs/.
//!
//!     cargo run --release --no-default-features --example replay -- verdicts FOLDER

mod bisection;
mod level;
mod matrix;
mod steps;
mod trace;
mod verdicts;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    part: Part,
    /// The reports, searches or seeds behind each figure
    #[arg(long, global = true, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    trials: u32,
    #[arg(long, global = true, default_value_t = 1)]
    seed: u64,
}

#[derive(Subcommand)]
enum Part {
    /// False calls, power and coverage, on a folder of traces: {"program": [time, ...]}
    Verdicts { folder: PathBuf },
    /// Bisection, on the same traces
    Bisection { folder: PathBuf },
    /// A timeline's level, on the same traces
    Level { folder: PathBuf },
    /// Change points, on a file of histories: [{"values": [...], "steps": [{"index"}]}]
    Steps { file: PathBuf },
    /// Exploration of a matrix with planted effects
    Matrix,
}

fn main() -> anyhow::Result<()> {
    let Args { part, trials, seed } = Args::parse();
    match part {
        Part::Verdicts { folder } => verdicts::report(&folder, trials, seed),
        Part::Bisection { folder } => bisection::report(&folder, trials, seed),
        Part::Level { folder } => level::report(&folder, trials, seed),
        Part::Steps { file } => steps::report(&file),
        Part::Matrix => matrix::report(trials, seed),
    }
}
