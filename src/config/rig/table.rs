//! A rig's table as it is written: flat, so that a mistake keeps its line and gets a suggestion.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use ipnet::Ipv4Net;
use serde::Deserialize;

use super::{Ec2Rig, Firewall, Remote, Rig, RigKind, SshHost, SshRig};
use crate::config::mistake::require;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Local,
    Ssh,
    Ec2,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    kind: Kind,
    #[serde(default)]
    mounts: Vec<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    allow_networks: Vec<Ipv4Net>,
    max_memory: Option<ByteSize>,
    max_processes: Option<NonZeroU64>,
    max_log: Option<ByteSize>,
    cache_size: Option<ByteSize>,
    slots: Option<NonZeroUsize>,
    hosts: Option<Vec<SshHost>>,
    identity_file: Option<PathBuf>,
    known_hosts_file: Option<PathBuf>,
    agent: Option<PathBuf>,
    work_dir: Option<PathBuf>,
    region: Option<String>,
    instance_type: Option<String>,
    ami: Option<String>,
    subnets: Option<Vec<String>>,
    ssh_from: Option<Ipv4Net>,
    security_groups: Option<Vec<String>>,
    ssh_port: Option<NonZeroU16>,
    user: Option<String>,
    endpoint_url: Option<String>,
    ttl: Option<Span>,
    max_ttl: Option<Span>,
    setup: Option<String>,
    disk_size: Option<ByteSize>,
    max_instances: Option<NonZeroUsize>,
    price_per_hour: Option<f64>,
    daily_budget: Option<f64>,
    idle_budget: Option<f64>,
    loader_instance_type: Option<String>,
    loader_price_per_hour: Option<f64>,
    spread_load: Option<bool>,
    allow_burstable: Option<bool>,
    allow_root: Option<bool>,
    private_address: Option<bool>,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Span(#[serde(with = "crate::config::values::duration")] Duration);

impl TryFrom<Table> for Rig {
    type Error = String;

    fn try_from(mut table: Table) -> Result<Rig, String> {
        let kind = match table.kind {
            Kind::Local => {
                RigKind::Local { slots: table.slots.take().unwrap_or(NonZeroUsize::MIN) }
            }
            Kind::Ssh => RigKind::Ssh(table.take_ssh()?),
            Kind::Ec2 => RigKind::Ec2(Box::new(table.take_ec2()?)),
        };
        if let Some(key) = table.left_over() {
            return Err(format!(
                "`{key}` does not apply to this `kind` of rig; remove it, or change `kind`"
            ));
        }
        let is_local = table.kind == Kind::Local;
        let advice =
            "`spread_load` needs a rig with several machines; remove it from this local rig";
        require(!is_local || table.spread_load.is_none(), advice)?;
        let advice = "`mounts` are paths on the rig, so they must start with `/`";
        require(is_local || table.mounts.iter().all(|path| path.is_absolute()), advice)?;
        let advice = "`allow_networks` cannot open the host's loopback; \
            let the service listen on another of the host's addresses and list that";
        require(!table.allow_networks.iter().any(|range| range.addr().is_loopback()), advice)?;
        Ok(table.with_kind(kind))
    }
}

fn required<T>(value: &mut Option<T>, key: &str) -> Result<T, String> {
    value.take().ok_or(format!("this rig needs `{key}`"))
}

impl Table {
    pub fn with_kind(self, kind: RigKind) -> Rig {
        const PROCESSES: NonZeroU64 = NonZeroU64::new(2048).unwrap();
        Rig {
            kind,
            mounts: self.mounts,
            env: self.env,
            allow_networks: self.allow_networks,
            max_memory: self.max_memory,
            max_processes: self.max_processes.unwrap_or(PROCESSES),
            max_log: self.max_log.unwrap_or(ByteSize::mib(4)),
            spread_load: self.spread_load.unwrap_or_default(),
            cache_size: self.cache_size.unwrap_or(ByteSize::gib(10)),
        }
    }

    fn take_remote(&mut self) -> Remote {
        Remote {
            agent: self.agent.take(),
            work_dir: self.work_dir.take().unwrap_or(".cache/benchbot".into()),
        }
    }

    fn take_ssh(&mut self) -> Result<SshRig, String> {
        let hosts = required(&mut self.hosts, "hosts")?;
        require(!hosts.is_empty(), "`hosts` is empty; list at least one")?;
        Ok(SshRig {
            hosts,
            identity_file: required(&mut self.identity_file, "identity_file")?,
            known_hosts_file: required(&mut self.known_hosts_file, "known_hosts_file")?,
            remote: self.take_remote(),
        })
    }

    fn take_ec2(&mut self) -> Result<Ec2Rig, String> {
        const SSH: NonZeroU16 = NonZeroU16::new(22).unwrap();
        const INSTANCES: NonZeroUsize = NonZeroUsize::new(2).unwrap();
        let ttl = self.ttl.take().map_or(Duration::from_hours(1), |ttl| ttl.0);
        let instance_type = required(&mut self.instance_type, "instance_type")?;
        let same_type = self.loader_instance_type.is_none();
        let rig = Ec2Rig {
            loader_instance_type: self.loader_instance_type.take().unwrap_or(instance_type.clone()),
            loader_price_per_hour: self
                .loader_price_per_hour
                .take()
                .or(self.price_per_hour.filter(|_| same_type)),
            idle_budget: self.idle_budget.take(),
            placement: self.spread_load.unwrap_or_default(),
            region: required(&mut self.region, "region")?,
            instance_type,
            ami: self.ami.take(),
            subnets: self.subnets.take().unwrap_or_default(),
            firewall: self.take_firewall()?,
            ssh_port: self.ssh_port.take().unwrap_or(SSH),
            user: self.user.take().unwrap_or("root".into()),
            endpoint_url: self.endpoint_url.take(),
            ttl,
            max_ttl: self.max_ttl.take().map_or(ttl, |most| most.0),
            setup: self.setup.take(),
            disk_size: self.disk_size.take().unwrap_or(ByteSize::gib(40)),
            max_instances: self.max_instances.take().unwrap_or(INSTANCES),
            price_per_hour: self.price_per_hour.take(),
            daily_budget: self.daily_budget.take(),
            allow_burstable: self.allow_burstable.take().unwrap_or_default(),
            allow_root: self.allow_root.take().unwrap_or_default(),
            private_address: self.private_address.take().unwrap_or_default(),
            remote: self.take_remote(),
        };
        check_ec2(&rig).map(|()| rig)
    }

    fn take_firewall(&mut self) -> Result<Firewall, String> {
        match (self.ssh_from.take(), self.security_groups.take()) {
            (Some(range), None) if range.prefix_len() == 0 => Err(
                "`ssh_from` would admit everyone; give the bot's address, as \"203.0.113.7/32\""
                    .into(),
            ),
            (Some(range), None) => Ok(Firewall::SshFrom(range.trunc())),
            (None, Some(groups)) if !groups.is_empty() => Ok(Firewall::Groups(groups)),
            _ => Err("this rig needs either `ssh_from` or `security_groups`".into()),
        }
    }

    /// A key that the rig's kind did not take.
    fn left_over(&self) -> Option<&'static str> {
        macro_rules! first_set {
            ($($key:ident)*) => { None$(.or(self.$key.as_ref().map(|_| stringify!($key))))* };
        }
        first_set!(
            slots hosts identity_file known_hosts_file agent work_dir region instance_type ami
            subnets ssh_from security_groups ssh_port user endpoint_url ttl max_ttl setup
            disk_size max_instances price_per_hour daily_budget allow_burstable allow_root
            private_address idle_budget loader_instance_type loader_price_per_hour
        )
    }
}

fn check_ec2(rig: &Ec2Rig) -> Result<(), String> {
    let amounts =
        [rig.price_per_hour, rig.loader_price_per_hour, rig.daily_budget, rig.idle_budget];
    let are_valid = amounts.iter().flatten().all(|amount| amount.is_finite() && *amount >= 0.0);
    require(are_valid, "prices and budgets must be zero or more")?;
    let advice = "a budget needs `price_per_hour`, from which benchbot works out what a job costs";
    require(
        rig.daily_budget.or(rig.idle_budget).is_none() || rig.price_per_hour.is_some(),
        advice,
    )?;
    let advice = "give both `price_per_hour` and `loader_price_per_hour`, or neither";
    require(rig.price_per_hour.is_some() == rig.loader_price_per_hour.is_some(), advice)?;
    require(rig.ttl >= Duration::from_mins(1), "`ttl` must be a minute or more")?;
    require(rig.max_ttl >= rig.ttl, "`max_ttl` is shorter than `ttl`; raise it, or lower `ttl`")?;
    let advice =
        "`allow_root` needs benchbot to log in as root; remove `user`, whose default is root";
    require(!rig.allow_root || rig.user == "root", advice)
}
