//! Slow drift: a stretch of changes that are each too small to call, and together beyond noise.

use super::summary::median;

/// In standard errors. Every stretch of every length is tried, so it is high.
const PROOF: f64 = 5.0;
/// Stands in for the error of an exact change, which is zero.
const LEAST_ERROR: f64 = 1e-7;

/// One commit's paired change, as a log, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct SmallChange {
    pub change: f64,
    pub error: f64,
}

/// The changes after the commit `good`, up to that of the commit `last`.
#[derive(Clone, Copy, Debug)]
pub struct Drift {
    pub good: usize,
    pub last: usize,
    pub rise: f64,
    pub variance: f64,
}

impl Drift {
    /// The square of its rise in standard errors.
    fn score(&self) -> f64 {
        self.rise * self.rise / self.variance
    }

    /// A slight bias in the pairing would add up without end, so the medians must have gone at least
    /// half as far. Those before `first` do not count.
    fn shows_in(&self, medians: &[f64], first: usize) -> bool {
        let reach = (self.last - self.good) / 4;
        let before = &medians[self.good.saturating_sub(reach).max(first)..=self.good];
        (median(&medians[self.last - reach..=self.last]) - median(before)) / self.rise >= 0.5
    }
}

/// The drifts of at least `smallest`. Both lists have an entry for each commit, the `medians` as logs.
/// No drift spans a commit without a change.
///
/// The commits are read in order, and a drift grows for as long as that makes it more certain. So no
/// later commit takes one back.
pub fn drifts(changes: &[Option<SmallChange>], medians: &[f64], smallest: f64) -> Vec<Drift> {
    let (mut found, mut first) = (Vec::<Drift>::new(), 0);
    let (mut rises, mut variances) = (vec![0.0; changes.len()], vec![0.0; changes.len()]);
    for last in 1..changes.len() {
        let Some(SmallChange { change, error }) = changes[last] else {
            first = last;
            continue;
        };
        rises[last] = rises[last - 1] + change;
        variances[last] = variances[last - 1] + error * error;
        let since = |good: usize| {
            let least = (last - good) as f64 * LEAST_ERROR * LEAST_ERROR;
            let (rise, variance) = (rises[last] - rises[good], variances[last] - variances[good]);
            Drift { good, last, rise, variance: variance + least }
        };
        let is_proven = |drift: &Drift| {
            drift.rise.abs() >= smallest
                && drift.rise * change > 0.0
                && drift.score() >= PROOF * PROOF
        };
        let mut start = first;
        if let Some(old) = found.last_mut().filter(|old| old.good >= first) {
            let grown = since(old.good);
            let goes_on = grown.rise / old.rise > 1.0 && grown.score() > old.score();
            if goes_on && is_proven(&grown) && grown.shows_in(medians, first) {
                *old = grown;
            }
            start = old.last;
        }
        let proven = (start..last).map(since).filter(is_proven);
        let best = proven.max_by(|a, b| a.score().total_cmp(&b.score()));
        found.extend(best.filter(|drift| drift.shows_in(medians, first)));
    }
    found
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The whole move over 300 commits. `paired` and `real` give each commit's change.
    fn total(seed: u64, paired: impl Fn(usize) -> f64, real: impl Fn(usize) -> f64) -> f64 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut noisy = |value: f64| value + rng.random_range(-0.008..0.008);
        let change = |at| Some(SmallChange { change: noisy(paired(at)), error: 0.005 });
        let changes = Vec::from_iter((0..300).map(change));
        let medians = Vec::from_iter((0..300).map(|at| noisy((0..=at).map(&real).sum())));
        drifts(&changes, &medians, 0.05).iter().map(|drift| drift.rise).sum()
    }

    #[test]
    fn a_creep_is_followed_but_not_noise_a_biased_pairing_or_a_machine_that_slows() {
        let creep = |at| if (100..160).contains(&at) { 0.005 } else { 0.0 };
        let found = Vec::from_iter((0..50).map(|seed| total(seed, creep, creep)));
        assert!(
            (median(&found) - 0.3).abs() < 0.02 && found.iter().all(|rise| *rise > 0.15),
            "{found:?}"
        );
        for seed in 0..50 {
            assert_eq!(total(seed, |_| 0.0, |_| 0.0), 0.0);
            assert_eq!(total(seed, |_| 0.003, |_| 0.0), 0.0);
            assert_eq!(total(seed, |_| 0.0, creep), 0.0);
        }
    }
}
