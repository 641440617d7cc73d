//! Hooks are scripts that a build's tools are told to call, and that call the agent in turn.
//!
//! Each does what the build would have done without it, and records a link or a launch on the way.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, iter};

use anyhow::{Context, Result};
use procfs::process::Process;

use super::{linkings, own_folder};
use crate::model::HarnessLaunch;
use crate::toolchain::Var;

/// The file in the checkout to which each noted launch adds a line of JSON.
pub const LAUNCHES_FILE: &str = ".git/benchbot/launches";

pub type Hook = fn(&Call<'_>) -> Result<ExitCode>;

pub(super) fn folder(checkout: &Path) -> PathBuf {
    own_folder(checkout).join("hooks")
}

/// Sets up the hooks for one command.
pub struct Installer<'a> {
    pub checkout: &'a Path,
    /// The agent's path, as the command sees it.
    pub agent: &'a str,
    pub var: Var<'a>,
    /// Whether compilers are to add what a profile needs.
    pub debug_info: bool,
    /// Whether `cargo bench` and the like are only to write down what they would start.
    pub notes_launches: bool,
    /// The command's own variables, to which the hooks' are added.
    pub env: BTreeMap<String, String>,
}

impl Installer<'_> {
    pub fn install(mut self) -> Result<BTreeMap<String, String>> {
        if self.notes_launches && self.has_plain_path() {
            self.note_inherited();
        }
        linkings().try_for_each(|linking| (linking.install)(&mut self))?;
        Ok(self.env)
    }

    /// Whether a hook's path can stand in a variable that a tool splits at spaces or commas.
    pub fn has_plain_path(&self) -> bool {
        !self.checkout.to_string_lossy().contains(|c: char| c.is_whitespace() || c == ',')
    }

    /// Writes one hook, and gives its path.
    pub fn script(&self, name: &str) -> Result<String> {
        Ok(self.scripts("", &[name])? + name)
    }

    /// Writes hooks that a tool finds by name, and gives their folder.
    pub fn scripts(&self, subfolder: &str, names: &[&str]) -> Result<String> {
        let folder = folder(self.checkout).join(subfolder);
        fs::create_dir_all(&folder)?;
        for name in names {
            let words = [self.agent, "agent", "hook", "--", &self.checkout.to_string_lossy(), name];
            let script = format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words)?);
            fs::write(folder.join(name), script)?;
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?;
        }
        Ok(folder.to_string_lossy().into_owned())
    }
}

/// One call of the hook `name`.
pub struct Call<'a> {
    pub checkout: &'a Path,
    pub name: &'a str,
    pub words: &'a [OsString],
}

impl Call<'_> {
    pub fn run(&self) -> Result<ExitCode> {
        let mut hooks = linkings().flat_map(|linking| linking.hooks);
        let found = hooks.find(|(names, _)| names.contains(&self.name));
        found.with_context(|| format!("benchbot has no hook called `{}`", self.name))?.1(self)
    }

    pub fn has_word(&self, test: impl Fn(&str) -> bool) -> bool {
        self.words.iter().filter_map(|word| word.to_str()).any(test)
    }

    /// The command that the hook's words make up, with the user's own `wrapper` before them.
    pub fn wrapped(&self, wrapper: impl IntoIterator<Item = String>) -> Result<Command> {
        let mut words = wrapper.into_iter().map(OsString::from).chain(self.words.to_vec());
        let mut command = Command::new(words.next().context("the hook was given no program")?);
        command.args(words);
        Ok(command)
    }

    /// Writes down what a launcher would start with the user's `runner`, and starts nothing.
    pub fn note_launch(&self, runner: Vec<String>, words: &[OsString]) -> Result<ExitCode> {
        let text = |word: &OsStr| word.to_str().map(String::from).context("a name is not UTF-8");
        let launch = HarnessLaunch {
            runner,
            words: words.iter().map(|word| text(word)).collect::<Result<_>>()?,
            folder: text(env::current_dir()?.as_ref())?,
            checkout: text(self.checkout.as_ref())?,
            env: self.not_inherited(),
        };
        let mut file =
            File::options().create(true).append(true).open(self.checkout.join(LAUNCHES_FILE))?;
        file.write_all((serde_json::to_string(&launch)? + "\n").as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Replaces the hook's process with `command`.
pub fn exec(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| format!("cannot start {}", command.get_program().display()))
}

pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().unwrap_or(1) as u8)
}

/// A process above the hook. Its arguments and folder decide what it would have called instead.
pub struct Caller {
    pub program: PathBuf,
    /// Its own name comes first.
    pub words: Vec<String>,
    pub folder: PathBuf,
}

impl Caller {
    /// The nearest comes first.
    pub fn all() -> impl Iterator<Item = Caller> {
        let parent = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
        iter::successors(Process::new(parent_id() as i32).ok(), parent).map_while(|process| {
            let (program, folder) = (process.exe().ok()?, process.cwd().ok()?);
            Some(Caller { program, words: process.cmdline().ok()?, folder })
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some((name, arguments)) = self.words.split_first() {
            command.arg0(name).args(arguments);
        }
        command
    }
}
