//! Commits that are made only to be measured, and leave no trace in any repository.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::process::Command;

use super::worktree::Worktree;
use super::{Git, Source, output};
use crate::files::Scratch;
use crate::model::Sha;

/// The setting in which a snapshot's repository names the real one.
const LENDER: &str = "benchbot.lender";

impl Git {
    /// The real repository behind a snapshot's, or else this one.
    pub(super) async fn lender(&self) -> Result<Git> {
        Ok(self.find(&["config", LENDER]).await?.map_or_else(|| self.clone(), Git::new))
    }
}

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
    output(scratch.command(["config", LENDER]).arg(git.lender().await?.dir)).await?;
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
    let index = Index::copy_of(git, scratch).await?;
    index.unhide_edits().await?;
    let files = index.run(&["ls-files", "-z", "--stage"]).await?;
    index.run(&["add", "--all"]).await?;
    for entry in files.split('\0').filter_map(|line| line.strip_prefix("160000 ")) {
        let (recorded, name) = entry.split_once('\t').context("git: an entry has no name")?;
        let inner = Git::new(git.dir.join(name));
        let is_there = inner.dir.join(".git").exists();
        let is_plain = is_inner || is_there && differs(&inner, recorded, scratch).await?;
        if is_plain {
            index.run(&["update-index", "--force-remove", "--", name]).await?;
        }
        if is_plain && is_there {
            let tree = Box::pin(write_tree(&inner, scratch, true)).await?;
            index.run(&["read-tree", &format!("--prefix={name}/"), &tree]).await?;
        }
    }
    index.run(&["write-tree"]).await
}

/// Whether a submodule's files are other than those of its `recorded` commit. `git status` would
/// miss the edits that its index or settings hide.
async fn differs(submodule: &Git, recorded: &str, scratch: &Path) -> Result<bool> {
    Ok(!recorded.starts_with(&submodule.run(["rev-parse", "HEAD"]).await?)
        || Box::pin(write_tree(submodule, scratch, false)).await?
            != submodule.run(["rev-parse", "HEAD^{tree}"]).await?)
}

/// A copy of a working tree's index, whose new objects go to the repository `scratch`.
struct Index<'a> {
    git: &'a Git,
    scratch: &'a Path,
    folder: TempDir,
}

impl<'a> Index<'a> {
    async fn copy_of(git: &'a Git, scratch: &'a Path) -> Result<Index<'a>> {
        let folder = tempfile::tempdir_in(scratch)?;
        copy(&path(git, "index").await?, &folder.path().join("index"))?;
        Ok(Index { git, scratch, folder })
    }

    fn command(&self, args: &[&str]) -> Command {
        // With `sparseCheckout`, `git add` would pass over the files outside its patterns.
        let off = ["splitIndex", "safecrlf", "sparseCheckout", "ignoreStat"];
        let settings = off.iter().flat_map(|name| ["-c".to_owned(), format!("core.{name}=false")]);
        let mut command = self.git.command(settings);
        command.args(args).env("GIT_INDEX_FILE", self.folder.path().join("index"));
        command.env("GIT_OBJECT_DIRECTORY", self.scratch.join("objects"));
        command
    }

    async fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&output(&mut self.command(args)).await?).trim().to_owned())
    }

    /// Takes off the marks that keep Git from looking at a file. One that is `skip-worktree` and
    /// missing keeps its mark, as that is how a sparse checkout leaves files out.
    async fn unhide_edits(&self) -> Result<()> {
        let listed = output(&mut self.command(&["ls-files", "-z", "-v"])).await?;
        let (mut assumed, mut skipped) = (Vec::new(), Vec::new());
        for entry in listed.split(|byte| *byte == 0) {
            let [tag, b' ', name @ ..] = entry else { continue };
            if tag.is_ascii_lowercase() {
                assumed.extend([name, b"\0"].concat());
            }
            let file = self.git.dir.join(OsStr::from_bytes(name));
            if tag.eq_ignore_ascii_case(&b'S') && file.symlink_metadata().is_ok() {
                skipped.extend([name, b"\0"].concat());
            }
        }
        let marks = [("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)];
        for (option, names) in marks.into_iter().filter(|(_, names)| !names.is_empty()) {
            let list = self.folder.path().join("names");
            fs::write(&list, names)?;
            let mut unmark = self.command(&["update-index", option, "-z", "--stdin"]);
            output(unmark.stdin(fs::File::open(list)?)).await?;
        }
        Ok(())
    }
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
