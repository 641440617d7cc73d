//! The one measuring path: from two commits and a suite to a run file.

mod caveat;
mod plan;
mod prepare;
mod run_file;

pub use caveat::Caveat;
pub use plan::{Plan, Progress};
pub use prepare::{Prepared, prepare};
pub use run_file::*;
