//! What the server's tasks share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::metrics::Metrics;
use super::repos::Repos;
use super::retry::Retries;
use super::scheduler::Scheduler;
use super::slots::Slots;
use crate::clock::Clock;
use crate::config::Operator;
use crate::github::GitHub;
use crate::rig::{Rigs, Setup};
use crate::store::Store;
use crate::store::files::Files;
use crate::sync::lock;

pub struct Options {
    pub clock: Arc<dyn Clock>,
    /// The `benchbot` binary that rigs run as their agent.
    pub agent_exe: PathBuf,
    /// False only for the demo's own sample.
    pub sandbox: bool,
}

pub struct App {
    pub config: Operator,
    pub clock: Arc<dyn Clock>,
    pub store: Store,
    pub files: Files,
    pub repos: Repos,
    pub rigs: Rigs,
    pub scheduler: Scheduler,
    pub retries: Retries,
    pub metrics: Metrics,
    /// Held from reading state to storing the decision, and never across a call to GitHub.
    pub deciding: tokio::sync::Mutex<()>,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    slots: Mutex<Slots>,
}

impl App {
    pub async fn open(
        config: Operator,
        Options { clock, agent_exe, sandbox }: Options,
    ) -> Result<App> {
        let github = GitHub::for_app(&config.github, clock.clone())?;
        let store = Store::open(&config.data_dir)?;
        let setup = Setup {
            sandbox,
            #[cfg(feature = "ec2")]
            launches: Some(Arc::new(store.clone())),
            ..Setup::of(&config, clock.clone(), agent_exe)
        };
        Ok(App {
            rigs: Rigs::open(setup).await?,
            files: Files::open(&config.data_dir)?,
            repos: Repos::new(config.clone(), github, store.clone(), clock.clone()),
            config,
            clock,
            store,
            scheduler: Scheduler::default(),
            retries: Retries::default(),
            metrics: Metrics::default(),
            deciding: tokio::sync::Mutex::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            slots: Mutex::default(),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// A rig that has left the config still takes its jobs, so that they fail and say why.
    pub fn capacity(&self, rig: &str) -> usize {
        self.rigs.slots(rig).max(1)
    }

    pub fn slots(&self) -> MutexGuard<'_, Slots> {
        lock(&self.slots)
    }

    /// The task is dropped wherever it is when the server stops, just as in a crash.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }
}
