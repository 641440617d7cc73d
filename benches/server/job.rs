//! One ordinary job: its API calls, the times to its first reply and to its result, and the memory left in use after it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;

use crate::site::{Site, until};
use crate::{median, millis};

const REPLIES: usize = 9;

pub async fn report() -> Result<()> {
    let mut site = Site::new().await?;
    site.start().await?;
    let pr = site.open_pr().await?;
    // So that the job pays for its own tokens.
    site.stop(Signal::SIGTERM).await?;
    site.start().await?;
    site.until_quiet().await;
    let before = site.github.calls().len();
    site.run_job(pr).await?;
    show_calls(&site, before);

    let mut times = Vec::new();
    for _ in 0..REPLIES {
        times.push(site.run_job(site.open_pr().await?).await?);
    }
    let (replies, results): (Vec<_>, Vec<_>) = times.into_iter().unzip();
    show_replies("with the rig free", replies);
    println!("comment to result: median {}", millis(median(results)));
    println!("resident when idle, after {} jobs: {:.1} MB", REPLIES + 1, site.megabytes("VmRSS")?);

    site.first_reply(site.open_pr().await?, "/bench busy").await?;
    let measuring =
        async || site.get("/metrics").await.is_ok_and(|text| text.contains("\"running\""));
    until("the busy job measures", measuring).await?;
    let mut times = Vec::new();
    for _ in 0..REPLIES {
        times.push(site.first_reply(site.open_pr().await?, "/bench").await?);
    }
    show_replies("while a job keeps a core busy", times);
    site.stop(Signal::SIGTERM).await
}

fn show_calls(site: &Site, from: usize) {
    let mut kinds = BTreeMap::<String, usize>::new();
    for call in site.github.calls().iter().skip(from).filter(|call| call.api) {
        let kind = call.line.replace(|c: char| c.is_ascii_digit(), "").replace("//", "/N/");
        *kinds.entry(kind).or_default() += 1;
    }
    println!("API calls of one job: {}", kinds.values().sum::<usize>());
    for (kind, count) in kinds {
        println!("  {count} {kind}");
    }
}

fn show_replies(when: &str, times: Vec<Duration>) {
    let slowest = millis(times.iter().copied().max().unwrap_or_default());
    println!("comment to first reply, {when}: median {}, slowest {slowest}", millis(median(times)));
}
