//! Code of benchbot's that a harness loads, to do what its options cannot.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plugin {
    /// Each one's path in the plugin's folder, and its text.
    pub files: Vec<(String, String)>,
    /// The variable that makes the harness load them.
    pub variable: String,
    /// What to add to that variable, with `{folder}` for the plugin's folder.
    pub entry: String,
    pub separator: char,
}
