//! Steps in a series of results.
//!
//! The results are read in order, and each is asked whether it proves that the level has moved, as
//! in the change-point model of Hawkins and Deng (2010). So no later result takes a step back.

use serde::Serialize;

use super::summary::{median, quantile, sorted};

/// Fewer points than this at a new level are outliers.
const SHORTEST_LEVEL: usize = 4;
const SMALLEST_CHANGE: f64 = 0.02;
/// A gap of so many times what nine in ten points jitter is a step at once.
const GLARING: f64 = 6.0;
/// A point is compared with at most so many before it.
const MEMORY: usize = 500;
const MAX_BINS: usize = 16;
/// From a median absolute deviation to the standard deviation of normal noise.
const MAD_TO_SIGMA: f64 = 1.4826;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The first point after the step.
    pub index: usize,
    /// The new level's median over the old one's, less 1. None where the old level is zero.
    pub change: Option<f64>,
}

/// A step as it was when it was proven.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    pub index: usize,
    /// The medians before and after it.
    pub levels: [f64; 2],
    /// Of the points around it, as a standard deviation.
    pub noise: f64,
}

/// In order of index. The values must be finite.
pub fn changes(values: &[f64]) -> Vec<Change> {
    let (mut shifts, mut start) = (shifts(values), 0);
    // With all the values at hand, those that came after its proof help to place a step.
    for number in 0..shifts.len() {
        let end = shifts.get(number + 1).map_or(values.len(), |next| next.index);
        start += relocate(&values[start..end], shifts[number].index - start);
        start = start.min(end - SHORTEST_LEVEL);
        shifts[number].index = start;
    }
    let change = |Shift { index, levels: [old, new], .. }| Change {
        index,
        change: Some(new / old - 1.0).filter(|change| change.is_finite()),
    };
    refine(values, shifts).into_iter().map(change).collect()
}

/// The shifts with the medians of their whole levels, less those that then prove too small.
pub fn refine(values: &[f64], mut shifts: Vec<Shift>) -> Vec<Shift> {
    loop {
        let inner = shifts.iter().map(|shift| shift.index);
        let edges = Vec::from_iter([0].into_iter().chain(inner).chain([values.len()]));
        for (shift, edge) in shifts.iter_mut().zip(edges.windows(3)) {
            shift.levels = [median(&values[edge[0]..edge[1]]), median(&values[edge[1]..edge[2]])];
        }
        shifts.retain(|shift| is_apart(shift.levels, 0.0));
        if shifts.len() + 2 == edges.len() {
            return shifts;
        }
    }
}

/// More values add shifts, and never change one.
pub fn shifts(values: &[f64]) -> Vec<Shift> {
    let jitter = Vec::from_iter(values.array_windows().map(jitter));
    let (mut found, mut start) = (Vec::new(), 0);
    let mut level = Level::default();
    for end in 1..=values.len() {
        level.grow(&values[start..end]);
        let jitter = &jitter[end.saturating_sub(MEMORY)..end.saturating_sub(3)];
        if let Some(shift) = level.shift(&values[start..end], jitter) {
            start += shift.index;
            found.push(Shift { index: start, ..shift });
            level = Level::default();
        } else if end - start == MEMORY {
            (start, level) = (start + MEMORY / 2, Level::default());
        }
    }
    found
}

/// How far a point lies outside its neighbours, as a share. Neither a step nor a slope adds to that.
fn jitter(&[before, own, after]: &[f64; 3]) -> f64 {
    let expected = own.clamp(before.min(after), before.max(after));
    if own == expected { 0.0 } else { (own / expected - 1.0).abs() }
}

/// What is kept of the points since the last shift, so that the next is quick to test.
#[derive(Default)]
struct Level {
    /// Less the middle one.
    ranks: Vec<f64>,
    /// All but the newest few, sorted.
    older: Vec<f64>,
}

impl Level {
    fn grow(&mut self, values: &[f64]) {
        for (at, new) in values.iter().enumerate().skip(self.ranks.len()) {
            let mut own = 0.0;
            for (rank, old) in self.ranks.iter_mut().zip(values) {
                let above = (f64::from(old > new) - f64::from(old < new)) / 2.0;
                (*rank, own) = (*rank + above, own - above);
            }
            self.ranks.push(own);
            if let Some(old) = at.checked_sub(SHORTEST_LEVEL).map(|at| values[at]) {
                self.older.insert(self.older.partition_point(|other| *other < old), old);
            }
        }
    }

    fn shift(&self, values: &[f64], jitter: &[f64]) -> Option<Shift> {
        places(values).next()?;
        let levels = |at: usize| [median(&values[..at]), median(&values[at..])];
        let index = match self.is_glaring(values, jitter) {
            true => nearest(values, values.len() - SHORTEST_LEVEL),
            false => self
                .proven_by_ranks(values, jitter.len())
                .filter(|at| is_apart(levels(*at), 0.0))
                .map(|at| relocate(values, at))?,
        };
        let (levels @ [old, new], (before, after)) = (levels(index), values.split_at(index));
        let distances = before.iter().map(|value| (value - old).abs());
        let distances = sorted(distances.chain(after.iter().map(|value| (value - new).abs())));
        let noise = MAD_TO_SIGMA * quantile(&distances, 0.5);
        // So a result above the level never brings a step down.
        let has_newest = (values[values.len() - 1] - median(values)) * (new - old) > 0.0;
        let moved = after.iter().filter(|value| (*value - old) / (new - old) > 0.5).count();
        (has_newest && moved >= SHORTEST_LEVEL && is_apart(levels, noise)).then_some(Shift {
            index,
            levels,
            noise,
        })
    }

