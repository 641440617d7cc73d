//! From a job's claim to an agent on a new instance.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, try_join_all};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::aws::{InstanceRequest, Kind, LaunchSpec};
use super::boot::Console;
use super::ledger::{Launch, LaunchStage};
use super::teardown::LaunchGuard;
use super::{Fleet, Instance, Tags, boot, ledger};
use crate::clock::after;
use crate::config::MachineCount;
use crate::config::rig::{Firewall, SshHost};
use crate::rig::ssh::Login;
use crate::rig::{Agent, Claim, Lease, RigError};

/// For booting and the operator's `setup`.
const BOOT_TIME: Duration = Duration::from_mins(20);
const LOGIN_ATTEMPTS: usize = 8;
const NO_PUBLIC_ADDRESS: &str =
    "The instance's subnet gave it no public address, so benchbot tried the private one";

/// The waits between looks at something that may take a moment or minutes.
fn pauses() -> impl Iterator<Item = Duration> {
    let longer = |pause: &Duration| Some((*pause * 2).min(Duration::from_secs(5)));
    std::iter::successors(Some(Duration::from_millis(100)), longer)
}

impl Fleet {
    /// Each instance has a hold of its own. However this ends, dropping them terminates what it made.
    pub async fn acquire(
        self: &Arc<Self>,
        claim: &Claim,
        machine_count: MachineCount,
    ) -> Result<Lease, RigError> {
        let (rig, life) = (&self.rig, ledger::life(&self.rig, claim.timeout));
        let holds = self.admit(claim, machine_count, life)?;
        let mut blueprints = vec![self.spec(&rig.instance_type).await?];
        if machine_count.loaders > 0 {
            blueprints.push(self.spec(&rig.loader_instance_type).await?);
        }
        let blueprints: Vec<&LaunchSpec> = (0..holds.len())
            .map(|n| &blueprints[usize::from(n >= machine_count.servers)])
            .collect();
        let (keys, public_key) = new_key(&self.shared.keys).await?;
        let script = boot::script(rig, life, &public_key);
        let ids = self.launch_all(&holds, &blueprints, &script).await;
        let ids = ids.map_err(|error| self.shared.ledger().set_back(&holds[0].tags, error))?;
        let mut machines = Vec::new();
        for (id, spec) in ids.iter().zip(blueprints) {
            machines.push(self.reach(id, spec, keys.path(), claim.root));
        }
        let mut agents = try_join_all(machines).await?;
        for agent in &mut agents {
            agent.expiry = Some((holds[0].tags.deadline, self.shared.clock.clone()));
        }
        let agent = Agent::lead(agents, machine_count.servers)?;
        Ok(Lease::new(agent, &self.shared.teardowns, async |mut agent| {
            // An instance need not be left clean, so neither waits for the other.
            let closed = timeout(Duration::from_secs(5), agent.close());
            let (costs, _) =
                tokio::join!(join_all(holds.into_iter().map(LaunchGuard::release)), closed);
            drop(keys);
            costs.into_iter().sum()
        }))
    }

    async fn spec(&self, instance_type: &str) -> Result<LaunchSpec, RigError> {
        let spec = self.aws.spec(&self.rig, instance_type).await?;
        match self.binary.architecture.filter(|ours| *ours != spec.architecture) {
            None => Ok(spec),
            Some(ours) => Err(RigError::Refused(format!(
                "{instance_type} is {0}, and the agent is built for {ours}. Set the rig's `agent` to a benchbot binary for {0}",
                spec.architecture
            ))),
        }
    }

    /// Tries all that can be tried without launching.
    pub async fn check(&self) -> Result<String, RigError> {
        let rig = &self.rig;
        let mut types = vec![rig.instance_type.as_str()];
        types.extend(rig.placement.then_some(rig.loader_instance_type.as_str()));
        types.dedup();
        let groups = match &rig.firewall {
            Firewall::Groups(groups) => &groups[..],
            Firewall::SshFrom(_) => &[],
        };
        let tags = &self.plan(&Claim::default(), rig.ttl, None).tags;
        let (user_data, mut allowed) = (&boot::script(rig, rig.ttl, ""), Vec::new());
        for name in types {
            let spec = &self.spec(name).await?;
            let order = InstanceRequest {
                rig,
                spec,
                tags,
                groups,
                user_data,
                placement: None,
                dry_run: true,
            };
            self.aws.launch(&order, 0).await?;
            allowed.push(format!("{name} from {}", spec.ami));
        }
        self.aws.instances().await?;
        Ok(format!(
            "permitted to launch {}. The quota, the capacity and the network are not tested until a job runs",
            allowed.join(" and ")
        ))
    }

