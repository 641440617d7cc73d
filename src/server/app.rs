//! What the server's tasks share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Options;
use super::retry::{Retries, Trouble};
use super::rush::Rush;
use super::scheduler::Agenda;
use super::slots::Rota;
use crate::bot::ids::{Repo, RepoId};
use crate::clock::Clock;
use crate::config::Operator;
use crate::git::mirror::{Mirrors, Remote};
use crate::github::signature::Secret;
use crate::github::{GitHub, Whereabouts};
use crate::model::Sha;
use crate::rig::{Rigs, Setup};
use crate::store::Store;
use crate::store::files::Files;
use crate::store::tables::REPOS;
use crate::sync::lock;
use crate::web::{Counters, Sessions};

/// Room for each of one delivery's events to have a number.
const NUMBERS_AT_A_TIME: u64 = 1024;

pub struct App {
    pub config: Operator,
    pub secret: Secret,
    pub clock: Arc<dyn Clock>,
    pub store: Store,
    pub files: Files,
    pub github: GitHub,
    pub mirrors: Mirrors,
    pub rigs: Rigs,
    pub agenda: Agenda,
    pub retries: Retries,
    pub counters: Counters,
    pub rush: Rush,
    pub sessions: Sessions,
    /// Held from reading state to storing the decision, and never across a call to GitHub.
    pub desk: tokio::sync::Mutex<()>,
    /// Held while a visitor's request asks GitHub whether a repository is private.
    pub privacy_check: tokio::sync::Mutex<()>,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    rota: Mutex<Rota>,
    /// Whether each repository was private when GitHub last said, and when that was.
    privacy: Mutex<HashMap<RepoId, (bool, Timestamp)>>,
    last_number: AtomicU64,
}

impl App {
    pub async fn open(config: Operator, options: Options) -> Result<App> {
        let secret = Secret::new(config.github.webhook_secret()?.as_bytes());
        let github = GitHub::new(&config.github, options.clock.clone())?;
        let store = Store::open(&config.data_dir)?;
        let setup = Setup::of(&config, store.clone(), options.clock.clone(), options.agent_exe);
        let rigs = Rigs::open(Setup { sandbox: options.sandbox, ..setup });
        Ok(App {
            rigs: rigs.await?,
            files: Files::open(&config.data_dir)?,
            mirrors: Mirrors::new(&config.data_dir),
            clock: options.clock,
            config,
            secret,
            store,
            github,
            agenda: Agenda::default(),
            retries: Retries::default(),
            counters: Counters::default(),
            rush: Rush::default(),
            sessions: Sessions::default(),
            desk: tokio::sync::Mutex::default(),
            privacy_check: tokio::sync::Mutex::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            rota: Mutex::default(),
            privacy: Mutex::default(),
            // Nanoseconds pass faster than numbers are taken, so this is beyond every earlier run's.
            last_number: AtomicU64::new(Timestamp::now().as_nanosecond().try_into()?),
        })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn rota(&self) -> MutexGuard<'_, Rota> {
        lock(&self.rota)
    }

    /// Orders the inbox and the outbox.
    pub fn next_number(&self) -> u64 {
        self.last_number.fetch_add(NUMBERS_AT_A_TIME, Ordering::Relaxed)
    }

    /// The task is dropped wherever it is when the server stops, just as in a crash.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    pub fn repo(&self, id: RepoId) -> Result<Repo> {
        self.store
            .get(&REPOS, &id.to_string())?
            .with_context(|| format!("repository {id} is not in the store"))
    }

    pub fn repos(&self) -> Result<Vec<Repo>> {
        self.store.scan(&REPOS, "").map(|entry| Ok(entry?.1)).collect()
    }

    /// Keeps what GitHub has just said about a repository.
    pub async fn learn_of(&self, repo: &Repo, private: bool) -> Result<()> {
        self.note_privacy(repo.id, private);
        if self.repo(repo.id)? != *repo {
            self.store.put(&REPOS, &repo.id.to_string(), repo).await?;
        }
        Ok(())
    }

    pub fn note_privacy(&self, repo: RepoId, private: bool) {
        lock(&self.privacy).insert(repo, (private, self.now()));
    }

    pub fn privacy(&self, repo: RepoId) -> Option<(bool, Timestamp)> {
        lock(&self.privacy).get(&repo).copied()
    }

    /// Succeeds if the repository is where the bot thought, so that a 404 or a 403 about it was meant.
    pub async fn confirm(&self, known: &Repo) -> Result<(), Trouble> {
        match self.github.locate(known).await? {
            Whereabouts::At { repo, private } if self.config.serves(repo.owner()) => {
                self.learn_of(&repo, private).await?;
                match (&repo.name, repo.installation) == (&known.name, known.installation) {
                    true => Ok(()),
                    false => Err(Trouble::moved()),
                }
            }
            _ => Err(Trouble::lasting("the repository is out of the App's reach")),
        }
    }

    pub fn clone_url(&self, repo: &Repo) -> String {
        format!("{}/{}.git", self.config.github.web_url, repo.name)
    }

    /// Fetches a pull request's head or, without one, the branches and tags.
    pub async fn fetch(&self, repo: &Repo, head: Option<(u64, &Sha)>) -> Result<(), Trouble> {
        let remote = match self.github.git_token(repo).await {
            Ok(token) => Remote { url: self.clone_url(repo), token: Some(token) },
            Err(error) if error.passes() => return Err(error.into()),
            Err(error) => return self.confirm(repo).await.and(Err(error.into())),
        };
        let fetched = match head {
            Some((number, head)) => self.mirrors.fetch_head(repo.id.0, &remote, number, head).await,
            None => self.mirrors.fetch_branches(repo.id.0, &remote).await,
        };
        if fetched.is_err() {
            self.github.forget_git_token(repo);
            self.confirm(repo).await?;
        }
        Ok(fetched?)
    }
}
