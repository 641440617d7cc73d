//! How a function's share of a profile differs between two sides.

use super::summary::mean_and_stddev;

/// Standard errors. Only a few functions are large enough to be named, so this holds for all of them.
const MARGIN: f64 = 3.0;

/// Of one side in one round.
#[derive(Clone, Copy)]
pub struct Share {
    pub value: f64,
    /// In the whole profile.
    pub samples: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ShareChange {
    pub base: f64,
    pub head: f64,
    /// Half the width of the interval of their difference.
    pub margin: f64,
}

impl ShareChange {
    /// Each pair is a round's base and head. A few rounds can agree by luck, so the margin is never less
    /// than the number of samples suggests, and the `luck` by which a side's time in a function may be off, as a
    /// fraction of that time.
    pub fn of(pairs: &[[Share; 2]], luck: f64) -> ShareChange {
        let rounds = pairs.len() as f64;
        let side = |side: usize| {
            let share = pairs.iter().map(|pair| pair[side].value).sum::<f64>() / rounds;
            let spread = (share * (1.0 - share)).max(0.0);
            let each = pairs.iter().map(|pair| 1.0 / pair[side].samples.max(1.0));
            let per_sample = each.sum::<f64>() / rounds.powi(2);
            // A function that no sample hit may still have had the time of one.
            let sampling = (spread + per_sample) * per_sample;
            (share, sampling + 2.0 * (luck * spread).powi(2))
        };
        let ((base, base_variance), (head, head_variance)) = (side(0), side(1));
        let differences: Vec<f64> =
            pairs.iter().map(|[base, head]| head.value - base.value).collect();
        let seen = mean_and_stddev(&differences).1.powi(2) / rounds;
        ShareChange {
            base,
            head,
            margin: MARGIN * (base_variance + head_variance).max(seen).sqrt(),
        }
    }
}
