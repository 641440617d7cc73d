//! Which values, and pairs of values, go with failures.

use std::collections::{BTreeMap, HashSet};

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use crate::config::Space;
use crate::model::{FailurePattern, SampleError};
use crate::stats::CONFIDENCE;

const MAX_PATTERNS: usize = 10;

/// Two axes, each with a value. A single value is the same one twice.
type Cell = [(usize, usize); 2];

#[derive(Default)]
struct Count {
    failed: usize,
    samples: usize,
}

/// Takes the clearest pattern by Fisher's exact test, sets its samples aside, and looks again.
pub fn patterns(
    space: &Space,
    points: &[Vec<usize>],
    errors: &[SampleError],
) -> Vec<FailurePattern> {
    let failed: HashSet<usize> = errors.iter().map(|error| error.sample).collect();
    let mut samples: Vec<(&[usize], bool)> = (points.iter().enumerate())
        .map(|(sample, point)| (&point[..], failed.contains(&sample)))
        .collect();
    let mut patterns = Vec::new();
    while let Some((cell, count)) = clearest(&samples).filter(|_| patterns.len() < MAX_PATTERNS) {
        samples.retain(|(point, _)| !cell.iter().all(|(axis, value)| point[*axis] == *value));
        let mut point = vec![None; space.axes.len()];
        for (axis, value) in cell {
            point[axis] = Some(value);
        }
        patterns.push(FailurePattern {
            values: space.scenario(&point),
            failed: count.failed,
            samples: count.samples,
        });
    }
    patterns
}

fn clearest(samples: &[(&[usize], bool)]) -> Option<(Cell, Count)> {
    let failures = samples.iter().filter(|(_, failed)| *failed).count();
    if failures == 0 {
        return None;
    }
    let mut counts = BTreeMap::<Cell, Count>::new();
    for (point, failed) in samples {
        for (a, b) in (0..point.len()).flat_map(|b| (0..=b).map(move |a| (a, b))) {
            let count = counts.entry([(a, point[a]), (b, point[b])]).or_default();
            count.samples += 1;
            count.failed += usize::from(*failed);
        }
    }
    let risk = (1.0 - CONFIDENCE) / counts.len() as f64;
    let tested = counts.into_iter().filter_map(|(cell, count)| {
        let draws =
            Hypergeometric::new(samples.len() as u64, failures as u64, count.samples as u64);
        let chance = draws.ok()?.sf((count.failed as u64).checked_sub(1)?);
        (chance <= risk).then_some((chance, cell, count))
    });
    // Where the chances are alike, or too small to tell apart, the simpler pattern wins.
    let is_pair = |cell: &Cell| cell[0] != cell[1];
    let best = tested.min_by(|a, b| a.0.total_cmp(&b.0).then(is_pair(&a.1).cmp(&is_pair(&b.1))));
    best.map(|(_, cell, count)| (cell, count))
}
