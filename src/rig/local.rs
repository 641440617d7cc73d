//! The local rig: an agent that is the server's own child.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use super::client::session;
use super::{Agent, Gauge, Lease, RigError};
use crate::agent::protocol::Session;
use crate::config::Rig;

pub struct Local {
    exe: PathBuf,
    session: Session,
    pub slots: usize,
    free: Arc<Semaphore>,
}

/// Fails, with the fix, where this machine cannot make a sandbox.
pub async fn check_sandbox(exe: &Path) -> Result<(), RigError> {
    let session = session(&Rig::local(), std::env::temp_dir(), Vec::new());
    Local::open(exe, session, 1).await.map(drop)
}

impl Local {
    /// Starts an agent once, so that what is missing shows now and not in the first job.
    pub async fn open(exe: &Path, session: Session, slots: usize) -> Result<Local, RigError> {
        let free = Arc::new(Semaphore::new(slots.min(Semaphore::MAX_PERMITS)));
        let local = Local { exe: exe.to_owned(), session, slots: free.available_permits(), free };
        local.start().await?.close().await;
        Ok(local)
    }

    pub async fn acquire(&self, tasks: &TaskTracker) -> Result<Lease, RigError> {
        let slot = self.free.clone().acquire_owned().await;
        Ok(Lease::new(self.start().await?, tasks, async |mut agent| {
            agent.close().await;
            drop(slot);
            None
        }))
    }

    pub async fn check(&self) -> Result<String, RigError> {
        self.start().await?.check().await
    }

    pub fn gauge(&self) -> Gauge {
        Gauge { live: self.slots - self.free.available_permits(), ..Gauge::default() }
    }

    async fn start(&self) -> Result<Agent, RigError> {
        let mut command = Command::new(&self.exe);
        command.arg("agent");
        if self.session.sandbox.is_some() {
            let needed = |(name, _): &(_, _)| name == "PATH" || name == "HOME";
            command.env_clear().envs(std::env::vars_os().filter(needed));
        }
        Agent::open(command, self.session.clone()).await
    }
}
