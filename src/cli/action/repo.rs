//! The repository that the workflow runs in, as the workflow's token reaches it.

use std::time::Duration;

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use super::variable;
use crate::bot::facts::Permission;
use crate::bot::ids::Repo;
use crate::git::mirror::Remote;
use crate::github::{Account, Error, GitHub, PullRequest, RepoApi, Repository};

const ATTEMPTS: u64 = 3;

pub struct WorkflowRepo {
    github: GitHub,
    repo: Repo,
    token: SecretString,
    pub web_url: String,
}

impl WorkflowRepo {
    pub fn of(event: &Value, token: SecretString) -> Result<WorkflowRepo> {
        let repo = Repository::deserialize(&event["repository"]);
        // A workflow's token belongs to no installation of ours, so the number does not matter.
        let repo = repo.context("the workflow's event names no repository")?.through(0);
        Ok(WorkflowRepo {
            github: GitHub::for_workflow(&variable("GITHUB_API_URL")?, token.clone())?,
            web_url: format!("{}/{}", variable("GITHUB_SERVER_URL")?, repo.name),
            repo,
            token,
        })
    }

    pub fn api(&self) -> RepoApi<'_> {
        self.github.repo(&self.repo)
    }

    pub fn default_branch(&self) -> &str {
        &self.repo.default_branch
    }

    pub fn remote(&self) -> Remote {
        Remote { url: format!("{}.git", self.web_url), token: Some(self.token.clone()) }
    }

    pub async fn pull(&self, number: u64) -> Result<PullRequest> {
        let pull = with_retries(async || self.api().pull(number).await).await;
        pull.context(format!("cannot read #{number}, for which a job needs `pull-requests: read`"))
    }

    pub async fn can_write(&self, asker: Option<Account>) -> Result<bool> {
        let Some(user) = asker.and_then(Account::user) else { return Ok(false) };
        let access = with_retries(async || self.api().access(&user).await).await;
        let access = access.context("GitHub did not say whether the person who asked has write access, so nothing ran; ask again")?;
        Ok(access.permission >= Permission::Write)
    }
}

/// Only for a call that is safe to repeat: one that GitHub answered with an error may have worked.
pub async fn with_retries<T>(call: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    for attempt in 1..ATTEMPTS {
        match call().await {
            Err(Error::Unavailable(_)) => tokio::time::sleep(Duration::from_secs(attempt)).await,
            answer => return answer,
        }
    }
    call().await
}
