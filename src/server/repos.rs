//! The repositories that the bot serves: where each is on GitHub, and its mirror here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::retry::RetryError;
use crate::bot::ids::{Repo, RepoId};
use crate::clock::{Clock, after};
use crate::config::Operator;
use crate::git::Git;
use crate::git::mirror::{Mirrors, Remote};
use crate::github::{GitHub, Location};
use crate::model::Sha;
use crate::store::Store;
use crate::store::tables::REPOS;
use crate::sync::lock;

const PRIVACY_LASTS: Duration = Duration::from_mins(1);
/// For each repository in a long list. A call lists 100, so visitors cost about 100 calls an hour.
const PRIVACY_LASTS_EACH: Duration = Duration::from_millis(333);

pub enum Wanted<'a> {
    /// By their prefixes, and with the tags.
    Branches(&'a [&'a str]),
    /// Of a pull request. It comes after some branches, which make the mirror.
    Head(u64, &'a Sha),
}

pub struct Repos {
    pub github: GitHub,
    pub mirrors: Mirrors,
    config: Operator,
    store: Store,
    clock: Arc<dyn Clock>,
    /// Whether each was private when GitHub last said, and until when that is believed.
    privacy: Mutex<HashMap<RepoId, (bool, Timestamp)>>,
}

impl Repos {
    pub fn new(config: Operator, github: GitHub, store: Store, clock: Arc<dyn Clock>) -> Repos {
        let mirrors = Mirrors::new(&config.data_dir);
        Repos { github, mirrors, config, store, clock, privacy: Mutex::default() }
    }

    pub fn git(&self, repo: RepoId) -> Git {
        self.mirrors.git(repo.0)
    }

    pub fn get(&self, id: RepoId) -> Result<Repo> {
        self.store
            .get(&REPOS, &id.to_string())?
            .with_context(|| format!("repository {id} is not in the store"))
    }

    pub fn all(&self) -> Result<Vec<Repo>> {
        self.store.values(&REPOS, "")
    }

    /// Keeps what GitHub has just said about a repository.
    pub async fn learn_of(&self, repo: &Repo, private: bool) -> Result<()> {
        self.note_privacy(repo.id, private, PRIVACY_LASTS);
        if self.get(repo.id)? != *repo {
            self.store.put(&REPOS, &repo.id.to_string(), repo).await?;
        }
        Ok(())
    }

    fn note_privacy(&self, repo: RepoId, private: bool, lasts: Duration) {
        let (mut all, until) = (lock(&self.privacy), after(self.clock.now(), lasts));
        // An earlier end would only have the whole list fetched sooner.
        let until = all.get(&repo).map_or(until, |(_, known)| until.max(*known));
        all.insert(repo, (private, until));
    }

    /// None unless GitHub has said so lately.
    pub fn is_private(&self, repo: RepoId) -> Option<bool> {
        let (private, until) = *lock(&self.privacy).get(&repo)?;
        (self.clock.now() < until).then_some(private)
    }

    /// Asks about all of an installation's repositories at once. One that is not listed counts as private.
    pub async fn check_privacy(&self, installation: u64) -> Result<()> {
        let listed = self.github.repos_of(installation).await.unwrap_or_default();
        let lasts = PRIVACY_LASTS.max(PRIVACY_LASTS_EACH * listed.len() as u32);
        let listed: HashMap<_, _> =
            listed.into_iter().map(|(repo, private)| (repo.id, private)).collect();
        for repo in self.all()?.iter().filter(|repo| repo.installation == installation) {
            self.note_privacy(repo.id, listed.get(&repo.id) != Some(&false), lasts);
        }
        Ok(())
    }

    /// Succeeds if the repository is where the bot thought, so that a 404 or a 403 about it was meant.
    pub async fn confirm(&self, known: &Repo) -> Result<(), RetryError> {
        match self.github.locate(known).await? {
            Location::At { repo, private } if self.config.serves(repo.owner()) => {
                self.learn_of(&repo, private).await?;
                match (&repo.name, repo.installation) == (&known.name, known.installation) {
                    true => Ok(()),
                    false => Err(RetryError::moved()),
                }
            }
            _ => Err(RetryError::lasting("the repository is out of the App's reach")),
        }
    }

    pub fn clone_url(&self, repo: &Repo) -> String {
        format!("{}/{}.git", self.config.github.web_url, repo.name)
    }

    pub async fn fetch(&self, repo: &Repo, wanted: Wanted<'_>) -> Result<(), RetryError> {
        let remote = match self.github.git_token(repo).await {
            Ok(token) => Remote { url: self.clone_url(repo), token: Some(token) },
            Err(error) if error.passes() => return Err(error.into()),
            Err(error) => return self.confirm(repo).await.and(Err(error.into())),
        };
        let fetched = match wanted {
            Wanted::Head(number, head) => {
                self.mirrors.fetch_head(repo.id.0, &remote, number, head).await
            }
            Wanted::Branches(prefixes) => {
                self.mirrors.fetch_branches(repo.id.0, &remote, prefixes).await
            }
        };
        if fetched.is_err() {
            self.github.doubt_git_token(repo).await;
            self.confirm(repo).await?;
        }
        Ok(fetched?)
    }
}
