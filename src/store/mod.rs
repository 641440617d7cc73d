//! Everything that must outlast the process: typed tables of records, and files beside them.

mod archive;
pub mod backup;
mod commit;
pub mod files;
mod overlay;
mod records;
pub mod results;
pub mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Write;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::archive::{Archive, Record};
use self::records::{ARCHIVE, Records, starting_with};

/// Raised, with a migration, whenever stored values change their meaning.
pub const FORMAT: u32 = 1;
pub const FOLDER: &str = "store";
/// Beside the database, so that a newer store is refused before sled touches it.
const FORMAT_FILE: &str = "format";

/// sled cannot go on after a write fails, so writes are refused while the disk still has this much.
const RESERVE_BYTES: u64 = 4 << 20;
/// About 1,500 jobs' worth.
const MAX_RECENT_RECORDS: usize = 10_000;

/// Values of one type under text keys, which sort as bytes.
pub struct Table<T> {
    name: &'static str,
    holds: PhantomData<fn() -> T>,
}

impl<T> Table<T> {
    pub const fn new(name: &'static str) -> Self {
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

    /// In the order of their keys, for [`Store::create`].
    pub fn into_records(self) -> impl Iterator<Item = Result<Record>> {
        let records = self.0.into_iter();
        records.filter(|(_, value)| !value.is_empty()).map(Ok)
    }
}

#[derive(Clone)]
pub struct Store {
    records: Arc<Records>,
    commits: Arc<commit::Line>,
}

impl Store {
    pub fn open(data_dir: &Path) -> Result<Store> {
        let folder = data_dir.join(FOLDER);
        if !folder.join(FORMAT_FILE).exists() {
            Store::create(data_dir, std::iter::empty())?;
        }
        check_format(&std::fs::read_to_string(folder.join(FORMAT_FILE))?)?;
        Ok(Store { records: Arc::new(Records::open(folder)?), commits: Arc::default() })
    }

    /// A new store that holds `records`, which come in the order of their keys.
    pub fn create(data_dir: &Path, records: impl Iterator<Item = Result<Record>>) -> Result<()> {
        let folder = data_dir.join(FOLDER);
        crate::files::make_private_folder(&folder)?;
        ensure!(
            !folder.join("db").exists(),
            "{} holds data, but no `{FORMAT_FILE}` file of ours",
            folder.display()
        );
        if !folder.join(ARCHIVE).exists() {
            Archive::write(&folder.join(ARCHIVE), records)?;
        }
        crate::files::write_whole(&folder.join(FORMAT_FILE), |file| Ok(writeln!(file, "{FORMAT}")?))
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        let value = self.records.get(&table.key(key))?;
        let value = value.map(|bytes| serde_json::from_slice(&bytes)).transpose();
        value.with_context(|| format!("cannot read {} from the store", table.key(key)))
    }

    /// The entries whose keys start with `prefix`, in order.
    pub fn scan<T: DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: &str,
    ) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
        decode(table, self.records.range(starting_with(table.key(prefix))))
    }

    /// The entries from `start` up to but not including `end`.
    pub fn range<T: DeserializeOwned>(
        &self,
        table: &Table<T>,
        start: &str,
        end: &str,
    ) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
        decode(table, self.records.range(table.key(start)..table.key(end)))
    }

    /// Readers see the batch at once, but only the next [`Store::flush`] makes it safe.
    pub async fn apply(&self, batch: Batch) -> Result<()> {
        self.check_room()?;
        self.records.write(batch.0)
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

    /// Keeps sled small. It rewrites the whole archive, so it waits until that is worth while.
    pub async fn compact(&self) -> Result<()> {
        let records = self.records.clone();
        let compact = move || match records.has_more_recent_than(MAX_RECENT_RECORDS) {
            true => records.move_to_archive(),
            false => Ok(()),
        };
        tokio::task::spawn_blocking(compact).await?
    }

    pub fn check_room(&self) -> Result<()> {
        check_room(&self.records.folder)
    }

    /// Ends when a write has failed, after which the store works only once it is opened again.
    pub async fn broken(&self) {
        self.records.broken.cancelled().await;
    }
}

pub fn check_room(folder: &Path) -> Result<()> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    if disk.blocks_available().saturating_mul(disk.fragment_size()) < RESERVE_BYTES {
        bail!("the disk that holds the data folder is full");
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

fn check_format(marker: &str) -> Result<()> {
    match marker.trim().parse().context("the data's format number is unreadable")? {
        FORMAT => Ok(()),
        found => bail!(
            "the data has format {found}, from a newer benchbot; this one reads format {FORMAT}"
        ),
    }
}
