//! A repository's commits. Its forks share them, as on GitHub.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::git::{Git, output};
use crate::model::Sha;

/// What one commit changes.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// Commands for `git fast-import`.
    script: Vec<u8>,
    /// The commit's title and date, where they matter.
    said: Option<(String, Timestamp)>,
}

impl Edit {
    pub fn file(path: &str, contents: impl AsRef<[u8]>) -> Self {
        Edit::default().and(path, contents)
    }

    pub fn and(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        let contents = contents.as_ref();
        self = self.command(format!("M 100644 inline {path}\ndata {}", contents.len()));
        self.script.extend(contents);
        self.command(String::new())
    }

    pub fn titled(self, title: &str, date: Timestamp) -> Self {
        Edit { said: Some((title.to_owned(), date)), ..self }
    }

    fn command(mut self, line: String) -> Self {
        self.script.extend(line.bytes().chain(*b"\n"));
        self
    }
}

#[cfg(feature = "internals")]
impl Edit {
    pub fn remove(self, path: &str) -> Self {
        self.command(format!("D {path}"))
    }

    pub fn rename(self, from: &str, to: &str) -> Self {
        self.command(format!("R \"{from}\" {to}"))
    }

    /// Points the submodule at `path` to `commit`; `.gitmodules` is a file like any other.
    pub fn submodule(self, path: &str, commit: &Sha) -> Self {
        self.command(format!("M 160000 {commit} {path}"))
    }

    /// This edit and then `other`, in one commit.
    pub fn then(mut self, other: Edit) -> Self {
        self.script.extend(other.script);
        self
    }
}

#[derive(Clone)]
pub struct ChangedFile {
    pub path: String,
    pub status: &'static str,
    pub previous: Option<String>,
}

#[derive(Clone)]
pub struct History(pub Git);

impl History {
    pub async fn create(dir: PathBuf) -> Result<Self> {
        std::fs::create_dir(&dir)?;
        let history = History(Git::new(dir));
        history.run(&["init", "--bare", "--template=", "--initial-branch=main"]).await?;
        Ok(history)
    }

    /// `git`, deaf to the settings of whoever runs the demo.
    pub fn command(&self, args: &[&str]) -> Command {
        let settings = [
            "user.name=stand-in",
            "user.email=stand-in@example.org",
            "transfer.hideRefs=refs/drafts",
            "uploadpack.allowAnySHA1InWant=true",
            "uploadpack.allowFilter=true",
        ];
        let settings = settings.into_iter().flat_map(|setting| ["-c", setting]);
        let mut command = self.0.command(settings.chain(args.iter().copied()));
        command.env("GIT_DIR", ".").env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub async fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8(output(&mut self.command(args)).await?)?.trim_end().into())
    }

    pub async fn resolve(&self, name: &str) -> Result<Sha> {
        self.0.resolve(name).await?.with_context(|| format!("no commit {name}"))
    }

    /// A commit that no visible ref leads to. `serial` tells apart two that make the same edit.
    pub async fn commit(&self, parent: Option<&Sha>, edit: &Edit, serial: u64) -> Result<Sha> {
        let from = parent.map(|sha| format!("from {sha}\n")).unwrap_or_default();
        let said = edit.said.clone().map(|(title, date)| (title, date.as_second()));
        let (title, second) = said.unwrap_or((format!("Change {serial}"), 1_700_000_000));
        let header = format!(
            "commit refs/drafts/{serial}\nmark :1\n\
             committer stand-in <stand-in@example.org> {second} +0000\n\
             data <<END\n{title}\nEND\n{from}"
        );
        let script = [header.as_bytes(), &edit.script, b"\nget-mark :1\n"].concat();
        let printed = feed(self.command(&["fast-import", "--quiet"]), &script).await?;
        Ok(String::from_utf8(printed)?.trim().parse()?)
    }

    pub async fn set_ref(&self, name: &str, commit: &Sha) -> Result<()> {
        self.run(&["update-ref", name, commit.as_str()]).await.map(drop)
    }

    /// What `head` has changed since it left `base`.
    pub async fn changes(&self, base: &Sha, head: &Sha) -> Result<Vec<ChangedFile>> {
        let from = self.0.merge_base(base, head).await?;
        let from = from.as_ref().unwrap_or(base).as_str();
        let diff = ["diff-tree", "-r", "-z", "-M", "--name-status", from, head.as_str()];
        let diff = self.run(&diff).await?;
        let mut fields = diff.split('\0').map(str::to_owned);
        let files = std::iter::from_fn(|| {
            let (status, previous) = match fields.next()?.chars().next()? {
                'A' => ("added", None),
                'D' => ("removed", None),
                'R' => ("renamed", fields.next()),
                _ => ("modified", None),
            };
            let path = fields.next()?;
            Some(ChangedFile { path, status, previous })
        });
        Ok(files.collect())
    }
}

/// Runs `command` on `input` and returns what it prints.
pub async fn feed(mut command: Command, input: &[u8]) -> Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start `git`; is it installed?")?;
    let mut stdin = child.stdin.take().context("no pipe to git")?;
    let write = async move { stdin.write_all(input).await };
    let (written, done) = tokio::join!(write, child.wait_with_output());
    let done = done?;
    ensure!(done.status.success(), "git: {}", String::from_utf8_lossy(&done.stderr));
    written?;
    Ok(done.stdout)
}
