//! The user's own checkout: its default branch, and its working tree as a commit.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::{Git, Source, output};
use crate::model::Sha;

const USUAL_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

pub struct Worktree {
    /// At the top of the working tree.
    pub git: Git,
    origin: String,
}

/// The working tree as a commit. It lives in a repository of its own, which borrows the user's
/// objects and is removed on drop, so theirs gains no object, ref or index entry.
pub struct Snapshot {
    pub source: Source,
    _folder: TempDir,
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
            None if name == "HEAD" => bail!("the repository has no commits yet"),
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
        let fork = self.git.run(["merge-base"].into_iter().chain(commits)).await;
        match fork.ok().and_then(|fork| fork.parse().ok()) {
            Some(fork) => Ok((fork, branch)),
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

    /// Its name, and its local and remote tips.
    async fn default_branch(&self) -> Result<(String, Vec<Sha>)> {
        let remote = self.git.run(["symbolic-ref", "refs/remotes/origin/HEAD"]).await;
        let remote = remote.unwrap_or_default().replace("refs/remotes/origin/", "");
        let configured = self.git.run(["config", "init.defaultBranch"]).await;
        let configured = configured.unwrap_or_default();
        let list = ["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"];
        let only = Some(self.git.run(list).await?).filter(|all| !all.contains('\n'));
        let names = [&*remote].into_iter().chain(USUAL_BRANCHES);
        for name in names.chain([&*configured]).chain(only.as_deref()) {
            let mut tips = Vec::new();
            for place in ["refs/heads", "refs/remotes/origin"] {
                tips.extend(self.git.resolve(&format!("{place}/{name}")).await?);
            }
            if !tips.is_empty() {
                return Ok((name.to_owned(), tips));
            }
        }
        bail!("cannot tell which branch is the default; name a base with --base")
    }

    /// With uncommitted and untracked files, but not ignored ones. None when it equals `parent`.
    pub async fn snapshot(&self, parent: &Sha) -> Result<Option<Snapshot>> {
        let folder = TempDir::with_prefix("benchbot-tree-")?;
        let scratch = self.borrower(folder.path()).await?;
        let in_scratch = |args: &[&str]| {
            let settings = ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"];
            let mut command = self.git.command(settings.iter().chain(args));
            command.env("GIT_INDEX_FILE", folder.path().join("index"));
            command.env("GIT_OBJECT_DIRECTORY", folder.path().join("objects"));
            command
        };
        output(&mut in_scratch(&["add", "--all"])).await?;
        let tree = output(&mut in_scratch(&["write-tree"])).await?;
        let tree = String::from_utf8_lossy(&tree).trim().to_owned();
        let show = ["log", "-1", "--no-show-signature", "--format=%T %ct", parent.as_str()];
        let shown = self.git.run(show).await?;
        let (parent_tree, date) = shown.split_once(' ').context("git: no such commit")?;
        if tree == parent_tree {
            return Ok(None);
        }
        let mut commit = scratch.command(["commit-tree", "--no-gpg-sign", "-m", "Working tree"]);
        // Nothing but the files decides the id, so a rig's cache knows the same tree again.
        for role in ["AUTHOR", "COMMITTER"] {
            commit.env(format!("GIT_{role}_NAME"), "benchbot");
            commit.env(format!("GIT_{role}_EMAIL"), "");
            commit.env(format!("GIT_{role}_DATE"), format!("@{date} +0000"));
        }
        let sha = output(commit.args(["-p", parent.as_str(), &tree])).await?;
        let source =
            Source { git: scratch, ..self.source(String::from_utf8_lossy(&sha).trim().parse()?) };
        Ok(Some(Snapshot { source, _folder: folder }))
    }

    /// Makes a repository in `folder` that sees this one's objects and tags, with a copy of its index.
    async fn borrower(&self, folder: &Path) -> Result<Git> {
        let scratch = Git::new(folder);
        let format = self.git.run(["rev-parse", "--show-object-format"]).await?;
        let mut init =
            scratch.command(["init", "--bare", "--template=", "--object-format", &format]);
        output(init.env("GIT_DEFAULT_REF_FORMAT", "files")).await?;
        let objects = self.path("objects").await?.into_os_string();
        fs::write(folder.join("objects/info/alternates"), objects.as_encoded_bytes())?;
        let tags = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
        let tags = output(&mut self.git.command(tags)).await?;
        fs::write(folder.join("packed-refs"), tags)?;
        for name in ["shallow", "index"] {
            let (original, copy) = (self.path(name).await?, folder.join(name));
            if let Ok(facts) = fs::metadata(&original) {
                fs::copy(&original, &copy)?;
                // Git goes by the index's age to decide which files it must read again.
                fs::File::open(copy)?.set_modified(facts.modified()?)?;
            }
        }
        Ok(scratch)
    }

    async fn path(&self, name: &str) -> Result<PathBuf> {
        let path = self.git.run(["rev-parse", "--git-path", name]).await?;
        Ok(self.git.dir.join(path))
    }
}

fn without_credentials(origin: String) -> String {
    match url::Url::parse(&origin) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            let cleared = url.set_password(None).and(url.set_username(""));
            cleared.map_or_else(|()| String::new(), |()| url.into())
        }
        _ => origin,
    }
}
