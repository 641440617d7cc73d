//! The operator's rigs, behind one face.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::task::TaskTracker;

use super::cache::Cache;
use super::client::session;
#[cfg(feature = "ec2")]
use super::ec2::Fleet;
#[cfg(feature = "ec2")]
use super::ec2::Fleets;
use super::local::Local;
use super::pool::{Hosts, Pool};
use super::ssh::Binary;
use super::{Claim, Lease, RigError};
use crate::agent::protocol::GREETING;
use crate::clock::Clock;
use crate::config::rig::Remote;
use crate::config::{MachineCount, Operator, Rig, RigKind};

/// How long a stopping server waits for its rigs to be released.
const CLOSING_TIME: Duration = Duration::from_secs(20);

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
    /// Without one, instances that outlive this process are found only by their tags.
    #[cfg(feature = "ec2")]
    pub launches: Option<Arc<dyn super::ec2::LaunchStore>>,
    pub clock: Arc<dyn Clock>,
}

impl Setup {
    pub fn of(config: &Operator, clock: Arc<dyn Clock>, agent_exe: PathBuf) -> Setup {
        Setup {
            rigs: config.rigs.clone(),
            data_dir: config.data_dir.clone(),
            secrets: config.secret_files(),
            agent_exe,
            app_id: config.github.app_id,
            sandbox: true,
            #[cfg(feature = "ec2")]
            launches: None,
            clock,
        }
    }

    fn hidden(&self) -> Vec<PathBuf> {
        let keys = self.rigs.values().filter_map(|rig| match &rig.kind {
            RigKind::Ssh(ssh) => Some(ssh.identity_file.clone()),
            _ => None,
        });
        let aws = ["AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"];
        let aws = aws.into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        let ours = self.secrets.iter().chain([&self.data_dir]).cloned();
        ours.chain(keys).chain(aws).collect()
    }

    fn binary(&self, remote: &Remote) -> Result<Binary> {
        Binary::read(remote.agent.as_ref().unwrap_or(&self.agent_exe))
    }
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

enum Machines {
    Local(Box<Local>),
    Ssh(Arc<Pool>),
    #[cfg(feature = "ec2")]
    Ec2(Arc<Fleet>),
}

pub struct Rigs {
    setup: Setup,
    machines: BTreeMap<String, Machines>,
    hosts: Arc<Hosts>,
    #[cfg(feature = "ec2")]
    fleets: Fleets,
    teardowns: TaskTracker,
}

impl Rigs {
    /// Refuses a local rig that it cannot sandbox. It contacts no other rig.
    pub async fn open(setup: Setup) -> Result<Rigs> {
        let teardowns = TaskTracker::new();
        let mut rigs = Rigs {
            machines: BTreeMap::new(),
            hosts: Arc::default(),
            #[cfg(feature = "ec2")]
            fleets: Fleets::open(&setup, &teardowns)?,
            teardowns,
            setup,
        };
        for (name, rig) in &rigs.setup.rigs {
            let machines = rigs.open_one(name, rig).await;
            let machines = machines.with_context(|| format!("the rig `{name}` cannot be used"))?;
            rigs.machines.insert(name.clone(), machines);
        }
        Ok(rigs)
    }

    async fn open_one(&self, name: &str, rig: &Rig) -> Result<Machines> {
        let setup = &self.setup;
        let session = |work_dir| session(rig, work_dir, setup.hidden());
        std::fs::create_dir_all(self.cache_folder(name))?;
        Ok(match &rig.kind {
            RigKind::Local { slots } => {
                let mut session = session(setup.data_dir.join("work"));
                session.sandbox.take_if(|_| !setup.sandbox);
                Machines::Local(Local::open(&setup.agent_exe, session, slots.get()).await?.into())
            }
            RigKind::Ssh(ssh) => {
                let (binary, session) =
                    (setup.binary(&ssh.remote)?, session(ssh.remote.work_dir.clone()));
                let pool = Pool::new(ssh, binary, session, self.hosts.clone(), setup.clock.clone());
                Machines::Ssh(pool.into())
            }
            #[cfg(feature = "ec2")]
            RigKind::Ec2(ec2) => {
                let (binary, session) =
                    (setup.binary(&ec2.remote)?, session(ec2.remote.work_dir.clone()));
                Machines::Ec2(self.fleets.fleet(name, ec2, binary, session).await?)
            }
            #[cfg(not(feature = "ec2"))]
            RigKind::Ec2(_) => anyhow::bail!(super::NO_EC2),
        })
    }

