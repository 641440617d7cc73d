//! How a launcher such as `cargo bench` starts a harness.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct HarnessLaunch {
    /// The program, then its arguments.
    pub words: Vec<String>,
    pub folder: String,
    /// Where the checkout was, as it moves for a duet outside a sandbox.
    pub checkout: String,
    pub env: BTreeMap<String, String>,
}
