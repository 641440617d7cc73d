//! The one measuring path: from two commits and a suite to a run file.

mod caveat;
mod plan;
mod run_file;

pub use caveat::Caveat;
pub use plan::{Plan, Progress};
pub use run_file::*;
