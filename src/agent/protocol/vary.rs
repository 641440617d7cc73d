//! Varying what should not matter, such as a program's layout, so that it cannot favour one side.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use crate::toolchain::layouts::hooks::LAUNCHES_FILE;
pub use crate::toolchain::layouts::{Link, Relink};

/// What the agent puts between a command and the tools that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hooks {
    #[default]
    None,
    /// Each link is recorded, so that it can be repeated with another layout.
    Links,
    /// Also, `cargo bench` and `go test` start nothing, and write what they would start to [`LAUNCHES_FILE`].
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

/// An executable or a shared library among a build's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The paths of its hard links, relative to the checkout.
    pub paths: Vec<PathBuf>,
    pub size: u64,
    pub modified: SystemTime,
    /// The link that made it.
    pub link: Option<Link>,
}

/// The recorded links to repeat, by name, and the layout to give them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayoutOrder {
    pub links: Vec<String>,
    pub layout: Relink,
}

impl Vary {
    /// What must be linked before the sample, if anything.
    pub fn layout_order(&self) -> Option<LayoutOrder> {
        let Vary::Copy { programs, layout: Some(layout) } = self else { return None };
        let links = programs.iter().flat_map(|program| &program.link);
        let links: Vec<_> = links.map(|link| link.name.clone()).collect();
        (!links.is_empty()).then_some(LayoutOrder { links, layout: *layout })
    }
}
