//! What a run that is under way has shown so far, and can still show.

use serde::{Deserialize, Serialize};

/// With less time left than this, the reader may as well wait for the result.
const WORTH_TELLING_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// How many rounds a typical open row will have had when the limits are reached.
    pub rounds: usize,
    /// The smallest change that those would probably detect. None if they are too few for any.
    pub detectable: Option<f64>,
    /// Until the limits are reached.
    pub seconds_left: f64,
    /// How many rows have regressed.
    pub regressed: usize,
    /// The worst few of them: benchmark, metric and change. The names are untrusted.
    pub worst: Vec<(String, String, f64)>,
    /// How often [`Outlook::following`] has had to replace `detectable`.
    #[serde(default)]
    pub revisions: u8,
}

impl Outlook {
    /// What to tell someone who was last told `earlier`. The figure that they have stands until it is
    /// out by a factor of two.
    pub fn following(self, earlier: Option<&Outlook>) -> Outlook {
        let Some(earlier) = earlier else { return self };
        let stands = match (self.detectable, earlier.detectable) {
            (Some(new), Some(old)) => new.max(old) <= 2.0 * new.min(old),
            (new, old) => new == old,
        };
        match stands {
            true => {
                Outlook { detectable: earlier.detectable, revisions: earlier.revisions, ..self }
            }
            false => Outlook { revisions: earlier.revisions.saturating_add(1), ..self },
        }
    }

    /// One revision puts the measured noise in place of the assumed. A figure that needs more is not shown.
    pub fn is_unsteady(&self) -> bool {
        self.revisions > 1
    }

    /// Whether someone who was last told `earlier` should be told again.
    pub fn is_news_after(&self, earlier: Option<&Outlook>) -> bool {
        let differs = |earlier: &Outlook| {
            self.regressed > earlier.regressed
                || self.revisions > earlier.revisions && !self.is_unsteady()
        };
        self.seconds_left >= WORTH_TELLING_SECONDS && earlier.is_none_or(differs)
    }
}
