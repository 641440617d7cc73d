//! Sending a commit to the rig, with its history and tags and nothing else of the repository.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use crate::agent::protocol::History;
use crate::git::submodules::{LocalSubmodule, local_submodules};
use crate::git::{Git, Source};
use crate::model::{Sha, Side};
use crate::rig::{Agent, RigError};

/// `git grep` finds this pattern in these files where a commit has LFS files.
pub const USES_LFS: &str = "^[^#]*filter=lfs";
pub const ATTRIBUTES: &str = ":(top,glob)**/.gitattributes";

/// What the checkout of a commit will involve.
pub struct Contents {
    pub tags: String,
    pub submodules: bool,
    /// Those of them that need no fetching.
    pub local_submodules: Vec<LocalSubmodule>,
    pub lfs: bool,
}

/// `beside` is the folder for a second repository. The rig has the history of `known` already.
pub async fn send(
    agent: &mut Agent,
    side: Side,
    source: &Source,
    beside: Option<&String>,
    known: Option<&Sha>,
) -> Result<Contents, RigError> {
    let Source { git, sha, .. } = source;
    let mut contents = contents_of(source).await?;
    let shallow = tokio::fs::read_to_string(git_path(git, "shallow").await?).await;
    let mut history = History {
        sha: sha.clone(),
        beside: beside.cloned(),
        objects: None,
        tags: contents.tags.clone(),
        shallow: shallow.unwrap_or_default(),
    };
    if agent.at_home {
        // Listing the commit's files makes a partial clone fetch those that it lacks.
        git.run(["rev-list", "--objects", "--no-walk", "--quiet", sha.as_str()]).await?;
        history.objects = Some(git_path(git, "objects").await?);
        agent.receive(side.into(), history, tokio::io::empty()).await?;
        if contents.submodules {
            contents.local_submodules = local_submodules(git, sha).await?;
        }
        return Ok(contents);
    }
    let tags = contents.tags.lines().filter_map(|line| line.split(' ').next());
    let mut wanted: String = tags.chain([sha.as_str()]).map(|id| format!("{id}\n")).collect();
    wanted.extend(known.map(|known| format!("^{known}\n")));
    let mut packer = pack(git, &wanted).await?;
    let pack = packer.stdout.take().context("no pipe")?;
    let received = agent.receive(side.into(), history, pack).await;
    let packed = packer.wait_with_output().await?;
    if received.is_err() && packed.status.code().is_some_and(|code| code != 0) {
        let said = String::from_utf8_lossy(&packed.stderr);
        return Err(RigError::Failed(format!("git: {}", said.trim())));
    }
    received.map(|()| contents)
}

async fn contents_of(Source { git, sha, .. }: &Source) -> Result<Contents> {
    let sha = sha.as_str();
    let format = "--format=%(objectname) %(refname)";
    let tags = git.run(["for-each-ref", format, "--merged", sha, "refs/tags"]).await?;
    let top = git.run(["ls-tree", "--full-tree", sha, ".gitmodules"]).await?;
    let mut lfs = git.command(["grep", "-q", USES_LFS, sha, "--", ATTRIBUTES]);
    Ok(Contents {
        tags: tags.lines().map(|line| format!("{line}\n")).collect(),
        submodules: !top.is_empty(),
        local_submodules: Vec::new(),
        lfs: lfs.output().await?.status.success(),
    })
}

async fn git_path(git: &Git, name: &str) -> Result<PathBuf> {
    let path = git.run(["rev-parse", "--git-path", name]).await?;
    Ok(std::path::absolute(git.dir.join(path))?)
}

async fn pack(git: &Git, wanted: &str) -> Result<Child> {
    // Deltas that exist are reused. Looking for more would take longer than sending without them.
    let options = "pack-objects --revs --stdout -q --delta-base-offset --window=0 --compression=1";
    let mut command = git.command(options.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    child.stdin.take().context("no pipe")?.write_all(wanted.as_bytes()).await?;
    Ok(child)
}
