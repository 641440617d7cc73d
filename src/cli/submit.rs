//! `benchbot submit`: ask a server to compare two commits, without a pull request.

use std::process::ExitCode;

use anstream::eprintln;
use anyhow::{Result, bail};
use serde_json::Value;

use super::remote::client::Client;
use super::remote::{POLL, Repository, Server, patiently, print, print_job};
use crate::bot::ids::JobId;
use crate::model::RunFile;
use crate::report;
use crate::text::plain;
use crate::web::api::types::{ApiJob, NewJob, is_final};

#[derive(clap::Args)]
pub struct Args {
    /// The suite [default: the repository's first default suite]
    suite: Option<String>,
    /// A branch, a tag or a commit that has been pushed to the repository
    #[arg(long, value_name = "REF")]
    head: String,
    /// What to compare it with [default: the merge base with the default branch, or the parent]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Wait for the result and print it
    #[arg(long)]
    wait: bool,
    /// Exit with 1 if a benchmark got slower, was removed or was not measured, or was too noisy to rule out a 10% slowdown
    #[arg(long, requires = "wait")]
    fail_on_regression: bool,
    /// Print the job as JSON or, with --wait, its run file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let client = args.server.client()?;
    super::block_on(async {
        let repo = args.repository.name().await?;
        let request = NewJob { repo, suite: args.suite, head: args.head, base: args.base };
        let job = client.post("jobs", &request).await?;
        if !args.wait {
            return print_job(&job, args.json).map(|()| ExitCode::SUCCESS);
        }
        let file = result_of(&client, job.id).await?;
        let run: RunFile = serde_json::from_value(file.clone())?;
        print(if args.json { format!("{file:#}\n") } else { report::terminal(&run) })?;
        Ok(super::local::exit_code(&[run], args.fail_on_regression))
    })
}

async fn result_of(client: &Client, id: JobId) -> Result<Value> {
    let (job, run_file) = (format!("jobs/{id}"), format!("jobs/{id}/run.json"));
    let mut last = String::new();
    while !is_final(&last) {
        if !last.is_empty() {
            tokio::time::sleep(POLL).await;
        }
        let state = plain(&patiently(async || client.read::<ApiJob>(&job, &[]).await).await?.state);
        if state != last {
            eprintln!("Job {id}: {state}");
        }
        last = state;
    }
    match patiently(async || client.read(&run_file, &[]).await).await {
        Err(_) if last != "succeeded" => {
            bail!("job {id} ended without a result: {last}; `benchbot logs {id}` prints its log")
        }
        file => file,
    }
}
