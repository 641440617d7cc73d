//! Writes that land together, after which whatever they put in the inbox or the outbox is woken.

use std::collections::BTreeSet;

use anyhow::Result;

use super::app::App;
use super::scheduler::{Scheduler, Work};
use crate::bot::ids::OwnerId;
use crate::store::Batch;
use crate::store::items::{InboxItem, OutboxAction, OutboxItem};
use crate::store::tables::{INBOX, OUTBOX, SEEN, queue_key};

pub struct Transaction<'a> {
    pub batch: Batch,
    /// Someone waits for what it leads to.
    pub is_awaited: bool,
    app: &'a App,
    work: BTreeSet<Work>,
}

impl<'a> Transaction<'a> {
    pub fn new(app: &'a App) -> Self {
        Transaction { batch: Batch::default(), is_awaited: false, app, work: BTreeSet::new() }
    }

    pub fn add_to_inbox(&mut self, item: InboxItem) -> Result<()> {
        self.work.insert(Work::of(&item));
        self.batch.put(&INBOX, &queue_key(item.owner, self.app.store.next_number()), &item)
    }

    pub fn add_to_outbox(&mut self, owner: OwnerId, action: OutboxAction) -> Result<()> {
        self.work.insert(Work::Outbox(owner));
        let key = queue_key(owner, self.app.store.next_number());
        self.batch.put(&OUTBOX, &key, &OutboxItem { owner, action })
    }

    /// Not flushed: a crash loses it together with all that follows, and each act outside flushes
    /// first. `applied` runs before any work is woken.
    pub async fn apply(self, applied: impl FnOnce()) -> Result<()> {
        self.app.store.apply(self.batch).await?;
        applied();
        wake(self.app, self.work, self.is_awaited);
        Ok(())
    }

    /// On disk, unless one of `marks` was seen before. Says whether it was written.
    pub async fn commit_once(self, marks: &[String]) -> Result<bool> {
        let is_new = self.app.store.commit_once(self.batch, &SEEN, marks, &self.app.now()).await?;
        wake(self.app, self.work, self.is_awaited);
        Ok(is_new)
    }

    pub async fn commit(self) -> Result<()> {
        self.commit_once(&[]).await.map(drop)
    }
}

fn wake(app: &App, work: BTreeSet<Work>, is_awaited: bool) {
    let wake = if is_awaited { Scheduler::wake_first } else { Scheduler::wake };
    work.into_iter().for_each(|work| wake(&app.scheduler, work));
}
