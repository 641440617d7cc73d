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
    /// Run from new copies of these. With a layout, relink those that can be.
    Copy { programs: Vec<Program>, layout: Option<Relink> },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Relink {
    /// Zero keeps the build's own order.
    pub seed: u32,
    /// Whether names and debug information are kept, even if the build strips them.
    pub symbols: bool,
}

/// An executable or a shared library among a build's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// Its hard links, from the checkout.
    pub paths: Vec<PathBuf>,
    pub size: u64,
    pub modified: SystemTime,
    /// The link that made it.
    pub link: Option<Link>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// Of its record.
    pub name: String,
    pub is_go: bool,
}

impl Vary {
    /// The command that links the layout, if one is asked for.
    pub fn relink_command(&self) -> Option<String> {
        let Vary::Copy { programs, layout: Some(Relink { seed, symbols }) } = self else {
            return None;
        };
        let links: Vec<&str> =
            programs.iter().filter_map(|it| Some(it.link.as_ref()?.name.as_str())).collect();
        let option = if *symbols { "--symbols " } else { "" };
        (!links.is_empty())
            .then(|| format!("\"$BENCHBOT_AGENT\" agent relink {option}{seed} {}", links.join(" ")))
    }
}
