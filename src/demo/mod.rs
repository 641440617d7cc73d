//! The real server against the stand-in: a newcomer asks for a run, and a code owner approves it.

mod sample;
mod screen;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::clock::SystemClock;
use crate::config::Operator;
use crate::server::{Options, Server};
use crate::standin::{BOT, CheckRun, NewPr, Pr, Role, StandIn};

const ORG: &str = "acme";
const NEWCOMER: &str = "newcomer";
const OWNER: &str = "maintainer";

/// Outlasts the sample's settle time, given that GitHub's times are whole seconds.
const READING_TIME: Duration = Duration::from_millis(2500);
const PATIENCE: Duration = Duration::from_mins(5);

/// Fails unless every step went as it should.
pub async fn play() -> Result<()> {
    screen::note("The real benchbot server, against a stand-in for GitHub on this machine.");
    let dir = tempfile::tempdir()?;
    let github = StandIn::start(Arc::new(SystemClock)).await?;
    github.install(ORG).await;
    let server = start_server(&github, dir.path()).await?;
    github.send_webhooks_to(&format!("http://{}/webhook", server.address()));
    let played = timeout(PATIENCE, story(&github, &server)).await;
    server.stop().await;
    played.context("the bot did not answer")?
}

async fn start_server(github: &StandIn, dir: &Path) -> Result<Server> {
    let agent_exe = std::env::current_exe()?;
    let sandbox = crate::rig::check_sandbox(&agent_exe).await;
    match &sandbox {
        Ok(()) => screen::note("The sample is built and measured in the sandbox."),
        Err(why) => screen::note(&format!(
            "The demo runs its own sample without the sandbox, which `serve` never does: {why}"
        )),
    }
    let toolchain = toolchain().await?;
    let rustc = toml::Value::from(format!("{toolchain}/bin/rustc"));
    let config = format!(
        "listen = \"127.0.0.1:0\"\n{}\n\
         [rigs.default]\nkind = \"local\"\nmounts = [{}]\nenv = {{ RUSTC = {rustc} }}\n",
        github.credentials(dir, &[ORG])?,
        toml::Value::from(toolchain),
    );
    let file = dir.join("benchbot.toml");
    std::fs::write(&file, config)?;
    let options = Options {
        clock: Arc::new(SystemClock),
        agent_exe,
        sandbox: sandbox.is_ok(),
    };
    Server::start(Operator::load(&file)?, options).await
}

/// The compiler's own folder. rustup's proxy would not find it from a job's fresh home.
async fn toolchain() -> Result<String> {
    let printed = Command::new("rustc")
        .args(["--print", "sysroot"])
        .output()
        .await;
    let printed =
        printed.context("the demo compiles a sample, and so needs `rustc` on the PATH")?;
    ensure!(
        printed.status.success(),
        "rustc: {}",
        String::from_utf8_lossy(&printed.stderr)
    );
    Ok(String::from_utf8(printed.stdout)?.trim_end().into())
}

async fn story(github: &StandIn, server: &Server) -> Result<()> {
    let repo = github
        .create_repo(ORG, "words", &sample::project(OWNER))
        .await?;
    github.grant(repo, OWNER, Role::Write);
    let new = NewPr {
        title: sample::TITLE,
        ..NewPr::by(NEWCOMER, sample::change())
    };
    let pr = github.open_pr(repo, new).await?;
    screen::event(
        NEWCOMER,
        &format!("opened {ORG}/words#1 from a fork: {}", sample::TITLE),
    );
    screen::diff(sample::BEFORE, sample::AFTER);
    sleep(READING_TIME).await;

    let (call, check) = exchange(github, server, pr, NEWCOMER, "/bench").await?;
    let waits = check.state() == "action_required" && call.contains(&format!("@{OWNER}"));
    ensure!(waits, "the bot did not ask the code owner for approval");
    sleep(READING_TIME).await;

    let (result, check) = exchange(github, server, pr, OWNER, "approved").await?;
    let found = check.state() == "neutral" && result.contains(sample::SLOWED);
    ensure!(found, "the bot did not report the slowdown:\n\n{result}");
    screen::note("\nTo measure your own project: benchbot init, then benchbot run.");
    Ok(())
}

/// Comments as `who`, and shows and returns the bot's last word and its check.
async fn exchange(
    github: &StandIn,
    server: &Server,
    pr: Pr,
    who: &str,
    body: &str,
) -> Result<(String, CheckRun)> {
    screen::comment(who, body);
    github.comment(pr, who, body).await;
    let latest = || github.bot_comments(pr).pop().map(|comment| comment.body);
    let spinner = ProgressBar::new_spinner();
    while timeout(Duration::from_millis(100), server.idle())
        .await
        .is_err()
    {
        let status = latest().unwrap_or_default();
        spinner.set_message(
            status
                .lines()
                .next()
                .unwrap_or_default()
                .replace(['*', '`'], ""),
        );
    }
    spinner.finish_and_clear();

    let answer = latest().context("the bot said nothing")?;
    screen::comment(BOT, &answer);
    let check = github.checks().pop().context("the bot made no check run")?;
    screen::state(&github.labels(pr).concat(), &check.name, check.state());
    Ok((answer, check))
}
