//! Where a command-line run is measured: right here, or on one of an operator's rigs.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::clock::SystemClock;
use crate::config::{Operator, Suite};
use crate::files::Scratch;
use crate::rig::{Agent, Claim, Lease, Rigs, Setup};
use crate::text::suggestion;

/// Holds whatever has been opened so far, so that an interrupted start is cleaned up too.
#[derive(Default)]
pub struct HeldRig {
    here: Option<Agent>,
    lease: Option<Lease>,
    rigs: Option<Rigs>,
    data_dir: Option<Scratch>,
}

impl HeldRig {
    pub async fn here(&mut self) -> Result<&mut Agent> {
        let agent = Agent::unsandboxed(&std::env::current_exe()?).await?;
        Ok(self.here.insert(agent))
    }

    /// It has a data folder of its own, so it works beside a running server and leaves it no cache.
    pub async fn on_rig(&mut self, file: &Path, suite: &Suite) -> Result<&mut Agent> {
        let name = suite.rig.as_str();
        let operator = Operator::load(file)?;
        let known: Vec<&str> = operator.rigs.keys().map(String::as_str).collect();
        if !known.contains(&name) {
            bail!("no rig `{name}`; {}", suggestion(name, &known));
        }
        let data_dir = self.data_dir.insert(Scratch::new()?).path();
        let mut setup = Setup::of(&operator, Arc::new(SystemClock), std::env::current_exe()?);
        let servers_data = std::mem::replace(&mut setup.data_dir, data_dir.to_owned());
        setup.secrets.push(servers_data);
        // A server's sweep spares job 0's instance until its deadline.
        let claim = Claim {
            root: suite.root,
            timeout: suite.timeout,
            machine_count: suite.machine_count(),
            ..Claim::default()
        };
        let rigs = self.rigs.insert(Rigs::open(setup).await?);
        Ok(self.lease.insert(rigs.acquire(name, &claim).await?).agent())
    }

    /// Gives the cost, where there is one.
    pub async fn release(self) -> Option<f64> {
        if let Some(mut agent) = self.here {
            agent.close().await;
        }
        let cost = match self.lease {
            Some(lease) => lease.release().await,
            None => None,
        };
        if let Some(rigs) = self.rigs {
            rigs.close().await;
        }
        cost
    }
}
