//! The interval by ranks, which compares each sample with those of its own and the adjacent rounds.
//!
//! A pair says little when a disturbance hit one of its samples, but the other can still be set
//! against its neighbours. Each sample is ranked among its own round and the two beside it. Once
//! the true change is taken out of the head, those ranks do not depend on the coin, and the coin
//! alone gives each round's difference in rank its sign. The interval is the changes for which
//! those differences look like coin tosses: a randomisation test, turned inside out.

use super::Pair;
use super::summary::{quantile, sorted};

pub(super) struct Neighbours<'a> {
    /// On a scale where a change is a shift.
    pairs: &'a [Pair],
    /// How many rounds to either side count. With none, this is the sign test.
    reach: usize,
    /// Of each head's sample from each base's sample near it, in order.
    differences: Vec<f64>,
}

impl<'a> Neighbours<'a> {
    pub(super) fn of(pairs: &'a [Pair]) -> Self {
        // Where one side is far noisier, adjacent rounds' ranks move together, and the score is too high.
        let reach = usize::from(alike_in_spread(pairs));
        let differences = pairs.iter().enumerate().flat_map(|(round, pair)| {
            around(pairs, round, reach).iter().map(|other| pair.head - other.base)
        });
        Neighbours { pairs, reach, differences: sorted(differences) }
    }

    pub(super) fn shift(&self) -> f64 {
        quantile(&self.differences, 0.5)
    }

    /// There must be more than `z` squared rounds.
    pub(super) fn interval(&self, z: f64) -> [f64; 2] {
        let Neighbours { pairs, reach, ref differences } = *self;
        // The score only moves at one of the differences, so it is tried just beside them.
        let low = differences.partition_point(|shift| score(pairs, reach, shift.next_up()) > z);
        let high = differences.partition_point(|shift| score(pairs, reach, shift.next_up()) >= -z);
        [low, high].map(|index| differences[index.min(differences.len() - 1)])
    }
}

fn around(pairs: &[Pair], round: usize, reach: usize) -> &[Pair] {
    &pairs[round.saturating_sub(reach)..pairs.len().min(round + reach + 1)]
}

/// Goes by the steps from round to round, which drift does not widen.
fn alike_in_spread(pairs: &[Pair]) -> bool {
    let [base, head] = [|pair: &Pair| pair.base, |pair: &Pair| pair.head].map(|side| {
        let steps = pairs.windows(2).map(|two| side(&two[1]) - side(&two[0]));
        quantile(&sorted(steps.map(f64::abs)), 0.5)
    });
    base.max(head) < 3.0 * base.min(head)
}

/// How far the head, less `shift`, ranks above the base, in standard errors.
fn score(pairs: &[Pair], reach: usize, shift: f64) -> f64 {
    let order = |a: f64, b: f64| f64::from(i8::from(a > b) - i8::from(a < b));
    let (mut sum, mut squares) = (0.0, 0.0_f64);
    for (round, pair) in pairs.iter().enumerate() {
        let mut lead = 0.0;
        for other in around(pairs, round, reach) {
            lead += order(pair.head - other.base, shift) + order(pair.head, other.head);
            lead += order(other.head - pair.base, shift) - order(pair.base, other.base);
        }
        sum += lead;
        squares += lead * lead;
    }
    sum / squares.sqrt()
}
