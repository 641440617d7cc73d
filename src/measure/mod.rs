//! The one measuring path: from two commits and a suite to a run file.
//!
//! Start with `compare`, which calls the stages in order. Each stage is a folder that takes the value
//! of the stage before it and returns the next:
//!
//! | Stage | Gives | By |
//! |---|---|---|
//! | `build` | `Built` | checking out and building both sides |
//! | `discover` | `Batches` | listing the benchmarks, and finding a short way to run each |
//! | `check` | `Checked` | dropping each shortcut that disagrees with the suite's own command |
//! | `sample` | `Samples` | running rounds until each row has its answer |
//! | `explain` | `Explained` | profiling the rows that changed most |
//! | `conclude` | `RunFile` | summing all of that up |
//!
//! `calibrate` and `explore` are made of the same stages. The single files here are what several
//! stages share. `tests/files/imports.rs` has the order in which they may import each other.

mod artifacts;
mod batch;
mod batch_runner;
pub mod bisect;
mod budget;
mod build;
mod calibrate;
mod caveat;
mod check;
mod compare;
mod conclude;
mod context;
mod discover;
mod explain;
mod explore;
mod failure;
mod figures;
mod filter;
mod load;
mod note;
mod own_suites;
mod pass;
mod plan;
mod play;
mod progress;
mod reading;
mod reference;
mod rules;
mod sample;
mod sample_limit;
#[cfg(test)]
mod tests;
mod trace;
mod waits;

#[cfg(feature = "internals")]
pub use self::build::{Inputs, Prepared, prepare_base, prepare_rest};
pub use self::compare::{TriedSuite, compare, try_suite};
#[cfg(feature = "internals")]
pub use self::failure::in_words;
pub use self::plan::{OptionalStages, Plan};
pub use self::progress::Progress;
