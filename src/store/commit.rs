//! Commits that arrive together share one write and one wait for the disk.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;

use super::{Batch, Store};
use crate::sync::lock;

#[derive(Default)]
pub struct CommitQueue {
    waiting: Mutex<Vec<PendingCommit>>,
    /// Held while a group is written.
    turn: tokio::sync::Mutex<()>,
}

struct PendingCommit {
    batch: Batch,
    unless: Vec<String>,
    landed: oneshot::Sender<Result<bool>>,
}

impl Store {
    /// False if one of the keys in `unless` exists. Once begun, it lands even if it is dropped.
    pub(super) async fn commit_unless(&self, batch: Batch, unless: Vec<String>) -> Result<bool> {
        let (landed, answer) = oneshot::channel();
        {
            let mut waiting = lock(&self.commits.waiting);
            if waiting.is_empty() {
                tokio::spawn(self.clone().commit_next_group());
            }
            waiting.push(PendingCommit { batch, unless, landed });
        }
        answer.await?
    }

    async fn commit_next_group(self) {
        let queue = self.commits.clone();
        let _turn = queue.turn.lock().await;
        // On a thread of its own: sled's `flush_async` hangs under concurrent callers (its issue 1308).
        let committing = tokio::task::spawn_blocking(move || {
            let mut group = std::mem::take(&mut *lock(&self.commits.waiting));
            let written = self.write_group(&mut group);
            // Whoever is answered may close the store and open it again at once.
            drop(self);
            for (place, commit) in group.into_iter().enumerate() {
                let landed = written.as_ref().map(|landed| landed[place]);
                _ = commit.landed.send(landed.map_err(|error| anyhow!("{error:#}")));
            }
        });
        _ = committing.await;
    }

    /// Says of each commit whether it was written.
    fn write_group(&self, group: &mut [PendingCommit]) -> Result<Vec<bool>> {
        let (mut records, mut landed) = (BTreeMap::new(), Vec::new());
        for commit in group {
            let mut is_new = true;
            for key in &commit.unless {
                is_new = is_new && !records.contains_key(key) && self.db.get(key)?.is_none();
            }
            if is_new {
                records.extend(std::mem::take(&mut commit.batch.0));
            }
            landed.push(is_new);
        }
        if !records.is_empty() {
            self.check_room()?;
            self.db.write(records)?;
        }
        self.db.flush()?;
        Ok(landed)
    }
}
