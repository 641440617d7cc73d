//! A rig's trouble, sorted by what can be done about it.

use std::time::Duration;

/// Never the fault of the measured code. The text may be shown on a pull request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RigError {
    /// The job stays in the queue.
    #[error("{reason}")]
    Wait { reason: String, retry_after: Duration },
    /// Another host or instance may do better.
    #[error("{0}")]
    Failed(String),
    /// Only the operator can mend it.
    #[error("{0}")]
    Refused(String),
}

impl RigError {
    pub(super) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> RigError {
        let (RigError::Wait { reason, .. } | RigError::Failed(reason) | RigError::Refused(reason)) =
            &mut self;
        *reason = reword(reason);
        self
    }

    /// For several hosts that all failed. It is worth retrying if any of them is.
    pub(super) fn of_all(errors: &[RigError]) -> RigError {
        let text = errors.iter().map(RigError::to_string).collect::<Vec<_>>().join("; ");
        if errors.iter().all(|error| matches!(error, RigError::Refused(_))) {
            RigError::Refused(text)
        } else {
            RigError::Failed(text)
        }
    }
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
