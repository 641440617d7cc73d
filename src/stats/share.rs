//! How a function's share of a profile differs between two sides.

use super::summary::mean_and_stddev;

/// Standard errors. Only a few functions are large enough to be named, so this holds for all of them.
const MARGIN: f64 = 3.0;
/// How much a function's time varies with where the linker put it.
const LAYOUT_SPREAD: f64 = 0.025;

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
    /// than the number of samples and of `layouts` would suggest.
    pub fn of(pairs: &[[Share; 2]], layouts: Option<usize>) -> ShareChange {
        let rounds = pairs.len() as f64;
        let side = |side: usize| {
            let share = pairs.iter().map(|pair| pair[side].value).sum::<f64>() / rounds;
            let spread = (share * (1.0 - share)).max(0.0);
            let each = pairs.iter().map(|pair| 1.0 / pair[side].samples.max(1.0));
            let per_sample = each.sum::<f64>() / rounds.powi(2);
            // A function that no sample hit may still have had the time of one.
            let sampling = (spread + per_sample) * per_sample;
            let layout =
                layouts.map_or(0.0, |count| 2.0 * (LAYOUT_SPREAD * spread).powi(2) / count as f64);
            (share, sampling + layout)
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
