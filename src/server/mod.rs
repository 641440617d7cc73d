//! The running bot: `ingest` stores events, `decide` acts on them, `jobs` runs what is queued,
//! `publish` tells GitHub, and `history` keeps the timelines. The files here are what those share.
//!
//! Every task works from stored state and can be repeated, so starting up is also crash recovery.

pub mod activity;
mod app;
pub mod backup_socket;
pub mod decide;
pub mod history;
pub mod ingest;
mod jobs;
pub mod metrics;
pub mod migration;
mod publish;
mod repos;
mod retry;
mod scheduler;
mod slots;
mod transaction;
mod upkeep;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;

pub use self::app::{App, Options};

use self::scheduler::Work;
use crate::bot::event::{Event, RigEvent, Setback};
use crate::bot::job::State;
use crate::clock::after;
use crate::store::tables::{INBOX, OUTBOX};

pub async fn start(app: &Arc<App>) -> Result<()> {
    let socket = backup_socket::listen(&app.config.data_dir)?;
    migration::finish(&app.store, &app.config.data_dir).await?;
    for repo in app.repos.all()? {
        let ours = app.clone();
        app.spawn(async move { history::index_results(&ours, &repo).await });
    }
    resume(app).await?;
    app.spawn(backup_socket::serve(app.store.clone(), socket));
    app.spawn(drive(app.clone()));
    Ok(())
}

async fn resume(app: &Arc<App>) -> Result<()> {
    for job in app.store.open_jobs()? {
        app.slots().note(&job);
        if matches!(job.state, State::OnRig { .. }) {
            app.files.pack_log(job.id)?;
            let event = Event::Rig(job.id, RigEvent::SetBack(Setback::ServerRestarted));
            decide::apply::report(app, job.owner, &event).await?;
        }
    }
    for entry in app.store.scan(&INBOX, "") {
        app.scheduler.wake(Work::of(&entry?.1));
    }
    for entry in app.store.scan(&OUTBOX, "") {
        app.scheduler.wake(Work::Outbox(entry?.1.owner));
    }
    for work in [Work::Sweep, Work::Dispatch, Work::Missed, Work::Discover, Work::Tidy] {
        app.scheduler.wake(work);
    }
    Ok(())
}

async fn drive(app: Arc<App>) {
    loop {
        for work in app.scheduler.take_due(app.now()) {
            app.spawn(perform(app.clone(), work));
        }
        app.scheduler.wait(&*app.clock).await;
    }
}

/// Each kind of work says when it is next due.
async fn perform(app: Arc<App>, work: Work) {
    let task = async {
        match work {
            Work::Inbox { owner, urgent } => decide::inbox::drain(&app, owner, urgent).await,
            Work::Outbox(owner) => publish::outbox::drain(&app, owner).await,
            Work::Dispatch => jobs::dispatch::fill_rigs(&app).await,
            Work::Missed => ingest::redeliver::recover(&app).await,
            Work::Sweep => Ok(Some(upkeep::sweep(&app).await)),
            Work::Discover => ingest::discover::find_schedules(&app).await,
            Work::Tidy => upkeep::tidy(&app).await,
        }
    };
    let done =
        AssertUnwindSafe(task).catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("a panic")));
    let next = done.unwrap_or_else(|error| {
        tracing::error!(?work, error = format!("{error:#}"), "will try again");
        Some(after(app.now(), Duration::from_secs(30)))
    });
    app.scheduler.finish(work, next);
}
