//! `benchbot run`: compare two commits of the repository at hand.

use std::process::ExitCode;

use anyhow::Result;

use super::local;
use super::local::Options;
use crate::model::JobKind;

#[derive(clap::Args)]
pub struct Args {
    /// The commit to compare against, or last-release [default: the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Exit with 1 if a benchmark got slower, was removed or was not measured, or was too noisy to rule out a 10% slowdown. A failed run exits with 2
    #[arg(long)]
    fail_on_regression: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let runs = local::measure(JobKind::Compare, args.base, args.options)?;
    Ok(local::exit_code(&runs, args.fail_on_regression))
}
