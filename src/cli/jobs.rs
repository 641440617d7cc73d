//! `benchbot jobs`: list a repository's jobs on a server.

use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Result;
use comfy_table::{Table, presets};
use serde_json::json;

use super::remote::{Repository, Server, print};
use crate::bot::ids::JobId;
use crate::text::plain;
use crate::web::api::types::{ApiJob, JobPage};

#[derive(clap::Args)]
pub struct Args {
    /// List only the jobs of this pull request
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// How many jobs to list at most, newest first
    #[arg(long, value_name = "N", default_value_t = 30)]
    limit: usize,
    /// Print the jobs as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let jobs = super::block_on(fetch(&args))?;
    if args.json {
        print(format!("{:#}\n", json!({"jobs": jobs})))?;
    } else if jobs.is_empty() {
        eprintln!(
            "No jobs. Check the repository's name; a private repository also needs a GH_TOKEN that can read it."
        );
    } else {
        print(table(&jobs))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn fetch(args: &Args) -> Result<Vec<ApiJob>> {
    let (client, repo) = (args.server.client()?, args.repository.name().await?);
    let (mut jobs, mut before) = (Vec::new(), None::<JobId>);
    while jobs.len() < args.limit {
        let query = [
            ("repo", Some(repo.clone())),
            ("pr", args.pr.map(|pr| pr.to_string())),
            ("before", before.map(|id| id.to_string())),
            ("per_page", Some((args.limit - jobs.len()).to_string())),
        ];
        let page: JobPage = client.read("jobs", &query).await?;
        jobs.extend(page.jobs);
        before = page.next_before;
        if before.is_none() {
            break;
        }
    }
    Ok(jobs)
}

fn table(jobs: &[ApiJob]) -> String {
    let titles = ["Job", "State", "Suite", "PR", "Head", "Base", "Asked by", "Created (UTC)"];
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(titles);
    for job in jobs {
        let cells = [
            &job.id.to_string(),
            &job.state,
            &job.suite,
            &job.pr.map(|pr| pr.to_string()).unwrap_or_default(),
            job.head_sha.short(),
            job.base_sha.short(),
            &job.asked_by,
            &format!("{:.19}", job.created_at.to_string()),
        ];
        table.add_row(cells.map(|cell: &str| format!("{:.40}", plain(cell))));
    }
    table.trim_fmt() + "\n"
}
