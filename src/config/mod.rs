//! The files that people write: the operator's, the repository's and its suites.

mod checked_list;
mod extends;
mod folder;
mod matrix;
mod mistake;
mod operator;
mod project;
mod repository;
pub mod rig;
mod schedule;
mod suite;
mod suite_values;
pub mod values;
mod workload;

pub use extends::Extends;
pub use folder::repository_root;
pub use matrix::{Baseline, Hypothesis, Matrix};
pub use mistake::{MAX_FILE_BYTES, Mistake, nearest, parse, suggestion, text};
pub use operator::{GitHubSettings, Operator};
pub use project::Project;
pub use repository::{Auto, Policy, Repository, Trust};
pub use rig::{Rig, RigKind};
pub use schedule::{Schedule, When};
pub use suite::{Benchmark, MAX_ROUNDS, Measure, Rule, Suite};
pub use suite_values::{Download, NameGlob, Prebuilt, Threshold};
pub use workload::{Checkout, Crew, LoadStage, Service, Step};
