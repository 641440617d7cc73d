//! The files that people write: the operator's, the repository's and its suites.
