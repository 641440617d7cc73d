//! The files that people write: the operator's, the repository's and its suites.

mod checked_list;
mod extends;
mod folder;
mod matrix;
mod mistake;
mod operator;
mod place;
mod project;
mod repository;
pub mod rig;
mod schedule;
mod space;
mod suite;
mod suite_values;
pub mod values;
mod workload;

pub use self::extends::Extends;
pub use self::folder::repository_root;
pub use self::matrix::{Hypothesis, Matrix};
pub use self::mistake::{MAX_FILE_BYTES, Mistake, parse};
pub use self::operator::{GitHubSettings, Operator};
pub use self::project::{Project, VERBS};
pub use self::repository::{Auto, Policy, Repository, Trust};
pub use self::rig::{Rig, RigKind};
pub use self::schedule::{Schedule, When};
pub use self::space::{Point, Space};
pub use self::suite::{BaseRun, Benchmark, MAX_ROUNDS, Measure, Rule, Suite};
pub use self::suite_values::{Download, NameGlob, Prebuilt};
pub use self::workload::{Checkout, LoadStage, MachineCount, Service};
