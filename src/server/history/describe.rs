//! What history keeps of a commit, from Git and GitHub.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::bot::ids::RepoId;
use crate::git::{Description, Git};
use crate::history::{About, CommitInfo};
use crate::model::Sha;
use crate::server::app::App;

/// Those of `commits` that the mirror has, with no depth. Only releases get their tags.
pub async fn describe(
    git: &Git,
    commits: &[Sha],
    are_releases: bool,
) -> Result<HashMap<Sha, CommitInfo>> {
    let info = |(sha, Description { title, pull, release, parent, committed })| {
        let (about, label) = (About { title, pull, parent }, release.filter(|_| are_releases));
        (sha, CommitInfo { about, label, committed_at: committed, ..Default::default() })
    };
    Ok(git.describe(commits).await?.into_iter().map(info).collect())
}

/// Also asks GitHub for the pull request, which a rebased commit does not name.
pub async fn describe_one(
    app: &App,
    repo: RepoId,
    commit: &Sha,
    is_release: bool,
) -> Result<CommitInfo> {
    let mut found =
        describe(&app.repos.git(repo), std::slice::from_ref(commit), is_release).await?;
    let mut info = found.remove(commit).context("the commit is gone")?;
    if info.about.pull.is_none() {
        // A result must not wait for a link.
        let pull = app.repos.github.repo(&app.repos.get(repo)?).merged_pull_of(commit).await;
        info.about.pull = pull.unwrap_or_default();
    }
    Ok(info)
}
