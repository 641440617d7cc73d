//! `benchbot cancel`: stop a job on a server.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::remote::{Server, print_job};

#[derive(clap::Args)]
pub struct Args {
    job: u64,
    /// Print the job as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (client, path) = (args.server.client()?, format!("jobs/{}/cancel", args.job));
    print_job(&super::block_on(client.post(&path, &json!({})))?, args.json)?;
    Ok(ExitCode::SUCCESS)
}
