//! Everything that must outlast the process: typed tables of records, and files beside them.

pub mod backup;
mod commit;
mod db;
pub mod files;
mod format_1;
mod format_2;
pub mod items;
mod jobs;
#[cfg(feature = "ec2")]
mod launches;
pub mod results;
pub mod tables;
#[cfg(test)]
mod tests;
pub mod timelines;

use std::collections::BTreeMap;
use std::io::Write;
use std::marker::PhantomData;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::db::{Db, Record, starting_with};
use crate::files::{free_space, make_private_folder, write_whole};

/// Raised, with a migration, whenever a stored value changes its shape or meaning.
const FORMAT: u32 = 3;
pub const FOLDER: &str = "store";
/// Beside the database, so that a newer store is refused before sled touches it.
const FORMAT_FILE: &str = "format";
/// sled's own folder.
const RECORDS: &str = "records";

/// sled cannot go on after a write fails, so writes are refused while the disk still has this much.
const RESERVE_BYTES: u64 = 4 << 20;
/// Room for each of one delivery's events to have a number.
const NUMBERS_AT_A_TIME: u64 = 1024;

/// Values of one type under text keys, which sort as bytes.
pub struct Table<T> {
    name: &'static str,
    holds: PhantomData<fn() -> T>,
}

impl<T> Table<T> {
    const fn new(name: &'static str) -> Self {
        Table { name, holds: PhantomData }
    }

    fn key(&self, key: &str) -> String {
        format!("{}/{key}", self.name)
    }
}

/// Writes that land together or not at all. An empty value is a removal.
#[derive(Default)]
pub struct Batch(BTreeMap<String, Vec<u8>>);

impl Batch {
    pub fn put<T: Serialize>(&mut self, table: &Table<T>, key: &str, value: &T) -> Result<()> {
        self.0.insert(table.key(key), serde_json::to_vec(value)?);
        Ok(())
    }

    pub fn remove<T>(&mut self, table: &Table<T>, key: &str) {
        self.0.insert(table.key(key), Vec::new());
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }
}

#[derive(Clone)]
pub struct Store {
    db: Arc<Db>,
    commits: Arc<commit::CommitQueue>,
    last_number: Arc<AtomicU64>,
}

impl Store {
    /// Makes a new store, or migrates an old one, if need be.
    pub fn open(data_dir: &Path) -> Result<Store> {
        let folder = data_dir.join(FOLDER);
        if !folder.join(FORMAT_FILE).exists() {
            make_private_folder(&folder)?;
            let is_empty = ["db", RECORDS].iter().all(|data| !folder.join(data).exists());
            ensure!(
                is_empty,
                "{} holds data, but no `{FORMAT_FILE}` file to say that it is benchbot's; check `data_dir`, or restore a backup",
                folder.display()
            );
            write_format(&folder, FORMAT)?;
        }
        let owner = folder.metadata()?.uid();
        ensure!(
            owner == 0 || !nix::unistd::geteuid().is_root(),
            "{} belongs to user {owner}, who could not open what root writes there; run as that user",
            folder.display()
        );
        let format = format_of(data_dir)?;
        if format < FORMAT {
            tracing::info!("migrating the store to format {FORMAT}");
        }
        if format == 1 {
            format_1::migrate(&folder)
                .context("cannot migrate the store; its data is unchanged")?;
        }
        let db = Db::open(&folder.join(RECORDS))?.into();
        format_1::remove_old_files(&folder)?;
        // Nanoseconds pass faster than numbers are taken, so this is beyond every earlier run's.
        let last_number = AtomicU64::new(Timestamp::now().as_nanosecond().try_into()?).into();
        let store = Store { db, commits: Arc::default(), last_number };
        if format < FORMAT {
            format_2::migrate(&store).context("cannot migrate the store")?;
            write_format(&folder, FORMAT)?;
        }
        Ok(store)
    }

    /// Orders the inbox and the outbox.
    pub fn next_number(&self) -> u64 {
        self.last_number.fetch_add(NUMBERS_AT_A_TIME, Ordering::Relaxed)
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        let value = self.db.get(&table.key(key))?;
        let value = value.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        value.with_context(|| format!("cannot read {} from the store", table.key(key)))
    }