    fn plan(&self, claim: &Claim, life: Duration, price_per_hour: Option<f64>) -> Launch {
        let now = self.shared.clock.now();
        Launch {
            tags: Tags {
                rig: self.name.clone(),
                job: Some(claim.job),
                launch: hex::encode(rand::random::<[u8; 12]>()),
                deadline: after(now, life),
            },
            began: now,
            price_per_hour,
            idle: claim.idle,
            stage: LaunchStage::Planned,
            held: true,
        }
    }

    /// The servers, then the loaders.
    fn admit(
        self: &Arc<Self>,
        claim: &Claim,
        machine_count: MachineCount,
        life: Duration,
    ) -> Result<Vec<LaunchGuard>, RigError> {
        let prices = [
            vec![self.rig.price_per_hour; machine_count.servers],
            vec![self.rig.loader_price_per_hour; machine_count.loaders],
        ];
        let launches: Vec<Launch> =
            prices.concat().into_iter().map(|price| self.plan(claim, life, price)).collect();
        let mut ledger = self.shared.ledger();
        ledger.admit(&self.rig, &launches)?;
        let hold = |launch: Launch| {
            let tags = launch.tags.clone();
            ledger.launches.insert(tags.launch.clone(), launch);
            LaunchGuard::new(self, tags)
        };
        Ok(launches.into_iter().map(hold).collect())
    }

    /// What the instances share is tagged as the first one's, and goes when that does.
    async fn launch_all(
        &self,
        holds: &[LaunchGuard],
        blueprints: &[&LaunchSpec],
        user_data: &str,
    ) -> Result<Vec<String>, RigError> {
        let (rig, first, several) = (&self.rig, &holds[0].tags, holds.len() > 1);
        let groups = &match &rig.firewall {
            Firewall::Groups(groups) => groups.clone(),
            Firewall::SshFrom(bot) => vec![
                self.aws
                    .create_group(blueprints[0], first, *bot, rig.ssh_port.get(), several)
                    .await?,
            ],
        };
        let placement = match several {
            true => Some(self.aws.create_placement(first).await?),
            false => None,
        };
        let (mut ids, mut subnets) = (Vec::new(), 0..rig.subnets.len());
        for (LaunchGuard { tags, .. }, spec) in holds.iter().zip(blueprints) {
            let order = InstanceRequest {
                rig,
                spec,
                tags,
                groups,
                placement: placement.as_deref(),
                user_data,
                dry_run: false,
            };
            let (id, subnet) = self.launch(&order, subnets).await?;
            tracing::info!(job = tags.job, instance = id, ami = spec.ami, "launched an instance");
            // A placement group lies in one zone.
            subnets = subnet..subnet + 1;
            ids.push(id);
        }
        Ok(ids)
    }

    /// Tries each of `subnets` in turn, but only after a definite refusal from the one before.
    async fn launch(
        &self,
        order: &InstanceRequest<'_>,
        subnets: Range<usize>,
    ) -> Result<(String, usize), RigError> {
        let (tags, mut subnet, mut full) = (order.tags, subnets.start, None);
        loop {
            // Stored first, so that a restart knows that there may be an instance.
            self.shared.record(&tags.launch, LaunchStage::Asked(self.shared.clock.now())).await?;
            match self.aws.launch(order, subnet).await {
                Ok(id) => {
                    let id = id.context("EC2 did not name the new instance")?;
                    self.shared.record(&tags.launch, LaunchStage::Made(id.clone())).await?;
                    return Ok((id, subnet));
                }
                Err(error) if error.kind == Kind::Unanswered => return Err(error.into()),
                Err(error)
                    if matches!(error.kind, Kind::NoCapacity | Kind::Unsupported)
                        && subnet + 1 < subnets.end =>
                {
                    full = full.or((error.kind == Kind::NoCapacity).then_some(error));
                    subnet += 1
                }
                Err(error) => {
                    self.shared.record(&tags.launch, LaunchStage::Planned).await?;
                    // A zone that is only full is worth waiting for.
                    return Err(full
                        .filter(|_| error.kind == Kind::Unsupported)
                        .unwrap_or(error)
                        .into());
                }
            }
        }
    }

