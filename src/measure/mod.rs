//! The one measuring path: from two commits and a suite to a run file.
//!
//! `compare` drives the rig. All else is pure: `rounds` picks a `group`, whose `sample`s go
//! into its `rows` under the suite's `rules`, and the `conclusion` sums the groups up.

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
mod rounds;
mod rows;
mod rules;
mod sample;
#[cfg(test)]
mod tests;

pub use self::compare::compare;
pub use self::plan::{Plan, Progress};
#[cfg(feature = "internals")]
pub use self::prepare::{Prepared, prepare};
