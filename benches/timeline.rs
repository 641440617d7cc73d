//! How long the server takes to serve a repository's pages, on a small history and a large one.
//!
//! `cargo bench --no-default-features --bench timeline`. The history is generated: 1% noise, and in
//! each series a step of 5% every 1,000 commits. The server is real, and is asked over loopback after a restart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use benchbot::internals::bot::ids::{JobId, RepoId};
use benchbot::internals::clock::SystemClock;
use benchbot::internals::config::Operator;
use benchbot::internals::fake_github::{Edit, FakeGitHub};
use benchbot::internals::history;
use benchbot::internals::history::{About, CommitInfo, Timeline};
use benchbot::internals::model::{Row, RowKey, RunFile, Scenario, Sha, Summary, Verdict};
use benchbot::internals::server::Options;
use benchbot::internals::store::Store;
use benchbot::internals::store::tables::REPOS;
use benchbot::internals::web::Server;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const REQUESTS: usize = 21;

#[tokio::main]
async fn main() -> Result<()> {
    println!("commits  series  page        first request   median  size");
    for (commits, series) in [(1_000, 100), (10_000, 1_000)] {
        measure(commits, series).await?;
    }
    Ok(())
}

async fn measure(commits: u64, series: u64) -> Result<()> {
    let (folder, clock) = (tempfile::tempdir()?, Arc::new(SystemClock));
    let github = FakeGitHub::start(clock.clone(), |routes, _| routes).await?;
    github.install("acme").await;
    let repo = github.create_repo("acme", "widget", &Edit::file("README", "")).await?;
    let config = folder.path().join("benchbot.toml");
    let credentials = github.credentials(folder.path(), &["acme"])?;
    std::fs::write(
        &config,
        format!("listen = '127.0.0.1:0'\n{credentials}\n[rigs.default]\nkind = 'local'\n"),
    )?;
    let start = async || {
        let options = Options {
            clock: clock.clone(),
            agent_exe: env!("CARGO_BIN_EXE_benchbot").into(),
            sandbox: false,
        };
        Server::start(Operator::load(&config)?, options).await
    };

    // A delivery tells the server of the repository.
    let server = start().await?;
    github.send_webhooks_to(&format!("http://{}/webhook", server.address()));
    github.commit_to(repo, "main", &Edit::file(".benchbot/config.toml", "")).await?;
    github.hub.flush().await;
    server.settled().await;
    server.stop().await;
    let ids = fill(&Store::open(&Operator::load(&config)?.data_dir)?, commits, series).await?;

    let server = start().await?;
    let six = format!("s={}", ids[..6].join("&s="));
    for (name, path, wanted) in [
        ("overview", String::new(), "still stands"),
        ("timeline", "/timeline".to_owned(), "still stands"),
        ("six series", format!("/timeline?{six}"), "still stands"),
        ("points", format!("/timeline/points?{six}&page=3"), "Median"),
        ("badge", "/badge.svg".to_owned(), "regression"),
        ("image", "/chart.svg".to_owned(), "trace"),
    ] {
        let page = format!("http://{}/repos/acme/widget{path}", server.address());
        let (mut times, size) = time(&page, wanted).await?;
        let first = times[0];
        times.sort();
        let (median, size) = (times[REQUESTS / 2], size / 1000);
        println!(
            "{commits:>7}  {series:>6}  {name:<10}  {first:>13.1?}  {median:>7.1?}  {size} kB"
        );
    }
    server.stop().await;
    Ok(())
}

/// Gives the ids of the series.
async fn fill(store: &Store, commits: u64, series: u64) -> Result<Vec<String>> {
    let known: Vec<RepoId> =
        store.scan(&REPOS, "").map(|entry| Ok(entry?.1.id)).collect::<Result<_>>()?;
    ensure!(known.len() == 1, "the server did not learn of the repository");
    let timeline =
        Timeline { repo: known[0], branch: "main".to_owned(), suite: "default".to_owned() };
    let mut noise = StdRng::seed_from_u64(1);
    for first in (0..commits - 1).step_by(500) {
        let runs =
            (first..(first + 500).min(commits - 1)).map(|commit| run(commit, series, &mut noise));
        history::record(store, &timeline, runs.collect::<Result<_>>()?).await?;
    }
    let last = run(commits - 1, series, &mut noise)?;
    let started = Instant::now();
    history::record(store, &timeline, vec![last]).await?;
    eprintln!("(recording commit number {commits} took {:.1?})", started.elapsed());
    Ok(history::series(store, &timeline)?.into_iter().map(|series| series.id).collect())
}

fn run(commit: u64, series: u64, noise: &mut StdRng) -> Result<(CommitInfo, RunFile)> {
    let (base, sha): (Sha, Sha) =
        (format!("{commit:040}").parse()?, format!("{:040}", commit + 1).parse()?);
    let rows = (0..series).map(|number| {
        let age = commit + 37 * number;
        let (level, is_step) =
            (1000.0 * 1.05f64.powi((age / 1000) as i32), age.is_multiple_of(1000));
        let change = noise.random_range(-0.01..0.01) + if is_step { 0.05 } else { 0.0 };
        Row {
            verdict: Some(if is_step { Verdict::Regressed } else { Verdict::Unchanged }),
            change: Some(change),
            interval: Some([change - 0.015, change + 0.015]),
            threshold: 0.02,
            head: Summary::of((0..3).map(|_| level * noise.random_range(0.99..1.01)).collect()),
            ..Row::new(
                RowKey::new("micro", &format!("Parse/{number}"), "time", &Scenario::new()),
                "ns",
            )
        }
    });
    let committed_at = jiff::Timestamp::from_second(1_700_000_000 + 3600 * commit as i64)?;
    let entry = CommitInfo {
        depth: commit,
        committed_at,
        about: About {
            title: format!("Change number {commit}"),
            pull: Some(commit),
            parent: Some(base.clone()),
        },
        job: Some(JobId(commit)),
        ..Default::default()
    };
    Ok((entry, RunFile { rows: rows.collect(), ..RunFile::new("default", base, sha) }))
}

async fn time(url: &str, wanted: &str) -> Result<(Vec<Duration>, usize)> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let (mut times, mut size) = (Vec::new(), 0);
    for _ in 0..REQUESTS {
        let started = Instant::now();
        let page = client.get(url).send().await?.error_for_status()?.text().await?;
        times.push(started.elapsed());
        ensure!(page.contains(wanted), "{url} lacks `{wanted}`");
        size = page.len();
    }
    Ok((times, size))
}
