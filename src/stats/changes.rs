//! Steps in a series of results.
//!
//! Windows of every size propose steps by the rank-sum test, as in seeded binary segmentation
//! (Kovács and others, 2023). Each is then tried again between its neighbours, weakest out first.

use std::collections::BTreeSet;

use serde::Serialize;

use super::drift::MAD_TO_SIGMA;
use super::summary::{median, quantile, sorted};

/// Fewer points than this at a new level are outliers.
const SHORTEST_LEVEL: usize = 4;
const SMALLEST_WINDOW: usize = 16;
const MAX_BINS: usize = 16;
const SMALLEST_CHANGE: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The first point after the step.
    pub index: usize,
    /// The new level's median over the old one's, less 1. None where the old level is zero.
    pub change: Option<f64>,
}

/// In order of index. The values must be finite.
pub fn changes(values: &[f64]) -> Vec<Change> {
    // The highest score that noise gives grows with the number of places to try.
    let z = (2.0 * (values.len() as f64).ln()).sqrt();
    // Proposing is the more lenient, since a second step in a window hides part of the first.
    let mut edges = propose(values, z);
    while prune(values, &mut edges, z + 1.0) {}
    let level = |from: usize, to: usize| median(&values[from..to]);
    let steps = edges.windows(3).map(|edge| Change {
        index: edge[1],
        change: Some(level(edge[1], edge[2]) / level(edge[0], edge[1]) - 1.0)
            .filter(|change| change.is_finite()),
    });
    steps.collect()
}

/// Where levels may start and end, including both ends of the series.
fn propose(values: &[f64], z: f64) -> Vec<usize> {
    let mut candidates = Vec::new();
    let mut size = values.len();
    while size >= SMALLEST_WINDOW {
        let last = values.len() - size;
        for start in (0..last).step_by(size / 2).chain([last]) {
            let split = best_split(&values[start..start + size], z);
            candidates.extend(split.map(|(z, at)| (z, start, start + at, start + size)));
        }
        size /= 2;
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut edges = BTreeSet::from([0, values.len()]);
    for (_, start, at, end) in candidates {
        if edges.range(start + 1..end).next().is_none() {
            edges.insert(at);
        }
    }
    // A step close to another shares every window with it.
    for _ in 0..2 {
        let levels = edges.iter().zip(edges.iter().skip(1));
        let splits =
            levels.filter_map(|(&from, &to)| Some(from + best_split(&values[from..to], z)?.1));
        edges.extend(splits.collect::<Vec<_>>());
    }
    edges.into_iter().collect()
}

fn best_split(values: &[f64], z: f64) -> Option<(f64, usize)> {
    let scores = rank_scores(values);
    let at = places(values).max_by(|a, b| scores[*a].total_cmp(&scores[*b]))?;
    (scores[at] >= z || is_glaring(values.split_at(at))).then_some((scores[at], at))
}

fn places(values: &[f64]) -> std::ops::Range<usize> {
    SHORTEST_LEVEL..(values.len() + 1).saturating_sub(SHORTEST_LEVEL)
}

/// For each index, the rank-sum test's score for a step just before it.
fn rank_scores(values: &[f64]) -> Vec<f64> {
    let n = values.len() as f64;
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0.0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        for (_, index) in ties {
            ranks[*index] = below + (ties.len() as f64 - n) / 2.0;
        }
        below += ties.len() as f64;
    }
    let variance = ranks.iter().map(|rank| rank * rank).sum::<f64>() / (n - 1.0);
    let mut sum = 0.0_f64;
    let scores = ranks.iter().enumerate().map(|(before, rank)| {
        let spread = (variance * before as f64 * (n - before as f64) / n).sqrt();
        let score = sum.abs() / spread.max(f64::MIN_POSITIVE);
        sum += rank;
        score
    });
    scores.collect()
}

/// Ranks cannot prove a step from a few points, but a gap far wider than either level can.
fn is_glaring((before, after): (&[f64], &[f64])) -> bool {
    let [(low_a, high_a), (low_b, high_b)] = [before, after].map(|level| {
        let widen = |(low, high): (f64, f64), value: &f64| (low.min(*value), high.max(*value));
        level.iter().fold((f64::MAX, f64::MIN), widen)
    });
    let gap = (low_b - high_a).max(low_a - high_b);
    gap > 2.0 * (high_a - low_a).max(high_b - low_b)
}

/// Moves each step to its best place, and drops those that fail and are weaker than both
/// neighbours. Says whether any was dropped.
fn prune(values: &[f64], edges: &mut Vec<usize>, z: f64) -> bool {
    let mut strengths = vec![f64::INFINITY; edges.len()];
    for step in 1..edges.len().saturating_sub(1) {
        let (from, to) = (edges[step - 1], edges[step + 1]);
        let at = relocate(&values[from..to], edges[step] - from);
        edges[step] = from + at;
        strengths[step] = strength(&values[from..to], at, z);
    }
    // Equals go together, or a long row of them would take a pass each.
    let fails = |at: usize| {
        strengths[at] < 1.0 && strengths[at] <= strengths[at - 1].min(strengths[at + 1])
    };
    let kept = (0..edges.len()).filter(|at| !fails(*at));
    *edges = kept.map(|at| edges[at]).collect();
    edges.len() < strengths.len()
}

