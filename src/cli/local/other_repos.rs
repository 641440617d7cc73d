//! Commits of other repositories that a suite names, fetched with the user's own Git settings.

use std::path::Path;

use anyhow::Context;

use crate::git::{Git, Source};
use crate::model::Sha;
use crate::rig::RigError;

/// Into a new repository inside `scratch`.
pub async fn fetch(scratch: &Path, repo: String, commit: Sha) -> Result<Source, RigError> {
    let host = std::env::var("GH_HOST").unwrap_or_else(|_| "github.com".to_owned());
    let url = format!("https://{host}/{repo}.git");
    let git = Git::new(tempfile::tempdir_in(scratch)?.keep());
    git.run(["init", "--quiet", "--bare"]).await?;
    let fetched = git.run(["fetch", "--quiet", &url, &format!("{commit}:refs/heads/pinned")]).await;
    fetched.with_context(|| format!("cannot fetch {} from {url}", commit.short()))?;
    Ok(Source { git, sha: commit, origin: Some(url) })
}
