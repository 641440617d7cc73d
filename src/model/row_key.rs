//! What tells one row of a report from another.

use serde::{Deserialize, Serialize};

/// The row to follow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowKey {
    pub group: String,
    pub benchmark: String,
    pub metric: String,
}
