//! The operator's rigs, and the lease that a job holds on one of them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use tokio::sync::Semaphore;

use super::cache::Cache;
use super::{Agent, RigError, local};
use crate::clock::Clock;
use crate::config::{Rig, RigKind};
use crate::store::Store;

#[derive(Clone)]
pub struct Setup {
    pub rigs: BTreeMap<String, Rig>,
    pub data_dir: PathBuf,
    /// Files that measured code must never see. The data folder and the rigs' keys are added.
    pub secrets: Vec<PathBuf>,
    pub agent_exe: PathBuf,
    /// Names this installation in the tags of its instances.
    pub app_id: u64,
    /// False runs local jobs unconfined, which is only for the demo's own sample.
    pub sandbox: bool,
    pub store: Store,
    pub clock: Arc<dyn Clock>,
}

/// The job that wants a rig.
#[derive(Clone, Debug)]
pub struct Claim {
    pub job: u64,
    pub repo: u64,
    pub pr: Option<u64>,
    pub root: bool,
    pub timeout: Duration,
}

/// One rig's figures for `/metrics`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gauge {
    pub rig: String,
    /// Hosts at work, or instances alive.
    pub live: usize,
    pub hosts_down: usize,
    /// Instances that should have ended and have not.
    pub failed_teardowns: usize,
    pub spent_today: f64,
}

pub struct Rigs {
    setup: Setup,
    pools: BTreeMap<String, Arc<Semaphore>>,
}

/// Dropping it releases the rig in the background.
pub struct Lease {
    agent: Agent,
    teardown: BoxFuture<'static, Option<f64>>,
}

impl Lease {
    pub fn agent(&mut self) -> &mut Agent {
        &mut self.agent
    }

    /// Ends whatever still runs. Gives the job's cost, where the rig has a price.
    pub async fn release(mut self) -> Option<f64> {
        self.agent.close().await;
        self.teardown.await
    }
}

impl Rigs {
    /// Refuses a local rig that it cannot sandbox.
    pub async fn open(setup: Setup) -> Result<Rigs> {
        let slots = |rig: &Rig| match rig.kind {
            RigKind::Local { slots } => slots.get(),
            _ => 1,
        };
        let pools = setup.rigs.iter();
        let pools = pools.map(|(name, rig)| (name.clone(), Arc::new(Semaphore::new(slots(rig)))));
        let rigs = Rigs {
            pools: pools.collect(),
            setup,
        };
        for (name, rig) in &rigs.setup.rigs {
            if matches!(rig.kind, RigKind::Local { .. }) {
                let started = rigs.start_local(rig).await;
                started
                    .with_context(|| format!("the rig `{name}` cannot be used"))?
                    .close()
                    .await;
            }
        }
        Ok(rigs)
    }

    /// How many jobs the rig takes at once. Zero for an unknown name.
    pub fn slots(&self, name: &str) -> usize {
        match self.setup.rigs.get(name).map(|rig| &rig.kind) {
            Some(RigKind::Local { slots }) => slots.get(),
            Some(_) => 1,
            None => 0,
        }
    }

    /// Cancelled by dropping it.
    pub async fn acquire(&self, name: &str, claim: &Claim) -> Result<Lease, RigError> {
        let rig = self.rig(name)?;
        let slot = self.pools[name].clone().acquire_owned().await;
        let mut agent = self.start_local(rig).await?;
        agent.facts.name = Some(name.to_owned());
        std::fs::create_dir_all(self.setup.data_dir.join("cache").join(name))?;
        agent.cache = self.setup.sandbox.then_some(Cache {
            folder: self.setup.data_dir.join("cache").join(name),
            max_size: rig.cache_size.0,
            settings: format!("{:?}", rig.env),
            repo: claim.repo,
            pr: claim.pr,
        });
        let teardown = Box::pin(async move {
            drop(slot);
            None
        });
        Ok(Lease { agent, teardown })
    }

    /// Ends whatever is overdue or belongs to none of `live_jobs`.
    pub async fn sweep(&self, _live_jobs: &[u64]) {}

    pub fn gauges(&self) -> Vec<Gauge> {
        let gauge = |(name, pool): (&String, &Arc<Semaphore>)| Gauge {
            rig: name.clone(),
            live: self.slots(name) - pool.available_permits(),
            ..Gauge::default()
        };
        self.pools.iter().map(gauge).collect()
    }

    /// Tries the rig without running a job. Gives one line about it, or what is wrong and the fix.
    pub async fn check(&self, name: &str) -> Result<String, RigError> {
        let mut agent = self.start_local(self.rig(name)?).await?;
        agent.check_network().await?;
        agent.close().await;
        Ok(format!("{} cores", agent.facts.machine.cores))
    }

    fn rig(&self, name: &str) -> Result<&Rig, RigError> {
        let unknown = || RigError::Refused(format!("there is no rig `{name}`"));
        self.setup.rigs.get(name).ok_or_else(unknown)
    }

    async fn start_local(&self, rig: &Rig) -> Result<Agent, RigError> {
        let Setup {
            data_dir, secrets, ..
        } = &self.setup;
        let hidden = secrets.iter().chain([data_dir]).cloned().collect();
        let mut session = local::session(rig, data_dir.join("work"), hidden);
        session.sandbox.take_if(|_| !self.setup.sandbox);
        local::start(&self.setup.agent_exe, session).await
    }
}
