//! The server's bare copy of a repository. It is only fetched into and read: nothing is checked out here.

use std::collections::{BTreeSet, HashMap};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::{Git, output};
use crate::files::make_private_folder;
use crate::model::Sha;
use crate::sync::lock;

const FETCH_TIMEOUT: Duration = Duration::from_mins(15);
/// The prefix that every branch has.
pub const ALL_BRANCHES: &[&str] = &[""];
/// Git rewrites this file on every fetch.
const LAST_USE: &str = "FETCH_HEAD";

/// Where a mirror fetches from.
pub struct Remote {
    pub url: String,
    pub token: Option<SecretString>,
}

impl Remote {
    /// For Git's `extraHeader`. It is empty without a token.
    pub fn header(&self) -> String {
        let header = self.token.as_ref().map(|token| {
            let pair = format!("x-access-token:{}", token.expose_secret());
            format!("Authorization: Basic {}", BASE64_STANDARD.encode(pair))
        });
        header.unwrap_or_default()
    }
}

/// Gives Git settings through the environment, which unlike a command line only this user can read.
pub fn configure(git: &mut Command, settings: &[(&str, String)]) {
    git.env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (index, (key, value)) in settings.iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), key);
        git.env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    git.env("GIT_TRACE_REDACT", "1").env("GIT_ASKPASS", "");
}

pub struct Mirrors {
    folder: PathBuf,
    states: Mutex<HashMap<u64, Arc<Mirror>>>,
}

/// Pull requests' heads have a ref each, so they are fetched side by side and wait for nothing.
#[derive(Default)]
struct Mirror {
    /// Held while the branches are fetched.
    turn: tokio::sync::Mutex<()>,
    /// It exists, and no git that failed has left a lock in it.
    is_ready: AtomicBool,
    next: Mutex<Option<Arc<SharedFetch>>>,
}

/// One fetch for all who asked before it began.
#[derive(Default)]
struct SharedFetch {
    prefixes: Mutex<BTreeSet<String>>,
    outcome: OnceCell<Result<(), String>>,
}

impl Mirrors {
    pub fn new(data_dir: &Path) -> Mirrors {
        Mirrors { folder: data_dir.join("mirrors"), states: Mutex::default() }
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

    fn state(&self, repo: u64) -> Arc<Mirror> {
        lock(&self.states).entry(repo).or_default().clone()
    }

    /// Makes the tags, and the branches that start with one of `prefixes`, the repository's own.
    pub async fn fetch_branches(
        &self,
        repo: u64,
        remote: &Remote,
        prefixes: &[&str],
    ) -> Result<()> {
        let mirror = self.state(repo);
        let shared = {
            let mut next = lock(&mirror.next);
            let shared = next.get_or_insert_default();
            lock(&shared.prefixes).extend(prefixes.iter().map(ToString::to_string));
            shared.clone()
        };
        let fetch = async || {
            let _turn = mirror.turn.lock().await;
            lock(&mirror.next).take_if(|next| Arc::ptr_eq(next, &shared));
            if !mirror.is_ready.swap(false, Ordering::Relaxed) {
                let git = self.git(repo);
                make_private_folder(&git.dir)?;
                remove_locks(&git.dir)?;
                git.run(["init", "--quiet", "--bare", "--template="]).await?;
            }
            let branches = |prefix| format!("+refs/heads/{prefix}*:refs/heads/{prefix}*");
            let mut refspecs: Vec<_> = lock(&shared.prefixes).iter().map(branches).collect();
            refspecs.push("+refs/tags/*:refs/tags/*".to_owned());
            self.fetch(repo, remote, &refspecs).await?;
            mirror.is_ready.store(true, Ordering::Relaxed);
            anyhow::Ok(())
        };
        let fetch = async || fetch().await.map_err(|error| format!("{error:#}"));
        shared.outcome.get_or_init(fetch).await.clone().map_err(anyhow::Error::msg)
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
            .fetch(repo, remote, &[format!("+refs/pull/{number}/head:refs/pull/{number}/head")])
            .await;
        if by_ref.is_ok() && self.has(repo, head).await {
            return Ok(());
        }
        // The ref lags behind a push, or has moved on.
        self.fetch(repo, remote, &[format!("{head}:refs/keep/{head}")]).await
    }

    /// With all its history: a fetch that was cut short can leave a commit without its parents.
    pub async fn has(&self, repo: u64, commit: &Sha) -> bool {
        let connected = ["rev-list", "--quiet", "--objects", commit.as_str(), "--not", "--all"];
        self.exists(repo) && self.git(repo).run(connected).await.is_ok()
    }

    async fn fetch(&self, repo: u64, remote: &Remote, refspecs: &[String]) -> Result<()> {
        let git = self.git(repo);
        let settings = [
            ("http.extraHeader", remote.header()),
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
        configure(fetch.arg(&remote.url).args(refspecs), &settings);
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, output(&mut fetch)).await;
        let fetched = fetched.context("git fetch took too long and was stopped").flatten();
        if let Err(error) = &fetched {
            self.state(repo).is_ready.store(false, Ordering::Relaxed);
            if means_damage(error) {
                tokio::fs::remove_dir_all(&git.dir).await?;
            }
        }
        fetched.map(drop)
    }

    /// Drops what neither a branch, a tag nor one of `keep` reaches.
    pub async fn compact(&self, repo: u64, keep: &BTreeSet<Sha>) -> Result<()> {
        let (git, mirror) = (self.git(repo), self.state(repo));
        let no_fetch = mirror.turn.lock().await;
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
        let mirror = self.state(repo);
        let _no_fetch = mirror.turn.lock().await;
        mirror.is_ready.store(false, Ordering::Relaxed);
        let folder = self.git(repo).dir;
        if folder.exists() {
            tokio::fs::remove_dir_all(folder).await?;
        }
        Ok(())
    }
}

/// A power cut can damage a mirror so that every later fetch fails. It is only a copy, so it can be fetched anew.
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
