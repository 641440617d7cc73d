//! One session's folder on the rig.
//!
//! A build's code writes only inside its `src`, `home` and `tmp`. The agent touches those only
//! while none of the build's processes live, and with tools that do not follow links.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result};

use super::frame;
use super::link::Link;
use super::protocol::History;
use crate::model::{Build, Side};
use crate::{files, process};

const PREFIX: &str = "benchbot-job-";
const WRITABLE: [&str; 3] = ["src", "home", "tmp"];

/// Removed when dropped.
pub struct Workspace {
    pub root: PathBuf,
    /// The account that the builds' files belong to, where it is not the agent's.
    owner: Option<u32>,
    /// Without a sandbox: the build whose folder has been moved to the one build path.
    live: Option<Build>,
    /// The folders of further repositories, beside `src` and as writable.
    siblings: HashMap<Build, Vec<String>>,
    free_at_start: u64,
    _lock: File,
}

impl Workspace {
    pub fn create(work_dir: &Path, name: Option<&str>, owner: Option<u32>) -> Result<Workspace> {
        fs::create_dir_all(work_dir).context("cannot make the rig's work folder")?;
        let work_dir = work_dir.canonicalize()?;
        files::abandoned(&work_dir, PREFIX).for_each(|folder| _ = remove(&folder));
        let private = fs::Permissions::from_mode(0o700);
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(private);
        let named = name
            .and_then(|name| builder.clone().suffix(name).rand_bytes(0).tempdir_in(&work_dir).ok());
        let root = named.map_or_else(|| builder.tempdir_in(&work_dir), Ok)?.keep();
        let lock = File::open(&root)?;
        lock.lock()?;
        let free_at_start = files::free_space(&root)?;
        let mut workspace = Workspace {
            root,
            owner,
            free_at_start,
            live: None,
            siblings: HashMap::new(),
            _lock: lock,
        };
        for side in Side::BOTH {
            fs::create_dir_all(workspace.objects(side).join("pack"))?;
            workspace.empty(side.into())?;
        }
        Ok(workspace)
    }

    /// Gives the build new, empty folders.
    pub fn empty(&mut self, build: Build) -> Result<()> {
        self.siblings.remove(&build);
        if self.folder(build).exists() {
            remove(&self.folder(build))?;
        }
        for name in WRITABLE {
            let folder = self.folder(build).join(name);
            fs::create_dir_all(&folder)?;
            std::os::unix::fs::chown(folder, self.owner, self.owner)?;
        }
        Ok(())
    }

    pub fn siblings(&self, build: Build) -> &[String] {
        self.siblings.get(&build).map_or(&[], Vec::as_slice)
    }

    pub fn folder(&self, build: Build) -> PathBuf {
        if self.live == Some(build) {
            self.root.join("live")
        } else {
            self.root.join(build.to_string())
        }
    }

    /// The side's Git objects, which no command may change. The head's leave out the base's.
    pub fn objects(&self, side: Side) -> PathBuf {
        self.root.join(format!("objects/{side}"))
    }

    /// Paths change code layout, so without a sandbox the builds take turns at one path.
    pub fn make_live(&mut self, build: Option<Build>) -> io::Result<()> {
        if self.live != build {
            if let Some(old) = self.live.take() {
                fs::rename(self.root.join("live"), self.folder(old))?;
            }
            if let Some(new) = build {
                fs::rename(self.folder(new), self.root.join("live"))?;
            }
            self.live = build;
        }
        Ok(())
    }

