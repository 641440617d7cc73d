//! The tool that called a hook, whose arguments and folder decide what it would have called instead.

use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::Result;
use procfs::process::Process;

use super::variables;
use crate::toolchain::cargo::Settings;
use crate::toolchain::cc;

pub struct Caller {
    program: PathBuf,
    /// Its own name comes first.
    words: Vec<String>,
    folder: PathBuf,
}

impl Caller {
    /// The nearest comes first.
    fn all() -> impl Iterator<Item = Caller> {
        let parent = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
        iter::successors(Process::new(parent_id() as i32).ok(), parent).map_while(|process| {
            let (program, folder) = (process.exe().ok()?, process.cwd().ok()?);
            Some(Caller { program, words: process.cmdline().ok()?, folder })
        })
    }

    /// A build script may stand between Cargo and a hook.
    pub fn cargo() -> Result<Caller> {
        match Caller::all().find(|caller| caller.program.ends_with("cargo")) {
            Some(cargo) => Ok(cargo),
            None => {
                Ok(Caller { program: "cargo".into(), words: vec![], folder: env::current_dir()? })
            }
        }
    }

    pub fn cargo_settings<T>(&self, ask: impl Fn(&Settings<'_>) -> T) -> T {
        ask(&Settings::read(&self.folder, &self.words, &variables::as_cargo_had_it))
    }

    pub fn clang() -> Option<Caller> {
        Caller::all().next().filter(|caller| cc::is_clang(&caller.program))
    }

    /// The same command, as it would run without the hooks in `ours`.
    pub fn again(&self, ours: &Path) -> Command {
        let mut command = variables::unhooked(ours, &self.program);
        if let Some((name, arguments)) = self.words.split_first() {
            command.arg0(name).args(arguments);
        }
        command
    }
}
