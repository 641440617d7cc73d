//! The files that people write: the operator's, the repository's and its suites.

mod mistake;
mod repository;
pub mod values;

pub use mistake::{MAX_FILE_BYTES, Mistake, nearest, parse, suggestion, text};
pub use repository::{Auto, Policy, Repository, Trust};
