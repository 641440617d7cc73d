//! Cargo and rustc.
