//! What the rest of the budget will show, from the rounds so far.

use std::time::Duration;

use super::group::Group;
use crate::model::{Outlook, is_speed};
use crate::stats::{Call, FEWEST_ROUNDS, Looks};

const WORST_NAMED: usize = 5;
/// Fewer ratios than this say less about the noise than the usual figure does.
const FEWEST_RATIOS: usize = 10;

/// `left` is the time that remains, and `most` the limit of rounds.
pub fn outlook(groups: &[Group<'_>], looks: &Looks, most: usize, left: Duration) -> Outlook {
    let open: Vec<_> = groups.iter().filter(|group| group.ending.is_none()).collect();
    let share = left.div_f64(open.len().max(1) as f64).min(Duration::from_hours(1000));
    let more = |group: &Group| {
        (share.div_duration_f64(group.round_time()) as usize).min(most.saturating_sub(group.rounds))
    };
    let mut rounds: Vec<usize> = open.iter().map(|group| group.rounds + more(group)).collect();
    rounds.sort_unstable();
    let rounds = rounds.get(rounds.len() / 2).copied().unwrap_or_default();

    // Counts and sizes hardly vary, and would make the times look better than they are.
    let times =
        || open.iter().flat_map(|group| group.rows.judged()).filter(|(row, _)| is_speed(&row.unit));
    // In a row's first rounds, a real change cannot be told from noise.
    let trials =
        times().map(|(_, trial)| trial).filter(|trial| trial.pairs().len() > FEWEST_ROUNDS);
    let deviations: Vec<f64> = trials.flat_map(|trial| trial.deviations()).collect();
    let deviations = if deviations.len() < FEWEST_RATIOS { Vec::new() } else { deviations };
    let threshold = times().map(|(row, _)| row.threshold).reduce(f64::min).unwrap_or_default();

    let worse = groups.iter().flat_map(|group| group.rows.judged()).filter_map(|(row, trial)| {
        let change = trial
            .answer()
            .filter(|answer| answer.call == Call::Worse && !row.direction_unknown)?
            .estimate
            .change()?;
        Some((row.key.benchmark.clone(), row.key.metric.clone(), change))
    });
    let mut worst: Vec<_> = worse.collect();
    worst.sort_by(|a, b| b.2.abs().total_cmp(&a.2.abs()));
    Outlook {
        rounds,
        detectable: looks
            .detectable(rounds, &deviations)
            .map(|change| change.max(threshold).min(1e6)),
        seconds_left: open
            .iter()
            .map(|group| more(group) as f64 * group.round_time().as_secs_f64())
            .sum(),
        regressed: worst.len(),
        worst: worst.into_iter().take(WORST_NAMED).collect(),
        revisions: 0,
    }
}