    async fn reach(
        &self,
        id: &str,
        spec: &LaunchSpec,
        keys: &Path,
        root: bool,
    ) -> Result<Agent, RigError> {
        let login = timeout(BOOT_TIME, self.boot(id, keys)).await;
        let (login, is_public) = login.context("the instance did not finish booting")??;
        let explain = |error: RigError| match is_public || self.rig.private_address {
            true => error,
            false => error.reworded(|text| format!("{text}. {NO_PUBLIC_ADDRESS}")),
        };
        let mut agent = self.connect(&login, root).await.map_err(explain)?;
        agent.facts.kind = "ec2";
        agent.facts.instance_type = Some(spec.instance_type.clone());
        agent.facts.ami = Some(spec.ami.clone());
        Ok(agent)
    }

    /// Waits until the instance is ready. Its host keys come from EC2, never from the network.
    /// Also says whether it has a public address.
    async fn boot(&self, id: &str, keys: &Path) -> Result<(Login, bool), RigError> {
        let mut pauses = pauses();
        let (instance, host_keys) = loop {
            match self.look(id).await {
                Ok(Some(ready)) => break ready,
                // Throttling is no reason to give up an instance that is paid for.
                Ok(None) | Err(RigError::Wait { .. }) => {
                    sleep(pauses.next().unwrap_or_default()).await
                }
                Err(error) => return Err(error),
            }
        };
        let public = instance.public_address.filter(|_| !self.rig.private_address);
        let address = public.or(instance.private_address).context("the instance has no address")?;
        let known_hosts_file = keys.join(format!("{id}.known_hosts"));
        let lines: String = host_keys.iter().map(|key| format!("* {key}\n")).collect();
        tokio::fs::write(&known_hosts_file, lines).await?;
        let (user, port) = (Some(self.rig.user.clone()), self.rig.ssh_port.get());
        let login = Login {
            host: SshHost { user, name: address.to_string(), port },
            label: "the instance".to_owned(),
            identity_file: keys.join("key"),
            known_hosts_file,
        };
        Ok((login, public.is_some()))
    }

    async fn look(&self, id: &str) -> Result<Option<(Instance, Vec<String>)>, RigError> {
        let Some(instance) = self.aws.instance(id).await?.filter(|one| one.state != "pending")
        else {
            return Ok(None);
        };
        if instance.state != "running" {
            return Err(RigError::Failed(format!(
                "the instance is {} before its job began ({})",
                instance.state,
                instance.reason.as_deref().unwrap_or("EC2 gives no reason")
            )));
        }
        let console = self.aws.console(id).await?;
        match boot::read(&console) {
            Console::Booting => Ok(None),
            Console::HostKeys(keys) => Ok(Some((instance, keys))),
            Console::Failed => {
                let end =
                    &console[console.ceil_char_boundary(console.len().saturating_sub(8000))..];
                tracing::error!(instance = id, console = end, "an instance's boot script failed");
                let reason = "the instance's boot script or `setup` failed; the server's log has its console";
                Err(RigError::Failed(reason.to_owned()))
            }
        }
    }

    async fn connect(&self, login: &Login, root: bool) -> Result<Agent, RigError> {
        let mut session = self.session.clone();
        session.sandbox.take_if(|_| root);
        for pause in pauses().take(LOGIN_ATTEMPTS - 1) {
            match login.agent(&self.binary, &session).await {
                Err(RigError::Failed(_)) => sleep(pause).await,
                settled => return settled,
            }
        }
        login.agent(&self.binary, &session).await
    }
}

/// A key for one instance, in a folder of its own. EC2 keeps no key pair, so none can be left there.
async fn new_key(parent: &Path) -> Result<(TempDir, String)> {
    tokio::fs::create_dir_all(parent).await?;
    let folder = tempfile::tempdir_in(parent)?;
    let mut keygen = Command::new("ssh-keygen");
    keygen
        .args(["-q", "-t", "ed25519", "-N", "", "-C", "benchbot", "-f"])
        .arg(folder.path().join("key"));
    let done =
        keygen.output().await.context("cannot start `ssh-keygen`; install OpenSSH's client")?;
    ensure!(done.status.success(), "ssh-keygen: {}", String::from_utf8_lossy(&done.stderr));
    let public_key = tokio::fs::read_to_string(folder.path().join("key.pub")).await?;
    Ok((folder, public_key))
}
