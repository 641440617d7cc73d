//! Which benchmarks get rounds, where the budget cannot give each of them enough for any verdict.

use std::time::Duration;

use crate::stats::FEWEST_ROUNDS;

/// To let in a slower benchmark, a quicker one keeps at least the first of these rounds. It keeps up to the
/// second, which is usually enough for its answer, if the slower one would still get as much time.
const KEPT_ROUNDS: (f64, f64) = (5.0, 40.0);

/// Of a group.
#[derive(Clone, Copy)]
pub struct Cost {
    pub round: Duration,
    pub benchmarks: usize,
}

impl Cost {
    fn each(self) -> f64 {
        self.round.as_secs_f64() / self.benchmarks as f64
    }
}

/// The places of the groups for which the time that is `left` does not suffice. The quickest always stays.
pub fn left_out(costs: &[Cost], left: Duration, most_rounds: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..costs.len());
    order.sort_by(|a, b| costs[*a].each().total_cmp(&costs[*b].each()));
    let time = |cost: Cost, rounds: f64| cost.round.as_secs_f64() * rounds.min(most_rounds as f64);
    let fits = |count: &usize| {
        let (last, fewest) = (costs[order[*count]], FEWEST_ROUNDS as f64);
        let kept = order[..*count].iter().map(|place| {
            let as_long = fewest * last.each() / costs[*place].each().max(f64::MIN_POSITIVE);
            time(costs[*place], as_long.clamp(KEPT_ROUNDS.0, KEPT_ROUNDS.1))
        });
        kept.sum::<f64>() + time(last, fewest) <= left.as_secs_f64()
    };
    let admitted = 1 + Vec::from_iter(1..costs.len()).partition_point(fits);
    order.split_off(admitted.min(costs.len()))
}
