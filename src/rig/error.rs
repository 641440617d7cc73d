//! A rig's trouble, sorted by what can be done about it.

use std::time::Duration;

/// Never the fault of the measured code. The text may be shown on a pull request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RigError {
    /// The job stays in the queue.
    #[error("{reason}")]
    Wait {
        reason: String,
        retry_after: Duration,
    },
    /// Another host or instance may do better.
    #[error("{0}")]
    Failed(String),
    /// Only the operator can mend it.
    #[error("{0}")]
    Refused(String),
}

impl From<anyhow::Error> for RigError {
    fn from(error: anyhow::Error) -> RigError {
        RigError::Failed(format!("{error:#}"))
    }
}

impl From<std::io::Error> for RigError {
    fn from(error: std::io::Error) -> RigError {
        RigError::Failed(error.to_string())
    }
}
