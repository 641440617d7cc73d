//! Finding the commits of a commit's submodules on this machine, so that they need no fetching.

use std::path::PathBuf;

use anyhow::Result;

use super::worktree::without_credentials;
use super::{Git, Source};
use crate::model::Sha;

/// A submodule whose commit the user's own clone of it has.
pub struct LocalSubmodule {
    /// From the top of the checkout.
    pub path: String,
    pub source: Source,
}

/// At any depth, each before those inside it.
pub async fn local_submodules(git: &Git, sha: &Sha) -> Result<Vec<LocalSubmodule>> {
    let (mut found, home) = (Vec::new(), git.lender().await?);
    for (name, path, sha) in declared(git, sha).await? {
        let Some(git) = clone_with(&home, &name, &path, &sha).await? else { continue };
        let inner = Box::pin(local_submodules(&git, &sha)).await?;
        let inner: Vec<_> = inner
            .into_iter()
            .map(|module| LocalSubmodule { path: format!("{path}/{}", module.path), ..module })
            .collect();
        let origin = git.find(&["config", "remote.origin.url"]).await?.map(without_credentials);
        found.push(LocalSubmodule { path, source: Source { git, sha, origin } });
        found.extend(inner);
    }
    Ok(found)
}

/// The name, path and commit of each.
pub async fn declared(git: &Git, sha: &Sha) -> Result<Vec<(String, String, Sha)>> {
    let file = format!("{sha}:.gitmodules");
    // A file that is missing or damaged declares none.
    let listed = git.run(["config", "-z", "--blob", &file, "--list"]).await.unwrap_or_default();
    let paths = listed.split('\0').filter_map(|setting| {
        let (key, path) = setting.split_once('\n')?;
        Some((key.strip_prefix("submodule.")?.strip_suffix(".path")?, path))
    });
    let mut found: Vec<(String, String, Sha)> = Vec::new();
    for (name, path) in paths.filter(|(name, path)| is_inside(name) && is_inside(path)) {
        let list = ["--literal-pathspecs", "ls-tree", "--full-tree", sha.as_str(), "--", path];
        let entry = git.run(list).await?;
        let commit = entry.strip_prefix("160000 commit ").and_then(|rest| rest.split('\t').next());
        if let Some(commit) = commit.filter(|_| found.iter().all(|(_, known, _)| known != path)) {
            found.push((name.to_owned(), path.to_owned(), commit.parse()?));
        }
    }
    Ok(found)
}

/// `.gitmodules` is the commit's own, so it may name any folder.
fn is_inside(path: &str) -> bool {
    path.split('/').all(|part| !["", ".", "..", ".git"].contains(&part))
}

/// A clone is in the submodule's folder, or is kept under its name after that has moved or gone. A
/// linked working tree can also use the main one's.
async fn clone_with(home: &Git, name: &str, path: &str, sha: &Sha) -> Result<Option<Git>> {
    let folders = home.run(["rev-parse", "--git-dir", "--git-common-dir"]).await?;
    let kept = folders.lines().map(|folder| home.dir.join(folder).join("modules").join(name));
    let checked_out = Some(home.dir.join(path)).filter(|folder| folder.join(".git").exists());
    let places: Vec<PathBuf> =
        checked_out.into_iter().chain(kept.filter(|folder| folder.join("HEAD").exists())).collect();
    for git in places.into_iter().map(Git::new) {
        // This also makes a partial clone fetch the files that it lacks.
        if git.run(["rev-list", "--objects", "--no-walk", "--quiet", sha.as_str()]).await.is_ok() {
            return Ok(Some(git));
        }
    }
    Ok(None)
}
