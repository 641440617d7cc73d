//! A sharper interval for long runs, which also compares samples from adjacent rounds.
//!
//! A pair says little when a disturbance hit one of its samples, but the other can still be set
//! against its neighbours. Each sample is ranked among its own round and the two beside it. Once
//! the true change is taken out of the head, those ranks do not depend on the coin, and the coin
//! alone gives each round's difference in rank its sign. The interval is the changes for which
//! those differences look like coin tosses: a randomisation test, turned inside out.

use std::ops::Range;

use super::Pair;
use super::summary::{quantile, sorted};

/// The shift of the head and its interval, for values on a scale where a change is a shift.
/// There must be well over `z` squared rounds.
pub(super) fn estimate(pairs: &[Pair], z: f64) -> (f64, [f64; 2]) {
    let differences = pairs.iter().enumerate().flat_map(|(round, pair)| {
        let near = &pairs[around(round, pairs.len())];
        near.iter().map(|other| pair.head - other.base)
    });
    let differences = sorted(differences);
    // The score only moves at one of the differences, so it is tried just beside them.
    let low = differences.partition_point(|shift| score(pairs, shift.next_up()) > z);
    let high = differences.partition_point(|shift| score(pairs, shift.next_up()) >= -z);
    let at = |index: usize| differences[index.min(differences.len() - 1)];
    (quantile(&differences, 0.5), [at(low), at(high)])
}

fn around(round: usize, rounds: usize) -> Range<usize> {
    round.saturating_sub(1)..rounds.min(round + 2)
}

/// How far the head, less `shift`, ranks above the base, in standard errors.
fn score(pairs: &[Pair], shift: f64) -> f64 {
    let order = |a: f64, b: f64| f64::from(i8::from(a > b) - i8::from(a < b));
    let (mut sum, mut squares) = (0.0, 0.0_f64);
    for (round, pair) in pairs.iter().enumerate() {
        let mut lead = 0.0;
        for other in &pairs[around(round, pairs.len())] {
            lead += order(pair.head - other.base, shift) + order(pair.head, other.head);
            lead += order(other.head - pair.base, shift) - order(pair.base, other.base);
        }
        sum += lead;
        squares += lead * lead;
    }
    sum / squares.sqrt()
}
