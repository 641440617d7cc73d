//! Trying out the batches of one `[[benchmark]]`, before its rounds begin.

use std::time::Duration;

use tokio::time::Instant;

use super::batch::{Batch, Member, Outcomes, PlainCommand};
use super::budget::Work;
use super::context::Context;
use super::failure::{Interruption, Reason};
use super::note::{Note, Unsplit};
use super::play::{Round, leaves_no_time, play_side_within};
use super::reading;
use super::rules::Rules;
use super::sample_limit::SampleLimit;
use super::trace::Tracer;
use super::waits::{self, LoadWatch};
use crate::formats::{Format, Harness, Parsed};
use crate::model::{Side, Sides};
use crate::rig::{Fault, Hooks, Outcome, Program, Task, Vary};

pub enum SplitError {
    Interrupted(Interruption),
    /// The suite's own command is to be measured whole.
    Whole(Unsplit),
    /// What is left of the budget is for the rounds.
    NoTime,
}

impl<T: Into<Interruption>> From<T> for SplitError {
    fn from(error: T) -> Self {
        SplitError::Interrupted(error.into())
    }
}

impl SplitError {
    /// The log is shown, as the report will only say that the benchmarks ran together.
    pub fn after(outcome: &Outcome, why: Unsplit, context: &mut Context<'_>) -> SplitError {
        context.log(&outcome.log);
        SplitError::Whole(why)
    }

    /// The note for a `[[benchmark]]` that goes on whole. An interruption ends the stage instead.
    pub fn into_note(self, rules: Rules<'_>) -> Result<Option<Note>, Interruption> {
        match self {
            SplitError::Interrupted(interruption) => Err(interruption),
            SplitError::NoTime => Ok(None),
            SplitError::Whole(why) => {
                // Go links at each start, and so replaces any layout.
                let links_at_start =
                    is_launched(rules) && rules.benchmark.format == Some(Format::Go);
                Ok(Some(Note::RanWhole {
                    group: rules.benchmark.name.clone(),
                    why,
                    links_at_start,
                }))
            }
        }
    }
}

/// The harness that can select among the benchmarks of this `[[benchmark]]`. One with its own `list` needs none.
pub fn harness_of(rules: Rules<'_>) -> Option<&'static Harness> {
    let benchmark = rules.benchmark;
    let harness = benchmark.format.as_ref()?.harness()?;
    let is_usual = benchmark.list.is_none() && benchmark.service.is_none();
    (is_usual && harness.command(&benchmark.run).is_some()).then_some(harness)
}

/// Whether a tool such as `cargo bench` builds and starts the harness.
pub fn is_launched(rules: Rules<'_>) -> bool {
    let harness = rules.benchmark.format.as_ref().and_then(Format::harness);
    harness.is_some_and(|harness| harness.is_launched_by(&rules.benchmark.run))
}

pub struct BatchRunner<'r, 'c, 'b> {
    pub context: &'r mut Context<'c>,
    pub tracer: &'r mut Tracer<'b>,
    pub rules: Rules<'r>,
    pub harness: Option<&'static Harness>,
    /// The harness takes no longer than this to start.
    pub start_limit: Duration,
    /// What the batches of one invocation use, once the first has shown it.
    pub programs: Sides<Option<Vec<Program>>>,
    /// Whether a reference has shown which files the benchmarks open.
    pub is_traced: bool,
    pub load: LoadWatch,
}

impl<'r, 'c, 'b> BatchRunner<'r, 'c, 'b> {
    pub fn new(
        context: &'r mut Context<'c>,
        tracer: &'r mut Tracer<'b>,
        rules: Rules<'r>,
        start_limit: Duration,
        is_traced: bool,
    ) -> Self {
        let (harness, programs, load) = (harness_of(rules), Sides::default(), LoadWatch::default());
        BatchRunner { context, tracer, rules, harness, start_limit, programs, is_traced, load }
    }

    /// None where the side has none of the batch's benchmarks.
    pub fn task(&self, batch: &Batch, side: Side) -> Option<Task> {
        batch.task(side, reading::whole_task(self.rules, side, self.context.time_left()))
    }

    /// Takes the programs that an earlier round of the batch used.
    pub fn recall_programs(&mut self, outcomes: &Outcomes) {
        self.programs = Sides::from_fn(|side| Some(outcomes[side].as_ref()?.programs.clone()));
    }

    /// A side that takes longer than `patience` has timed out.
    pub async fn play(
        &mut self,
        batch: &Batch,
        patience: Option<Duration>,
    ) -> Result<Outcomes, SplitError> {
        // A command with its own `list`, or the suite's own, may not have run yet.
        let limit = self.context.sample_limit();
        let is_warm = self.harness.is_some() && batch.plain.is_none();
        self.play_within(batch, patience, if is_warm { limit.warm() } else { limit }).await
    }

