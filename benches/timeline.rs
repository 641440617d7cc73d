//! How long the server takes to serve a timeline of 100 benchmarks, at 1,000 and at 10,000 commits.
//!
//! `cargo bench --no-default-features --bench timeline`. The history is generated: 1% noise, and a
//! step of 5% every 2,500 commits. The server is real, and is asked over loopback after a restart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use benchbot::internals::bot::ids::{JobId, RepoId};
use benchbot::internals::clock::SystemClock;
use benchbot::internals::config::Operator;
use benchbot::internals::fake_github::{Edit, FakeGitHub};
use benchbot::internals::history;
use benchbot::internals::history::{CommitInfo, Timeline};
use benchbot::internals::model::{Row, RowKey, RunFile, Scenario, Sha, Summary, Verdict};
use benchbot::internals::server::Options;
use benchbot::internals::store::Store;
use benchbot::internals::store::tables::REPOS;
use benchbot::internals::web::Server;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const BENCHMARKS: u64 = 100;
const REQUESTS: usize = 21;

#[tokio::main]
async fn main() -> Result<()> {
    println!("commits  charted  first request  median   size");
    for commits in [1_000, 10_000] {
        measure(commits).await?;
    }
    Ok(())
}

async fn measure(commits: u64) -> Result<()> {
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
    let ids = fill(&Store::open(&Operator::load(&config)?.data_dir)?, commits).await?;

    let server = start().await?;
    let page = format!("http://{}/repos/acme/widget/timeline", server.address());
    for charted in [6, 1] {
        let query: Vec<String> = ids[..charted].iter().map(|id| format!("s={id}")).collect();
        let (mut times, size) = time(&format!("{page}?{}", query.join("&"))).await?;
        let first = times[0];
        times.sort();
        println!(
            "{commits:>7}  {charted:>7}  {first:>13.1?}  {:>7.1?}  {} kB",
            times[REQUESTS / 2],
            size / 1000
        );
    }
    server.stop().await;
    Ok(())
}

/// Gives the ids of the series.
async fn fill(store: &Store, commits: u64) -> Result<Vec<String>> {
    let known: Vec<RepoId> =
        store.scan(&REPOS, "").map(|entry| Ok(entry?.1.id)).collect::<Result<_>>()?;
    ensure!(known.len() == 1, "the server did not learn of the repository");
    let timeline =
        Timeline { repo: known[0], branch: "main".to_owned(), suite: "default".to_owned() };
    let mut noise = StdRng::seed_from_u64(1);
    for first in (0..commits - 1).step_by(1000) {
        let runs = (first..(first + 1000).min(commits - 1)).map(|commit| run(commit, &mut noise));
        history::record(store, &timeline, runs.collect::<Result<_>>()?).await?;
    }
    let last = run(commits - 1, &mut noise)?;
    let started = Instant::now();
    history::record(store, &timeline, vec![last]).await?;
    eprintln!("(recording commit number {commits} took {:.1?})", started.elapsed());
    Ok(history::series(store, &timeline)?.into_iter().map(|series| series.id).collect())
}

fn run(commit: u64, noise: &mut StdRng) -> Result<(CommitInfo, RunFile)> {
    let sha: Sha = format!("{commit:040}").parse()?;
    let rows = (0..BENCHMARKS).map(|number| {
        let level = 1000.0 * 1.05f64.powi(((commit + 25 * number) / 2500) as i32);
        Row {
            verdict: Some(Verdict::Inconclusive),
            change: Some(noise.random_range(-0.01..0.01)),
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
        job: Some(JobId(commit)),
        setups: Default::default(),
    };
    Ok((entry, RunFile { rows: rows.collect(), ..RunFile::new("default", sha.clone(), sha) }))
}

async fn time(url: &str) -> Result<(Vec<Duration>, usize)> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let (mut times, mut size) = (Vec::new(), 0);
    for _ in 0..REQUESTS {
        let started = Instant::now();
        let page = client.get(url).send().await?.error_for_status()?.text().await?;
        times.push(started.elapsed());
        ensure!(
            page.matches("type=\"checkbox\"").count() == BENCHMARKS as usize,
            "a benchmark is not listed"
        );
        size = page.len();
    }
    Ok((times, size))
}
