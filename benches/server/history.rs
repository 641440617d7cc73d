//! Start-up, first reply and a page of the job list, with 1,000 and with 100,000 finished jobs stored.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use benchbot::internals::bot::ids::{JobId, Repo};
use benchbot::internals::bot::job::Job;
use benchbot::internals::bot::pull::PullState;
use benchbot::internals::store::items::Posted;
use benchbot::internals::store::tables::{POSTED, REPOS};
use benchbot::internals::store::{Batch, Store};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::site::Site;
use crate::{median, millis};

const SIZES: [u64; 2] = [1_000, 100_000];
const JOBS_OF_A_PULL_REQUEST: u64 = 4;
const ROUNDS: usize = 9;

/// What one real job left in the store.
struct Pattern {
    repo: Repo,
    pull: PullState,
    job: Job,
    posted: Posted,
}

impl Pattern {
    async fn of_a_job(site: &mut Site) -> Result<Pattern> {
        site.start().await?;
        site.run_job(site.open_pr().await?).await?;
        site.stop(Signal::SIGTERM).await?;
        let store = Store::open(&site.data_dir())?;
        let job = store.job(JobId(1))?.context("no job")?;
        Ok(Pattern {
            repo: store.scan(&REPOS, "").next().context("no repository")??.1,
            pull: store.owner(job.owner)?,
            posted: store.get(&POSTED, "check:1")?.context("no check")?,
            job,
        })
    }

    fn copy(&self, batch: &mut Batch, id: u64) -> Result<()> {
        let (mut job, mut pull) = (self.job.clone(), self.pull.clone());
        pull.id.pull = Some(1_000 + id / JOBS_OF_A_PULL_REQUEST);
        (job.id, job.owner) = (JobId(id), pull.id);
        job.head = hex::encode(rand::random::<[u8; 20]>()).parse()?;
        batch.put_job(&job, true)?;
        for kind in ["check", "result"] {
            batch.put(&POSTED, &format!("{kind}:{id}"), &self.posted)?;
        }
        pull.jobs = vec![job];
        batch.put_owner(&pull)
    }
}

async fn site_with(jobs: u64) -> Result<Site> {
    let mut site = Site::new().await?;
    let pattern = Pattern::of_a_job(&mut site).await?;
    std::fs::remove_dir_all(site.data_dir().join(benchbot::internals::store::FOLDER))?;
    let store = Store::open(&site.data_dir())?;
    store.put(&REPOS, &pattern.repo.id.to_string(), &pattern.repo).await?;
    for id in 1..=jobs {
        let mut batch = Batch::default();
        pattern.copy(&mut batch, id)?;
        store.apply(batch).await?;
    }
    store.flush().await?;
    Ok(site)
}

const TIMED: [&str; 4] = ["start-up", "first reply", "newest page of jobs", "oldest page of jobs"];

/// The times of [`TIMED`], and the most megabytes that were resident.
async fn round(site: &mut Site) -> Result<([Duration; 4], f64)> {
    let start_up = site.start().await?;
    let (first_reply, _) = site.run_job(site.open_pr().await?).await?;
    let page = async |query: &str| {
        let began = Instant::now();
        let page = site.get(&format!("/api/v1/jobs?repo=acme/widget&per_page=100{query}")).await?;
        let (took, page) = (began.elapsed(), serde_json::from_str::<Value>(&page)?);
        ensure!(page["jobs"].as_array().is_some_and(|jobs| jobs.len() == 100), "{page}");
        Ok(took)
    };
    let times = [start_up, first_reply, page("").await?, page("&before=101").await?];
    let resident = site.megabytes("VmHWM")?;
    site.stop(Signal::SIGTERM).await?;
    Ok((times, resident))
}

pub async fn report() -> Result<()> {
    let mut sites = [site_with(SIZES[0]).await?, site_with(SIZES[1]).await?];
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (site, rounds) in sites.iter_mut().zip(&mut rounds) {
            rounds.push(round(site).await?);
        }
    }
    let [few, many] = SIZES;
    for (place, name) in TIMED.into_iter().enumerate() {
        let [small, large] = rounds
            .each_ref()
            .map(|rounds| median(rounds.iter().map(|round| round.0[place]).collect()));
        let ratio = large.div_duration_f64(small);
        println!(
            "{name}: {} with {few} jobs, {} with {many}, ratio {ratio:.2}",
            millis(small),
            millis(large)
        );
    }
    let resident = median(rounds[1].iter().map(|round| round.1).collect());
    println!("peak resident, with {many} jobs: {resident:.1} MB");
    Ok(())
}
