//! A commit's settings and suites.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Git;
use crate::config::{MAX_FILE_BYTES, Project};
use crate::model::Sha;
use crate::sync::blocking;

/// Far more than the suites that a repository may have.
const MAX_SETUP_FILES: usize = 250;

/// The folder may also hold large data, so only settings are read, each up to just past the limit.
pub async fn read_project(git: &Git, commit: &Sha) -> Result<Project> {
    let blobs = git.blobs(commit, &[Project::FOLDER]).await?;
    let mut settings: Vec<_> =
        blobs.iter().filter(|blob| blob.path.to_lowercase().contains(".toml")).collect();
    settings.sort_by_key(|blob| {
        (blob.path.matches('/').count(), !blob.path.starts_with(".benchbot/suites/"))
    });
    settings.truncate(MAX_SETUP_FILES);
    let mut files: BTreeMap<_, _> =
        blobs.iter().map(|blob| (blob.path.clone(), Vec::new())).collect();
    files.extend(git.contents(&settings, MAX_FILE_BYTES + 1).await?);
    blocking(move || Ok(Project::load(&files))).await
}
