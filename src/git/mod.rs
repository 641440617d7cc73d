//! The `git` program.

mod describe;
pub mod mirror;
pub mod project;
mod read;
pub mod snapshot;
pub mod submodules;
pub mod worktree;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, bail};
use tokio::process::Command;

pub use self::describe::Description;
pub use self::project::read_project;
use crate::model::Sha;

/// A commit in a repository on this machine, from which a rig gets its checkout.
#[derive(Clone, Debug)]
pub struct Source {
    pub git: Git,
    pub sha: Sha,
    /// The checkout's `origin`, which relative submodule URLs start from. It holds no credentials.
    pub origin: Option<String>,
}

/// A repository on this machine, bare or not.
#[derive(Clone, Debug)]
pub struct Git {
    pub dir: PathBuf,
}

impl Git {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Git { dir: dir.into() }
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.dir).args(args);
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// The command's output, without its last newline.
    pub async fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let bytes = output(&mut self.command(args)).await?;
        Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
    }

    /// The commit that `name` points to, if any.
    pub async fn resolve(&self, name: &str) -> Result<Option<Sha>> {
        let name = format!("{name}^{{commit}}");
        let found =
            self.find(&["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).await?;
        Ok(found.and_then(|sha| sha.parse().ok()))
    }

    /// None when the two share no history.
    pub async fn merge_base(&self, a: &Sha, b: &Sha) -> Result<Option<Sha>> {
        Ok(self
            .find(&["merge-base", a.as_str(), b.as_str()])
            .await?
            .map(|sha| sha.parse())
            .transpose()?)
    }

    /// For commands that exit with 1 to say that there is no such thing. Any other failure is an error.
    async fn find(&self, args: &[&str]) -> Result<Option<String>> {
        let done = self.command(args).output().await.context(NO_GIT)?;
        match done.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&done.stdout).trim().to_owned())),
            Some(1) => Ok(None),
            _ => bail!("git: {}", String::from_utf8_lossy(&done.stderr).trim()),
        }
    }
}

const NO_GIT: &str = "cannot start `git`; is it installed?";

/// Runs a git command to its end; its complaint becomes the error.
pub async fn output(command: &mut Command) -> Result<Vec<u8>> {
    let done = command.output().await.context(NO_GIT)?;
    if !done.status.success() {
        bail!("git: {}", String::from_utf8_lossy(&done.stderr).trim());
    }
    Ok(done.stdout)
}
