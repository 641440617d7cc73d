//! Keeping what the server leaves behind from growing without bound.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;

use super::app::App;
use super::ingest::redeliver;
use crate::bot::ids::RepoId;
use crate::clock::after;
use crate::store::Batch;
use crate::store::tables::{SEEN, UPKEEP};
use crate::sync::blocking;

const SWEEP_EVERY: Duration = Duration::from_mins(1);
const TIDY_EVERY: Duration = Duration::from_hours(24);
const UNUSED_MIRROR: Duration = Duration::from_hours(14 * 24);
const LAST_TIDY: &str = "tidy";
const REMOVALS_AT_A_TIME: usize = 1000;

pub async fn sweep(app: &App) -> Timestamp {
    app.rigs.sweep().await;
    after(app.now(), SWEEP_EVERY)
}

pub async fn tidy(app: &App) -> Result<Option<Timestamp>> {
    let now = app.now();
    let before = |age| now.checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH);
    let files = app.files.clone();
    let expired = before(app.config.log_retention).try_into()?;
    blocking(move || files.tidy(expired)).await?;

    let last = app.store.get(&UPKEEP, LAST_TIDY)?;
    if last.is_none_or(|last| after(last, TIDY_EVERY) <= now) {
        forget_deliveries(app, before(2 * redeliver::WINDOW)).await?;
        for repo in app.repos.mirrors.all()? {
            if let Err(error) = tidy_mirror(app, RepoId(repo), before(UNUSED_MIRROR)).await {
                tracing::warn!(repo, error = format!("{error:#}"), "cannot tidy the mirror");
            }
        }
        app.store.put(&UPKEEP, LAST_TIDY, &now).await?;
    }
    Ok(Some(after(now, TIDY_EVERY / 24)))
}

async fn forget_deliveries(app: &App, cutoff: Timestamp) -> Result<()> {
    let mut from = String::new();
    loop {
        let entries: Vec<_> =
            app.store.range(&SEEN, &from, "~").take(REMOVALS_AT_A_TIME).collect::<Result<_>>()?;
        let Some((last, _)) = entries.last() else {
            return Ok(());
        };
        from = format!("{last}\0");
        let mut batch = Batch::default();
        entries
            .iter()
            .filter(|(_, seen)| *seen < cutoff)
            .for_each(|(key, _)| batch.remove(&SEEN, key));
        app.store.commit(batch).await?;
    }
}

async fn tidy_mirror(app: &App, repo: RepoId, cutoff: Timestamp) -> Result<()> {
    let used = app.repos.mirrors.last_used(repo.0).unwrap_or(SystemTime::UNIX_EPOCH);
    let keep: BTreeSet<_> = {
        let slots = app.slots();
        let jobs = slots.jobs().filter(|job| job.owner.repo == repo);
        jobs.flat_map(|job| [&job.head, &job.base, &job.suite.commit]).cloned().collect()
    };
    if keep.is_empty() && Timestamp::try_from(used)? < cutoff {
        return app.repos.mirrors.remove(repo.0).await;
    }
    let compacted = app.repos.mirrors.compact(repo.0, &keep).await;
    // It may be damaged or the disk full, and it is only a copy.
    if compacted.is_err() {
        app.repos.mirrors.remove(repo.0).await?;
    }
    compacted
}
