//! The real server against the stand-in: a newcomer asks for a run, and a code owner approves it.

mod sample;
mod screen;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use tokio::process::Command;
use tokio::signal::unix::SignalKind;
use tokio::time::{sleep, timeout};

use crate::clock::SystemClock;
use crate::config::Operator;
use crate::fake_github::{BOT, CheckRun, FakeGitHub, NewPr, Pr, RepoId, Role};
use crate::files::Scratch;
use crate::server::Options;
use crate::sync::any_signal;
use crate::web::Server;

const ORG: &str = "acme";
const NEWCOMER: &str = "newcomer";
const OWNER: &str = "maintainer";

/// Outlasts the sample's settle time, given that GitHub's times are whole seconds.
const READING_TIME: Duration = Duration::from_millis(2500);
const PATIENCE: Duration = Duration::from_mins(5);

/// Fails unless every step went as it should.
pub async fn play(keep: bool, port: Option<u16>) -> Result<()> {
    // Caught, so that the demo's folders are removed.
    let mut interrupted = pin!(any_signal([SignalKind::interrupt(), SignalKind::terminate()])?);
    screen::note("The real benchbot server, against a stand-in for GitHub on this machine.");
    let dir = Scratch::new()?;
    let github = FakeGitHub::start(Arc::new(SystemClock), |routes, _| routes).await?;
    github.install(ORG).await;
    let server = start_server(&github, dir.path(), keep.then_some(port.unwrap_or(0))).await?;
    github.send_webhooks_to(&format!("http://{}/webhook", server.address()));
    let played = tokio::select! {
        played = timeout(PATIENCE, story(&github, &server)) => played.context("the bot did not answer").flatten(),
        () = &mut interrupted => Err(anyhow!("interrupted")),
    };
    let ended = match played {
        Ok(repo) if keep => tokio::select! {
            Err(error) = history(&github, &server, repo) => Err(error),
            () = interrupted => Ok(()),
        },
        Ok(_) => {
            screen::note(
                "\nNext: benchbot demo --keep shows the dashboard; benchbot init starts on your own project.",
            );
            Ok(())
        }
        Err(error) => Err(error),
    };
    server.stop().await;
    ended
}

/// Signing in needs `public_url`, and so the dashboard's port, before the server starts.
fn addresses(dashboard: Option<u16>) -> Result<String> {
    let Some(port) = dashboard else {
        return Ok("listen = \"127.0.0.1:0\"".into());
    };
    let probe = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let address = probe.with_context(|| format!("cannot listen on port {port}"))?.local_addr()?;
    Ok(format!("listen = \"{address}\"\npublic_url = \"http://{address}\""))
}

async fn start_server(github: &FakeGitHub, dir: &Path, dashboard: Option<u16>) -> Result<Server> {
    let agent_exe = std::env::current_exe()?;
    let sandbox = crate::rig::check_sandbox(&agent_exe).await;
    match &sandbox {
        Ok(()) => screen::note("The sample is built and measured in the sandbox."),
        Err(why) => screen::note(&format!(
            "The sandbox does not work here, so the demo runs its own sample without the sandbox. `serve` never does that. The cause: {why}"
        )),
    }
    let toolchain = toolchain().await?;
    let rustc = toml::Value::from(format!("{toolchain}/bin/rustc"));
    let config = format!(
        "{}\n{}\n\
         [rigs.default]\nkind = \"local\"\nmounts = [{}]\nenv = {{ RUSTC = {rustc} }}\n",
        addresses(dashboard)?,
        github.credentials(dir, &[ORG])?,
        toml::Value::from(toolchain),
    );
    let file = dir.join("benchbot.toml");
    std::fs::write(&file, config)?;
    let options = Options { clock: Arc::new(SystemClock), agent_exe, sandbox: sandbox.is_ok() };
    Server::start(Operator::load(&file)?, options).await
}

/// The compiler's own folder. rustup's proxy would not find it from a job's fresh home.
async fn toolchain() -> Result<String> {
    let printed = Command::new("rustc").args(["--print", "sysroot"]).output().await;
    let printed =
        printed.context("the demo compiles a sample, and so needs `rustc` on the PATH")?;
    ensure!(printed.status.success(), "rustc: {}", String::from_utf8_lossy(&printed.stderr));
    Ok(String::from_utf8(printed.stdout)?.trim_end().into())
}

async fn story(github: &FakeGitHub, server: &Server) -> Result<RepoId> {
    let repo = github.create_repo(ORG, "words", &sample::project(OWNER)).await?;
    github.grant(repo, OWNER, Role::Write);
    let new = NewPr { title: sample::TITLE, ..NewPr::by(NEWCOMER, sample::change()) };
    let pr = github.open_pr(repo, new).await?;
    screen::event(NEWCOMER, &format!("opened {ORG}/words#1 from a fork: {}", sample::TITLE));
    screen::diff(sample::BEFORE, sample::AFTER);
    sleep(READING_TIME).await;

    let (call, check) = exchange(github, server, pr, NEWCOMER, "/bench").await?;
    let waits = check.state() == "action_required" && call.contains(&format!("@{OWNER}"));
    ensure!(waits, "the bot did not ask the code owner for approval");
    sleep(READING_TIME).await;

    let (result, check) = exchange(github, server, pr, OWNER, "approved").await?;
    let slowed = |row: &str| row.contains(sample::SLOWED) && row.contains("regressed");
    let found = check.state() == "neutral" && result.lines().any(slowed);
    ensure!(found, "the bot did not report the slowdown:\n\n{result}");
    Ok(repo)
}

/// Pushes commits to `main` one by one, each measured by a schedule before the next.
async fn history(github: &FakeGitHub, server: &Server, repo: RepoId) -> Result<()> {
    github.sign_in_as(OWNER);
    screen::event("Dashboard:", &format!("http://{}/", server.address()));
    screen::note("Its timeline fills as these commits are measured. Ctrl-C ends the demo.");
    let (history, today) = (sample::history(), Timestamp::now());
    for (days_ago, (title, edit, release)) in (0..history.len() as i64).rev().zip(history) {
        let edit = edit.titled(title, today - SignedDuration::from_hours(24 * days_ago));
        let commit = github.commit_to(repo, "main", &edit).await?;
        if let Some(tag) = release.map(|name| format!("refs/tags/{name}")) {
            github.move_ref(repo, &tag, &["update-ref", &tag, commit.as_str()]).await?;
        }
        server.idle().await;
        screen::note(&format!("  {} {title}", commit.short()));
    }
    screen::event("What got slower:", &format!("http://{}/repos/{ORG}/words", server.address()));
    Ok(())
}

/// Comments as `who`, and shows and returns the bot's last word and its check.
async fn exchange(
    github: &FakeGitHub,
    server: &Server,
    pr: Pr,
    who: &str,
    body: &str,
) -> Result<(String, CheckRun)> {
    screen::comment(who, body);
    github.comment(pr, who, body).await;
    let latest = || github.bot_comments(pr).pop().map(|comment| comment.body);
    let spinner = ProgressBar::new_spinner();
    while timeout(Duration::from_millis(100), server.idle()).await.is_err() {
        let status = latest().unwrap_or_default();
        spinner.set_message(status.lines().next().unwrap_or_default().replace(['*', '`'], ""));
    }
    spinner.finish_and_clear();

    let answer = latest().context("the bot said nothing")?;
    screen::comment(BOT, &answer);
    let check = github.checks().pop().context("the bot made no check run")?;
    screen::state(&github.labels(pr).concat(), &check.name, check.state());
    Ok((answer, check))
}
