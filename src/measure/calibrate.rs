//! How small a change each mode can see, from a commit measured against itself.

use std::time::Duration;

use indexmap::IndexMap;
use tokio::time::Instant;

use super::budget::Budget;
use super::build::Built;
use super::caveat::CaveatKind;
use super::context::Context;
use super::failure::Interruption;
use super::pass::Pass;
use super::sample::{GroupResult, Samples};
use super::{check, discover, sample};
use crate::config::Measure;
use crate::formats::Format;
use crate::model::{Mode, ModeSensitivity, Row, RowKey, Sensitivity};
use crate::stats::{Rounds, detectable};

/// A sample of the noise is enough: the figure for the whole budget is worked out from it.
const SAMPLE_ROUNDS: usize = 100;
/// Counts barely vary, and a simulator is slow.
const COUNTED_ROUNDS: usize = 5;
const SIMULATOR_START: Duration = Duration::from_secs(20);

/// Tries each mode. The samples are those of the paired one.
pub async fn calibrate(
    context: &mut Context<'_>,
    built: &Built,
    usual: Pass<'_>,
    deadline: Instant,
) -> Result<(Samples, Vec<Sensitivity>), Interruption> {
    let budget = usual.budget.min(deadline.saturating_duration_since(Instant::now()) / 4);
    let usual = Pass { budget, ..usual };
    let mut samples = measure(context, built, trial_pass(usual, Mode::Paired), deadline).await?;
    let mut passes = vec![(Mode::Paired, std::mem::take(&mut samples.groups))];

    let mut suite = usual.suite.clone();
    let has_fixed_count =
        |format: &Format| format.harness().is_some_and(|harness| harness.count.is_some());
    suite.benchmarks.retain(|benchmark| {
        benchmark.is_one_command() || benchmark.format.as_ref().is_some_and(has_fixed_count)
    });
    let can_count = context.agent.facts().machine.instruction_counter.is_some();
    for mode in [Mode::Duet].into_iter().chain(can_count.then_some(Mode::Instructions)) {
        // A mode that is too slow to give a few rounds in this time is left out.
        let deadline = Instant::now() + context.time_left().min(2 * budget + SIMULATOR_START);
        let other =
            measure(context, built, Pass { suite: &suite, ..trial_pass(usual, mode) }, deadline)
                .await?;
        let [_, after] = other.counters;
        samples.counters[1] = after;
        samples.notes.extend(other.notes);
        passes.push((mode, other.groups));
    }
    let found = sensitivities(&passes, &usual.suite.measure, usual.builds);
    (_, samples.groups) = passes.swap_remove(0);
    for group in &mut samples.groups {
        group.caveats.retain(|caveat| !caveat.is_about_limits());
    }
    Ok((samples, found))
}

async fn measure(
    context: &mut Context<'_>,
    built: &Built,
    pass: Pass<'_>,
    deadline: Instant,
) -> Result<Samples, Interruption> {
    context.budget = Budget::start(pass.budget);
    let batches = discover::all(context, built, pass, None).await?;
    let checked = check::check(context, batches).await?;
    sample::sample(context, checked, deadline).await
}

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
    passes: &[(Mode, Vec<GroupResult>)],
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
