//! Asking GitHub and the mirror on behalf of one decision.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;

use crate::bot::codeowners;
use crate::bot::codeowners::CodeOwners;
use crate::bot::facts::{Branch, Change, PullInfo};
use crate::bot::ids::{OwnerId, Repo};
use crate::git::mirror::ALL_BRANCHES;
use crate::git::{Git, read_project};
use crate::github::{Error, RepoApi};
use crate::model::{LAST_RELEASE, OwnCommit, Sha};
use crate::server::app::App;
use crate::server::repos::Wanted;
use crate::server::retry::RetryError;
use crate::server::transaction::Transaction;
use crate::store::items::OutboxAction;
use crate::sync::{blocking, lock};
use crate::text::decode;

/// A repository's first fetch can take minutes. Past this, a reaction shows that the command was heard.
const SILENCE: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub struct Lookup {
    pub app: Arc<App>,
    pub owner: OwnerId,
    pub repo: Repo,
    /// The comment that the decision is about.
    pub comment: Option<u64>,
    /// The pull request's base branch, once that is known.
    pub base: Arc<OnceLock<String>>,
    /// The prefixes of the branches that the decision has fetched.
    pub fetched: Arc<Mutex<Vec<String>>>,
}

impl Lookup {
    pub fn api(&self) -> RepoApi<'_> {
        self.app.repos.github.repo(&self.repo)
    }

    /// The mirror as it is.
    pub fn git(&self) -> Git {
        self.app.repos.git(self.repo.id)
    }

    /// The mirror, with its branches and tags up to date.
    pub async fn fresh_git(&self) -> Result<Git, RetryError> {
        self.git_with_branch("").await
    }

    /// The same, but of the branches a pull request gets only this, its base and the default one.
    pub async fn git_with_branch(&self, name: &str) -> Result<Git, RetryError> {
        if !lock(&self.fetched).iter().any(|prefix| name.starts_with(prefix)) {
            let base = self.base.get().map_or(name, String::as_str);
            // A stale branch `a` would be in the way of a new `a/b`.
            let prefixes = [name, base, &self.repo.default_branch]
                .map(|name| name.split('/').next().unwrap_or(name));
            let prefixes = if self.owner.pull.is_some() { &prefixes } else { ALL_BRANCHES };
            self.fetch_branches(prefixes).await?;
            lock(&self.fetched).extend(prefixes.iter().map(ToString::to_string));
        }
        Ok(self.git())
    }

    /// The same, with a head of the pull request too.
    pub async fn git_with(&self, branch: &str, head: &Sha) -> Result<Git, RetryError> {
        let git = self.git_with_branch(branch).await?;
        if let Some(number) = self.owner.pull
            && !self.app.repos.mirrors.has(self.repo.id.0, head).await
        {
            self.app.repos.fetch(&self.repo, Wanted::Head(number, head)).await?;
        }
        Ok(git)
    }

    async fn fetch_branches(&self, prefixes: &[&str]) -> Result<(), RetryError> {
        let repos = &self.app.repos;
        let mut fetching = Box::pin(repos.fetch(&self.repo, Wanted::Branches(prefixes)));
        if let Some(comment) = self.comment.filter(|_| !repos.mirrors.exists(self.repo.id.0)) {
            if let Ok(fetched) = tokio::time::timeout(SILENCE, &mut fetching).await {
                return fetched;
            }
            let mut transaction = Transaction::new(&self.app);
            transaction.add_to_outbox(self.owner, OutboxAction::Acknowledge { comment })?;
            transaction.commit().await?;
        }
        fetching.await
    }
}

pub async fn read_pull(app: &App, repo: &Repo, number: u64) -> Result<PullInfo, RetryError> {
    let pull = match app.repos.github.repo(repo).pull(number).await {
        Err(error @ (Error::NotFound | Error::Refused { .. })) => {
            return app.repos.confirm(repo).await.and(Err(error.into()));
        }
        found => found?,
    };
    let now = pull.base.repo.clone().ok_or(Error::NotFound)?;
    // A redirect led here, and writes cannot follow one.
    if now.full_name != repo.name {
        app.repos.confirm(repo).await?;
    }
    let is_private = now.is_private();
    let default_branch = now.default_branch.unwrap_or_else(|| repo.default_branch.clone());
    app.repos.learn_of(&Repo { default_branch, ..repo.clone() }, is_private).await?;
    Ok(pull.info())
}

pub async fn read_branch(git: &Git, name: &str) -> Result<Option<Branch>> {
    let Some(tip) = git.branch_tip(name).await? else {
        return Ok(None);
    };
    let (project, owners) = tokio::try_join!(read_project(git, &tip), read_owners(git, &tip))?;
    Ok(Some(Branch { tip, project, owners }))
}

async fn read_owners(git: &Git, tip: &Sha) -> Result<Option<CodeOwners>> {
    let blobs = git.blobs(tip, &codeowners::LOCATIONS).await?;
    let first =
        codeowners::LOCATIONS.iter().find_map(|path| blobs.iter().find(|blob| blob.path == *path));
    let Some(first) = first else { return Ok(None) };
    let file = git.contents(&[first], codeowners::MAX_BYTES).await?;
    blocking(move || Ok(file.values().next().map(|bytes| CodeOwners::parse(&decode(bytes))))).await
}

pub async fn read_change(git: &Git, branch: &str, head: &Sha) -> Result<Option<Change>> {
    let Some(tip) = git.branch_tip(branch).await? else {
        return Ok(None);
    };
    let Some(merge_base) = git.merge_base(&tip, head).await? else {
        return Ok(None);
    };
    let (head_tree, files) =
        tokio::try_join!(git.tree_of(head), git.changed_files(&merge_base, head))?;
    Ok(Some(Change { merge_base, head_tree, files }))
}

pub async fn find_base(git: &Git, branch: &str, name: &str) -> Result<Option<OwnCommit>> {
    if !name.eq_ignore_ascii_case(LAST_RELEASE) {
        return git.named(name).await;
    }
    match git.branch_tip(branch).await? {
        Some(tip) => git.last_release(&tip).await,
        None => Ok(None),
    }
}
