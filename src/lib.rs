//! benchbot compares two commits side by side and reports what changed.
//!
//! The library is its engine: describe a comparison as a [`Plan`], [`compare`] the two sides through
//! an [`Agent`], and read or render the [`RunFile`]. docs/library.md has a whole example.

mod address;
mod agent;
mod bot;
mod cli;
mod clock;
mod config;
mod demo;
mod fake_github;
mod files;
mod formats;
mod git;
mod github;
mod history;
mod matrix;
mod measure;
mod model;
mod paths;
mod process;
mod random;
mod report;
mod rig;
mod server;
mod shell;
mod stats;
mod store;
mod sync;
mod text;
mod toolchain;
mod web;

pub use crate::cli::main;
pub use crate::config::Suite;
pub use crate::git::Source;
pub use crate::git::worktree::Worktree;
pub use crate::measure::{OptionalStages, Plan, Progress, compare};
pub use crate::model::{JobKind, Request, Row, RowKey, RunFile, Side, Sides, Verdict};
pub use crate::report::{markdown, terminal};
pub use crate::rig::{Agent, RigError};

/// For this package's own tests and benchmarks. Without the feature, the compiler finds dead code.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    macro_rules! open {
        ($($name:ident)*) => { $(pub mod $name { pub use crate::$name::*; })* };
    }
    open!(agent bot cli clock config fake_github formats git github history matrix measure model);
    open!(random report rig server stats store text web);
}
