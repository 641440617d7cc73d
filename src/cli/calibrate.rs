//! `benchbot calibrate`: a commit against itself, to learn how small a change a rig can see.

use std::process::ExitCode;

use anyhow::Result;

use super::local;
use super::local::Options;
use crate::model::JobKind;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let runs = local::measure(JobKind::Calibrate, None, args.options)?;
    Ok(local::exit_code(&runs, false))
}
