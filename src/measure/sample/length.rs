//! Trying longer samples for benchmarks that stay noisy, and keeping them if that lowers the noise.
//!
//! It does where a sample may or may not catch a garbage collection. It does not where the noise comes
//! from the layout, and then only more rounds help.

use std::time::Duration;

use crate::measure::reference::USUAL_LENGTH;
use crate::stats::{Trial, median};

/// The rounds by which a length is judged.
const WINDOW: usize = 12;
/// In thresholds. Such a row needs about a hundred rounds.
const NOISY: f64 = 3.0;
const FACTOR: u32 = 4;
/// The noise must fall to this share, to repay the longer rounds.
const REPAID: f64 = 0.65;

#[derive(Default)]
pub enum LengthSearch {
    #[default]
    Idle,
    Trying {
        shorter: Duration,
        rounds: usize,
    },
    Over,
}

impl LengthSearch {
    /// The length for the next round. `open` are the speeds that have no answer yet.
    pub fn next(&mut self, length: Duration, open: &[&Trial]) -> Duration {
        let typical = |figure: &dyn Fn(&Trial) -> Option<f64>| {
            let figures = Vec::from_iter(open.iter().filter_map(|trial| figure(trial)));
            (!figures.is_empty()).then(|| median(&figures))
        };
        let is_noisy =
            || typical(&|trial| trial.noise(0, WINDOW)).is_some_and(|noise| noise > NOISY);
        match self {
            LengthSearch::Idle if length < USUAL_LENGTH && is_noisy() => {
                *self = LengthSearch::Trying { shorter: length, rounds: 0 };
                return USUAL_LENGTH.min(FACTOR * length);
            }
            LengthSearch::Trying { rounds, .. } if *rounds + 1 < WINDOW => *rounds += 1,
            &mut LengthSearch::Trying { shorter, .. } => {
                let share =
                    |trial: &Trial| Some(trial.noise(0, WINDOW)? / trial.noise(WINDOW, WINDOW)?);
                let has_repaid = typical(&share).is_some_and(|share| share <= REPAID);
                *self = if has_repaid { LengthSearch::Idle } else { LengthSearch::Over };
                return if has_repaid { length } else { shorter };
            }
            _ => {}
        }
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Criteria, Looks, Pair, Rounds};

    /// The milliseconds of the last of 100 rounds, if samples of so many have this noise.
    fn last_length(noise: impl Fn(f64) -> f64) -> u128 {
        let (mut search, mut length) = (LengthSearch::default(), Duration::from_millis(3));
        let mut trial = Trial::new(Criteria::with_threshold(0.02));
        let looks = Looks::new(Rounds::Exactly(100), 1);
        for step in [-1.0, 0.5, 1.0, -0.5].into_iter().cycle().take(100) {
            let head = 1.0 + step * noise(length.as_secs_f64() * 1e3);
            trial.record(Pair { base: 1.0, head }, &looks);
            length = search.next(length, &[&trial]);
        }
        length.as_millis()
    }

    #[test]
    fn samples_grow_only_while_they_are_noisy_and_growing_helps() {
        assert_eq!(last_length(|_| 0.03), 3);
        assert_eq!(last_length(|_| 0.2), 3);
        assert_eq!(last_length(|ms| 0.6 / ms), 12);
        assert_eq!(last_length(|ms| (0.9 / ms).max(0.1)), 12);
        assert_eq!(last_length(|ms| 0.6 / ms.sqrt()), 48);
    }
}
