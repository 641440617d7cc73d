//! `benchbot export`: print every sample of a repository as CSV.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::remote::{Repository, Server, print};

#[derive(clap::Args)]
pub struct Args {
    /// Export only the samples of this pull request
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let client = args.server.client()?;
    super::block_on(async {
        let repo = args.repository.name().await?;
        let query = [("repo", Some(repo)), ("pr", args.pr.map(|pr| pr.to_string()))];
        let mut answer = client.get("export.csv", &query).await?;
        let broken = "the connection broke, so the export is incomplete; try again";
        while let Some(piece) = answer.chunk().await.context(broken)? {
            print(piece)?;
        }
        Ok(ExitCode::SUCCESS)
    })
}
