//! `benchbot agent`, which benchbot itself starts on a rig.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use url::Url;

use crate::agent::layouts::{hooks, relink};
use crate::agent::protocol::vary::Relink;
use crate::agent::{download, host, profile, runner};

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
    Relink {
        #[arg(long)]
        symbols: bool,
        seed: u32,
        links: Vec<String>,
    },
    #[command(hide = true)]
    Profile { order: String },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.part {
        None => host::serve()?,
        Some(Part::Runner) => runner::serve()?,
        Some(Part::Hook { checkout, name, words }) => return hooks::run(&checkout, &name, words),
        Some(Part::Profile { order }) => return profile::run(&serde_json::from_str(&order)?),
        Some(Part::Relink { symbols, seed, links }) => {
            let checkout = std::env::current_dir()?;
            links
                .iter()
                .try_for_each(|link| relink::relink(&checkout, link, Relink { seed, symbols }))?;
        }
        Some(Part::Download { url, sha256, file }) => {
            super::block_on(download::fetch(url, &sha256, &file))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
