//! Commits that are made only to be measured, and leave no trace in any repository.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::worktree::Worktree;
use super::{Git, Source, output};
use crate::files::Scratch;
use crate::model::Sha;

/// It lives in a repository of its own, which borrows the real one's objects and is removed on drop.
pub struct Snapshot {
    pub source: Source,
    _folder: Scratch,
}

impl Worktree {
    /// With uncommitted and untracked files, but not ignored ones. None when it equals `parent`.
    pub async fn snapshot(&self, parent: &Sha) -> Result<Option<Snapshot>> {
        let folder = Scratch::new()?;
        let scratch = borrower(&self.git, folder.path()).await?;
        let tree = write_tree(&self.git, folder.path(), false).await?;
        Snapshot::commit(folder, Source { git: scratch, ..self.source(parent.clone()) }, &tree)
            .await
    }
}

impl Snapshot {
    /// `base`, with `head`'s copy of the files that are `taken`. Its repository has `head` too.
    pub async fn mix(
        base: &Source,
        head: &Source,
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<Option<Snapshot>> {
        let folder = Scratch::new()?;
        let scratch = borrower(&base.git, folder.path()).await?;
        for Source { git, sha, .. } in [base, head] {
            // A partial clone fetches what it lacks only through its own settings.
            git.run(["rev-list", "--objects", "--no-walk", "--quiet", sha.as_str()]).await?;
            borrow_objects(git, folder.path()).await?;
        }
        let diff = ["diff-tree", "-r", "-z", "--no-renames", base.sha.as_str(), head.sha.as_str()];
        let diff = output(&mut scratch.command(diff)).await?;
        let (parts, mut entries) = (diff.split(|byte| *byte == 0).collect::<Vec<_>>(), Vec::new());
        for [change, path] in parts.as_chunks().0 {
            // A file that is gone stays, so that its benchmarks show as removed.
            if let [_, mode, _, id, _] = change.split(|byte| *byte == b' ').collect::<Vec<_>>()[..]
                && mode != b"000000"
                && is_taken(&String::from_utf8_lossy(path))
            {
                entries.extend([mode, b" ", id, b"\t", path, b"\0"].concat());
            }
        }
        let list = folder.path().join("entries");
        fs::write(&list, entries)?;
        scratch.run(["read-tree", base.sha.as_str()]).await?;
        output(
            scratch.command(["update-index", "-z", "--index-info"]).stdin(fs::File::open(list)?),
        )
        .await?;
        let tree = scratch.run(["write-tree"]).await?;
        Snapshot::commit(folder, Source { git: scratch, ..base.clone() }, &tree).await
    }

    /// None if `parent` has that tree.
    async fn commit(folder: Scratch, parent: Source, tree: &str) -> Result<Option<Snapshot>> {
        let show = ["log", "-1", "--no-show-signature", "--format=%T %ct", parent.sha.as_str()];
        let shown = parent.git.run(show).await?;
        let (parent_tree, date) = shown.split_once(' ').context("git: no such commit")?;
        if tree == parent_tree {
            return Ok(None);
        }
        let mut commit = parent.git.command(["commit-tree", "--no-gpg-sign", "-m", "Working tree"]);
        // Nothing but the files decides the id, so a rig's cache knows the same tree again.
        for role in ["AUTHOR", "COMMITTER"] {
            commit.env(format!("GIT_{role}_NAME"), "benchbot");
            commit.env(format!("GIT_{role}_EMAIL"), "");
            commit.env(format!("GIT_{role}_DATE"), format!("@{date} +0000"));
        }
        let sha = output(commit.args(["-p", parent.sha.as_str(), tree])).await?;
        let source = Source { sha: String::from_utf8_lossy(&sha).trim().parse()?, ..parent };
        Ok(Some(Snapshot { source, _folder: folder }))
    }
}

/// Makes a repository in `folder` with the tags of `git`.
async fn borrower(git: &Git, folder: &Path) -> Result<Git> {
    let scratch = Git::new(folder);
    let format = git.run(["rev-parse", "--show-object-format"]).await?;
    let mut init = scratch.command(["init", "--bare", "--template=", "--object-format", &format]);
    output(init.env("GIT_DEFAULT_REF_FORMAT", "files")).await?;
    let tags = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"];
    fs::write(folder.join("packed-refs"), output(&mut git.command(tags)).await?)?;
    copy(&path(git, "shallow").await?, &folder.join("shallow"))?;
    Ok(scratch)
}

async fn borrow_objects(git: &Git, scratch: &Path) -> Result<()> {
    let line = [path(git, "objects").await?.as_os_str().as_encoded_bytes(), b"\n"].concat();
    let alternates = scratch.join("objects/info/alternates");
    Ok(fs::File::options().create(true).append(true).open(alternates)?.write_all(&line)?)
}

/// Writes a working tree's files to the repository `scratch`, and gives their tree.
///
/// A submodule that differs from its recorded commit goes in as plain files, as nothing could fetch
/// those changes. So do all that are inside such a one.
async fn write_tree(git: &Git, scratch: &Path, is_inner: bool) -> Result<String> {
    borrow_objects(git, scratch).await?;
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
