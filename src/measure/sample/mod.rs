//! The fourth stage: rounds of each benchmark, until its rows have their answers or the limits are reached.
//!
//! Only this file uses the rig. The `planner` picks a `group`, whose `variation` makes each sample differ
//! in what should not matter, and whose `rows` judge the samples as they come in.

mod admission;
mod caveats;
mod group;
mod length;
mod outlook;
mod pairing;
mod planner;
mod rows;
mod stop;
mod variation;
mod voids;

use std::fmt::Write;
use std::time::Duration;

use tokio::time::Instant;

pub use self::group::{GroupResult, Setup};
pub use self::planner::RoundPlanner;
pub use self::variation::{Layout, Variation};
use super::batch::Outcomes;
use super::check::Checked;
use super::context::Context;
use super::failure::Interruption;
use super::note::Note;
use super::pass::Pass;
use super::play::play;
use super::progress::Progress;
use crate::model::{Row, Side};
use crate::rig::Counters;

const OUTLOOK_EVERY: Duration = Duration::from_secs(2);
const MAX_LOADER_BYTES: usize = 16 << 20;

/// What one build's rounds gave.
pub struct Samples {
    pub groups: Vec<GroupResult>,
    /// The machine's, before and after the rounds.
    pub counters: [Counters; 2],
    /// All that the loaders printed.
    pub loader_output: String,
    /// With those of the stages before.
    pub notes: Vec<Note>,
}

pub async fn sample(
    context: &mut Context<'_>,
    checked: Checked<'_>,
    deadline: Instant,
) -> Result<Samples, Interruption> {
    let Checked { pass, batches, mut tracer, mut notes } = checked;
    let left = || deadline.saturating_duration_since(Instant::now());
    let needs_confirming = context.plan.has_base() && tracer.built.origins.any_is_reused();
    let before = context.agent.counters().await?;
    let mut planner = RoundPlanner::new(Pass { budget: context.budget.left(), ..pass }, batches);
    let mut start = Instant::now();
    let (mut next_outlook, mut loader_output) = (Instant::now(), String::new());
    while let Some(round) = planner.next(left()) {
        (context.progress)(planner.progress());
        if Instant::now() >= next_outlook
            && let Some(outlook) = planner.outlook(left())
        {
            (context.progress)(Progress::Outlook(outlook));
            next_outlook = Instant::now() + OUTLOOK_EVERY;
        }
        let outcomes = match planner.newcomer() {
            Some(group) => tracer.play(context, group, round).await?,
            None => play(context, round).await?,
        };
        let took = start.elapsed();
        start += took;
        planner.record(&outcomes, took);
        keep_loader_output(&mut loader_output, &outcomes);
        // Further rounds against a build from the cache would be wasted.
        if needs_confirming && planner.has_call() {
            return Err(Interruption::Unconfirmed);
        }
    }
    let groups = planner.finish();
    if needs_confirming && groups.iter().flat_map(|group| &group.rows).any(Row::is_called) {
        return Err(Interruption::Unconfirmed);
    }
    for failure in groups.iter().flat_map(|group| &group.failures) {
        context.log(&failure.log);
    }
    notes.extend(tracer.notes);
    Ok(Samples {
        groups,
        counters: [before, context.agent.counters().await?],
        loader_output,
        notes,
    })
}

fn keep_loader_output(kept: &mut String, outcomes: &Outcomes) {
    for side in Side::BOTH {
        let stages = outcomes[side].iter().flat_map(|outcome| &outcome.stages);
        for (stage, result) in (1..).zip(stages) {
            for (number, loader) in result.loaders.iter().enumerate() {
                if kept.len() < MAX_LOADER_BYTES {
                    writeln!(kept, "== {side}, stage {stage}, loader {number}\n{}", loader.output)
                        .ok();
                }
            }
        }
    }
}
