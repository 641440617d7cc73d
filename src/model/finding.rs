//! What a bisection found.

use serde::{Deserialize, Serialize};

use super::Sha;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    /// The job's run file compares it with `parent`.
    Commit { sha: Sha, parent: Sha },
    /// The change came after `good` and no later than `bad`. The commits between could not be
    /// measured or told apart, or each caused only a part of it.
    Range { good: Sha, bad: Sha },
    /// The ends do not differ, or could not be compared: the last run file says which.
    NotReproduced,
}
