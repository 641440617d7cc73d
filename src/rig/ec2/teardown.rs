//! Ending instances. A release, a cancel, a failure and a restart all lead to the same pass.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::ledger::{Launch, LaunchStage};
use super::{Fleet, Tags};

/// How long a result, or the server's tick, waits on a pass. The pass itself goes on.
const PATIENCE: Duration = Duration::from_secs(10);
/// The seconds between passes that leave something to do. After these it is up to the sweep.
const RETRIES: [u64; 8] = [1, 1, 2, 4, 8, 15, 15, 15];

#[derive(Default)]
pub struct Cleanup {
    one_at_a_time: Mutex<()>,
    /// Counts the calls to tidy up. Only the latest goes on retrying.
    calls: AtomicU64,
    survivors: AtomicUsize,
}

impl Cleanup {
    /// The instances that the last pass failed to end.
    pub fn survivors(&self) -> usize {
        self.survivors.load(Ordering::Relaxed)
    }
}

/// Keeps a launch from being torn down, until it is dropped.
pub struct LaunchGuard {
    fleet: Option<Arc<Fleet>>,
    pub tags: Tags,
}

impl LaunchGuard {
    pub fn new(fleet: &Arc<Fleet>, tags: Tags) -> LaunchGuard {
        LaunchGuard { fleet: Some(fleet.clone()), tags }
    }

    /// Gives the cost, whether or not the instance could be ended.
    pub async fn release(mut self) -> Option<f64> {
        let shared = self.fleet.as_ref()?.shared.clone();
        let cost = shared.ledger().launches.get(&self.tags.launch)?.cost(shared.clock.now());
        timeout(PATIENCE, self.let_go()?).await.ok();
        cost
    }

    fn let_go(&mut self) -> Option<JoinHandle<()>> {
        let fleet = self.fleet.take()?;
        fleet.shared.ledger().launches.get_mut(&self.tags.launch)?.held = false;
        Some(fleet.tidy())
    }
}

impl Drop for LaunchGuard {
    fn drop(&mut self) {
        self.let_go();
    }
}

impl Fleet {
    pub async fn sweep(self: &Arc<Self>) {
        self.shared.ledger().knows_all_jobs = true;
        timeout(PATIENCE, self.tidy()).await.ok();
    }

    /// Starts a pass, and more after it while anything is left. The handle ends with the first.
    fn tidy(self: &Arc<Self>) -> JoinHandle<()> {
        let (fleet, stopped) = (self.clone(), self.shared.stopped.clone());
        let call = self.cleanup.calls.fetch_add(1, Ordering::Relaxed) + 1;
        self.shared.teardowns.spawn(async move {
            if stopped.run_until_cancelled(fleet.pass()).await == Some(false) {
                tokio::spawn(stopped.run_until_cancelled_owned(fleet.retry(call)));
            }
        })
    }

    async fn retry(self: Arc<Self>, call: u64) {
        for seconds in RETRIES {
            sleep(Duration::from_secs(seconds)).await;
            if self.cleanup.calls.load(Ordering::Relaxed) != call || self.pass().await {
                return;
            }
        }
    }

    /// Whether nothing unwanted is left.
    async fn pass(&self) -> bool {
        let _turn = self.cleanup.one_at_a_time.lock().await;
        let done = async { anyhow::Ok(self.end_instances().await? & self.delete_groups().await?) };
        done.await.unwrap_or_else(|error| {
            tracing::warn!(rig = self.name, "teardown will be retried: {error:#}");
            false
        })
    }

    async fn end_instances(&self) -> Result<bool> {
        // Only a launch that was let go before the listing can be judged by it.
        let let_go = self.launches(|launch| launch.is_open() && !launch.held);
        let listed = self.aws.instances().await;
        let now = self.shared.clock.now();
        // Even with no listing, those that are known by id can be ended.
        let known = listed.as_deref().unwrap_or_default();
        let doomed = self.shared.ledger().doomed(&self.name, known, now);
        let ended = self.terminate(doomed).await;
        let mut all_closed = true;
        for launch in let_go {
            let id = &launch.tags.launch;
            let unlisted = listed.is_ok() && known.iter().all(|one| one.tags.launch != *id);
            let end = launch.end_if_unlisted(now).filter(|_| unlisted);
            match end.or((ended.get(id) == Some(&true)).then_some(now)) {
                _ if launch.stage == LaunchStage::Planned => self.shared.end(id, now).await,
                Some(end) => self.shared.end(id, end).await,
                None => all_closed = false,
            }
        }
        for old in self.launches(|launch| !launch.is_of_today(now)) {
            self.shared.forget(&old.tags.launch).await;
        }
        listed?;
        Ok(all_closed && self.cleanup.survivors() == 0)
    }

    /// For each launch, whether all of its instances have been ended.
    async fn terminate(&self, doomed: BTreeMap<String, String>) -> HashMap<String, bool> {
        let (mut launches, mut survivors) = (HashMap::new(), 0);
        for (instance, launch) in doomed {
            let ended = matches!(self.aws.terminate(&instance).await, Ok(true));
            tracing::info!(instance, ended, "terminating an instance");
            survivors += usize::from(!ended);
            *launches.entry(launch).or_insert(true) &= ended;
        }
        self.cleanup.survivors.store(survivors, Ordering::Relaxed);
        launches
    }

    async fn delete_groups(&self) -> Result<bool> {
        let mut all_gone = true;
        for group in self.aws.groups().await? {
            if self.shared.ledger().is_unwanted(&group.tags, self.shared.clock.now()) {
                all_gone &= self.aws.delete_group(&group).await.unwrap_or(false);
            }
        }
        Ok(all_gone)
    }

    fn launches(&self, wanted: impl Fn(&Launch) -> bool) -> Vec<Launch> {
        self.shared.ledger().of(&self.name).filter(|launch| wanted(launch)).cloned().collect()
    }
}
