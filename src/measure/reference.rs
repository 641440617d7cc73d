//! References: what the benchmarks give when they run as the suite says, without benchbot's shortcuts.

use std::time::Duration;

use tokio::time::Instant;

use super::batch::{Batch, Member};
use super::batch_runner::{BatchRunner, SplitError};
use super::figures::Figures;
use super::note::Unsplit;
use super::reading;
use super::waits::stretch;
use crate::formats::Parsed;
use crate::model::{Side, Sides};
use crate::rig::{Fault, Outcome, RigError};

/// About as long as the suites that `benchbot init` writes time a benchmark for.
pub const USUAL_LENGTH: Duration = Duration::from_millis(100);
/// What a reference may take on one side: at least, for each benchmark, and as a part of the budget.
const LEAST_TIME: Duration = Duration::from_secs(10);
const TIME_EACH: Duration = Duration::from_millis(2500);
const BUDGET_PARTS: u32 = 20;

pub struct Reference {
    batch: Batch,
    pub figures: Figures,
    /// Other work slowed it, so its figures are only ranges.
    pub was_stretched: bool,
    pub runs: usize,
    spent: Duration,
}

impl Reference {
    /// Runs `batch` once, and checks which files it opens.
    pub async fn take(
        runner: &mut BatchRunner<'_, '_, '_>,
        batch: Batch,
    ) -> Result<Reference, SplitError> {
        let group = &runner.rules.benchmark.name;
        runner.context.show(group, "checking");
        let (figures, was_stretched, runs, spent) = Default::default();
        let mut reference = Reference { batch, figures, was_stretched, runs, spent };
        runner.tracer.begin(runner.context).await?;
        let mut outcomes = reference.play(runner).await?;
        runner.tracer.end(runner.context, group).await?;
        if runner.tracer.may_have_broken(&outcomes.base) {
            outcomes = reference.play(runner).await?;
        }
        reference.record(runner, outcomes)?;
        Ok(reference)
    }

    pub async fn repeat(&mut self, runner: &mut BatchRunner<'_, '_, '_>) -> Result<(), SplitError> {
        let outcomes = self.play(runner).await?;
        self.record(runner, outcomes)
    }

    pub fn has_time_to_repeat(&self, runner: &BatchRunner<'_, '_, '_>) -> bool {
        self.spent <= 2 * allowance(runner)
    }

    pub fn covers(&self, member: &Member) -> bool {
        let has =
            |side: Side| member[side].as_ref().is_none_or(|name| self.figures.has(side, name));
        Side::BOTH.into_iter().all(has)
    }

    async fn play(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
    ) -> Result<Sides<Outcome>, RigError> {
        let needed = LEAST_TIME + self.batch.members.len() as u32 * TIME_EACH;
        let mut limit = 2 * runner.start_limit + allowance(runner).min(needed);
        let (began, mut outcomes) = (Instant::now(), Sides::<Outcome>::default());
        for side in Side::BOTH {
            let Some(mut task) = runner.task(&self.batch, side) else { continue };
            task.timeout = task.timeout.min(limit);
            outcomes[side] = runner.context.agent.sample(side, &task).await?;
            // So that a head which runs out of time is known to be far slower.
            limit = limit.max(4 * outcomes[side].usage.wall);
        }
        self.runs += 1;
        self.spent += began.elapsed();
        Ok(outcomes)
    }

    fn record(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        mut outcomes: Sides<Outcome>,
    ) -> Result<(), SplitError> {
        let is_cut = Sides::from_fn(|side| {
            outcomes[side].fault.take_if(|fault| *fault == Fault::Timeout).is_some()
        });
        if is_cut.head && !is_cut.base && !outcomes.base.usage.wall.is_zero() {
            return Err(SplitError::Whole(Unsplit::SlowTogether));
        }
        for side in Side::BOTH {
            let sample = match reading::read_batch(runner.rules, &self.batch, side, &outcomes[side])
            {
                // The benchmark that was cut short reads as failed.
                read if is_cut[side] => Parsed { failed: Vec::new(), ..read.unwrap_or_default() },
                Ok(sample) => sample,
                Err(reason) if self.batch.plain.is_some() => {
                    let why = Unsplit::PlainFailed(side, reason);
                    return Err(SplitError::after(&outcomes[side], why, runner.context));
                }
                // Not every harness can select so many at once.
                Err(_) => Parsed::default(),
            };
            let stretch = stretch(outcomes[side].usage);
            self.figures.add_stretched(side, &sample, stretch);
            self.was_stretched |= stretch > 1.0;
        }
        Ok(())
    }
}

fn allowance(runner: &BatchRunner<'_, '_, '_>) -> Duration {
    LEAST_TIME.max(runner.rules.suite.measure.budget / BUDGET_PARTS)
}
