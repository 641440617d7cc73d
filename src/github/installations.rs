//! Which repositories the App can reach.

use serde::Deserialize;

use super::client::{As, GitHub};
use super::error::Error;
use super::model::Repository;
use super::repo::optional;
use crate::bot::ids::Repo;

impl GitHub {
    /// A repository that `reader`'s token can see: itself, or a public one.
    pub async fn visible_to(&self, reader: &Repo, name: &str) -> Result<Option<Repo>, Error> {
        let found: Option<Repository> =
            optional(self.get(As::Repo(reader), &format!("/repos/{name}")).await)?;
        let open = |found: &Repository| found.private == Some(false) || found.id == reader.id;
        Ok(found
            .filter(open)
            .map(|found| found.through(reader.installation)))
    }

    pub async fn repos_of(&self, installation: u64) -> Result<Vec<Repo>, Error> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Repository>,
        }
        let mut repos = Vec::new();
        let take = |page: Page| {
            repos.extend(
                page.repositories
                    .into_iter()
                    .map(|found| found.through(installation)),
            );
            true
        };
        self.pages(
            As::Installation(installation),
            "/installation/repositories",
            "",
            take,
        )
        .await?;
        Ok(repos)
    }
}
