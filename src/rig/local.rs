//! The local rig: an agent that is the server's own child.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::Command;

use super::{Agent, RigError};
use crate::agent::protocol::{Sandbox, Session};
use crate::config::Rig;

/// Several missed heartbeats.
const PATIENCE: Duration = Duration::from_secs(60);

/// What any rig's table asks of its agent.
pub fn session(rig: &Rig, work_dir: PathBuf, hidden: Vec<PathBuf>) -> Session {
    Session {
        work_dir,
        env: rig.env.clone(),
        sandbox: Some(Sandbox {
            mounts: rig.mounts.clone(),
            hidden,
            allow_networks: rig.allow_networks.clone(),
            max_memory: rig.max_memory,
            max_processes: rig.max_processes.get(),
        }),
        max_log: rig.max_log,
        patience: Some(PATIENCE),
    }
}

pub async fn start(exe: &Path, session: Session) -> Result<Agent, RigError> {
    let mut command = Command::new(exe);
    command.arg("agent");
    if session.sandbox.is_some() {
        let needed = |(name, _): &(_, _)| name == "PATH" || name == "HOME";
        command.env_clear().envs(std::env::vars_os().filter(needed));
    }
    Agent::open(command, session).await
}
