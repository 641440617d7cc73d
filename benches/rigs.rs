//! The bot's own share of a job on an SSH rig, and how long a cancel takes.
//!
//! `cargo bench --no-default-features --bench rigs`

#[path = "../tests/support/sshd.rs"]
mod sshd;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use benchbot::internals::clock::SystemClock;
use benchbot::internals::config::{Suite, parse};
use benchbot::internals::git::{Git, Source};
use benchbot::internals::measure::{Inputs, prepare_base, prepare_rest};
use benchbot::internals::model::{Side, Sides};
use benchbot::internals::rig::{Claim, Rigs, Setup, Task};

use self::sshd::Sshd;

const TIMEOUT: Duration = Duration::from_secs(600);

/// 100 MB that does not compress, in 2,000 files, and a second commit.
const REPOSITORY: &str =
    "git init -q repo; cd repo; head -c 100000000 /dev/urandom | split -a 3 -b 50000
    commit() { git add -A; git -c user.name=b -c user.email=b@example.org commit -qm \"$1\"; }
    commit base; echo changed >xaaa; commit head; git gc -q";

#[tokio::main]
async fn main() -> Result<()> {
    let dir = tempfile::tempdir()?;
    ensure!(Command::new("sh").current_dir(&dir).args(["-ec", REPOSITORY]).status()?.success());
    let git = Git::new(dir.path().join("repo"));
    let source = async |name| {
        let sha = git.run(["rev-parse", name]).await?.parse()?;
        anyhow::Ok(Source { git: git.clone(), sha, origin: None })
    };
    let sources = Sides { base: source("HEAD^").await?, head: source("HEAD").await? };
    let host = Sshd::start().await;
    let rigs = rigs(dir.path(), &host).await?;

    println!("A job with an empty build and 10 rounds, 100 MB repository, sshd on loopback:");
    for what in ["the first, which uploads the agent", "the second", "the third"] {
        println!("  {:.2?}  {what}", job(&rigs, &sources).await?);
    }
    println!("From a cancel until the host is clean: {:.2?}", cancel(&rigs).await?);
    ensure!(host.job_folders() == 0);
    Ok(())
}

async fn rigs(dir: &Path, host: &Sshd) -> Result<Rigs> {
    host.authorize(&sshd::keygen(&dir.join("key")));
    std::fs::write(dir.join("known"), format!("* {}", host.host_key()))?;
    let table = format!(
        "kind = 'ssh'\nhosts = ['{}@127.0.0.1:{}']\nwork_dir = {:?}\n\
         identity_file = {:?}\nknown_hosts_file = {:?}",
        sshd::user(),
        host.port,
        host.work_dir(),
        dir.join("key"),
        dir.join("known"),
    );
    Rigs::open(Setup {
        rigs: [("lab".to_owned(), parse("rig", table.as_bytes())?)].into(),
        data_dir: dir.join("data"),
        secrets: Vec::new(),
        agent_exe: env!("CARGO_BIN_EXE_benchbot").into(),
        app_id: 1,
        sandbox: true,
        #[cfg(feature = "ec2")]
        launches: None,
        clock: Arc::new(SystemClock),
    })
    .await
}

fn claim() -> Claim {
    Claim { job: 1, repo: 1, pr: Some(1), timeout: TIMEOUT, ..Claim::default() }
}

async fn job(rigs: &Rigs, sources: &Sides<Source>) -> Result<Duration> {
    let suite = Suite::parse("suite", b"build = 'true'\n[[benchmark]]\nname = 'a'\nrun = 'true'")?;
    let start = Instant::now();
    let mut lease = rigs.acquire("lab", &claim()).await?;
    let inputs = Inputs { suite: &suite, sources, siblings: &[], afresh: false, own_paths: false };
    let base = prepare_base(lease.agent(), inputs, &mut |_| ()).await?;
    let prepared = prepare_rest(lease.agent(), inputs, base, &mut |_| ()).await?;
    ensure!(prepared.failure.is_none(), "{:?}", prepared.failure);
    for side in Side::BOTH.repeat(10) {
        lease.agent().sample(side, &Task::new("true", TIMEOUT)).await?;
    }
    lease.release().await;
    Ok(start.elapsed())
}

async fn cancel(rigs: &Rigs) -> Result<Duration> {
    let mut lease = rigs.acquire("lab", &claim()).await?;
    let endless =
        Task::new("for n in $(seq 100); do (setsid sleep 600 &); done; sleep 600", TIMEOUT);
    let sample = lease.agent().sample(Side::Head, &endless);
    ensure!(tokio::time::timeout(Duration::from_secs(2), sample).await.is_err());
    let start = Instant::now();
    lease.release().await;
    Ok(start.elapsed())
}