    /// How many jobs the rig takes at once, which is fewer while hosts are down.
    pub fn slots(&self, name: &str) -> usize {
        self.machines.get(name).map_or(0, |machines| match machines {
            Machines::Local(local) => local.slots,
            Machines::Ssh(pool) => pool.slots(),
            #[cfg(feature = "ec2")]
            Machines::Ec2(fleet) => fleet.slots(),
        })
    }

    /// Cancelled by dropping it.
    pub async fn acquire(&self, name: &str, claim: &Claim) -> Result<Lease, RigError> {
        let (rig, machines) = self.find(name)?;
        if claim.root && !rig.allows_root() {
            let reason = "the suite has `root = true`, which needs an `ec2` rig with `allow_root`";
            return Err(RigError::Refused(reason.to_owned()));
        }
        // One machine plays every part, unless the operator has agreed to what more would need.
        let machine_count = Some(claim.machine_count)
            .filter(|machine_count| rig.spread_load && machine_count.loaders > 0);
        let machine_count = machine_count.unwrap_or(MachineCount { servers: 1, loaders: 0 });
        let mut lease = match machines {
            Machines::Local(local) => local.acquire(&self.teardowns).await?,
            Machines::Ssh(pool) => pool.acquire(machine_count, &self.teardowns).await?,
            #[cfg(feature = "ec2")]
            Machines::Ec2(fleet) => fleet.acquire(claim, machine_count).await?,
        };
        let agent = lease.agent();
        agent.facts.name = Some(name.to_owned());
        // Outside a sandbox, a build can change what the cache would be given.
        if agent.facts.sandboxed && rig.cache_size.0 > 0 {
            let setup = match &rig.kind {
                RigKind::Ec2(ec2) => ec2.setup.as_deref(),
                _ => None,
            };
            agent.cache = Some(Cache {
                folder: self.cache_folder(name),
                max_size: rig.cache_size.0,
                // A build holds records of its links, which another version may not read.
                settings: format!("{:?}", (GREETING, &rig.env, &agent.facts.ami, setup)),
                repo: claim.repo,
                pr: claim.pr,
                shares_base: true,
            });
            for peer in agent.peers.all() {
                peer.cache.clone_from(&agent.cache);
            }
        }
        Ok(lease)
    }

    /// Ends the instances that are overdue or that no lease holds, and retries hosts that are down.
    /// For the server, at its start and each minute.
    pub async fn sweep(&self) {
        for machines in self.machines.values() {
            match machines {
                Machines::Local(_) => {}
                Machines::Ssh(pool) => pool.revive(),
                #[cfg(feature = "ec2")]
                Machines::Ec2(fleet) => fleet.sweep().await,
            }
        }
    }

    /// Waits for the leases that were dropped to be released.
    pub async fn close(&self) {
        self.teardowns.close();
        tokio::time::timeout(CLOSING_TIME, self.teardowns.wait()).await.ok();
    }

    pub fn gauges(&self) -> Vec<Gauge> {
        let gauge = |machines: &Machines| match machines {
            Machines::Local(local) => local.gauge(),
            Machines::Ssh(pool) => pool.gauge(),
            #[cfg(feature = "ec2")]
            Machines::Ec2(fleet) => fleet.gauge(),
        };
        let named = self.machines.iter();
        named.map(|(name, machines)| Gauge { rig: name.clone(), ..gauge(machines) }).collect()
    }

    /// Tries the rig without running a job. Gives one line about it, or what is wrong and the fix.
    pub async fn check(&self, name: &str) -> Result<String, RigError> {
        match self.find(name)?.1 {
            Machines::Local(local) => local.check().await,
            Machines::Ssh(pool) => pool.check().await,
            #[cfg(feature = "ec2")]
            Machines::Ec2(fleet) => fleet.check().await,
        }
    }

    fn find(&self, name: &str) -> Result<(&Rig, &Machines), RigError> {
        let found = self.setup.rigs.get(name).zip(self.machines.get(name));
        found.ok_or_else(|| {
            RigError::Refused(format!("there is no rig `{name}` in the operator's file"))
        })
    }

    fn cache_folder(&self, name: &str) -> PathBuf {
        let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        self.setup.data_dir.join("cache").join(name.to_string())
    }
}
