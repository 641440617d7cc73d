//! The server's bare copy of a repository. It is only fetched into and read: nothing is checked out here.

use std::collections::{BTreeSet, HashMap};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

use super::{Git, output};
use crate::files::make_private_folder;
use crate::model::Sha;
use crate::sync::lock;

const FETCH_TIMEOUT: Duration = Duration::from_mins(15);
/// Git rewrites this file on every fetch.
const LAST_USE: &str = "FETCH_HEAD";

/// Where a mirror fetches from.
pub struct Remote {
    pub url: String,
    pub token: Option<SecretString>,
}

pub struct Mirrors {
    folder: PathBuf,
    /// One fetch at a time in each. The flag says that this process has made the mirror ready.
    turns: Mutex<HashMap<u64, Arc<tokio::sync::Mutex<bool>>>>,
}

impl Mirrors {
    pub fn new(data_dir: &Path) -> Mirrors {
        Mirrors { folder: data_dir.join("mirrors"), turns: Mutex::default() }
    }

    pub fn git(&self, repo: u64) -> Git {
        Git::new(self.folder.join(format!("{repo}.git")))
    }

    pub fn all(&self) -> Result<Vec<u64>> {
        make_private_folder(&self.folder)?;
        let id = |entry: DirEntry| entry.path().file_stem()?.to_str()?.parse().ok();
        Ok(self.folder.read_dir()?.flatten().filter_map(id).collect())
    }

    pub fn last_used(&self, repo: u64) -> Option<SystemTime> {
        self.git(repo).dir.join(LAST_USE).metadata().and_then(|file| file.modified()).ok()
    }

    pub fn exists(&self, repo: u64) -> bool {
        self.last_used(repo).is_some()
    }

    fn turn(&self, repo: u64) -> Arc<tokio::sync::Mutex<bool>> {
        lock(&self.turns).entry(repo).or_default().clone()
    }

    /// Makes `refs/heads` and `refs/tags` the repository's own, and nothing else.
    pub async fn fetch_branches(&self, repo: u64, remote: &Remote) -> Result<()> {
        self.fetch(repo, remote, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).await
    }

    /// The pull request's ref holds its commits even when the fork is gone.
    pub async fn fetch_head(
        &self,
        repo: u64,
        remote: &Remote,
        number: u64,
        head: &Sha,
    ) -> Result<()> {
        let by_ref = self
            .fetch(repo, remote, &[&format!("+refs/pull/{number}/head:refs/pull/{number}/head")])
            .await;
        if by_ref.is_ok() && self.has(repo, head).await {
            return Ok(());
        }
        // The ref lags behind a push, or has moved on.
        self.fetch(repo, remote, &[&format!("{head}:refs/keep/{head}")]).await
    }

    /// With all its history: a fetch that was cut short can leave a commit without its parents.
    pub async fn has(&self, repo: u64, commit: &Sha) -> bool {
        let connected = ["rev-list", "--quiet", "--objects", commit.as_str(), "--not", "--all"];
        self.exists(repo) && self.git(repo).run(connected).await.is_ok()
    }

    async fn fetch(&self, repo: u64, remote: &Remote, refspecs: &[&str]) -> Result<()> {
        let (git, turn) = (self.git(repo), self.turn(repo));
        let mut ready = turn.lock().await;
        if !std::mem::take(&mut *ready) {
            make_private_folder(&git.dir)?;
            remove_locks(&git.dir)?;
            git.run(["init", "--quiet", "--bare", "--template="]).await?;
        }
        let header = remote.token.as_ref().map(|token| {
            format!(
                "Authorization: Basic {}",
                BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()))
            )
        });
        // Through the environment, which unlike a command line only this user can read.
        let settings = [
            ("http.extraHeader", header.unwrap_or_default()),
            ("http.followRedirects", "false".to_owned()),
            ("http.lowSpeedLimit", "1".to_owned()),
            ("http.lowSpeedTime", "60".to_owned()),
            ("credential.helper", String::new()),
            ("core.hooksPath", "/dev/null".to_owned()),
        ];
        let mut fetch = git.command([
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-auto-gc",
            "--no-recurse-submodules",
        ]);
        fetch.arg(&remote.url).args(refspecs).env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            fetch
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        fetch.env("GIT_TRACE_REDACT", "1").env("GIT_ASKPASS", "");
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, output(&mut fetch)).await;
        let fetched = fetched.context("git fetch took too long")?;
        if fetched.as_ref().is_err_and(means_damage) {
            tokio::fs::remove_dir_all(&git.dir).await?;
        }
        *ready = fetched.is_ok();
        fetched.map(drop)
    }

    /// Drops what neither a branch, a tag nor one of `keep` reaches.
    pub async fn compact(&self, repo: u64, keep: &BTreeSet<Sha>) -> Result<()> {
        let (git, turn) = (self.git(repo), self.turn(repo));
        let no_fetch = turn.lock().await;
        remove_locks(&git.dir)?;
        for name in git
            .run(["for-each-ref", "--format=%(refname)", "refs/pull", "refs/keep"])
            .await?
            .lines()
        {
            git.run(["update-ref", "-d", name]).await?;
        }
        for sha in keep {
            if git.resolve(sha.as_str()).await?.is_some() {
                git.run(["update-ref", &format!("refs/keep/{sha}"), sha.as_str()]).await?;
            }
        }
        drop(no_fetch);
        // The day's grace protects a fetch that is under way.
        git.run([
            "-c",
            "pack.threads=1",
            "-c",
            "gc.packRefs=false",
            "gc",
            "--quiet",
            "--force",
            "--prune=1.day.ago",
        ])
        .await
        .map(drop)
    }

    pub async fn remove(&self, repo: u64) -> Result<()> {
        let turn = self.turn(repo);
        let mut ready = turn.lock().await;
        *ready = false;
        let folder = self.git(repo).dir;
        if folder.exists() {
            tokio::fs::remove_dir_all(folder).await?;
        }
        Ok(())
    }
}

/// As after a loss of power. Every later fetch would fail alike, and the mirror is only a copy.
fn means_damage(error: &anyhow::Error) -> bool {
    let (complaint, signs) = (error.to_string(), ["corrupt", " is empty", "bad object"]);
    signs.iter().any(|sign| complaint.contains(sign))
}

/// A git that was killed leaves its locks behind, and every later fetch would fail on them.
fn remove_locks(folder: &Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("objects") {
            remove_locks(&path)?;
        } else if path.extension().is_some_and(|ending| ending == "lock") {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}
