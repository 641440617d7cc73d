//! How fast deliveries are acknowledged , at what memory, and whether any is lost.

use anyhow::{Result, ensure};
use benchbot::internals::store::Store;
use benchbot::internals::store::tables::SEEN;
use nix::sys::signal::Signal;

use crate::payloads::Payloads;
use crate::site::Site;
use crate::{load, median};

const ROUNDS: usize = 3;
const PULL_REQUESTS: usize = 8;

struct Round {
    per_second: f64,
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
            "deliveries, {name}: {:.0}/s; peak resident {:.1} MB; {} of {} lost to kill -9",
            middle(|round| round.per_second),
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
    let (payloads, address) = (Payloads::about(&site, &pulls).await?, site.address);
    let sent =
        tokio::task::spawn_blocking(move || load::send(address, &payloads, store_one_in)).await??;
    let peak_megabytes = site.megabytes("VmHWM")?;
    site.stop(Signal::SIGKILL).await?;
    let (store, mut lost) = (Store::open(&site.data_dir())?, 0);
    for id in &sent.to_store {
        lost += usize::from(store.get(&SEEN, &format!("delivery:{id}"))?.is_none());
    }
    Ok(Round { per_second: sent.per_second, peak_megabytes, stored: sent.to_store.len(), lost })
}
