//! The `ssh` rig: a pool of hosts, each with one job at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::task::TaskTracker;

use super::ssh::{Binary, Login};
use super::{Agent, Gauge, Lease, RigError};
use crate::agent::protocol::Session;
use crate::clock::{Clock, after};
use crate::config::MachineCount;
use crate::config::rig::SshRig;

/// How long a host that failed is left alone.
const REST: Duration = Duration::from_secs(30);

/// By `HOST:PORT`, and shared by all pools, as two rigs may list the same host.
#[derive(Default)]
pub struct Hosts(Mutex<HashMap<String, Host>>);

#[derive(Clone, Copy, Default)]
struct Host {
    busy: bool,
    /// When it may be tried again.
    down_until: Option<Timestamp>,
    /// Higher for a host that was taken more recently.
    turn: u64,
}

impl Hosts {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Host>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The `count` free hosts that have waited longest, for a job that needs `wanted` in all. Those
/// that are down get a job only when too few are up.
fn choose(hosts: &[Host], tried: &[usize], wanted: usize, count: usize) -> Option<Vec<usize>> {
    let too_few = hosts.iter().filter(|host| host.down_until.is_none()).count() < wanted;
    let usable = |host: &Host| !host.busy && (too_few || host.down_until.is_none());
    let mut free: Vec<usize> =
        (0..hosts.len()).filter(|at| !tried.contains(at) && usable(&hosts[*at])).collect();
    free.sort_by_key(|at| hosts[*at].turn);
    free.get(..count).map(Vec::from)
}

pub struct Pool {
    logins: Vec<Login>,
    binary: Binary,
    session: Session,
    hosts: Arc<Hosts>,
    clock: Arc<dyn Clock>,
}

/// Frees its host when dropped.
struct Taken {
    pool: Arc<Pool>,
    at: usize,
}

impl Taken {
    fn login(&self) -> &Login {
        &self.pool.logins[self.at]
    }

    fn found(&self, well: bool) {
        let down_until = (!well).then(|| after(self.pool.clock.now(), REST));
        self.update(|host| host.down_until = down_until);
    }

    fn update(&self, change: impl FnOnce(&mut Host)) {
        change(self.pool.hosts.lock().entry(self.login().host.to_string()).or_default());
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.update(|host| host.busy = false);
    }
}

impl Pool {
    pub fn new(
        rig: &SshRig,
        binary: Binary,
        session: Session,
        hosts: Arc<Hosts>,
        clock: Arc<dyn Clock>,
    ) -> Pool {
        let logins = rig.hosts.iter().zip(1..).map(|(host, number)| Login {
            host: host.clone(),
            label: format!("host {number}"),
            identity_file: rig.identity_file.clone(),
            known_hosts_file: rig.known_hosts_file.clone(),
        });
        Pool { logins: logins.collect(), binary, session, hosts, clock }
    }

    pub async fn acquire(
        self: &Arc<Self>,
        machine_count: MachineCount,
        tasks: &TaskTracker,
    ) -> Result<Lease, RigError> {
        let (wanted, listed) = (machine_count.servers + machine_count.loaders, self.logins.len());
        if wanted > listed {
            return Err(RigError::Refused(format!(
                "the suite needs {wanted} hosts, and the rig has {listed}. Add to the rig's `hosts`, or lower the suite's `servers` and `loaders`"
            )));
        }
        self.revive();
        let (mut tried, mut errors) = (Vec::new(), Vec::new());
        let (mut hosts, mut agents) = (Vec::new(), Vec::new());
        while agents.len() < wanted {
            // All at once, so that two jobs cannot each hold part of what both need.
            let Some(batch) =
                self.take(|hosts| choose(hosts, &tried, wanted, wanted - agents.len()))
            else {
                return Err(match listed - errors.len() < wanted {
                    true => RigError::of_all(&errors),
                    false => RigError::Wait {
                        reason: "the rig's working hosts are busy, and the others cannot be used"
                            .to_owned(),
                        retry_after: Duration::from_secs(5),
                    },
                });
            };
            for taken in batch {
                tried.push(taken.at);
                let started = taken.login().agent(&self.binary, &self.session).await;
                taken.found(started.is_ok());
                match started {
                    Ok(mut agent) => {
                        agent.facts.kind = "ssh";
                        agents.push(agent);
                        hosts.push(taken);
                    }
                    Err(error) => errors.push(error),
                }
            }
        }
        Ok(Lease::new(
            Agent::lead(agents, machine_count.servers)?,
            tasks,
            async move |mut agent| {
                agent.close().await;
                let troubled =
                    [agent.troubled].into_iter().chain(agent.peers.all().map(|peer| peer.troubled));
                hosts.iter().zip(troubled).for_each(|(host, troubled)| host.found(!troubled));
                None
            },
        ))
    }

    /// Tries again the hosts that have rested, in the background so that no job waits on a dead one.
    pub fn revive(self: &Arc<Self>) {
        let now = self.clock.now();
        let rested = |host: &Host| !host.busy && host.down_until.is_some_and(|until| until <= now);
        // With every host down, it is the next job that tries them.
        let due = |hosts: &[Host]| {
            let some_up = hosts.iter().any(|host| host.down_until.is_none());
            some_up.then(|| (0..hosts.len()).filter(|at| rested(&hosts[*at])).collect())
        };
        for taken in self.take(due).unwrap_or_default() {
            tokio::spawn(async move {
                let Pool { binary, session, .. } = &*taken.pool;
                let mut started = taken.login().agent(binary, session).await;
                if let Ok(agent) = &mut started {
                    agent.close().await;
                }
                taken.found(started.is_ok());
            });
        }
    }

    /// Fails if any host does.
    pub async fn check(&self) -> Result<String, RigError> {
        let check = async |login: &Login| {
            let line = login.agent(&self.binary, &self.session).await?.check().await;
            let named = |text: &str| format!("{}: {text}", login.label);
            line.map(|line| named(&line)).map_err(|error| error.reworded(named))
        };
        let results = futures::future::join_all(self.logins.iter().map(check)).await;
        let errors: Vec<RigError> =
            results.iter().filter_map(|result| result.clone().err()).collect();
        if !errors.is_empty() {
            return Err(RigError::of_all(&errors));
        }
        Ok(results.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }

    /// At least one, so that a job finds out whether a host has come back.
    pub fn slots(&self) -> usize {
        (self.logins.len() - self.gauge().hosts_down).max(1)
    }

    pub fn gauge(&self) -> Gauge {
        let hosts = self.view(&self.hosts.lock());
        let (down, up): (Vec<Host>, _) =
            hosts.into_iter().partition(|host| host.down_until.is_some());
        Gauge {
            live: up.iter().filter(|host| host.busy).count(),
            hosts_down: down.len(),
            ..Gauge::default()
        }
    }

    fn take(
        self: &Arc<Self>,
        choose: impl Fn(&[Host]) -> Option<Vec<usize>>,
    ) -> Option<Vec<Taken>> {
        let mut hosts = self.hosts.lock();
        let chosen = choose(&self.view(&hosts))?;
        let turn = hosts.values().map(|host| host.turn).max().unwrap_or_default() + 1;
        let take = |at: usize| {
            let host = hosts.entry(self.logins[at].host.to_string()).or_default();
            (host.busy, host.turn) = (true, turn);
            Taken { pool: self.clone(), at }
        };
        Some(chosen.into_iter().map(take).collect())
    }

    fn view(&self, hosts: &HashMap<String, Host>) -> Vec<Host> {
        let state = |login: &Login| hosts.get(&login.host.to_string()).copied().unwrap_or_default();
        self.logins.iter().map(state).collect()
    }
}
