//! Numbers in, verdicts out. Nothing here imports the rest of benchbot; docs/method.md explains it.
//!
//! Make one [`Looks`] for a report and one [`Trial`] for each row. Take rounds in the order that a
//! [`Coin`] gives, and record each pair, until the trial is settled or the rounds run out.

mod changes;
mod coin;
mod contrast;
mod drift;
mod estimate;
mod looks;
mod neighbours;
mod prospect;
mod shape;
mod share;
mod summary;
#[cfg(test)]
mod tests;
mod trial;
mod variance;

pub use self::changes::{Change, Shift, changes, refine, shifts};
pub use self::coin::Coin;
pub use self::contrast::contrast;
pub use self::drift::{Drift, SmallChange, drifts};
pub use self::estimate::{Basis, detectable};
pub use self::looks::{CONFIDENCE, FEWEST_ROUNDS, Looks, Rounds};
pub use self::shape::Shape;
pub use self::share::{Share, ShareChange};
pub use self::summary::{Summary, median, quantile, sorted};
pub use self::trial::{Call, Criteria, Judgement, Trial};
pub use self::variance::{Explanation, explain};

/// One round's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub base: f64,
    pub head: f64,
}

/// None when there are no ratios.
pub fn geometric_mean(ratios: &[f64]) -> Option<f64> {
    let logs: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (!ratios.is_empty()).then(|| (logs / ratios.len() as f64).exp())
}
