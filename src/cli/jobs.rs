//! `benchbot jobs`: list a repository's jobs on a server.

use std::process::ExitCode;

use anyhow::Result;
use comfy_table::{Table, presets};
use serde::Deserialize;
use serde_json::{Value, json};

use super::remote::{Repository, Server, print, shown};

#[derive(clap::Args)]
pub struct Args {
    /// Only this pull request's
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// The most to list, newest first
    #[arg(long, value_name = "N", default_value_t = 30)]
    limit: usize,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    repository: Repository,
    #[command(flatten)]
    server: Server,
}

#[derive(Deserialize)]
struct Page {
    jobs: Vec<Value>,
    next_before: Option<u64>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let jobs = super::block_on(fetch(&args))?;
    if args.json {
        print(format!("{:#}\n", json!({"jobs": jobs})))?;
    } else if jobs.is_empty() {
        eprintln!(
            "No jobs. Check the name; a private repository also needs a GH_TOKEN that can read it."
        );
    } else {
        print(table(&jobs))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn fetch(args: &Args) -> Result<Vec<Value>> {
    let (client, repo) = (args.server.client()?, args.repository.name().await?);
    let (mut jobs, mut before) = (Vec::new(), None::<u64>);
    while jobs.len() < args.limit {
        let query = [
            ("repo", Some(repo.clone())),
            ("pr", args.pr.map(|pr| pr.to_string())),
            ("before", before.map(|id| id.to_string())),
            ("per_page", Some((args.limit - jobs.len()).to_string())),
        ];
        let page: Page = client.get("jobs", &query).await?.json().await?;
        jobs.extend(page.jobs);
        before = page.next_before;
        if before.is_none() {
            break;
        }
    }
    Ok(jobs)
}

fn table(jobs: &[Value]) -> String {
    // Each with the characters of it that are shown.
    let columns = [
        ("Job", "id", 20),
        ("State", "state", 20),
        ("Suite", "suite", 40),
        ("PR", "pr", 20),
        ("Head", "head_sha", 7),
        ("Base", "base_sha", 7),
        ("Asked by", "asked_by", 40),
        ("Made (UTC)", "created_at", 19),
    ];
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.map(|(title, ..)| title));
    for job in jobs {
        table.add_row(columns.map(|(_, key, most)| format!("{:.most$}", shown(&job[key]))));
    }
    table.trim_fmt() + "\n"
}
