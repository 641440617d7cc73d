//! How small a change each mode can see, from a commit measured against itself.

use std::time::Duration;

use indexmap::IndexMap;

use super::caveat::CaveatKind;
use super::group::Results;
use super::rounds::Pass;
use crate::config::Measure;
use crate::model::{Mode, ModeSensitivity, Row, RowKey, Sensitivity};
use crate::stats::{Rounds, detectable};

/// A sample of the noise is enough: the figure for the whole budget is worked out from it.
const SAMPLE_ROUNDS: usize = 100;
/// Counts barely vary, and a simulator is slow.
const COUNTED_ROUNDS: usize = 5;

/// The pass that tries `mode`.
pub fn trial_pass(usual: Pass<'_>, mode: Mode) -> Pass<'_> {
    let rounds = match (usual.rounds, mode) {
        (rounds, Mode::Instructions) => rounds.most().min(COUNTED_ROUNDS),
        (Rounds::UpTo(most), _) => most.min(SAMPLE_ROUNDS),
        (Rounds::Exactly(rounds), _) => rounds,
    };
    Pass { mode, rounds: Rounds::Exactly(rounds), ..usual }
}

/// `passes` starts with the paired one, which names the rows.
pub fn sensitivities(
    passes: &[(Mode, Vec<Results>)],
    measure: &Measure,
    builds: usize,
) -> Vec<Sensitivity> {
    let all = || passes.iter().flat_map(|(_, results)| results);
    let objects = |caveat: &CaveatKind| matches!(caveat, CaveatKind::ManyCores | CaveatKind::Waits);
    let unsuited = all().filter(|group| group.caveats.iter().any(objects));
    let unsuited: Vec<&String> = unsuited.map(|group| &group.name).collect();
    let groups = builds * passes.first().map_or(1, |(_, paired)| paired.len());
    let share = measure.budget.div_f64(groups.max(1) as f64);

    let mut found = IndexMap::<_, Vec<ModeSensitivity>>::new();
    for (mode, results) in passes {
        for group in results.iter().filter(|group| group.mode == *mode) {
            let rounds = affordable(share, group.round_time).min(f64::from(measure.max_rounds));
            for row in group.rows.iter().filter(|row| row.verdict.is_some()) {
                let metric = match (mode, row.key.metric.as_str()) {
                    (Mode::Paired, metric) => metric,
                    (_, "cpu" | "instructions") if !unsuited.contains(&&group.name) => "time",
                    _ => continue,
                };
                let modes = found
                    .entry(RowKey { metric: metric.to_owned(), ..row.key.clone() })
                    .or_default();
                modes.extend(
                    projected(row, rounds)
                        .map(|detectable| ModeSensitivity { mode: *mode, detectable }),
                );
            }
        }
    }
    let rows = found.into_iter().map(|(key, mut modes)| {
        modes.sort_by(|a, b| a.detectable.total_cmp(&b.detectable));
        Sensitivity { key, modes }
    });
    rows.collect()
}

fn affordable(budget: Duration, round_time: Duration) -> f64 {
    budget.div_duration_f64(round_time).ceil().max(1.0)
}

/// An interval narrows with the root of the rounds.
fn projected(row: &Row, rounds: f64) -> Option<f64> {
    Some(detectable(row.interval?) * (row.rounds as f64 / rounds).sqrt())
}
