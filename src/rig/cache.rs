//! Finished builds, kept as archives that only a rig ever opens.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::{Agent, RigError};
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
    /// Whether there was a build to put on the rig.
    pub async fn restore(&self, agent: &mut Agent) -> Result<bool, RigError> {
        let file = match fs::File::open(&self.path) {
            Ok(file) if !expired(&file.metadata()?) => file,
            _ => return Ok(false),
        };
        file.set_times(fs::FileTimes::new().set_accessed(SystemTime::now()))?;
        let restored = agent.restore(self.build, tokio::fs::File::from(file)).await;
        if restored.is_err() {
            // It may be the archive that is broken, and the next attempt must not meet it.
            fs::remove_file(&self.path).ok();
        }
        restored.map(|()| true)
    }

    /// A build that cannot be kept is merely made again, so only losing the rig is an error.
    pub async fn save(&self, agent: &mut Agent, took: Duration) -> Result<(), RigError> {
        let worth_sending = (took.as_secs() + 1).saturating_mul(BYTES_PER_SECOND);
        let limit = self.cache.max_size.min(worth_sending);
        let Ok(draft) = tempfile::NamedTempFile::new_in(&self.cache.folder) else {
            return Ok(());
        };
        let mut file = tokio::fs::File::from(draft.reopen()?);
        if agent.save(self.build, &mut file, limit).await? {
            let kept = draft.persist(&self.path).map_err(io::Error::from);
            if let Err(error) = kept.and_then(|_| self.cache.trim()) {
                tracing::warn!(%error, "cannot keep a build in the cache");
            }
        }
        Ok(())
    }
}
