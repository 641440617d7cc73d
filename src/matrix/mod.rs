//! Sampling a suite's matrix, and finding what the samples show.

mod analysis;
mod design;
mod failures;
mod hypotheses;
#[cfg(test)]
mod tests;

pub use self::analysis::analyse;
