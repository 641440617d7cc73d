//! Which repositories the App can reach.

use serde::Deserialize;

use super::client::{As, GitHub};
use super::error::Error;
use super::model::Repository;
use crate::bot::ids::Repo;

impl GitHub {
    /// Each with whether it is private.
    pub async fn repos_of(&self, installation: u64) -> Result<Vec<(Repo, bool)>, Error> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Repository>,
        }
        let mut repos = Vec::new();
        let take = |page: Page| {
            for found in page.repositories {
                let private = found.private != Some(false);
                repos.push((found.through(installation), private));
            }
            true
        };
        self.pages(As::Installation(installation), "/installation/repositories", "", take).await?;
        Ok(repos)
    }
}
