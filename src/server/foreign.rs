//! Commits of other repositories that a suite names. A private one takes the operator's grant.

use super::app::App;
use crate::bot::ids::Repo;
use crate::commit::Sha;
use crate::git::Source;
use crate::rig::RigError;

/// Asked of GitHub for every job, as a repository can have turned private since it was mirrored.
pub async fn source(
    app: &App,
    reader: &Repo,
    name: &str,
    commit: &Sha,
) -> Result<Source, RigError> {
    let failed =
        |error: &dyn std::fmt::Display| RigError::Failed(format!("cannot fetch {name}: {error}"));
    let granted = app.config.may_read(&reader.name, name);
    let installed = app
        .repos()?
        .into_iter()
        .find(|repo| granted && repo.name.eq_ignore_ascii_case(name));
    let (repo, token_of) = match installed {
        Some(repo) => (repo.clone(), repo),
        None => {
            let public = app
                .github
                .visible_to(reader, name)
                .await
                .map_err(|error| failed(&error))?;
            let refusal = format!(
                "{name} does not exist, or is private and not in this repository's `may_read`"
            );
            (public.ok_or(RigError::Refused(refusal))?, reader.clone())
        }
    };
    let git = app.mirrors.git(repo.id.0);
    if !app.mirrors.has(repo.id.0, commit).await || git.own_commit(commit.as_str()).await?.is_none()
    {
        let remote = app
            .remote(&repo, &token_of)
            .await
            .map_err(|error| failed(&error))?;
        app.mirrors
            .fetch_branches(repo.id.0, &remote)
            .await
            .map_err(|error| failed(&error))?;
    }
    match git
        .own_commit(commit.as_str())
        .await?
        .filter(|found| found == commit)
    {
        Some(sha) => Ok(Source {
            git,
            sha,
            origin: Some(app.clone_url(&repo)),
        }),
        None => Err(RigError::Refused(format!(
            "no branch or tag of {name} has the commit {commit}"
        ))),
    }
}
