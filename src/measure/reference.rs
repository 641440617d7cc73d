//! References: what the benchmarks give when they run as the suite says, without benchbot's shortcuts.

use std::time::Duration;

use tokio::time::Instant;

use super::batch::{Batch, Member};
use super::batch_runner::{BatchRunner, SplitError};
use super::budget::Work;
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
/// The head may take this many times as long as the base did.
const SLOWER: u32 = 4;

#[derive(Default)]
pub struct Reference {
    batch: Batch,
    pub figures: Figures,
    /// Other work slowed it, so its figures are only ranges.
    pub was_stretched: bool,
    /// Each side ran to its end, and no benchmark failed.
    pub is_complete: bool,
    /// Why the benchmarks must run whole, unless one of them turns out to be broken.
    pub failure: Option<Unsplit>,
    /// The harness's.
    pub tolerance: f64,
    pub runs: usize,
    spent: Duration,
}

impl Reference {
    /// Runs `batch` once, and checks which files it opens. None if the budget has no time for that.
    pub async fn take(
        runner: &mut BatchRunner<'_, '_, '_>,
        batch: Batch,
    ) -> Result<Option<Reference>, SplitError> {
        // The suite's own command is the real check, so even a part of it is worth having.
        let (work, count) = match batch.plain {
            Some(_) => (Work::Reference, 1),
            None => (Work::LateReference, batch.members.len() as u32),
        };
        let left = runner.context.budget.left_for(work);
        if left < 2 * (runner.start_limit + allowance(runner).min(count * USUAL_LENGTH)) {
            return Ok(None);
        }
        let group = &runner.rules.benchmark.name;
        runner.context.show(group, "checking");
        let Some(tolerance) = runner.harness.map(|harness| harness.tolerance) else {
            return Ok(None);
        };
        let mut reference = Reference { batch, tolerance, ..Reference::default() };
        runner.tracer.begin(runner.context).await?;
        let mut outcomes = reference.play(runner, left).await?;
        runner.tracer.end(runner.context, group).await?;
        if runner.tracer.may_have_broken(&outcomes.base) {
            outcomes = reference.play(runner, left).await?;
        }
        reference.record(runner, outcomes);
        Ok(Some(reference))
    }

    pub async fn repeat(&mut self, runner: &mut BatchRunner<'_, '_, '_>) -> Result<(), SplitError> {
        let outcomes = self.play(runner, runner.context.budget.left_for(Work::Preparing)).await?;
        self.record(runner, outcomes);
        self.failure.clone().map_or(Ok(()), |why| Err(SplitError::Whole(why)))
    }

    pub fn has_time_to_repeat(&self, runner: &BatchRunner<'_, '_, '_>) -> bool {
        let left = runner.context.budget.left_for(Work::LateReference);
        self.failure.is_none() && self.spent <= left.min(2 * allowance(runner))
    }

    pub fn covers(&self, member: &Member) -> bool {
        let has =
            |side: Side| member[side].as_ref().is_none_or(|name| self.figures.has(side, name));
        Side::BOTH.into_iter().all(has)
    }

    /// Both sides share the time that is `left`.
    async fn play(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        left: Duration,
    ) -> Result<Sides<Outcome>, RigError> {
        let needed = LEAST_TIME + self.batch.members.len() as u32 * TIME_EACH;
        let mut limit = (2 * runner.start_limit + allowance(runner).min(needed)).min(left / 2);
        let (began, mut outcomes) = (Instant::now(), Sides::<Outcome>::default());
        for side in Side::BOTH {
            let Some(mut task) = runner.task(&self.batch, side) else { continue };
            task.timeout = task.timeout.min(limit);
            outcomes[side] = runner.context.agent.sample(side, &task).await?;
            let base = &outcomes.base;
            if base.fault != Some(Fault::Timeout) && !base.usage.wall.is_zero() {
                limit = (SLOWER * base.usage.wall).max(limit.min(LEAST_TIME));
                limit = limit.min(left.saturating_sub(began.elapsed()));
            } else if base.fault.is_some() && base.output.is_empty() {
                // The harness writes its results at its end, which the head would not reach either.
                outcomes.head.fault = Some(Fault::Timeout);
                break;
            }
        }
        self.runs += 1;
        self.spent += began.elapsed();
        Ok(outcomes)
    }

    fn record(&mut self, runner: &mut BatchRunner<'_, '_, '_>, mut outcomes: Sides<Outcome>) {
        let is_cut = Sides::from_fn(|side| {
            outcomes[side].fault.take_if(|fault| *fault == Fault::Timeout).is_some()
        });
        let Sides { base, head } = Sides::from_fn(|side| outcomes[side].usage.wall);
        if is_cut.head && !is_cut.base && !base.is_zero() && head > (SLOWER - 1) * base {
            self.failure = Some(Unsplit::SlowTogether);
        }
        self.is_complete = !is_cut.base && !is_cut.head;
        for side in Side::BOTH {
            let sample = match reading::read_batch(runner.rules, &self.batch, side, &outcomes[side])
            {
                // The benchmark that was cut short reads as failed.
                read if is_cut[side] => Parsed { failed: Vec::new(), ..read.unwrap_or_default() },
                Ok(sample) => sample,
                Err(reason) if self.batch.plain.is_some() => {
                    runner.context.log(&outcomes[side].log);
                    self.failure.get_or_insert(Unsplit::PlainFailed(side, reason));
                    Parsed::default()
                }
                // Not every harness can select so many at once.
                Err(_) => Parsed::default(),
            };
            let stretch = stretch(outcomes[side].usage);
            self.figures.add_stretched(side, &sample, stretch);
            self.was_stretched |= stretch > 1.0;
            self.is_complete &= self.failure.is_none() && sample.failed.is_empty();
        }
    }
}

fn allowance(runner: &BatchRunner<'_, '_, '_>) -> Duration {
    LEAST_TIME.max(runner.rules.suite.measure.budget / BUDGET_PARTS)
}
