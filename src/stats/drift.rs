//! Slow drift: a stretch of changes that are each too small to call, and together beyond noise.

use super::summary::median;

/// In standard errors. Every stretch of every length is tried, so it is high.
const PROOF: f64 = 5.0;
/// A drift has ended where it is so many commits behind.
const GIVE_UP: f64 = 10.0;
/// From a median absolute deviation to the standard deviation of normal noise.
pub(super) const MAD_TO_SIGMA: f64 = 1.4826;

/// One commit's paired change, as a log, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct SmallChange {
    pub change: f64,
    pub error: f64,
}

/// A standard deviation that outliers do not move. `values` is not empty.
pub fn spread(values: &[f64]) -> f64 {
    let middle = median(values);
    MAD_TO_SIGMA * median(&Vec::from_iter(values.iter().map(|value| (value - middle).abs())))
}

/// Those of the `open` changes that are part of a drift, and zero for the rest. Short stretches are
/// tried first.
///
/// A slight bias in the pairing would add up without end, so the logs of the `medians` must have
/// gone at least half as far, beyond the known `steps`. Each list has one entry for each commit.
pub fn drift(steps: &[f64], mut open: Vec<Option<SmallChange>>, medians: &[f64]) -> Vec<f64> {
    let (count, mut moves) = (steps.len(), vec![0.0; steps.len()]);
    for length in (0..usize::BITS).map(|power| 1 << power).take_while(|it| it / 2 < count) {
        let length = length.min(count - 1);
        let sums = running(open.iter().map(|it| it.map_or(0.0, |it| it.change)));
        let variances = running(open.iter().map(|it| it.map_or(0.0, |it| it.error.powi(2))));
        let levels = running(moves.iter().zip(steps).map(|(drift, step)| drift + step));
        let unexplained = running(medians.iter().zip(&levels[1..]).map(|(it, level)| it - level));
        let mean =
            |from: usize, to: usize| (unexplained[to] - unexplained[from]) / (to - from) as f64;
        let mut proven = Vec::new();
        for (start, end) in (1..=count - length).map(|start| (start, start + length)) {
            let sum = sums[end] - sums[start];
            let score = sum.abs() / (variances[end] - variances[start]).sqrt().max(1e-7);
            let reach = length.div_ceil(4);
            let seen = || {
                mean(end - 1, (end - 1 + reach).min(count))
                    - mean(start.saturating_sub(reach), start)
            };
            if score >= PROOF && seen() / sum >= 0.5 {
                proven.push((score, start..end, sum / length as f64));
            }
        }
        proven.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut is_taken = vec![false; count];
        for (_, stretch, rate) in proven {
            // None is shorter than this one, so any that overlaps it has one of its ends.
            if !is_taken[stretch.start] && !is_taken[stretch.end - 1] {
                let before = reach_of(open[..stretch.start].iter().rev(), rate);
                for at in
                    stretch.start - before..stretch.end + reach_of(open[stretch.end..].iter(), rate)
                {
                    is_taken[at] = true;
                    moves[at] += open[at].take().map_or(0.0, |it| it.change);
                }
            }
        }
    }
    moves
}

/// How many of the `next` changes are likelier to go on at `rate` than to be noise.
fn reach_of<'a>(next: impl Iterator<Item = &'a Option<SmallChange>>, rate: f64) -> usize {
    let gains = next.map_while(|it| Some(it.as_ref()?.change / rate - 0.5));
    let (mut best, mut sum) = ((0.0, 0), 0.0);
    for (gain, count) in gains.zip(1..) {
        sum += gain;
        if sum > best.0 {
            best = (sum, count);
        } else if sum < best.0 - GIVE_UP {
            break;
        }
    }
    best.1
}

/// The sum of none, of the first, of the first two, and so on.
pub fn running(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let sums = values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    [0.0].into_iter().chain(sums).collect()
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
        let open = (0..300).map(|at| Some(SmallChange { change: noisy(paired(at)), error: 0.005 }));
        let open = open.collect();
        let medians: Vec<f64> =
            running((0..300).map(real))[1..].iter().map(|it| noisy(*it)).collect();
        drift(&[0.0; 300], open, &medians).iter().sum()
    }

    #[test]
    fn a_creep_is_followed_but_not_noise_a_biased_pairing_or_a_machine_that_slows() {
        let creep = |at| if (100..160).contains(&at) { 0.005 } else { 0.0 };
        let found = Vec::from_iter((0..50).map(|seed| total(seed, creep, creep)));
        assert!(
            (median(&found) - 0.3).abs() < 0.02 && found.iter().all(|it| *it > 0.15),
            "{found:?}"
        );
        for seed in 0..50 {
            assert_eq!(total(seed, |_| 0.0, |_| 0.0), 0.0);
            assert_eq!(total(seed, |_| 0.003, |_| 0.0), 0.0);
            assert_eq!(total(seed, |_| 0.0, creep), 0.0);
        }
    }
}