    /// The entries whose keys start with `prefix`, in order.
    pub fn scan<T: DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: &str,
    ) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
        decode(table, self.db.range(starting_with(table.key(prefix))))
    }

    /// The same without their keys.
    pub fn values<T: DeserializeOwned>(&self, table: &Table<T>, prefix: &str) -> Result<Vec<T>> {
        self.scan(table, prefix).map(|entry| Ok(entry?.1)).collect()
    }

    /// The entries from `start` up to but not including `end`.
    pub fn range<T: DeserializeOwned>(
        &self,
        table: &Table<T>,
        start: &str,
        end: &str,
    ) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
        decode(table, self.db.range(table.key(start)..table.key(end)))
    }

    /// Readers see the batch at once, but only the next [`Store::flush`] makes it safe.
    pub async fn apply(&self, batch: Batch) -> Result<()> {
        self.write(batch)
    }

    /// The same, on a thread that may block.
    pub fn write(&self, batch: Batch) -> Result<()> {
        self.check_room()?;
        self.db.write(batch.0)
    }

    /// Returns once everything applied so far would survive a crash.
    pub async fn flush(&self) -> Result<()> {
        self.commit(Batch::default()).await
    }

    pub async fn commit(&self, batch: Batch) -> Result<()> {
        self.commit_unless(batch, Vec::new()).await.map(drop)
    }

    /// Commits the batch together with `marks`. False, with nothing written, if one is there already.
    pub async fn commit_once<T: Serialize>(
        &self,
        mut batch: Batch,
        table: &Table<T>,
        marks: &[String],
        value: &T,
    ) -> Result<bool> {
        for mark in marks {
            batch.put(table, mark, value)?;
        }
        let marks = marks.iter().map(|mark| table.key(mark)).collect();
        self.commit_unless(batch, marks).await
    }

    pub async fn put<T: Serialize>(&self, table: &Table<T>, key: &str, value: &T) -> Result<()> {
        let mut batch = Batch::default();
        batch.put(table, key, value)?;
        self.commit(batch).await
    }

    pub async fn remove<T>(&self, table: &Table<T>, key: &str) -> Result<()> {
        let mut batch = Batch::default();
        batch.remove(table, key);
        self.commit(batch).await
    }

    pub fn check_room(&self) -> Result<()> {
        check_room(&self.db.folder)
    }

    /// Ends when a write has failed, after which the store works only once it is opened again.
    pub async fn broken(&self) {
        self.db.broken.cancelled().await;
    }
}

pub fn check_room(folder: &Path) -> Result<()> {
    if free_space(folder)? < RESERVE_BYTES {
        bail!("the disk that holds the data folder is full; free some space on it");
    }
    Ok(())
}

fn decode<T: DeserializeOwned, I: DoubleEndedIterator<Item = Result<Record>>>(
    table: &Table<T>,
    records: I,
) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T, I> {
    let skip = table.key("").len();
    records.map(move |record| {
        let (mut key, value) = record?;
        let value = serde_json::from_slice(&value);
        let value = value.with_context(|| format!("cannot read {key} from the store"))?;
        key.drain(..skip);
        Ok((key, value))
    })
}

/// Writes a new store's records. Of two with one key, the later holds.
fn fill(folder: &Path, mut records: impl Iterator<Item = Result<Record>>) -> Result<()> {
    let db = Db::open(&folder.join(RECORDS))?;
    records.try_for_each(|record| db.write([record?].into()))?;
    db.flush()
}

fn write_format(folder: &Path, format: u32) -> Result<()> {
    write_whole(&folder.join(FORMAT_FILE), |file| Ok(writeln!(file, "{format}")?))
}

fn format_of(data_dir: &Path) -> Result<u32> {
    known_format(&std::fs::read_to_string(data_dir.join(FOLDER).join(FORMAT_FILE))?)
}

fn known_format(marker: &str) -> Result<u32> {
    match marker
        .trim()
        .parse()
        .context("the data's format number is unreadable; restore a backup")?
    {
        found @ 1..=FORMAT => Ok(found),
        found => bail!(
            "the data has format {found}, from a newer benchbot; this one reads format {FORMAT}. Upgrade benchbot, or restore an older backup"
        ),
    }
}
