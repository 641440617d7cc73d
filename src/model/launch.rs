//! How a launcher such as `cargo bench` starts a harness.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct HarnessLaunch {
    /// What the project's settings put before the program, such as Cargo's `runner`.
    pub runner: Vec<String>,
    /// The program, then its arguments.
    pub words: Vec<String>,
    pub folder: String,
    /// Where the checkout was, as it moves for a duet outside a sandbox.
    pub checkout: String,
    /// Leaves out what the launcher inherited.
    pub env: BTreeMap<String, String>,
}
