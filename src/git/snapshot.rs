//! The user's working tree as a commit, without a trace in their repository.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::worktree::Worktree;
use super::{Git, Source, output};
use crate::files::Scratch;
use crate::model::Sha;

/// The working tree as a commit. It lives in a repository of its own, which borrows the user's
/// objects and is removed on drop, so theirs gains no object, ref or index entry.
pub struct Snapshot {
    pub source: Source,
    _folder: Scratch,
}

impl Worktree {
    /// With uncommitted and untracked files, but not ignored ones. None when it equals `parent`.
    pub async fn snapshot(&self, parent: &Sha) -> Result<Option<Snapshot>> {
        let folder = Scratch::new()?;
        let scratch = self.borrower(folder.path()).await?;
        let tree = write_tree(&self.git, folder.path(), false).await?;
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

    /// Makes a repository in `folder` with this one's tags.
    async fn borrower(&self, folder: &Path) -> Result<Git> {
        let scratch = Git::new(folder);
        let format = self.git.run(["rev-parse", "--show-object-format"]).await?;
        let mut init =
            scratch.command(["init", "--bare", "--template=", "--object-format", &format]);
        output(init.env("GIT_DEFAULT_REF_FORMAT", "files")).await?;
        let tags = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
        let tags = output(&mut self.git.command(tags)).await?;
        fs::write(folder.join("packed-refs"), tags)?;
        copy(&path(&self.git, "shallow").await?, &folder.join("shallow"))?;
        Ok(scratch)
    }
}

/// Writes a working tree's files to the repository `scratch`, and gives their tree.
///
/// A submodule that differs from its recorded commit goes in as plain files, as nothing could fetch
/// those changes. So do all that are inside such a one.
async fn write_tree(git: &Git, scratch: &Path, is_inner: bool) -> Result<String> {
    let mut alternates = fs::File::options()
        .create(true)
        .append(true)
        .open(scratch.join("objects/info/alternates"))?;
    alternates
        .write_all(&[path(git, "objects").await?.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    let folder = tempfile::tempdir_in(scratch)?;
    let index = folder.path().join("index");
    copy(&path(git, "index").await?, &index)?;
    let run = async |args: &[&str]| {
        let settings = ["-c", "core.splitIndex=false", "-c", "core.safecrlf=false"];
        let mut command = git.command(settings.iter().chain(args));
        command.env("GIT_INDEX_FILE", &index).env("GIT_OBJECT_DIRECTORY", scratch.join("objects"));
        anyhow::Ok(String::from_utf8_lossy(&output(&mut command).await?).trim().to_owned())
    };
    let files = run(&["ls-files", "-z", "--stage"]).await?;
    run(&["add", "--all"]).await?;
    for entry in files.split('\0').filter_map(|line| line.strip_prefix("160000 ")) {
        let (recorded, name) = entry.split_once('\t').context("git: an entry has no name")?;
        let inner = Git::new(git.dir.join(name));
        let is_there = inner.dir.join(".git").exists();
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--ignore-submodules=none",
            "-unormal",
        ];
        let is_plain = is_inner
            || is_there
                && (!recorded.starts_with(&inner.run(["rev-parse", "HEAD"]).await?)
                    || !inner.run(status).await?.is_empty());
        if is_plain {
            run(&["update-index", "--force-remove", "--", name]).await?;
        }
        if is_plain && is_there {
            let tree = Box::pin(write_tree(&inner, scratch, true)).await?;
            run(&["read-tree", &format!("--prefix={name}/"), &tree]).await?;
        }
    }
    run(&["write-tree"]).await
}

/// If it is there. Git goes by an index's age to decide which files it must read again.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if let Ok(facts) = fs::metadata(from) {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(facts.modified()?)?;
    }
    Ok(())
}

async fn path(git: &Git, name: &str) -> Result<PathBuf> {
    Ok(git.dir.join(git.run(["rev-parse", "--git-path", name]).await?))
}
