//! Making each sample differ in what should not matter, so that none of it stays fixed for one side.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Where a command that ran with [`Hooks::Launches`] left what it would have started, in the checkout.
pub const LAUNCHES_FILE: &str = ".git/benchbot/launches";

/// What the agent puts between a command and the tools that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hooks {
    #[default]
    None,
    /// Each link is recorded, so that it can be repeated with another layout.
    Links,
    /// The same, and what `cargo bench` or `go test` would start is only written down.
    Launches,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Vary {
    #[default]
    Nothing,
    /// Find out which of the build's programs the command uses.
    Watch,
    /// Take a digest of all the build's files that the command opens.
    Trace,
    /// Run from new copies of these. With the seed of a layout, relink those that can be.
    Copy { programs: Vec<Program>, layout: Option<u32> },
}

/// An executable or a shared library among a build's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// Its hard links, from the checkout.
    pub paths: Vec<PathBuf>,
    pub size: u64,
    pub modified: SystemTime,
    /// Names the record of the link that made it.
    pub link: Option<String>,
}

impl Vary {
    /// The command that links the layout, if one is asked for.
    pub fn relink_command(&self) -> Option<String> {
        let Vary::Copy { programs, layout: Some(seed) } = self else { return None };
        let links: Vec<&str> = programs.iter().filter_map(|it| it.link.as_deref()).collect();
        Some(format!("\"$BENCHBOT_AGENT\" agent relink {seed} {}", links.join(" ")))
    }
}
