//! Keeping each side to its own code where there is no sandbox to do that.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::{Sha, Side, Sides};

/// The most that a trace reports.
pub const MAX_STRAYS: usize = 500;

/// How the sides' commands are kept apart from each other, and from the user's own files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Separation {
    /// A folder of the user's repository.
    pub repository: PathBuf,
    /// Each side keeps a path of its own. Sides that run at once cannot take turns at one path, and
    /// a build may have written its path into a program.
    pub own_paths: bool,
    /// Installers write into the side's checkout.
    pub own_installs: bool,
    /// Folders of the checkout that Python searches first.
    pub python_roots: BTreeSet<PathBuf>,
}

/// What is needed to tell whose files a traced round opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildFacts {
    pub commits: Sides<Sha>,
    /// When the first of the two builds began.
    pub began: SystemTime,
    /// The time in which the second build ran, and could overwrite what the first had made.
    pub second: Range<SystemTime>,
}

/// A file that a side's benchmark used, and that is not that side's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stray {
    pub side: Side,
    pub path: PathBuf,
    pub changed: SystemTime,
    pub kind: StrayKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum StrayKind {
    /// It is in the user's working tree. For a Python file that the side has too, `python_root` is the
    /// folder of the checkout from which it can be imported.
    WorkingTree {
        python_root: Option<PathBuf>,
    },
    OtherSide,
    /// It lies outside the checkouts, a build or a benchmark wrote it, and both sides use it.
    Built,
    /// Both sides use it in place of this file of their checkouts.
    InstalledCopy(PathBuf),
}
