//! The one measuring path: from two commits and a suite to a run file.
//!
//! `compare` drives the rig. All else is pure: the `schedule` picks a `group`, whose `sample`s go
//! into its `tally` under the suite's `rules`, and the `conclusion` sums the groups up.

mod artifacts;
pub mod bisect;
mod calibration;
mod caveat;
mod compare;
mod conclusion;
mod explore;
mod group;
mod load;
mod plan;
mod prepare;
mod rules;
mod run_file;
mod sample;
mod schedule;
mod survey;
mod tally;
#[cfg(test)]
mod tests;

pub use artifacts::ARTIFACTS;
pub use caveat::Caveat;
pub use compare::compare;
pub use plan::{Plan, Progress};
pub use prepare::{Prepared, prepare};
pub use run_file::*;
