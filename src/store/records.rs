//! One sorted map on disk: recent writes in sled, laid over an archive of everything older.
//!
//! sled's start and its memory grow with what it holds, so records move on to the archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::archive::{Archive, Record};
use super::overlay::overlay;
use crate::files::remove_drafts;
use crate::sync::lock;

pub const ARCHIVE: &str = "archive";
const CACHE_BYTES: u64 = 2 << 20;

pub struct Records {
    pub folder: PathBuf,
    /// Cancelled when a write fails, after which sled works only once it is opened again.
    pub broken: CancellationToken,
    recent: sled::Db,
    recent_file: File,
    archive: Mutex<Arc<Archive>>,
    /// Held for each write. True while another archive than ours may have any key.
    writing: Mutex<bool>,
    archiving: Mutex<()>,
}

impl Records {
    pub fn open(folder: PathBuf) -> Result<Records> {
        let recent = open_sled(&folder).with_context(|| {
            let folder = folder.display();
            format!("cannot open {folder}; is another benchbot using it, or the disk full?")
        })?;
        remove_drafts(&folder)?;
        Ok(Records {
            archive: Arc::new(Archive::open(&folder.join(ARCHIVE))?).into(),
            recent_file: File::open(folder.join("db"))?,
            recent,
            folder,
            broken: CancellationToken::new(),
            writing: Mutex::default(),
            archiving: Mutex::default(),
        })
    }

    fn archive(&self) -> Arc<Archive> {
        lock(&self.archive).clone()
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        // In this order, since a record leaves sled only when the archive has it.
        match self.watch(self.recent.get(key))? {
            Some(value) => Ok((!value.is_empty()).then(|| value.to_vec())),
            None => self.archive().get(key),
        }
    }

    pub fn range(
        &self,
        keys: Range<String>,
    ) -> impl DoubleEndedIterator<Item = Result<Record>> + use<> {
        let older = self.archive().range(&keys);
        overlay(self.recent.range(keys).map(record), older)
    }

    /// Every record as of one instant. Writes wait only while the recent ones are read.
    pub fn snapshot(&self) -> impl Iterator<Item = Result<Record>> + use<> {
        let _paused = lock(&self.writing);
        let older = self.archive().range(&starting_with(String::new()));
        let newer: Vec<_> = self.recent.iter().map(record).collect();
        overlay(newer.into_iter(), older)
    }

    /// All or nothing. An empty value removes its key.
    pub fn write(&self, records: BTreeMap<String, Vec<u8>>) -> Result<()> {
        let archiving = lock(&self.writing);
        let mut batch = sled::Batch::default();
        for (key, value) in records {
            if value.is_empty() && !*archiving && self.archive().get(&key)?.is_none() {
                batch.remove(key.as_bytes());
            } else {
                batch.insert(key.as_bytes(), value);
            }
        }
        self.watch(self.recent.apply_batch(batch))
    }

    /// sled's own flush survives `kill -9`, but not a loss of power.
    pub fn flush(&self) -> Result<()> {
        self.watch(self.recent.flush())?;
        self.watch(self.recent_file.sync_data().map_err(Into::into))
    }

    pub fn has_more_recent_than(&self, count: usize) -> bool {
        self.recent.iter().nth(count).is_some()
    }

    /// Reads and writes go on meanwhile, and a crash at any point changes no record.
    pub fn move_to_archive(&self) -> Result<()> {
        let _alone = lock(&self.archiving);
        *lock(&self.writing) = true;
        let old = self.replace_archive()?;
        // A scan that began on the old archive still needs what is in sled.
        while Arc::strong_count(&old) > 1 {
            std::thread::sleep(Duration::from_millis(10));
        }
        *lock(&self.writing) = false;
        let archive = self.archive();
        for entry in self.recent.iter().map(record) {
            let (key, value) = entry?;
            if archive.get(&key)?.unwrap_or_default() == value {
                // A value that has changed since stays where it is.
                let swapped = self.recent.compare_and_swap(key, Some(value), None::<&[u8]>);
                _ = self.watch(swapped)?;
            }
        }
        self.flush()
    }

    /// Gives the old one.
    fn replace_archive(&self) -> Result<Arc<Archive>> {
        let (path, records) = (self.folder.join(ARCHIVE), self.snapshot());
        // The archive must never be ahead of what sled would recover.
        self.flush()?;
        Archive::write(&path, records)?;
        let new = Archive::open(&path)?;
        Ok(std::mem::replace(&mut *lock(&self.archive), Arc::new(new)))
    }

    fn watch<T>(&self, done: sled::Result<T>) -> Result<T> {
        done.inspect_err(|_| self.broken.cancel()).context("the store has failed")
    }
}

pub fn starting_with(prefix: String) -> Range<String> {
    let end = format!("{prefix}{0}{0}", char::MAX);
    prefix..end
}

fn record(entry: sled::Result<(sled::IVec, sled::IVec)>) -> Result<Record> {
    let (key, value) = entry?;
    Ok((str::from_utf8(&key)?.to_owned(), value.to_vec()))
}

/// A server that has just stopped, or a child it had just forked, can hold the lock a moment longer.
fn open_sled(folder: &Path) -> sled::Result<sled::Db> {
    let config = || sled::Config::new().path(folder).cache_capacity(CACHE_BYTES);
    for _ in 0..200 {
        match config().open() {
            Err(sled::Error::Io(_)) => std::thread::sleep(Duration::from_millis(10)),
            opened => return opened,
        }
    }
    config().open()
}
