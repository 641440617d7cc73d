//! `benchbot demo`: one pull request, from `/bench` to the table.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// After the pull request, measure a short history of commits, and leave the dashboard up until Ctrl-C
    #[arg(long)]
    keep: bool,
    /// The dashboard's port on 127.0.0.1 [default: any free one]
    #[arg(long, requires = "keep")]
    port: Option<u16>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    super::block_on(crate::demo::play(args.keep, args.port))?;
    Ok(ExitCode::SUCCESS)
}
