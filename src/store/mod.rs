//! Everything that must outlast the process, as typed tables in sled.

use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raised, with a migration, whenever stored values change their meaning.
pub const FORMAT: u32 = 1;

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
}

impl Store {
    pub fn open(data_dir: &Path) -> Result<Store> {
        let folder = data_dir.join("store");
        std::fs::create_dir_all(&folder)?;
        // Beside the database, so that a newer store is refused before sled touches it.
        let marker = folder.join("format");
        if !marker.exists() {
            std::fs::write(&marker, format!("{FORMAT}\n"))?;
        }
        let found: u32 = std::fs::read_to_string(&marker)?.trim().parse()?;
        if found > FORMAT {
            bail!("the store has format {found}, and this benchbot reads up to {FORMAT}");
        }
        let db = sled::Config::new()
            .path(&folder)
            .cache_capacity(8 << 20)
            .open();
        Ok(Store {
            db: db.context("cannot open the store")?,
        })
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        let value = self.db.get(table.key(key))?;
        Ok(value
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()?)
    }

    /// The entries whose keys start with `prefix`, in order.
    pub fn scan<T: DeserializeOwned>(
        &self,
        table: &Table<T>,
        prefix: &str,
    ) -> impl DoubleEndedIterator<Item = Result<(String, T)>> + use<T> {
        let skip = table.key("").len();
        self.db.scan_prefix(table.key(prefix)).map(move |entry| {
            let (key, value) = entry?;
            Ok((
                String::from_utf8_lossy(&key[skip..]).into_owned(),
                serde_json::from_slice(&value)?,
            ))
        })
    }

    /// Returns once the batch would survive `kill -9`.
    pub async fn commit(&self, batch: Batch) -> Result<()> {
        self.db.apply_batch(batch.0)?;
        // `flush_async` hangs under concurrent callers (sled issue 1308).
        let db = self.db.clone();
        tokio::task::spawn_blocking(move || db.flush()).await??;
        Ok(())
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
}
