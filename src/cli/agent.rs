//! `benchbot agent`, which benchbot itself starts on a rig.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use url::Url;

use crate::agent::layouts::{hooks, relink};
use crate::agent::{download, host, runner};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    part: Option<Part>,
}

/// What the agent starts inside a sandbox.
#[derive(clap::Subcommand)]
enum Part {
    #[command(hide = true)]
    Runner,
    #[command(hide = true)]
    Download { url: Url, sha256: String, file: PathBuf },
    #[command(hide = true)]
    Hook { checkout: PathBuf, name: String, words: Vec<OsString> },
    #[command(hide = true)]
    Relink { seed: u32, links: Vec<String> },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.part {
        None => host::serve()?,
        Some(Part::Runner) => runner::serve()?,
        Some(Part::Hook { checkout, name, words }) => return hooks::run(&checkout, &name, words),
        Some(Part::Relink { seed, links }) => {
            let checkout = std::env::current_dir()?;
            links.iter().try_for_each(|link| relink::relink(&checkout, link, seed))?;
        }
        Some(Part::Download { url, sha256, file }) => {
            super::block_on(download::fetch(url, &sha256, &file))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
