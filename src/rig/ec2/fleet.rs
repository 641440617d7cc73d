//! One `ec2` rig's state, and the ledger that all of them share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::aws::Aws;
use super::boot;
use super::ledger::{Launch, LaunchStage, Ledger, spend};
use super::teardown::Cleanup;
use crate::agent::protocol::Session;
use crate::clock::Clock;
use crate::config::rig::Ec2Rig;
use crate::rig::ssh::Binary;
use crate::rig::{Gauge, Setup};

/// Where launches are recorded, so that a restart knows of every instance.
pub trait LaunchStore: Send + Sync {
    fn launches(&self) -> Result<BTreeMap<String, Launch>>;
    /// Ends once it is on disk. None removes it.
    fn save_launch<'a>(&'a self, id: &'a str, launch: Option<Launch>) -> BoxFuture<'a, Result<()>>;
}

/// Rigs in one region list each other's instances, so they share one ledger.
pub struct SharedLedger {
    ledger: Mutex<Ledger>,
    store: Option<Arc<dyn LaunchStore>>,
    pub clock: Arc<dyn Clock>,
    /// Holds a folder with each launch's SSH key.
    pub keys: PathBuf,
    pub teardowns: TaskTracker,
    pub stopped: CancellationToken,
}

impl SharedLedger {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the new stage is stored. It is remembered even if it cannot be.
    pub async fn record(&self, id: &str, stage: LaunchStage) -> Result<()> {
        let launch = self.ledger().launches.get_mut(id).map(|launch| {
            launch.advance(stage);
            launch.clone()
        });
        match (&self.store, launch) {
            (Some(store), Some(launch)) => store.save_launch(id, Some(launch)).await,
            _ => Ok(()),
        }
    }

    // Should these two not be stored, as on a full disk, the next start merely ends it again.

    pub async fn end(&self, id: &str, at: Timestamp) {
        self.record(id, LaunchStage::Ended(at)).await.ok();
    }

    pub async fn forget(&self, id: &str) {
        self.ledger().launches.remove(id);
        if let Some(store) = &self.store {
            store.save_launch(id, None).await.ok();
        }
    }
}

/// Dropping it stops the retrying of teardowns, which the next start takes up again.
pub struct Fleets {
    shared: Arc<SharedLedger>,
    app_id: u64,
    _stop: DropGuard,
}

pub struct Fleet {
    pub(super) name: String,
    pub(super) rig: Ec2Rig,
    pub(super) aws: Aws,
    pub(super) shared: Arc<SharedLedger>,
    pub(super) binary: Binary,
    pub(super) session: Session,
    pub(super) cleanup: Cleanup,
}

impl Fleets {
    pub fn open(setup: &Setup, teardowns: &TaskTracker) -> Result<Fleets> {
        let keys = setup.data_dir.join("instance-keys");
        // Whatever these opened is about to be terminated.
        std::fs::remove_dir_all(&keys).ok();
        let launches =
            setup.launches.as_ref().map_or(Ok(BTreeMap::new()), |store| store.launches())?;
        let stopped = CancellationToken::new();
        let shared = SharedLedger {
            ledger: Mutex::new(Ledger { launches, ..Ledger::default() }),
            store: setup.launches.clone(),
            clock: setup.clock.clone(),
            teardowns: teardowns.clone(),
            stopped: stopped.clone(),
            keys,
        };
        Ok(Fleets { shared: shared.into(), app_id: setup.app_id, _stop: stopped.drop_guard() })
    }

    pub async fn fleet(
        &self,
        name: &str,
        rig: &Ec2Rig,
        binary: Binary,
        session: Session,
    ) -> Result<Arc<Fleet>> {
        let size = boot::script(rig, rig.max_ttl, &"k".repeat(100)).len();
        let excess = size.saturating_sub(boot::MAX_BYTES);
        ensure!(
            excess == 0,
            "`setup` is {excess} bytes too long for EC2's user data; shorten it, or have it download a script"
        );
        Ok(Arc::new(Fleet {
            name: name.to_owned(),
            rig: rig.clone(),
            aws: Aws::new(rig, self.app_id).await,
            shared: self.shared.clone(),
            cleanup: Cleanup::default(),
            binary,
            session,
        }))
    }
}

impl Fleet {
    pub fn slots(&self) -> usize {
        self.rig.max_instances.get()
    }

    pub fn gauge(&self) -> Gauge {
        let (ledger, now) = (self.shared.ledger(), self.shared.clock.now());
        let open = ledger.of(&self.name).filter(|launch| launch.is_open());
        Gauge {
            live: open.filter(|launch| launch.stage != LaunchStage::Planned).count(),
            failed_teardowns: self.cleanup.survivors(),
            spent_today: spend(ledger.of(&self.name), now, |_| now),
            ..Gauge::default()
        }
    }
}
