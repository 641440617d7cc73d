//! The rule of a gate and of `--fail-on-regression`: a run passes only if it has shown every row to be fine.

use super::{Row, RunFile, Verdict};

/// A slowdown of this size, or of a row's threshold if that is more, must be ruled out.
pub const LARGE_SLOWDOWN: f64 = 0.1;

/// Why a run does not pass. The text ends a sentence that starts with the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Shortfall {
    #[error("found a regression")]
    Regressed,
    #[error("could not measure everything, because a build or a benchmark failed")]
    Failed,
    #[error("found a benchmark or a metric that the head no longer has")]
    Removed,
    #[error("found a change in a metric whose better direction is unknown")]
    Changed,
    #[error("had no time to measure every benchmark within its budget")]
    Unmeasured,
    #[error("was too noisy to rule out a large slowdown")]
    Open,
}

impl RunFile {
    /// The most serious reason, or None if the run passes.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let of_row = |row: &Row| match row.verdict? {
            Verdict::Regressed => Some(Shortfall::Regressed),
            Verdict::Failed => Some(Shortfall::Failed),
            Verdict::Removed => Some(Shortfall::Removed),
            Verdict::Changed => Some(Shortfall::Changed),
            Verdict::Inconclusive if row.is_unmeasured() => Some(Shortfall::Unmeasured),
            Verdict::Inconclusive => {
                let is_fine = row
                    .possible_loss()
                    .is_some_and(|loss| loss < LARGE_SLOWDOWN.max(row.threshold));
                (!is_fine).then_some(Shortfall::Open)
            }
            Verdict::Improved | Verdict::Unchanged | Verdict::Added => None,
        };
        let of_run = match self.verdict {
            Verdict::Regressed => Some(Shortfall::Regressed),
            Verdict::Failed => Some(Shortfall::Failed),
            _ => None,
        };
        self.rows.iter().filter_map(of_row).chain(of_run).min()
    }
}
