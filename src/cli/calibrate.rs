//! `benchbot calibrate`: a commit against itself, to learn how small a change a rig can see.

use std::process::ExitCode;

use anyhow::Result;

use super::local::{
    Job, Options, {self},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let verdict = local::measure(Job::Calibrate, args.options)?;
    Ok(local::exit_code(verdict, false))
}
