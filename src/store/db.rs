//! sled as one sorted map, with what it lacks: a flush that outlasts a power cut, and snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use tokio_util::sync::CancellationToken;

use crate::sync::lock;

/// A key, and its value as JSON. An empty value is a removal.
pub type Record = (String, Vec<u8>);

const CACHE_BYTES: u64 = 2 << 20;
/// A larger value is stored gzipped. sled reads and copies a page of 16 values whole, whatever their size.
const LARGEST_PLAIN: usize = 256 << 10;
/// No JSON starts with it.
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Db {
    pub folder: PathBuf,
    /// Cancelled when a write fails, after which sled works only once it is opened again.
    pub broken: CancellationToken,
    sled: sled::Db,
    log: File,
    /// The newest blob that each of the last two flushes saw, the earlier first.
    blobs_seen: Mutex<[u64; 2]>,
    /// Held for each write. While a snapshot is taken, it has the keys that were written meanwhile.
    written: Mutex<Option<BTreeSet<String>>>,
    snapshotting: Mutex<()>,
}

impl Db {
    pub fn open(folder: &Path) -> Result<Db> {
        let sled = open_sled(folder).with_context(|| {
            let folder = folder.display();
            format!("cannot open {folder}; is another benchbot using it, or the disk full?")
        })?;
        for made in ["conf", ".", ".."] {
            File::open(folder.join(made))?.sync_all()?;
        }
        Ok(Db {
            log: File::open(folder.join("db"))?,
            folder: folder.to_owned(),
            broken: CancellationToken::new(),
            blobs_seen: Mutex::default(),
            written: Mutex::default(),
            snapshotting: Mutex::default(),
            sled,
        })
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.watch(self.sled.get(key))?.map(|value| unpack(&value)).transpose()
    }

    pub fn range(
        &self,
        keys: Range<String>,
    ) -> impl DoubleEndedIterator<Item = Result<Record>> + use<> {
        self.sled.range(keys).map(|entry| {
            let (key, value) = entry?;
            Ok((str::from_utf8(&key)?.to_owned(), unpack(&value)?))
        })
    }

    pub fn all(&self) -> impl Iterator<Item = Result<Record>> + use<> {
        self.range(starting_with(String::new()))
    }

    /// Gives `take` every record as of one instant, while writes go on. Of two with one key, the later holds.
    pub fn snapshot(&self, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let _alone = lock(&self.snapshotting);
        *lock(&self.written) = Some(BTreeSet::new());
        let scanned = self.all().try_for_each(|record| take(record?));
        let mut paused = lock(&self.written);
        for key in paused.take().unwrap_or_default() {
            let value = self.get(&key)?.unwrap_or_default();
            take((key, value))?;
        }
        scanned
    }

    /// All or nothing.
    pub fn write(&self, records: BTreeMap<String, Vec<u8>>) -> Result<()> {
        let mut written = lock(&self.written);
        written.iter_mut().for_each(|keys| keys.extend(records.keys().cloned()));
        let mut batch = sled::Batch::default();
        for (key, value) in records {
            match value.is_empty() {
                true => batch.remove(key.as_bytes()),
                false => batch.insert(key.as_bytes(), pack(value)?),
            }
        }
        self.watch(self.sled.apply_batch(batch))
    }

    /// sled's own flush survives `kill -9`, but not a loss of power.
    pub fn flush(&self) -> Result<()> {
        let mut seen = lock(&self.blobs_seen);
        self.watch(self.sled.flush())?;
        let newest = self.watch(self.sync_blobs_after(seen[0]))?;
        // A blob may have been half written when it was first seen, so the next flush syncs it again.
        *seen = [seen[1], newest.max(seen[1])];
        self.watch(self.log.sync_data().map_err(Into::into))
    }

    /// sled keeps a value or a page of over 128 KiB in a numbered file, which it never syncs. Its
    /// recovery ends at the first that is torn. Gives the highest number that was synced.
    fn sync_blobs_after(&self, synced: u64) -> sled::Result<u64> {
        let (folder, mut newest) = (self.folder.join("blobs"), 0);
        for entry in folder.read_dir()? {
            let entry = entry?;
            let number = entry.file_name().to_string_lossy().parse().unwrap_or(0);
            if number > synced {
                newest = newest.max(number);
                match File::open(entry.path()) {
                    Err(replaced) if replaced.kind() == ErrorKind::NotFound => {}
                    blob => blob?.sync_data()?,
                }
            }
        }
        if newest > 0 {
            File::open(folder)?.sync_all()?;
        }
        Ok(newest)
    }

    fn watch<T>(&self, done: sled::Result<T>) -> Result<T> {
        done.inspect_err(|_| self.broken.cancel())
            .context("the store has failed; check the disk that holds the data folder")
    }
}

fn pack(value: Vec<u8>) -> Result<Vec<u8>> {
    match value.len() > LARGEST_PLAIN {
        true => read_all(GzEncoder::new(&*value, Compression::fast())),
        false => Ok(value),
    }
}

fn unpack(stored: &[u8]) -> Result<Vec<u8>> {
    match stored.starts_with(&GZIP_MAGIC) {
        true => read_all(GzDecoder::new(stored)),
        false => Ok(stored.to_vec()),
    }
}

fn read_all(mut source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn starting_with(prefix: String) -> Range<String> {
    let end = format!("{prefix}{0}{0}", char::MAX);
    prefix..end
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
