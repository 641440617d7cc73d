//! The one measuring path: from two commits and a suite to a run file.
//!
//! `compare` drives the rig, and has `split` cut each harness into batches. The rest is pure: `rounds`
//! picks a `group`, whose `variation` makes each `sample` differ in what should not matter. Samples go
//! into `rows` under the suite's `rules`, and the `conclusion` sums the groups up. Last, `profile` asks why.
//! On the way, `check` sees that what is measured is the real program.

mod artifacts;
mod attempt;
mod batch;
pub mod bisect;
mod calibration;
mod caveat;
mod check;
mod compare;
mod conclusion;
mod explore;
mod from_head;
mod group;
mod identical;
mod load;
mod older;
mod outlook;
mod pairing;
mod plan;
mod prepare;
mod profile;
mod rounds;
mod rows;
mod rules;
mod sample;
mod split;
#[cfg(test)]
mod tests;
mod toolchains;
mod variation;

pub use self::compare::compare;
pub use self::plan::{Plan, Progress};
#[cfg(feature = "internals")]
pub use self::prepare::{Inputs, Prepared, prepare_base, prepare_rest};
pub(crate) use self::split::UNTRIED;
