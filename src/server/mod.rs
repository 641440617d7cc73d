//! The running bot. A webhook is stored in the inbox; the desk decides on it; the outbox and the rigs act.
//!
//! Every task works from stored state and can be repeated, so starting up is also crash recovery.

pub mod app;
pub mod backup_socket;
pub mod decide;
mod history;
pub mod ingest;
mod jobs;
mod publish;
mod retry;
mod rush;
mod scheduler;
mod slots;
mod upkeep;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;

pub use self::app::App;
use self::scheduler::Work;
use crate::bot::event::{Event, RigNews, Setback};
use crate::bot::job::State;
use crate::clock::{Clock, after};
use crate::store::tables::{INBOX, OUTBOX};

pub struct Options {
    pub clock: Arc<dyn Clock>,
    /// The `benchbot` binary that rigs run as their agent.
    pub agent_exe: PathBuf,
    /// False only for the demo's own sample.
    pub sandbox: bool,
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    let socket = backup_socket::listen(&app.config.data_dir)?;
    resume(app).await?;
    app.spawn(backup_socket::serve(app.store.clone(), socket));
    app.spawn(drive(app.clone()));
    Ok(())
}

async fn resume(app: &Arc<App>) -> Result<()> {
    for job in app.store.open_jobs()? {
        app.rota().note(&job);
        if matches!(job.state, State::OnRig { .. }) {
            app.files.pack_log(job.id)?;
            let event = Event::Rig(job.id, RigNews::SetBack(Setback::ServerRestarted));
            decide::apply::tell(app, job.home, &event).await?;
        }
    }
    for entry in app.store.scan(&INBOX, "") {
        app.agenda.wake(Work::of(&entry?.1));
    }
    for entry in app.store.scan(&OUTBOX, "") {
        app.agenda.wake(Work::Outbox(entry?.1.home));
    }
    for work in [Work::Sweep, Work::Dispatch, Work::Missed, Work::Discover, Work::Tidy] {
        app.agenda.wake(work);
    }
    Ok(())
}

async fn drive(app: Arc<App>) {
    loop {
        for work in app.agenda.take_due(app.now()) {
            app.spawn(perform(app.clone(), work));
        }
        app.agenda.wait(&*app.clock).await;
    }
}

/// Each kind of work says when it is next due.
async fn perform(app: Arc<App>, work: Work) {
    let task = async {
        match work {
            Work::Inbox { home, urgent } => decide::inbox::drain(&app, home, urgent).await,
            Work::Outbox(home) => publish::outbox::drain(&app, home).await,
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
    app.agenda.finish(work, next);
}
