//! How fast deliveries are acknowledged beside the bare handler, at what memory, and whether any is lost.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use benchbot::internals::store::Store;
use benchbot::internals::store::tables::SEEN;
use nix::sys::signal::Signal;
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::load::{
    Acknowledged, {self},
};
use crate::payloads::Payloads;
use crate::site::{Site, free_address, until};
use crate::{bare, median};

const ROUNDS: usize = 3;
const PULL_REQUESTS: usize = 8;

struct Round {
    bare: f64,
    ours: f64,
    peak_megabytes: f64,
    stored: usize,
    lost: usize,
}

pub async fn report() -> Result<()> {
    for (store_one_in, name) in [(10, "one in ten stored"), (1, "all stored")] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push(round(store_one_in).await?);
        }
        let middle = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure).collect());
        let total = |count: fn(&Round) -> usize| rounds.iter().map(count).sum::<usize>();
        println!(
            "deliveries, {name}: {:.0}/s, bare handler {:.0}/s, ratio {:.2}; peak resident {:.1} MB; {} of {} lost to kill -9",
            middle(|round| round.ours),
            middle(|round| round.bare),
            middle(|round| round.ours / round.bare),
            rounds.iter().map(|round| round.peak_megabytes).fold(0.0, f64::max),
            total(|round| round.lost),
            total(|round| round.stored),
        );
        ensure!(total(|round| round.lost) == 0, "acknowledged deliveries were lost");
    }
    Ok(())
}

async fn round(store_one_in: usize) -> Result<Round> {
    let mut site = Site::new().await?;
    site.start().await?;
    let mut pulls = Vec::new();
    for _ in 0..PULL_REQUESTS {
        pulls.push(site.open_pr().await?);
    }
    let payloads = Arc::new(Payloads::about(&site, &pulls).await?);
    let send = async |address: SocketAddr| -> Result<Acknowledged> {
        let payloads = payloads.clone();
        tokio::task::spawn_blocking(move || load::send(address, &payloads, store_one_in)).await?
    };

    let address = free_address()?;
    let mut yardstick = Command::new(std::env::current_exe()?);
    yardstick.args([bare::PART, &address.to_string(), &site.github.webhook_secret()]);
    let mut yardstick = yardstick.kill_on_drop(true).spawn()?;
    until("the bare handler listens", async || TcpStream::connect(address).await.is_ok()).await?;
    let bare = send(address).await?;
    yardstick.kill().await?;

    let ours = send(site.address).await?;
    let peak_megabytes = site.megabytes("VmHWM")?;
    site.stop(Signal::SIGKILL).await?;
    let (store, mut lost) = (Store::open(&site.data_dir())?, 0);
    for id in &ours.to_store {
        lost += usize::from(store.get(&SEEN, &format!("delivery:{id}"))?.is_none());
    }
    Ok(Round {
        bare: bare.per_second,
        ours: ours.per_second,
        peak_megabytes,
        stored: ours.to_store.len(),
        lost,
    })
}
