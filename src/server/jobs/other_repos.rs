//! Commits of other repositories that a suite names. A private one takes the operator's grant.

use sha2::{Digest, Sha256};

use crate::bot::ids::Repo;
use crate::git::Source;
use crate::git::mirror::{ALL_BRANCHES, Remote};
use crate::model::Sha;
use crate::rig::RigError;
use crate::server::app::App;
use crate::server::repos::Wanted;

pub async fn source(
    app: &App,
    reader: &Repo,
    name: String,
    commit: Sha,
) -> Result<Source, RigError> {
    let name = name.as_str();
    let url = format!("{}/{name}.git", app.config.github.web_url);
    let granted = reader.name.eq_ignore_ascii_case(name) || app.config.may_read(&reader.name, name);
    let installed =
        app.repos.all()?.into_iter().find(|repo| granted && repo.name.eq_ignore_ascii_case(name));
    let mirror = installed.as_ref().map_or_else(|| public_mirror(name), |repo| repo.id.0);
    // Fetched without a token for every job, which proves that the repository is still public.
    let anonymous = Remote { url: url.clone(), token: None };
    match installed {
        Some(repo) => app.repos.fetch(&repo, Wanted::Branches(ALL_BRANCHES)).await.map_err(|error| format!("cannot fetch {name}: {error}")),
        None => app.repos.mirrors.fetch_branches(mirror, &anonymous, ALL_BRANCHES).await.map_err(|error| {
            format!("cannot fetch {name}. If it is private, install the App on it, and have the operator add it to this repository's `may_read`.\n{error:#}")
        }),
    }
    .map_err(RigError::Failed)?;
    let git = app.repos.mirrors.git(mirror);
    match git.own_commit(commit.as_str()).await?.filter(|found| *found == commit) {
        Some(sha) => Ok(Source { git, sha, origin: Some(url) }),
        None => Err(RigError::Refused(format!(
            "no branch or tag of {name} has the commit {commit}; push it to one, or name another commit in the suite"
        ))),
    }
}

/// Beyond GitHub's ids, so that it is never the mirror of a private repository.
fn public_mirror(name: &str) -> u64 {
    let digest = Sha256::digest(name.to_ascii_lowercase());
    digest.iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte)) | 1 << 63
}
