//! What a run that is under way has shown so far, and can still show.

use serde::{Deserialize, Serialize};

/// The result itself is no further off.
const WORTH_TELLING_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// How many rounds a typical open row will have had when the limits are reached.
    pub rounds: usize,
    /// The smallest change that those would probably call. None if they are too few for any.
    pub detectable: Option<f64>,
    /// Until the limits are reached.
    pub seconds_left: f64,
    /// How many rows have regressed.
    pub regressed: usize,
    /// The worst few of them: benchmark, metric and change. The names are untrusted.
    pub worst: Vec<(String, String, f64)>,
}

impl Outlook {
    /// Whether someone who was last told `earlier` should be told again.
    pub fn is_news_after(&self, earlier: Option<&Outlook>) -> bool {
        let differs = |earlier: &Outlook| {
            let sizes = self.detectable.zip(earlier.detectable);
            self.regressed > earlier.regressed
                || sizes.is_some_and(|(new, old)| new.max(old) > 2.0 * new.min(old))
        };
        self.seconds_left >= WORTH_TELLING_SECONDS && earlier.is_none_or(differs)
    }
}
