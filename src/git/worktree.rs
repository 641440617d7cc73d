//! The user's own checkout, and its default branch.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Git, Source};
use crate::model::Sha;

const USUAL_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

pub struct Worktree {
    /// At the top of the working tree.
    pub git: Git,
    origin: String,
}

impl Worktree {
    /// The checkout that `folder` is in.
    pub async fn around(folder: &Path) -> Result<Worktree> {
        let top = Git::new(folder).run(["rev-parse", "--show-toplevel"]).await;
        let top = top.context("benchbot compares commits, so it must run in a Git checkout")?;
        let git = Git::new(&top);
        let origin = git.run(["config", "remote.origin.url"]).await;
        let origin = origin.map_or(top, without_credentials);
        Ok(Worktree { git, origin })
    }

    pub fn source(&self, sha: Sha) -> Source {
        Source { git: self.git.clone(), sha, origin: Some(self.origin.clone()) }
    }

    pub async fn commit(&self, name: &str) -> Result<Sha> {
        match self.git.resolve(name).await? {
            Some(sha) => Ok(sha),
            None if name == "HEAD" => bail!(
                "the repository has no commits yet; commit first, so that there is a base to compare with"
            ),
            None => bail!("`{name}` is not a branch, tag or commit of this repository"),
        }
    }

    /// Where `head` left the default branch, and that branch's name. The local branch and the
    /// remote's may differ, and the later fork counts; but a branch is not its own base while the
    /// remote's can be, since commits that are not pushed yet are part of the change.
    pub async fn fork_point(&self, head: &Sha) -> Result<(Sha, String)> {
        let (branch, mut tips) = self.default_branch().await?;
        if tips.iter().any(|tip| tip != head) {
            tips.retain(|tip| tip != head);
        }
        let commits = [head].into_iter().chain(&tips).map(Sha::as_str);
        match self.git.find(&Vec::from_iter(["merge-base"].into_iter().chain(commits))).await? {
            Some(fork) => Ok((fork.parse()?, branch)),
            None => bail!(
                "no commit is shared with `{branch}`; fetch more history, or name a base with --base"
            ),
        }
    }

    /// Its commit and its tag, as the server picks them for the default branch. A head with a release
    /// of its own is on a maintenance branch, and the server would go by that.
    pub async fn last_release(&self, head: &Sha) -> Result<Option<(Sha, String)>> {
        let Some(mut release) = self.git.last_release(head).await? else {
            return Ok(None);
        };
        for tip in self.default_branch().await.map(|(_, tips)| tips).unwrap_or_default() {
            if self.git.reaches(&tip, &release.sha).await? {
                release = self.git.last_release(&tip).await?.unwrap_or(release);
            }
        }
        Ok(Some((release.sha, release.name)))
    }

    /// Its name, and its tips: the local one, and those of the remotes that changes go to.
    async fn default_branch(&self) -> Result<(String, Vec<Sha>)> {
        let git = &self.git;
        let current =
            git.find(&["symbolic-ref", "--quiet", "--short", "HEAD"]).await?.unwrap_or_default();
        let tracked = git.find(&["config", &format!("branch.{current}.remote")]).await?;
        let remotes = tracked
            .as_deref()
            .into_iter()
            .chain(["upstream", "origin"])
            .filter(|remote| *remote != ".");
        let places: Vec<String> = remotes.map(|remote| format!("refs/remotes/{remote}/")).collect();
        let mut names = Vec::new();
        for place in &places {
            let head = git.find(&["symbolic-ref", "--quiet", &format!("{place}HEAD")]).await?;
            names.extend(head.map(|name| name.replace(place, "")));
        }
        names.extend(USUAL_BRANCHES.map(String::from));
        names.extend(git.find(&["config", "init.defaultBranch"]).await?);
        // In a clone of one branch, that branch need not be the default.
        let all = git
            .run(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads", "refs/remotes"])
            .await?;
        names.extend(Some(all).filter(|all| !all.contains('\n')));
        for name in names {
            let mut tips = Vec::new();
            for place in places.iter().map(String::as_str).chain(["refs/heads/"]) {
                tips.extend(git.resolve(&format!("{place}{name}")).await?);
            }
            if !tips.is_empty() {
                return Ok((name, tips));
            }
        }
        bail!(
            "cannot tell which branch is the default; fetch more history, or name a base with --base"
        )
    }

    pub async fn is_shallow(&self) -> Result<bool> {
        Ok(self.git.run(["rev-parse", "--is-shallow-repository"]).await? == "true")
    }
}

pub(super) fn without_credentials(origin: String) -> String {
    match url::Url::parse(&origin) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            let cleared = url.set_password(None).and(url.set_username(""));
            cleared.map_or_else(|()| String::new(), |()| url.into())
        }
        _ => origin,
    }
}