/// Ranks lean towards the middle of a stretch, and distances to the two medians do not. Those are
/// misled where machines come in two kinds, so histograms of the two levels have the last word.
fn relocate(values: &[f64], at: usize) -> usize {
    let (before, after) = (median(&values[..at]), median(&values[at..]));
    let distances = values.iter().map(|it| (it - before).abs() - (it - after).abs());
    let at = cheapest(values, distances).unwrap_or(at);

    let ordered = sorted(values.iter().copied());
    let count = values.len().isqrt().min(MAX_BINS);
    let edges = (1..count).map(|edge| quantile(&ordered, edge as f64 / count as f64));
    let edges = sorted(edges.chain([before.midpoint(after)]));
    let bins: Vec<usize> =
        values.iter().map(|it| edges.partition_point(|edge| edge < it)).collect();
    let [before, after] = [&bins[..at], &bins[at..]].map(|level| {
        // Half a point in every bin keeps an empty one from being impossible.
        let mut counts = vec![0.5; count + 1];
        level.iter().for_each(|bin| counts[*bin] += 1.0);
        let total: f64 = counts.iter().sum();
        counts.iter().map(|it| (it / total).ln()).collect::<Vec<_>>()
    });
    cheapest(values, bins.iter().map(|bin| after[*bin] - before[*bin])).unwrap_or(at)
}

/// The place for a step, given what it costs to count each point as before it and not after.
fn cheapest(values: &[f64], costs: impl Iterator<Item = f64>) -> Option<usize> {
    let mut totals = vec![0.0];
    for (index, cost) in costs.enumerate() {
        totals.push(totals[index] + cost);
    }
    places(values).min_by(|a, b| totals[*a].total_cmp(&totals[*b]))
}

/// At least 1 for a step that is proven, larger than the noise and large enough to matter.
fn strength(values: &[f64], at: usize, z: f64) -> f64 {
    let (before, after) = values.split_at(at);
    let (old, new) = (median(before), median(after));
    if old == new {
        return 0.0;
    }
    let distances = before.iter().map(|value| (value - old).abs());
    let distances = sorted(distances.chain(after.iter().map(|value| (value - new).abs())));
    let noise = MAD_TO_SIGMA * quantile(&distances, 0.5);
    let proof = (rank_scores(values)[at] / z).max(f64::from(is_glaring((before, after))));
    proof.min((new - old).abs() / noise.max(SMALLEST_CHANGE * old.abs()))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Each level with its length, under 2% of noise and the odd large outlier.
    fn series(seed: u64, levels: &[(f64, usize)]) -> Vec<f64> {
        let mut rng = StdRng::seed_from_u64(seed);
        let levels = levels.iter().flat_map(|(level, n)| std::iter::repeat_n(level, *n));
        let noise = |rng: &mut StdRng| match rng.random_bool(0.02) {
            true => 1.5,
            false => rng.random_range(0.98..1.02),
        };
        levels.map(|level| level * noise(&mut rng)).collect()
    }

    fn indices(values: &[f64]) -> Vec<usize> {
        changes(values).iter().map(|step| step.index).collect()
    }

    #[test]
    fn a_regression_and_its_quick_repair_are_both_found_in_a_long_history() {
        let found = changes(&series(1, &[(100.0, 1000), (110.0, 25), (100.0, 1000)]));
        assert_eq!(found.iter().map(|it| it.index).collect::<Vec<_>>(), [1000, 1025]);
        assert!((found[0].change.unwrap() - 0.1).abs() < 0.01);
    }

    #[test]
    fn noise_outliers_and_tiny_steps_raise_no_alarm() {
        let alarmed = (0..100).filter(|seed| !changes(&series(*seed, &[(5.0, 200)])).is_empty());
        assert_eq!(alarmed.count(), 0);
        assert_eq!(changes(&[[1000.0; 50], [1001.0; 50]].concat()), []);
    }

    #[test]
    fn a_glaring_step_is_found_after_four_points() {
        assert_eq!(indices(&[10.0, 10.1, 9.9, 10.0, 15.0, 15.1, 14.9, 15.0]), [4]);
        assert_eq!(indices(&[&[7.0; 100][..], &[8.0; 4]].concat()), [100]);
    }

    #[test]
    fn a_step_is_placed_right_although_machines_come_in_two_kinds() {
        let mut values = series(3, &[(100.0, 70), (130.0, 130)]);
        values.iter_mut().step_by(3).for_each(|slow| *slow *= 2.0);
        assert_eq!(indices(&values), [70]);
    }

    #[test]
    fn zeros_negative_values_and_short_series_are_no_trouble() {
        let from_zero = changes(&[[0.0; 20], [3.0; 20]].concat());
        assert_eq!(from_zero, [Change { index: 20, change: None }]);
        assert_eq!(indices(&series(2, &[(-10.0, 40), (-12.0, 40)])), [40]);
        assert!((0..20).all(|length| changes(&vec![1.0; length]).is_empty()));
    }
}
