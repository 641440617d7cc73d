//! `benchbot agent`, which benchbot itself starts on a rig.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use url::Url;

use crate::agent::helper::Helper;
use crate::agent::{download, host, runner};
use crate::toolchain::layouts::hooks::Call;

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
    Helper { json: String },
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.part {
        None => host::serve()?,
        Some(Part::Runner) => runner::serve()?,
        Some(Part::Hook { checkout, name, words }) => {
            return Call { checkout: &checkout, name: &name, words: &words }.run();
        }
        Some(Part::Helper { json }) => return serde_json::from_str::<Helper>(&json)?.run(),
        Some(Part::Download { url, sha256, file }) => {
            super::block_on(download::fetch(url, &sha256, &file))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
