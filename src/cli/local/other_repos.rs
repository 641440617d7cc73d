//! Commits of other repositories that a suite names, fetched with the user's own Git settings.

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::git::{Git, Source};
use crate::model::Sha;

/// The source lasts as long as the folder.
pub async fn fetch(repo: &str, commit: &Sha) -> Result<(Source, TempDir)> {
    let host = std::env::var("GH_HOST").unwrap_or_else(|_| "github.com".to_owned());
    let (url, folder) = (format!("https://{host}/{repo}.git"), tempfile::tempdir()?);
    let git = Git::new(folder.path());
    git.run(["init", "--quiet", "--bare"]).await?;
    let fetched = git.run(["fetch", "--quiet", &url, &format!("{commit}:refs/heads/pinned")]).await;
    fetched.with_context(|| format!("cannot fetch {} from {url}", commit.short()))?;
    Ok((Source { git, sha: commit.clone(), origin: Some(url) }, folder))
}
