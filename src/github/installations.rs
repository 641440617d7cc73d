//! Which repositories the App, or one of its users, can reach.

use secrecy::SecretString;
use serde::Deserialize;

use super::client::{As, GitHub};
use super::error::Error;
use super::model::Repository;
use crate::bot::ids::{Repo, RepoId};

impl GitHub {
    /// Each with whether it is private.
    pub async fn repos_of(&self, installation: u64) -> Result<Vec<(Repo, bool)>, Error> {
        let all = self.list(As::Installation(installation), "/installation/repositories").await?;
        let read = |found: Repository| {
            let private = found.private != Some(false);
            (found.through(installation), private)
        };
        Ok(all.into_iter().map(read).collect())
    }

    /// Those of the installation's that a signed-in user has access to.
    pub async fn repos_of_user(
        &self,
        token: &SecretString,
        installation: u64,
    ) -> Result<Vec<RepoId>, Error> {
        let path = format!("/user/installations/{installation}/repositories");
        Ok(self.list(As::User(token), &path).await?.iter().map(|found| found.id).collect())
    }

    pub(super) async fn list(&self, who: As<'_>, path: &str) -> Result<Vec<Repository>, Error> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Repository>,
        }
        let mut all = Vec::new();
        let take = |page: Page| {
            all.extend(page.repositories);
            true
        };
        self.pages(who, path, "", take).await?;
        Ok(all)
    }
}
