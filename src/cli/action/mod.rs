//! `benchbot action`: one step of a GitHub workflow, which measures a pull request or posts the result.

mod comment;
mod measure;
mod permissions;
mod prefetch;
mod repo;
mod request;

use std::fs;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::println;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use zip::ZipArchive;

use self::comment::Outcome;
use self::repo::{WorkflowRepo, with_retries};
use super::local;
use crate::github::PullRequest;
use crate::report;
use crate::text::plain;

const TOKEN: &str = "GITHUB_TOKEN";
/// The name under which `action.yml` uploads the result.
const ARTIFACT: &str = "benchbot-result";
const MAX_RESULT_MIB: u64 = 256;
const DAMAGED: &str =
    "cannot read the result, perhaps because the workflows use different versions of benchbot";
/// GitHub drops a step's summary of over 1 MiB.
const SUMMARY_BYTES: usize = 900_000;

#[derive(clap::Args)]
pub struct Args {
    /// What a request that names no suite runs [default: the repository's default, or those whose files changed]
    suites: Vec<String>,
    /// Exit with 1 if a benchmark got slower, failed or was removed, or was too noisy to rule out a large slowdown
    #[arg(long)]
    fail_on_regression: bool,
    /// Where a measuring job writes its result [default: $RUNNER_TEMP/benchbot-result/result.json], or where a posting job reads it [default: the measuring run's artifact]
    #[arg(long, value_name = "FILE")]
    result: Option<PathBuf>,
}

fn runner_temp() -> PathBuf {
    std::env::var_os("RUNNER_TEMP").map_or_else(std::env::temp_dir, PathBuf::from)
}

fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
    value.with_context(|| format!("{name} is not set: `benchbot action` works only in a GitHub workflow. In a terminal, use `benchbot run`"))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = variable("GITHUB_EVENT_PATH")?;
    let event: Value = serde_json::from_slice(&fs::read(&path).context(path)?)?;
    let (name, token) = (variable("GITHUB_EVENT_NAME")?, variable(TOKEN)?.into());
    // SAFETY: the runtime has not started, so there is no other thread.
    unsafe { std::env::remove_var(TOKEN) };
    match name.as_str() {
        "pull_request" | "merge_group" | "issue_comment" => local::until_interrupted(async |rig| {
            let repo = WorkflowRepo::of(&event, token)?;
            let Some(outcome) = measure::measure(&repo, &event, &args.suites, rig).await? else {
                return Ok(ExitCode::SUCCESS);
            };
            let file = args.result.unwrap_or(runner_temp().join(ARTIFACT).join("result.json"));
            hand_over(&repo, &outcome, &file).await?;
            if let Some(problem) = &outcome.problem {
                bail!("{}", plain(problem));
            }
            Ok(local::exit_code(&outcome.runs, args.fail_on_regression))
        }),
        "workflow_run" => super::block_on(async {
            post(&WorkflowRepo::of(&event, token)?, &event["workflow_run"], args.result).await?;
            Ok(ExitCode::SUCCESS)
        }),
        "pull_request_target" => bail!(
            "`pull_request_target` would run a fork's code beside secrets, which it could steal. Change the workflow's `on` to `pull_request`"
        ),
        _ => bail!(
            "benchbot has nothing to do for the event `{name}`. Run this step only on `pull_request`, `merge_group`, `issue_comment` or `workflow_run`"
        ),
    }
}

async fn hand_over(repo: &WorkflowRepo, outcome: &Outcome, file: &Path) -> Result<()> {
    outcome.runs.iter().for_each(|run| println!("{}", report::terminal(run)));
    if let Ok(summary) = variable("GITHUB_STEP_SUMMARY") {
        let text = outcome.notice() + &outcome.report(repo, SUMMARY_BYTES);
        fs::File::options().create(true).append(true).open(summary)?.write_all(text.as_bytes())?;
    }
    let Some(number) = outcome.pull else { return Ok(()) };
    file.parent().map(fs::create_dir_all).transpose()?;
    fs::write(file, serde_json::to_vec(outcome)?)
        .with_context(|| format!("cannot write {}", file.display()))?;
    // A workflow for the repository's own branches may comment too. Most workflows lack that
    // permission and leave it to the posting one, so a failure here must not fail their check.
    let posted = async { comment::post(repo, &repo.pull(number).await?, outcome).await };
    if let Err(error) = posted.await {
        println!("::warning::Could not comment from this job: {}", plain(&format!("{error:#}")));
    }
    Ok(())
}

/// A fork's code may have made the artifact, so it chooses neither a file's name nor its size.
async fn download(repo: &WorkflowRepo, run: &Value) -> Result<Option<Vec<u8>>> {
    let id = run["id"].as_u64().context("the workflow's event names no run")?;
    let zip = with_retries(async || repo.api().artifact(id, ARTIFACT).await).await;
    let zip = zip.context("cannot download the result, for which a job needs `actions: read`")?;
    let Some(zip) = zip else { return Ok(None) };
    let (mut zip, mut json) = (ZipArchive::new(Cursor::new(zip)).context(DAMAGED)?, Vec::new());
    let file = zip.by_name("result.json").context(DAMAGED)?;
    file.take(MAX_RESULT_MIB << 20).read_to_end(&mut json).context(DAMAGED)?;
    Ok(Some(json))
}

async fn post(repo: &WorkflowRepo, run: &Value, file: Option<PathBuf>) -> Result<()> {
    let json = match file {
        Some(file) => file.exists().then(|| fs::read(file)).transpose()?,
        None => download(repo, run).await?,
    };
    let Some(json) = json else {
        println!(
            "The measuring run uploaded no report, so there is nothing to post. Its own log says why."
        );
        return Ok(());
    };
    ensure!(
        (json.len() as u64) < MAX_RESULT_MIB << 20,
        "nothing was posted, as the result must be smaller than {MAX_RESULT_MIB} MiB. Measure fewer benchmarks in one job"
    );
    let outcome: Outcome = serde_json::from_slice(&json)
        .map_err(|error| anyhow!(plain(&error.to_string())).context(DAMAGED))?;
    let pull = repo.pull(outcome.pull.context("the result names no pull request")?).await?;
    ensure!(
        is_about(run, &pull, &outcome),
        "nothing was posted, as the result names another pull request or commit than its workflow ran for. The measured code may have changed it"
    );
    ensure!(
        comment::post(repo, &pull, &outcome).await?,
        "GitHub did not let this job comment on #{}. It needs `pull-requests: write`, and a conversation that is not locked",
        pull.number
    );
    Ok(())
}

/// Whether GitHub's own description of the run fits the result. For a run that a comment started,
/// only the title names the pull request. A fork cannot change that: the default branch's workflow sets it.
fn is_about(run: &Value, pull: &PullRequest, outcome: &Outcome) -> bool {
    let is_from_there =
        pull.head.repo.as_ref().is_some_and(|repo| run["head_repository"]["id"] == repo.id.0);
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
