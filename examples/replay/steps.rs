//! How well steps are found in histories where they are known, and how fast.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use benchbot::internals::stats::changes;
use serde::Deserialize;

/// A found step is right within this many points of a known one.
const TOLERANCE: usize = 5;
const LONG_SERIES: usize = 100_000;

#[derive(Deserialize)]
struct History {
    steps: Vec<Known>,
    values: Vec<f64>,
}

#[derive(Deserialize)]
struct Known {
    index: usize,
}

pub fn report(file: &Path) -> Result<()> {
    let histories: Vec<History> = serde_json::from_slice(&std::fs::read(file)?)?;
    let (mut right, mut wrong, mut missed, mut flat, mut alarmed) = (0, 0, 0, 0, 0);
    for history in &histories {
        let found = changes(&history.values);
        let mut known: Vec<usize> = history.steps.iter().map(|step| step.index).collect();
        flat += u32::from(known.is_empty());
        alarmed += u32::from(known.is_empty() && !found.is_empty());
        for step in found {
            match known.iter().position(|it| it.abs_diff(step.index) <= TOLERANCE) {
                Some(claimed) => {
                    known.remove(claimed);
                    right += 1;
                }
                None => wrong += 1,
            }
        }
        missed += known.len();
    }
    let f1 = 2.0 * right as f64 / (2 * right + wrong + missed) as f64;
    println!(
        "F1 {f1:.3}: {right} right, {wrong} wrong, {missed} missed; {alarmed} of {flat} flat series alarmed"
    );

    let values = histories.iter().flat_map(|history| &history.values);
    let long: Vec<f64> = values.copied().cycle().take(LONG_SERIES).collect();
    let start = Instant::now();
    let steps = changes(&long).len();
    println!(
        "{} points, the series end to end: {steps} steps in {:.2?}",
        long.len(),
        start.elapsed()
    );
    Ok(())
}
