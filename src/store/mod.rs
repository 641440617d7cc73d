//! Everything that must outlast the process: typed tables in sled, and files beside it.

pub mod backup;
pub mod files;
pub mod results;
pub mod tables;

use std::fs::DirBuilder;
use std::io::Write;
use std::marker::PhantomData;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

/// Raised, with a migration, whenever stored values change their meaning.
pub const FORMAT: u32 = 1;

/// sled cannot go on after a write fails, so writes are refused while the disk still has this much.
const RESERVE_BYTES: u64 = 4 << 20;

/// Values of one type under text keys, which sort as bytes.
pub struct Table<T> {
    name: &'static str,
    holds: PhantomData<fn() -> T>,
}

impl<T> Table<T> {
    pub const fn new(name: &'static str) -> Self {
        Table {
            name,
            holds: PhantomData,
        }
    }

    fn key(&self, key: &str) -> String {
        format!("{}/{key}", self.name)
    }
}

/// Writes that land together or not at all.
#[derive(Default)]
pub struct Batch(sled::Batch);

impl Batch {
    pub fn put<T: Serialize>(&mut self, table: &Table<T>, key: &str, value: &T) -> Result<()> {
        self.0
            .insert(table.key(key).as_bytes(), serde_json::to_vec(value)?);
        Ok(())
    }

    pub fn remove<T>(&mut self, table: &Table<T>, key: &str) {
        self.0.remove(table.key(key).as_bytes());
    }
}

#[derive(Clone)]
pub struct Store {
    db: sled::Db,
    folder: PathBuf,
    /// Held for writing by a backup, as a scan of sled is no snapshot.
    pause: Arc<RwLock<()>>,
    broken: CancellationToken,
}

impl Store {
    pub fn open(data_dir: &Path) -> Result<Store> {
        let folder = data_dir.join("store");
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        // Beside the database, so that a newer store is refused before sled touches it.
        let marker = folder.join("format");
        if !marker.exists() {
            files::write_whole(&marker, |file| Ok(writeln!(file, "{FORMAT}")?))?;
        }
        check_format(&std::fs::read_to_string(&marker)?)?;
        let open = || {
            sled::Config::new()
                .path(&folder)
                .cache_capacity(1 << 20)
                .open()
        };
        // A server that has just stopped, or a child it had just forked, can hold the lock a moment longer.
        let mut db = open();
        for _ in 0..40 {
            if !matches!(db, Err(sled::Error::Io(_))) {
                break;
            }
            std::thread::sleep(Duration::from_millis(50));
            db = open();
        }
        let db = db.with_context(|| {
            format!(
                "cannot open {}; is another benchbot using it?",
                folder.display()
            )
        })?;
        Ok(Store {
            db,
            folder,
            pause: Arc::default(),
            broken: CancellationToken::new(),
        })
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        let value = self.db.get(table.key(key))?;
        let value = value
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose();
        value.with_context(|| format!("cannot read {} from the store", table.key(key)))
    }

    /// The entries whose keys start with `prefix`, in order.
    pub fn scan<T: DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: &str,
    ) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
        decode(table, self.db.scan_prefix(table.key(prefix)))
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
        self.check_room()?;
        let _writing = self.pause.read().await;
        self.watch(self.db.apply_batch(batch.0))
    }

    /// Returns once everything applied so far would survive `kill -9`.
    pub async fn flush(&self) -> Result<()> {
        // `flush_async` hangs under concurrent callers (sled issue 1308).
        let db = self.db.clone();
        self.watch(tokio::task::spawn_blocking(move || db.flush()).await?)
            .map(drop)
    }

    pub async fn commit(&self, batch: Batch) -> Result<()> {
        self.apply(batch).await?;
        self.flush().await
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
        let disk = nix::sys::statvfs::statvfs(&self.folder)?;
        if disk.blocks_available().saturating_mul(disk.fragment_size()) < RESERVE_BYTES {
            bail!("the disk that holds the data folder is full");
        }
        Ok(())
    }

    /// Ends when a write has failed, after which only a restart makes sled work again.
    pub async fn broken(&self) {
        self.broken.cancelled().await;
    }

    fn watch<T>(&self, written: sled::Result<T>) -> Result<T> {
        written
            .inspect_err(|_| self.broken.cancel())
            .context("cannot write to the store")
    }
}

fn decode<T: DeserializeOwned>(
    table: &Table<T>,
    entries: sled::Iter,
) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
    let skip = table.key("").len();
    entries.map(move |entry| {
        let (key, value) = entry?;
        Ok((
            String::from_utf8_lossy(&key[skip..]).into_owned(),
            serde_json::from_slice(&value)?,
        ))
    })
}

fn check_format(marker: &str) -> Result<()> {
    match marker
        .trim()
        .parse()
        .context("the data's format number is unreadable")?
    {
        FORMAT => Ok(()),
        found => bail!(
            "the data has format {found}, from a newer benchbot; this one reads format {FORMAT}"
        ),
    }
}
