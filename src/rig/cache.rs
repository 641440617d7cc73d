//! Finished builds, kept as archives that only a rig ever opens.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use aws_lc_rs::digest;
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;
use tokio::task::spawn_blocking;

use super::{Agent, RigError};
use crate::files::checksum;
use crate::model::{Build, Side};

/// A build without a lock file takes the dependencies of its day, so an old one is not comparable.
const MAX_AGE: Duration = Duration::from_hours(24);

/// A build that is quicker to make than to send at this rate is not kept.
const BYTES_PER_SECOND: u64 = 32 << 20;

/// One job's view of its rig's cache.
#[derive(Clone, Debug)]
pub struct Cache {
    pub(super) folder: PathBuf,
    pub(super) max_size: u64,
    /// The rig's settings that reach a build.
    pub(super) settings: String,
    pub(super) repo: u64,
    pub(super) pr: Option<u64>,
    /// The base is the repository's own code.
    pub(super) shares_base: bool,
}

/// The place of one build, which may be empty.
pub struct Entry {
    cache: Cache,
    build: Build,
    path: PathBuf,
}

impl Cache {
    /// For the builds of the user's own repository at `checkout`.
    pub fn at_home(folder: PathBuf, max_size: u64, checkout: &Path) -> Cache {
        let digest = Sha256::digest(checkout.as_os_str().as_encoded_bytes());
        let repo = digest.iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte));
        Cache { folder, max_size, settings: String::new(), repo, pr: None, shares_base: true }
    }

    /// A base is saved before any of the head's code has run, so the whole repository shares it.
    /// A head is seen again only by its own pull request.
    pub fn entry(&self, build: Build, recipe: &str) -> Entry {
        let pr = (build.side == Side::Head || !self.shares_base).then_some(self.pr);
        let key = format!("{:?}", (self.repo, pr, &self.settings, recipe));
        Entry {
            path: self.folder.join(hex::encode(Sha256::digest(key))),
            cache: self.clone(),
            build,
        }
    }

    /// Removes what has expired, then the least recently used until the rest fits.
    fn trim(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            if let Ok(facts) = entry.metadata() {
                files.push((facts.accessed()?, facts, entry.path()));
            }
        }
        files.sort_by_key(|(used, ..)| std::cmp::Reverse(*used));
        let mut size = 0;
        for (_, facts, path) in files {
            if size + facts.len() > self.max_size || expired(&facts) {
                fs::remove_file(path).ok();
            } else {
                size += facts.len();
            }
        }
        Ok(())
    }
}

fn expired(facts: &fs::Metadata) -> bool {
    let age = facts.modified().ok().and_then(|made| made.elapsed().ok());
    age.is_some_and(|age| age > MAX_AGE)
}

impl Entry {
    /// Puts the build on the rig if there is one, and says when its making began.
    pub async fn restore(&self, agent: &mut Agent) -> Result<Option<SystemTime>, RigError> {
        let (cache, path) = (self.cache.clone(), self.path.clone());
        let found = spawn_blocking(move || {
            // The cap may have been lowered since anything was saved.
            cache.trim()?;
            open_intact(&path)
        });
        let Ok(Ok((file, size))) = found.await else {
            self.forget();
            return Ok(None);
        };
        let began = file.metadata()?.modified()?;
        file.set_times(fs::FileTimes::new().set_accessed(SystemTime::now()))?;
        let restored = agent.restore(self.build, tokio::fs::File::from(file).take(size)).await;
        restored.map(|()| Some(began)).inspect_err(|_| self.forget())
    }

    pub fn forget(&self) {
        fs::remove_file(&self.path).ok();
    }

    /// A build that cannot be kept is merely made again, so only losing the rig is an error.
    pub async fn save(
        &self,
        agent: &mut Agent,
        began: SystemTime,
        took: Duration,
    ) -> Result<(), RigError> {
        let worth_sending = (took.as_secs() + 1).saturating_mul(BYTES_PER_SECOND);
        let limit = self.cache.max_size.min(worth_sending);
        let Ok(mut draft) = tempfile::NamedTempFile::new_in(&self.cache.folder) else {
            return Ok(());
        };
        let mut file = tokio::fs::File::from(draft.reopen()?);
        if agent.save(self.build, &mut file, limit).await? {
            let (cache, path) = (self.cache.clone(), self.path.clone());
            let keep = move || {
                let sum = checksum(&mut draft)?;
                draft.write_all(sum.as_ref())?;
                draft.persist(path)?.set_modified(began)?;
                cache.trim()
            };
            if let Ok(Err(error)) = spawn_blocking(keep).await {
                tracing::warn!(%error, "cannot keep a build in the cache");
            }
        }
        Ok(())
    }
}

/// The file and the size of its archive, which a checksum follows. tar would not notice a changed byte.
fn open_intact(path: &Path) -> io::Result<(fs::File, u64)> {
    let (mut file, mut stored) = (fs::File::open(path)?, [0; digest::SHA256_OUTPUT_LEN]);
    let size = file.metadata()?.len().saturating_sub(stored.len() as u64);
    let sum = checksum((&file).take(size))?;
    file.read_exact(&mut stored)?;
    file.rewind()?;
    (sum.as_ref() == stored).then_some((file, size)).ok_or(io::ErrorKind::InvalidData.into())
}