    /// Makes a checkout's `.git`, which borrows its objects from the folders `alternates`.
    pub fn receive(
        &mut self,
        build: Build,
        history: &History,
        alternates: &[PathBuf],
        link: &mut Link,
    ) -> Result<()> {
        let checkout = self.folder(build).join(history.beside.as_deref().unwrap_or("src"));
        let git_dir = checkout.join(".git");
        if let Some(name) = &history.beside {
            fs::create_dir(&checkout)?;
            self.siblings.entry(build).or_default().push(name.clone());
        }
        let format = if history.sha.as_str().len() == 40 { "sha1" } else { "sha256" };
        let mut init = git(&git_dir);
        init.current_dir(checkout).env("GIT_DIR", ".git");
        let made = process::run(init.args(["init", "--template=", "--object-format", format]));
        if made.is_ok() && history.objects.is_none() {
            let mut index = git(&git_dir);
            if history.beside.is_none() {
                index.env("GIT_OBJECT_DIRECTORY", self.objects(build.side));
            }
            feed(index.args(["index-pack", "--stdin"]), link)?;
        } else {
            link.receive_stream(&mut io::sink())?;
        }
        made?;
        let lines = alternates.iter().map(|path| format!("{}\n", path.display()));
        fs::write(git_dir.join("objects/info/alternates"), lines.collect::<String>())?;
        fs::write(git_dir.join("packed-refs"), &history.tags)?;
        if !history.shallow.is_empty() {
            fs::write(git_dir.join("shallow"), &history.shallow)?;
        }
        fs::create_dir(git_dir.join("hooks"))?;
        self.hand_over(build)
    }

    fn hand_over(&self, build: Build) -> Result<()> {
        let Some(id) = self.owner else {
            return Ok(());
        };
        let mut chown = Command::new("chown");
        chown.current_dir(self.folder(build)).args(["-RhP", &format!("{id}:{id}")]);
        process::run(chown.args(WRITABLE).args(self.siblings(build)))
    }

    /// Whether this session's files account for at least half of the disk space used up since it began.
    pub fn has_filled_disk(&self) -> Result<bool> {
        let gone = self.free_at_start.saturating_sub(files::free_space(&self.root)?);
        Ok(size(&self.root, "--block-size=1")? >= gone / 2)
    }

    pub fn save(&self, build: Build, limit: u64, link: &mut Link) -> Result<()> {
        anyhow::ensure!(
            size(&self.folder(build), "--bytes")? <= limit,
            "the build is too large for the cache"
        );
        // The POSIX format keeps times to the nanosecond, by which build tools decide to rebuild.
        let mut tar = self.tar(build);
        // This file holds paths of this session, so the next session writes its own.
        tar.args(["--anchored", "--exclude=src/.git/objects/info/alternates"]);
        tar.args(["-cf-", "--format=posix"]).args(WRITABLE).args(self.siblings(build));
        let mut child = tar.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let archive = child.stdout.take().context("no pipe")?;
        let sent = frame::send_stream(archive, link);
        anyhow::ensure!(child.wait()?.success(), "the build cannot be archived");
        Ok(sent?)
    }

    pub fn restore(&self, build: Build, link: &mut Link) -> Result<()> {
        feed(self.tar(build).args(["-xpf-", "--no-same-owner"]), link)?;
        self.hand_over(build)
    }

    fn tar(&self, build: Build) -> Command {
        let mut tar = Command::new("tar");
        tar.current_dir(self.folder(build)).arg("-b128").stderr(Stdio::null());
        tar
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        remove(&self.root).ok();
    }
}

fn size(folder: &Path, unit: &str) -> Result<u64> {
    let usage = Command::new("du").args(["-s", unit]).arg(folder).output()?.stdout;
    Ok(String::from_utf8_lossy(&usage).split('\t').next().unwrap_or_default().parse()?)
}

/// A git that no setting of the rig's user can redirect.
fn git(git_dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_DIR", git_dir);
    git
}

/// Runs `command` with the server's stream as its input.
fn feed(command: &mut Command, link: &mut Link) -> Result<()> {
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let mut input: ChildStdin = child.stdin.take().context("no pipe")?;
    let errors = child.stderr.take().context("no pipe")?;
    // Read meanwhile, or a long complaint would block the program and with it the stream.
    let errors = std::thread::spawn(|| io::read_to_string(errors));
    let fed = link.receive_stream(&mut input);
    drop(input);
    let mut output = child.wait_with_output()?;
    output.stderr = errors.join().ok().and_then(Result::ok).unwrap_or_default().into();
    process::check(command, Ok(output))?;
    Ok(fed?)
}

/// coreutils copes with any depth and follows no link. Go, for one, leaves folders read-only.
pub fn remove(path: &Path) -> Result<()> {
    let rm = || process::run(Command::new("rm").arg("-rf").arg(path));
    rm().or_else(|error| {
        anyhow::ensure!(!path.is_symlink(), error);
        process::run(Command::new("chmod").args(["-R", "u+rwX"]).arg(path))?;
        rm()
    })
}
