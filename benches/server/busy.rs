//! A first reply on an idle server, and beside everything that could hold it up.

use std::time::{Duration, Instant};

use anyhow::Result;
use benchbot::internals::fake_github::{Edit, NewPr, Pr};
use nix::sys::signal::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::github::Fault;
use crate::site::{MAINTAINER, Site, until};
use crate::{median, millis};

const REPLIES: usize = 7;
const FETCH: Duration = Duration::from_secs(1);
const PUSHES: usize = 30;
const EXPORTS: usize = 16;

pub async fn report() -> Result<()> {
    let mut site = Site::new().await?;
    let hanging = site.github.add_twin(site.repo, "hanging");
    site.start().await?;
    let (mut asking, mut pushed) = (Vec::new(), Vec::new());
    for _ in 0..2 * REPLIES + 1 {
        asking.push(open(&site).await?);
    }
    for _ in 0..PUSHES {
        pushed.push(open(&site).await?);
    }
    site.until_quiet().await;
    let large = asking.remove(0);
    site.first_reply(large, "/bench large rounds=60").await?;
    until("it ends", async || site.github.checks().iter().any(|check| !check.is_open())).await?;

    site.github.inject("GET /acme/widget.git/info/refs", Fault::Slow(FETCH), usize::MAX);
    let mut idle = Vec::new();
    for pr in asking.drain(..REPLIES) {
        idle.push(site.first_reply(pr, "/bench").await?);
        site.github.comment(pr, MAINTAINER, "/bench cancel").await;
        tokio::time::sleep(3 * FETCH).await;
    }

    site.first_reply(large, "/bench large rounds=10000").await?;
    let stuck = site.github.open_pr(hanging, NewPr::by(MAINTAINER, Edit::file("a", "b"))).await?;
    for rounds in 10..14 {
        site.first_reply(stuck, &format!("/bench rounds={rounds}")).await?;
    }
    site.github.inject("GET /acme/hanging.git/*", Fault::ApplyThenHang, usize::MAX);
    let (mut busy, mut health) = (Vec::new(), Duration::ZERO);
    for (turn, pr) in asking.into_iter().enumerate() {
        site.github.comment(stuck, MAINTAINER, "/bench").await;
        // Once the job has had its rounds, this starts it again.
        site.github.comment(large, MAINTAINER, "/bench large rounds=10000").await;
        let mut exports = JoinSet::new();
        for _ in 0..EXPORTS {
            exports.spawn(export_slowly(TcpStream::connect(site.address).await?));
        }
        site.github.hold_webhooks();
        for pr in &pushed {
            site.github.push(*pr, MAINTAINER, &Edit::file("turn", turn.to_string())).await?;
        }
        for webhook in site.github.take_webhooks() {
            site.github.deliver(&webhook).await;
        }
        // At a different moment of the fetch that is under way each time.
        tokio::time::sleep(FETCH * turn as u32 / REPLIES as u32).await;
        busy.push(site.first_reply(pr, "/bench").await?);
        for _ in 0..100 {
            let began = Instant::now();
            site.get("/healthz").await?;
            health = health.max(began.elapsed());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        anyhow::ensure!(exports.try_join_next().is_none(), "an export ended early");
    }
    let slowest = millis(busy.iter().copied().max().unwrap_or_default());
    let (idle, busy) = (median(idle), median(busy));
    println!(
        "first reply: {} idle, {} busy, ratio {:.2}, slowest {slowest}; slowest /healthz {}; peak resident {:.0} MB",
        millis(idle),
        millis(busy),
        busy.div_duration_f64(idle),
        millis(health),
        site.megabytes("VmHWM")?
    );
    site.stop(Signal::SIGTERM).await
}

async fn open(site: &Site) -> Result<Pr> {
    site.github.open_pr(site.repo, NewPr::by(MAINTAINER, Edit::file("nanoseconds", "1200"))).await
}

async fn export_slowly(mut stream: TcpStream) -> Result<()> {
    stream
        .write_all(b"GET /api/v1/export.csv?repo=acme/widget HTTP/1.1\r\nhost: bot\r\n\r\n")
        .await?;
    while stream.read(&mut [0; 16 << 10]).await? > 0 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}
