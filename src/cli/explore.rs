//! `benchbot explore`: sample a suite's matrix, and say which axes matter.

use std::process::ExitCode;

use anyhow::Result;

use super::local;
use super::local::Options;
use crate::config::MAX_ROUNDS;
use crate::model::JobKind;

#[derive(clap::Args)]
#[command(mut_arg("rounds", |rounds| rounds.hide(true).conflicts_with("samples")))]
pub struct Args {
    /// How many samples to take, each of one scenario
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS.into()))]
    samples: u32,
    /// Exit with 1 if a hypothesis is refuted
    #[arg(long)]
    fail_on_regression: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let kind = JobKind::Explore { samples: args.samples };
    let runs = local::measure(kind, None, args.options)?;
    Ok(local::exit_code(&runs, args.fail_on_regression))
}