    /// For a batch that is only taken apart if its head seems to hang.
    pub async fn play_hastily(
        &mut self,
        batch: &Batch,
        patience: Option<Duration>,
    ) -> Result<Outcomes, SplitError> {
        self.play_within(batch, patience, self.context.sample_limit().hasty()).await
    }

    async fn play_within(
        &mut self,
        batch: &Batch,
        patience: Option<Duration>,
        limit: SampleLimit,
    ) -> Result<Outcomes, SplitError> {
        if self.context.budget.left_for(Work::Preparing).is_zero() {
            return Err(SplitError::NoTime);
        }
        let mut outcomes = self.play_sides(batch, patience, limit).await?;
        for outcome in outcomes.base.iter_mut().chain(&mut outcomes.head) {
            if patience.is_some_and(|patience| outcome.usage.wall > patience) {
                outcome.fault.get_or_insert(Fault::Timeout);
            }
        }
        self.load.record(&outcomes);
        Ok(outcomes)
    }

    async fn play_sides(
        &mut self,
        batch: &Batch,
        patience: Option<Duration>,
        mut limit: SampleLimit,
    ) -> Result<Outcomes, Interruption> {
        let is_first = self.programs.base.is_none() && self.programs.head.is_none();
        // With a `list`, each benchmark may be another program.
        if self.harness.is_none() || is_first && !self.is_traced {
            let tasks =
                Sides::from_fn(|side| Some(Task { vary: Vary::Watch, ..self.task(batch, side)? }));
            let round = Round { tasks, load: None, first: Side::Base, together: false, limit };
            let outcomes =
                self.tracer.play(self.context, &self.rules.benchmark.name, round).await?;
            self.recall_programs(&outcomes);
            return Ok(outcomes);
        }
        let mut outcomes = Outcomes::default();
        for side in Side::BOTH {
            let Some(mut task) = self.task(batch, side) else {
                outcomes[side] = Some(Outcome::default());
                continue;
            };
            let known = self.programs[side].clone();
            match (&known, patience) {
                (None, _) => task.vary = Vary::Watch,
                (Some(_), None) => {}
                (Some(_), Some(patience)) => task.timeout = task.timeout.min(patience),
            }
            let began = Instant::now();
            let outcome = play_side_within(self.context.agent, side, task, None, limit).await?;
            let outcome = outcomes[side].insert(outcome);
            limit = limit.after(began.elapsed());
            outcome.programs.extend(known.unwrap_or_default());
            self.programs[side] = Some(outcome.programs.clone());
            let has_failed = |patience| outcome.fault.is_some() || outcome.usage.wall > patience;
            if patience.is_some_and(has_failed) || outcome.fault.iter().any(leaves_no_time) {
                break;
            }
        }
        Ok(outcomes)
    }

    pub fn read(&self, batch: &Batch, side: Side, outcomes: &Outcomes) -> Result<Parsed, Reason> {
        let outcome = outcomes[side].as_ref().ok_or(Reason::NoResult)?;
        reading::read_batch(self.rules, batch, side, outcome)
    }

    /// Both sides as the rounds will read them. One that failed is empty.
    pub fn read_round(&self, batch: &Batch, outcomes: &Outcomes) -> Sides<Parsed> {
        self.read_stretched(batch, outcomes).0
    }

    /// The same, and how much the wait for a core may still stretch each side.
    pub fn read_stretched(
        &self,
        batch: &Batch,
        outcomes: &Outcomes,
    ) -> (Sides<Parsed>, Sides<f64>) {
        let mut round = Sides::from_fn(|side| self.read(batch, side, outcomes).unwrap_or_default());
        let how = waits::leave_out(self.rules, &mut round, outcomes, batch.waits);
        (round, waits::stretches(outcomes, how))
    }

    /// Whether the harness lets us choose how long it times these benchmarks.
    pub fn sets_length(&self, batch: &Batch) -> bool {
        let commands = |batch: &Batch| Side::BOTH.map(|side| Some(self.task(batch, side)?.run));
        commands(batch) != commands(&Batch { length: 2 * batch.length, ..batch.clone() })
    }

    /// The suite's own command, for the results of `members`.
    pub fn plain(&self, members: Vec<Member>) -> Batch {
        // A launcher gets the hooks that it built with. A build script may watch their variables, as the
        // `cc` crate's do, and Cargo would then replace the programs by some that cannot be relinked.
        let hooks = if is_launched(self.rules) { Hooks::Links } else { Hooks::None };
        let plain = PlainCommand { hooks, debug_info: self.rules.suite.wants_debug_info() };
        Batch { members, plain: Some(plain), ..Batch::default() }
    }
}
