//! Whether the rounds that are still allowed can give a row a verdict (stochastic curtailment).

use statrs::distribution::{ContinuousCDF, Normal};

/// A row is given up if its chance of being called is below the first of these, and of being found
/// unchanged below the second. A missed slowdown costs far more than a row without an answer.
const HOPELESS: (f64, f64) = (0.01, 0.2);

/// A row's estimate now, and what its last look would ask of it. Changes are fractions.
pub(super) struct Prospect {
    pub change: f64,
    /// The standard error now, and after all the rounds.
    pub error: f64,
    pub last_error: f64,
    /// At the last look, a call needs a larger change than this, and `unchanged` a smaller one than that.
    pub least_called: f64,
    pub most_unchanged: f64,
}

impl Prospect {
    pub(super) fn is_hopeless(&self) -> bool {
        let movement = (self.error.powi(2) - self.last_error.powi(2)).sqrt();
        Normal::new(self.change, movement).is_ok_and(|last| {
            let within = |size: f64| last.cdf(size) - last.cdf(-size);
            1.0 - within(self.least_called) < HOPELESS.0 && within(self.most_unchanged) < HOPELESS.1
        })
    }
}
