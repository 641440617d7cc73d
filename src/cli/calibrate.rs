//! `benchbot calibrate`: a commit against itself, to learn how small a change a rig can see.

use std::process::ExitCode;

use anyhow::Result;

use super::local::{self, Job, Options};
use crate::measure::Verdict;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    Ok(match local::measure(Job::Calibrate, args.options)? {
        Verdict::Failed => ExitCode::from(2),
        _ => ExitCode::SUCCESS,
    })
}
