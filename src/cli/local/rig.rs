//! Where a command-line run is measured: right here, or on one of an operator's rigs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use bytesize::ByteSize;

use super::progress::ProgressLine;
use crate::clock::SystemClock;
use crate::config::{Operator, Suite};
use crate::files::Scratch;
use crate::measure::{self, Plan, Progress, TriedSuite};
use crate::model::RunFile;
use crate::rig::{Agent, Cache, Claim, Lease, Rigs, Setup};
use crate::text::suggestion;

pub const CACHE_SIZE: ByteSize = ByteSize::gib(5);

pub enum Place {
    /// With no sandbox.
    Here(Option<Cache>),
    /// On the suite's rig in this operator's file.
    Rig(PathBuf),
}

impl Place {
    /// With the user's own cache of the builds of `checkout`, if it can be had.
    pub fn cached(checkout: &Path, size: ByteSize) -> Place {
        let chosen = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute());
        let caches = chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let folder = caches.map(|caches| caches.join("benchbot/builds"));
        let folder =
            folder.filter(|folder| size.0 > 0 && crate::files::make_private_folder(folder).is_ok());
        Place::Here(folder.map(|folder| Cache::at_home(folder, size.0, checkout)))
    }
}

/// Holds whatever has been opened so far, so that an interrupted start is cleaned up too.
#[derive(Default)]
pub struct HeldRig {
    here: Option<Agent>,
    lease: Option<Lease>,
    rigs: Option<Rigs>,
    data_dir: Option<Scratch>,
}

impl HeldRig {
    /// Shows its progress, passes on a verdict that comes `early`, and writes any artifacts to `folder`.
    pub async fn measure(
        &mut self,
        plan: &Plan,
        place: &Place,
        folder: Option<&Path>,
        early: &mut (dyn FnMut(RunFile) + Send),
    ) -> Result<RunFile> {
        let (agent, plan) = self.open(plan, place).await?;
        let (mut progress_line, mut artifacts) = (ProgressLine::new(), Vec::new());
        let mut observe = |progress| match progress {
            Progress::Artifact { name, bytes } => artifacts.push((name, bytes)),
            Progress::Verdict(run) => {
                // The old one clears its line.
                progress_line = ProgressLine::new();
                early(*run);
            }
            progress => progress_line.show(progress),
        };
        let mut run = measure::compare(agent, &plan, &mut observe).await?;
        run.cost = self.release().await;
        match folder {
            Some(folder) => artifacts
                .into_iter()
                .try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))?,
            None => run.artifacts.clear(),
        }
        Ok(run)
    }

    pub async fn try_suite(&mut self, plan: &Plan, place: &Place) -> Result<TriedSuite> {
        let (agent, plan) = self.open(plan, place).await?;
        let mut progress_line = ProgressLine::new();
        let tried =
            measure::try_suite(agent, &plan, &mut |progress| progress_line.show(progress)).await?;
        self.release().await;
        Ok(tried)
    }

    async fn open(&mut self, plan: &Plan, place: &Place) -> Result<(&mut Agent, Plan)> {
        let agent = match place {
            Place::Rig(file) => self.on_rig(file, &plan.suite).await?,
            Place::Here(cache) => {
                self.here.insert(Agent::at_home(&std::env::current_exe()?, cache.clone()).await?)
            }
        };
        // The plan's sources may be scratch repositories.
        Ok((agent, Plan { repository: std::env::current_dir()?, ..plan.clone() }))
    }

    /// It has a data folder of its own, so it works beside a running server and leaves it no cache.
    async fn on_rig(&mut self, file: &Path, suite: &Suite) -> Result<&mut Agent> {
        let name = suite.rig.as_str();
        let operator = Operator::load_rigs(file)?;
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
    pub(super) async fn release(&mut self) -> Option<f64> {
        if let Some(mut agent) = self.here.take() {
            agent.close().await;
        }
        let cost = match self.lease.take() {
            Some(lease) => lease.release().await,
            None => None,
        };
        if let Some(rigs) = self.rigs.take() {
            rigs.close().await;
        }
        cost
    }
}
