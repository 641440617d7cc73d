//! `benchbot demo`: one pull request, from `/bench` to the table.

use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    super::block_on(async {
        // Interrupting drops the demo, which removes its folders.
        tokio::select! {
            played = crate::demo::play() => played.map(|()| ExitCode::SUCCESS),
            _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        }
    })
}
