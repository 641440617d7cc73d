//! Which repositories the App can reach.

use serde::Deserialize;

use super::client::{As, GitHub};
use super::error::Error;
use super::model::Repository;
use crate::bot::ids::Repo;

impl GitHub {
    pub async fn repos_of(&self, installation: u64) -> Result<Vec<Repo>, Error> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Repository>,
        }
        let mut repos = Vec::new();
        let take = |page: Page| {
            repos.extend(page.repositories.into_iter().map(|found| found.through(installation)));
            true
        };
        self.pages(As::Installation(installation), "/installation/repositories", "", take).await?;
        Ok(repos)
    }
}
