//! What a figure that the harness has rounded coarsely cannot show.

use super::shortfall::LARGE_SLOWDOWN;
use super::{Row, Verdict};

const TOO_FEW_DIGITS: &str = "no verdict, because the harness prints too few digits";

impl Row {
    pub fn has_too_few_digits(&self) -> bool {
        self.error.as_deref() == Some(TOO_FEW_DIGITS)
    }

    /// Two sides that both print as 1 ops/s may be three times apart. So a row is inconclusive if
    /// one rounding `step` would be a large change.
    pub fn allowing_for_rounding(self, step: f64) -> Row {
        let base = self.base.as_ref().map_or(0.0, |base| base.median);
        let is_steady = matches!(self.verdict, Some(Verdict::Unchanged | Verdict::Inconclusive));
        if !is_steady
            || step <= LARGE_SLOWDOWN.max(self.threshold) * base.abs()
            || self.error.is_some()
        {
            return self;
        }
        let (verdict, error) = (Some(Verdict::Inconclusive), Some(TOO_FEW_DIGITS.to_owned()));
        Row { verdict, error, interval: None, basis: None, detectable: None, ..self }
    }
}
