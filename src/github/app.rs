//! The calls that are made as the App itself, or to find out what it can reach.

use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use super::client::{As, GitHub};
use super::error::{Error, optional};
use super::model::{Id, Repository};
use crate::bot::ids::{Repo, RepoId};

/// One try at delivering a webhook. A redelivery has a new `id` and the same `guid`.
#[derive(Deserialize)]
pub struct Attempt {
    pub id: u64,
    pub guid: String,
    pub delivered_at: Timestamp,
    pub status_code: u16,
    pub status: String,
    pub event: String,
}

pub enum Location {
    At { repo: Repo, private: bool },
    Gone,
}

impl GitHub {
    /// The login under which the App comments.
    pub async fn login(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct App {
            slug: String,
        }
        let slug = self
            .slug
            .get_or_try_init(async || self.get(As::App, "/app").await.map(|app: App| app.slug));
        Ok(format!("{}[bot]", slug.await?))
    }

    /// Finds a repository by its id, after a rename or a transfer too.
    pub async fn locate(&self, known: &Repo) -> Result<Location, Error> {
        let mut repo = known.clone();
        let mut found = self.describe(&repo).await?;
        if let Some(found) = &found {
            repo.name = found.full_name.clone();
        }
        if found.is_none() || !repo.owner().eq_ignore_ascii_case(known.owner()) {
            let path = format!("/repos/{}/installation", repo.name);
            let Some(Id { id }) = optional(self.get(As::App, &path).await)? else {
                return Ok(Location::Gone);
            };
            repo.installation = id;
            found = self.describe(&repo).await?;
        }
        Ok(found.map_or(Location::Gone, |found| Location::At {
            private: found.is_private(),
            repo: Repo {
                name: found.full_name,
                default_branch: found.default_branch.unwrap_or(repo.default_branch),
                ..repo
            },
        }))
    }

    /// By name while that, or its redirect, still leads to it; otherwise from the installation's list.
    async fn describe(&self, repo: &Repo) -> Result<Option<Repository>, Error> {
        let named: Option<Repository> =
            optional(self.get(As::Repo(repo), &format!("/repos/{}", repo.name)).await)?;
        if let Some(named) = named.filter(|named| named.id == repo.id) {
            return Ok(Some(named));
        }
        let all = optional(self.installed_on(repo.installation).await)?;
        Ok(all.into_iter().flatten().find(|listed| listed.id == repo.id))
    }

    async fn installed_on(&self, installation: u64) -> Result<Vec<Repository>, Error> {
        self.list(As::Installation(installation), "/installation/repositories", "").await
    }

    /// Each with whether it is private.
    pub async fn repos_of(&self, installation: u64) -> Result<Vec<(Repo, bool)>, Error> {
        let read = |found: Repository| (found.clone().through(installation), found.is_private());
        Ok(self.installed_on(installation).await?.into_iter().map(read).collect())
    }

    /// The installation's repositories that a signed-in user has access to.
    pub async fn repos_of_user(
        &self,
        token: &SecretString,
        installation: u64,
    ) -> Result<Vec<RepoId>, Error> {
        let path = format!("/user/installations/{installation}/repositories");
        let all: Vec<Repository> = self.list(As::User(token), &path, "").await?;
        Ok(all.iter().map(|found| found.id).collect())
    }

    pub async fn visitor_can_read(&self, token: &SecretString, repo: &Repo) -> bool {
        let found: Result<Repository, _> =
            self.get(As::User(token), &format!("/repos/{}", repo.name)).await;
        found.is_ok_and(|found| found.id == repo.id)
    }

    /// Newest first. The `status` filter would miss time-outs and refused connections.
    pub async fn attempts_since(
        &self,
        since: Timestamp,
        mut take: impl FnMut(Attempt),
    ) -> Result<(), Error> {
        let take = |page: Vec<Attempt>| {
            let more = page.iter().all(|attempt| attempt.delivered_at >= since);
            page.into_iter().filter(|attempt| attempt.delivered_at >= since).for_each(&mut take);
            more
        };
        self.pages(As::App, "/app/hook/deliveries", "", take).await
    }

    pub async fn payload_of(&self, attempt: &Attempt) -> Result<Vec<u8>, Error> {
        let delivery: Value =
            self.get(As::App, &format!("/app/hook/deliveries/{}", attempt.id)).await?;
        Ok(delivery["request"]["payload"].to_string().into_bytes())
    }
}
