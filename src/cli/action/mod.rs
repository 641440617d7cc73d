//! `benchbot action`: one step of a GitHub workflow, which measures a pull request or posts the result.

mod api;
mod comment;
mod measure;
mod permissions;
mod prefetch;
mod request;

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use self::api::{Api, Pull};
use self::comment::Outcome;
use super::local;
use crate::report;
use crate::text::plain;

const MAX_RESULT_BYTES: u64 = 256 << 20;
/// GitHub drops a step's summary of over 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

#[derive(clap::Args)]
pub struct Args {
    /// What a request that names no suite runs [default: the repository's default, or those whose files changed]
    suites: Vec<String>,
    /// Exit with 1 unless every row is there, and is shown to have no regression or large slowdown
    #[arg(long)]
    fail_on_regression: bool,
    /// What the measuring workflow leaves for the posting one [default: $RUNNER_TEMP/benchbot-result/result.json]
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
}

fn runner_temp() -> PathBuf {
    std::env::var_os("RUNNER_TEMP").map_or_else(std::env::temp_dir, PathBuf::from)
}

fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name).ok().filter(|it| !it.is_empty());
    value.with_context(|| format!("{name} is not set; this command is a step of a GitHub workflow"))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = variable("GITHUB_EVENT_PATH")?;
    let event: Value = serde_json::from_slice(&fs::read(&path).context(path)?)?;
    let (name, api) = (variable("GITHUB_EVENT_NAME")?, Api::from_env(&event)?);
    // SAFETY: the runtime has not started, so there is no other thread.
    unsafe { std::env::remove_var(api::TOKEN) };
    let usual = || runner_temp().join("benchbot-result/result.json");
    let file = args.result.clone().unwrap_or_else(usual);
    match name.as_str() {
        "pull_request" | "merge_group" | "issue_comment" => local::until_interrupted(async |rig| {
            let Some(outcome) = measure::measure(&api, &event, &args.suites, rig).await? else {
                return Ok(ExitCode::SUCCESS);
            };
            hand_over(&api, &outcome, &file).await?;
            if let Some(problem) = &outcome.problem {
                bail!("{}", plain(problem));
            }
            Ok(local::exit_code(&outcome.runs, args.fail_on_regression))
        }),
        "workflow_run" => {
            super::block_on(post(&api, &event["workflow_run"], &file)).map(|()| ExitCode::SUCCESS)
        }
        "pull_request_target" => bail!(
            "`pull_request_target` would run a fork's code beside secrets; use `pull_request`"
        ),
        _ => bail!(
            "this step is for the events `pull_request`, `merge_group`, `issue_comment` and `workflow_run`, not `{name}`"
        ),
    }
}

async fn hand_over(api: &Api, outcome: &Outcome, file: &Path) -> Result<()> {
    outcome.runs.iter().for_each(|run| println!("{}", report::terminal(run)));
    if let Ok(summary) = variable("GITHUB_STEP_SUMMARY") {
        let text = outcome.notice() + &outcome.report(api, SUMMARY_BYTES);
        fs::File::options().create(true).append(true).open(summary)?.write_all(text.as_bytes())?;
    }
    let Some(number) = outcome.pull else { return Ok(()) };
    file.parent().map(fs::create_dir_all).transpose()?;
    fs::write(file, serde_json::to_vec(outcome)?)
        .with_context(|| format!("cannot write {}", file.display()))?;
    // A workflow that is only for the repository's own branches may do both jobs. Most may not,
    // so their check must not depend on this attempt.
    if let Err(error) = async { comment::post(api, &api.pull(number).await?, outcome).await }.await
    {
        println!("::warning::Could not comment from this job: {}", plain(&format!("{error:#}")));
    }
    Ok(())
}

/// A fork's code may have written `file`.
async fn post(api: &Api, run: &Value, file: &Path) -> Result<()> {
    let size = match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            println!("That run kept no result, so there is nothing to post.");
            return Ok(());
        }
        found => found?.len(),
    };
    ensure!(
        size <= MAX_RESULT_BYTES,
        "the result is larger than the limit of {} MiB",
        MAX_RESULT_BYTES >> 20
    );
    let outcome = serde_json::from_slice::<Outcome>(&fs::read(file)?);
    let outcome = outcome
        .map_err(|error| anyhow!("the result cannot be read: {}", plain(&error.to_string())))?;
    let pull = api.pull(outcome.pull.context("the result names no pull request")?).await?;
    ensure!(
        is_about(run, &pull, &outcome),
        "the result is for another pull request or commit than its workflow ran for"
    );
    ensure!(
        comment::post(api, &pull, &outcome).await?,
        "GitHub did not let this job comment on #{}. It needs `pull-requests: write`, and a conversation that is not locked",
        pull.number
    );
    Ok(())
}

/// By what GitHub says of the run. A comment's run has the default branch's commit, but also its
/// workflow, whose title can be believed.
fn is_about(run: &Value, pull: &Pull, outcome: &Outcome) -> bool {
    let is_from_there =
        pull.head.repo.as_ref().is_some_and(|repo| run["head_repository"]["id"] == repo.id);
    let is_its_head =
        run["head_sha"] == pull.head.sha.as_str() || run["head_branch"] == pull.head.branch;
    match run["event"].as_str() {
        Some("pull_request") => {
            is_from_there && is_its_head && run["head_sha"] == outcome.head.as_str()
        }
        Some("issue_comment") => run["display_title"] == format!("benchbot #{}", pull.number),
        _ => false,
    }
}