    /// The place where the rank-sum test scores highest, if that is proof.
    fn proven_by_ranks(&self, values: &[f64], seen: usize) -> Option<usize> {
        let n = values.len() as f64;
        let variance = self.ranks.iter().map(|rank| rank * rank).sum::<f64>() / (n - 1.0);
        // The highest score that noise gives grows with the number of places to try.
        let proof = (2.0 * (seen as f64).ln()).sqrt() + 1.25;
        let (mut sum, mut best) = (0.0, (proof * proof * variance / n, None));
        for (rank, at) in self.ranks.iter().zip(1..places(values).end) {
            sum += rank;
            let pairs = at as f64 * (n - at as f64);
            if at >= SHORTEST_LEVEL && sum * sum > best.0 * pairs {
                best = (sum * sum / pairs, Some(at));
            }
        }
        best.1
    }

    /// Ranks cannot prove a step from a few points, but a wide gap can. Each side may have an outlier.
    fn is_glaring(&self, values: &[f64], jitter: &[f64]) -> bool {
        let level = quantile(&self.older, 0.5);
        let usual = self.older[1]..=self.older[self.older.len() - 2];
        let are_beyond = |gap: f64| {
            let newest = values.iter().rev().take(SHORTEST_LEVEL + 1);
            let beyond = newest.filter(|new| !usual.contains(new) && is_apart([level, **new], gap));
            let sides = beyond.map(|new| (new - level).signum());
            let side = (values[values.len() - 1] - level).signum();
            sides.filter(|own| *own == side).count() >= SHORTEST_LEVEL
        };
        // With fewer than eight, none is set aside.
        let large_jitter =
            || sorted(jitter.iter().copied())[jitter.len() - 1 - (jitter.len() + 2) / 10];
        let size = usual.start().abs().max(usual.end().abs());
        are_beyond(0.0) && are_beyond(GLARING * large_jitter() * size)
    }
}

fn is_apart([old, new]: [f64; 2], noise: f64) -> bool {
    old != new && (new - old).abs() >= noise.max(SMALLEST_CHANGE * old.abs())
}

fn places(values: &[f64]) -> std::ops::Range<usize> {
    SHORTEST_LEVEL..(values.len() + 1).saturating_sub(SHORTEST_LEVEL)
}

/// The place near `at` that leaves the points nearest to the medians on their sides of it.
fn nearest(values: &[f64], at: usize) -> usize {
    let (before, after) = (median(&values[..at]), median(&values[at..]));
    let distances = values.iter().map(|value| (value - before).abs() - (value - after).abs());
    cheapest(values, distances).unwrap_or(at)
}

/// Ranks lean towards the middle of a stretch, and distances to the two medians do not. Those are
/// misled where machines come in two kinds, so histograms of the two levels have the last word.
fn relocate(values: &[f64], at: usize) -> usize {
    let middle = median(&values[..at]).midpoint(median(&values[at..]));
    let at = nearest(values, at);
    let ordered = sorted(values.iter().copied());
    let count = values.len().isqrt().min(MAX_BINS);
    let edges = (1..count).map(|edge| quantile(&ordered, edge as f64 / count as f64));
    let edges = sorted(edges.chain([middle]));
    let bins: Vec<usize> =
        values.iter().map(|value| edges.partition_point(|edge| edge < value)).collect();
    let [before, after] = [&bins[..at], &bins[at..]].map(|level| {
        // Half a point in every bin keeps an empty one from being impossible.
        let mut counts = vec![0.5; count + 1];
        level.iter().for_each(|bin| counts[*bin] += 1.0);
        let total: f64 = counts.iter().sum();
        counts.iter().map(|count| (count / total).ln()).collect::<Vec<_>>()
    });
    cheapest(values, bins.iter().map(|bin| after[*bin] - before[*bin])).unwrap_or(at)
}

/// The place for a step, given what it costs to count each point as before it and not after.
/// It may leave too few points after it. Forcing it earlier would put it on an outlier.
fn cheapest(values: &[f64], costs: impl Iterator<Item = f64>) -> Option<usize> {
    let mut totals = vec![0.0];
    for (index, cost) in costs.enumerate() {
        totals.push(totals[index] + cost);
    }
    (SHORTEST_LEVEL..values.len()).min_by(|a, b| totals[*a].total_cmp(&totals[*b]))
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
        assert_eq!(found.iter().map(|change| change.index).collect::<Vec<_>>(), [1000, 1025]);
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
        assert_eq!(indices(&[&[7.0; 100][..], &[8.0; 3]].concat()), [0; 0]);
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
