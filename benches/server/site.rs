//! An installation: the stand-in GitHub with one repository, and `benchbot serve` in a folder of its own.

use std::fs;
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use benchbot::internals::clock::SystemClock;
use benchbot::internals::fake_github::{Edit, NewPr, Pr, RepoId, Role};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::github::TestGitHub;

pub const MAINTAINER: &str = "mara";

const QUICK: &str = r#"
build = "sleep 0.2"

[[benchmark]]
name = "micro"
run = "sleep 0.01; echo BenchmarkParse 1 $(cat nanoseconds) ns/op"
format = "go"
"#;

/// Keeps one core busy until it is cancelled.
const BUSY: &str = r#"
[[benchmark]]
name = "spin"
run = "timeout 60 sh -c 'while :; do :; done'; true"
"#;

/// As many rows as a run may have, too noisy to settle.
const LARGE: &str = r#"
[[benchmark]]
name = "many"
run = """awk -v seed=$$ 'BEGIN { srand(seed + systime()); for (n = 0; n < 20000; n++) print "BenchmarkRow" n, 1, 1000 + int(500 * rand()), "ns/op" }'"""
format = "go"
"#;

pub struct Site {
    pub github: TestGitHub,
    pub repo: RepoId,
    pub address: SocketAddr,
    dir: TempDir,
    server: Option<Child>,
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

pub async fn until(what: &str, mut happened: impl AsyncFnMut() -> bool) -> Result<()> {
    let poll = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(60), poll).await;
    waited.with_context(|| format!("gave up waiting until {what}"))
}

impl Site {
    pub async fn new() -> Result<Site> {
        let github = TestGitHub::start(Arc::new(SystemClock)).await?;
        github.install("acme").await;
        let files = Edit::file(".benchbot/suites/default.toml", QUICK)
            .and(".benchbot/suites/busy.toml", BUSY)
            .and(".benchbot/suites/large.toml", LARGE)
            .and(".github/CODEOWNERS", format!("* @{MAINTAINER}\n"))
            .and("nanoseconds", "1000");
        let repo = github.create_repo("acme", "widget", &files).await?;
        github.grant(repo, MAINTAINER, Role::Maintain);
        // Not in /tmp, which is often memory and would make waiting for the disk free.
        let (dir, address) = (TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?, free_address()?);
        let credentials = github.credentials(dir.path(), &["acme"])?;
        let config = format!("listen = \"{address}\"\n{credentials}");
        fs::write(dir.path().join("benchbot.toml"), config)?;
        github.send_webhooks_to(&format!("http://{address}/webhook"));
        Ok(Site { github, repo, address, dir, server: None })
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// Gives the time from starting the process to its first answer on `/healthz`.
    pub async fn start(&mut self) -> Result<Duration> {
        let mut serve = Command::new(env!("CARGO_BIN_EXE_benchbot"));
        serve.args(["serve", "--config", "benchbot.toml"]).current_dir(&self.dir);
        serve.stderr(File::create(self.dir.path().join("log"))?);
        let began = Instant::now();
        self.server = Some(serve.kill_on_drop(true).spawn()?);
        let healthy = until("it is healthy", async || self.get("/healthz").await.is_ok()).await;
        healthy
            .with_context(|| fs::read_to_string(self.dir.path().join("log")).unwrap_or_default())?;
        Ok(began.elapsed())
    }

    pub async fn stop(&mut self, signal: Signal) -> Result<()> {
        kill(Pid::from_raw(self.pid()?.try_into()?), signal)?;
        self.server.take().context("no server")?.wait().await?;
        Ok(())
    }

    fn pid(&self) -> Result<u32> {
        self.server.as_ref().and_then(Child::id).context("no server")
    }

    /// `field` is `VmRSS` for the present, or `VmHWM` for the peak.
    pub fn megabytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()?))?;
        let line = status.split_once(&format!("{field}:")).context("no such field")?.1;
        let kibibytes: f64 = line.split_whitespace().next().unwrap_or_default().parse()?;
        Ok(kibibytes * 1024.0 / 1e6)
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let answer = client.get(format!("http://{}{path}", self.address)).send().await?;
        Ok(answer.error_for_status()?.text().await?)
    }

    /// A maintainer's change that is 20% slower.
    pub async fn open_pr(&self) -> Result<Pr> {
        let new = NewPr::by(MAINTAINER, Edit::file("nanoseconds", "1200"));
        let pr = self.github.open_pr(self.repo, new).await?;
        self.until_quiet().await;
        Ok(pr)
    }

    /// Until the bot has asked nothing of GitHub for a while.
    pub async fn until_quiet(&self) {
        let mut calls = usize::MAX;
        while std::mem::replace(&mut calls, self.github.calls().len()) != calls {
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
    }

    /// The time from a maintainer's comment until GitHub has the bot's first comment in answer.
    pub async fn first_reply(&self, pr: Pr, command: &str) -> Result<Duration> {
        let (replied, mut replies) = tokio::sync::mpsc::unbounded_channel();
        let comments = format!("/issues/{}/comments", pr.number);
        self.github.observe(move |call| {
            if call.line.ends_with(&comments) && call.status == Some(201) {
                _ = replied.send(Instant::now());
            }
            ControlFlow::Continue(())
        });
        let began = Instant::now();
        self.github.comment(pr, MAINTAINER, command).await;
        let reply = tokio::time::timeout(Duration::from_secs(60), replies.recv()).await?;
        Ok(reply.context("no reply")? - began)
    }

    /// A whole job on a new pull request. Gives the times to its first reply and to its result.
    pub async fn run_job(&self, pr: Pr) -> Result<(Duration, Duration)> {
        let began = Instant::now();
        let reply = self.first_reply(pr, "/bench").await?;
        let check = || {
            self.github.checks().into_iter().rfind(|check| check.head_sha == self.github.head(pr))
        };
        until("the job ends", async || check().is_some_and(|check| !check.is_open())).await?;
        ensure!(check().is_some_and(|check| check.state() == "neutral"), "{:?}", check());
        let result = began.elapsed();
        self.until_quiet().await;
        Ok((reply, result))
    }
}
