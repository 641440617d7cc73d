//! The running bot. A webhook is stored in the inbox; the desk decides on it; the outbox and the rigs act.
//!
//! Every task works from stored state and can be repeated, so starting up is also crash recovery.

mod agenda;
mod answers;
mod app;
mod chronicle;
pub mod control;
mod desk;
mod discovery;
mod dispatch;
mod foreign;
mod http;
mod inbox;
mod intake;
mod missed;
mod outbox;
mod planning;
mod publish;
pub mod requests;
mod rota;
mod runner;
mod rush;
mod search;
mod trouble;
mod upkeep;
mod view;

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use tokio::net::TcpListener;

use self::agenda::Work;
use self::app::App;
use crate::bot::event::{Event, RigNews, Setback};
use crate::bot::job::State;
use crate::clock::{Clock, after};
use crate::config::Operator;
use crate::store::tables::{INBOX, OUTBOX};

pub struct Options {
    pub clock: Arc<dyn Clock>,
    /// The `benchbot` binary that rigs run as their agent.
    pub agent_exe: PathBuf,
    /// False only for the demo's own sample.
    pub sandbox: bool,
}

pub struct Server {
    app: Arc<App>,
    address: SocketAddr,
}

impl Server {
    pub async fn start(config: Operator, options: Options) -> Result<Server> {
        let app = Arc::new(App::open(config, options).await?);
        let listen = app.config.listen;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let control = control::listen(&app.config.data_dir)?;
        resume(&app).await?;
        app.spawn(http::serve(app.clone(), listener));
        app.spawn(control::serve(app.store.clone(), control));
        app.spawn(drive(app.clone()));
        Ok(Server { app, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Ends when nothing is left to do before the clock moves or a rig reports.
    pub async fn settled(&self) {
        self.app.agenda.until(|| self.app.agenda.is_clear(self.app.now())).await;
    }

    /// Ends when the server has settled with no job on a rig.
    pub async fn idle(&self) {
        // In this order: a runner wakes the agenda before it gives up its slot.
        let quiet = || !self.app.rota().is_busy() && self.app.agenda.is_clear(self.app.now());
        self.app.agenda.until(|| quiet() && !self.app.rota().is_busy()).await;
    }

    /// Ends if the server cannot go on, and only a restart will help.
    pub async fn broken(&self) {
        self.app.store.broken().await;
    }

    /// Rigs are released. Their jobs stay open, and start again with the server.
    pub async fn stop(self) {
        self.app.stopping.cancel();
        self.app.tasks.close();
        self.app.tasks.wait().await;
        self.app.rigs.close().await;
        if let Err(error) = self.app.store.flush().await {
            tracing::error!("{error:#}");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.app.stopping.cancel();
    }
}

async fn resume(app: &Arc<App>) -> Result<()> {
    for job in app.store.open_jobs()? {
        app.rota().note(&job);
        if matches!(job.state, State::OnRig { .. }) {
            app.files.pack_log(job.id)?;
            let event = Event::Rig(job.id, RigNews::SetBack(Setback::ServerRestarted));
            desk::tell(app, job.home, &event).await?;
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
            Work::Inbox { home, urgent } => inbox::drain(&app, home, urgent).await,
            Work::Outbox(home) => outbox::drain(&app, home).await,
            Work::Dispatch => dispatch::fill_rigs(&app).await,
            Work::Missed => missed::recover(&app).await,
            Work::Sweep => Ok(Some(upkeep::sweep(&app).await)),
            Work::Discover => discovery::find_schedules(&app).await,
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
