//! The operator's `[rigs.NAME]` table.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use ipnet::Ipv4Net;
use serde::Deserialize;

mod table;

/// Call [`Rig::anchor`] after parsing.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "table::Table")]
pub struct Rig {
    pub kind: RigKind,
    pub mounts: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub allow_networks: Vec<Ipv4Net>,
    pub max_memory: Option<ByteSize>,
    pub max_processes: NonZeroU64,
    pub max_log: ByteSize,
    /// Zero turns the build cache off.
    pub cache_size: ByteSize,
    /// Gives each server and loader a machine, and a load test the machines' own network.
    pub spread_load: bool,
}

#[derive(Clone, Debug)]
pub enum RigKind {
    Local { slots: NonZeroUsize },
    Ssh(SshRig),
    Ec2(Box<Ec2Rig>),
}

#[derive(Clone, Debug)]
pub struct SshRig {
    pub hosts: Vec<SshHost>,
    pub identity_file: PathBuf,
    pub known_hosts_file: PathBuf,
    pub remote: Remote,
}

/// What the `ssh` and `ec2` rigs share.
#[derive(Clone, Debug)]
pub struct Remote {
    /// The binary to upload, where the server's own would not run.
    pub agent: Option<PathBuf>,
    /// On the rig. A relative one starts at the login's home.
    pub work_dir: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Ec2Rig {
    pub region: String,
    pub instance_type: String,
    pub ami: Option<String>,
    pub subnets: Vec<String>,
    pub firewall: Firewall,
    pub ssh_port: NonZeroU16,
    pub user: String,
    pub endpoint_url: Option<String>,
    pub ttl: Duration,
    pub max_ttl: Duration,
    pub setup: Option<String>,
    pub disk_size: ByteSize,
    pub max_instances: NonZeroUsize,
    pub price_per_hour: Option<f64>,
    pub daily_budget: Option<f64>,
    /// The part of a day's spend that idle work may have.
    pub idle_budget: Option<f64>,
    /// Whether a load test's instances get a placement group, which they do when it is spread.
    pub placement: bool,
    pub loader_instance_type: String,
    pub loader_price_per_hour: Option<f64>,
    pub allow_burstable: bool,
    pub allow_root: bool,
    pub private_address: bool,
    pub remote: Remote,
}

#[derive(Clone, Debug)]
pub enum Firewall {
    /// Each instance gets a group that admits SSH from here only.
    SshFrom(Ipv4Net),
    Groups(Vec<String>),
}

impl Rig {
    /// A local rig with every default.
    pub fn local() -> Rig {
        table::Table::default().with_kind(RigKind::Local { slots: NonZeroUsize::MIN })
    }

    /// Makes the paths on the server absolute, starting from the config file's `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        let paths: Vec<&mut PathBuf> = match &mut self.kind {
            RigKind::Local { .. } => self.mounts.iter_mut().collect(),
            RigKind::Ssh(ssh) => [&mut ssh.identity_file, &mut ssh.known_hosts_file]
                .into_iter()
                .chain(&mut ssh.remote.agent)
                .collect(),
            RigKind::Ec2(ec2) => ec2.remote.agent.iter_mut().collect(),
        };
        for path in paths {
            *path = folder.join(&path);
        }
    }

    pub fn takes_idle_work(&self) -> bool {
        !matches!(&self.kind, RigKind::Ec2(ec2) if ec2.idle_budget.is_none())
    }

    /// Whether a suite may ask for `root = true` here.
    pub fn allows_root(&self) -> bool {
        matches!(&self.kind, RigKind::Ec2(ec2) if ec2.allow_root)
    }
}

/// `[USER@]HOST[:PORT]`, with an IPv6 address in brackets.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct SshHost {
    pub user: Option<String>,
    pub name: String,
    pub port: u16,
}

impl TryFrom<String> for SshHost {
    type Error = String;

    fn try_from(text: String) -> Result<SshHost, String> {
        let wrong = || format!("{text:?} is not of the form \"user@host:port\"");
        let url = url::Url::parse(&format!("ssh://{}", text.trim())).map_err(|_| wrong())?;
        let name = url.host_str().ok_or_else(wrong)?.trim_matches(['[', ']']);
        let extras = url.password().or(url.query()).or(url.fragment());
        if name.starts_with('-') || extras.is_some() || !url.path().is_empty() {
            return Err(wrong());
        }
        let user = percent_encoding::percent_decode_str(url.username()).decode_utf8_lossy();
        Ok(SshHost {
            user: (!user.is_empty()).then(|| user.into_owned()),
            name: name.to_ascii_lowercase(),
            port: url.port().unwrap_or(22),
        })
    }
}

impl std::fmt::Display for SshHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}
