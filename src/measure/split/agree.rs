//! Checking each batch against the suite's own command, and dropping the shortcuts that disagree.

use std::time::Duration;

use tokio::time::Instant;

use super::{SplitError, Splitter, Tried};
use crate::formats::Parsed;
use crate::measure::batch::{Batch, Member, name_of};
use crate::measure::check::figures::Figures;
use crate::measure::sample;
use crate::model::{Side, Sides};
use crate::rig::{Fault, Outcome, RigError};

/// Speeds that differ by less may only be warmer, or less disturbed.
const CLEARLY_DIFFERENT: f64 = 1.25;
/// About as long as the suites that `benchbot init` writes time a benchmark for.
const USUAL_LENGTH: Duration = Duration::from_millis(100);
/// How often a command is run before its disagreement is believed.
const TRIES: usize = 3;
/// What a reference may take on one side: at least, for each benchmark, and as a part of the budget.
const LEAST_TIME: Duration = Duration::from_secs(10);
const TIME_EACH: Duration = Duration::from_millis(2500);
const BUDGET_PARTS: u32 = 20;

/// A command whose results the batches must match.
pub(super) struct Reference {
    batch: Batch,
    figures: Figures,
    runs: usize,
    spent: Duration,
}

impl Reference {
    fn covers(&self, member: &Member) -> bool {
        let has =
            |side: Side| member[side].as_ref().is_none_or(|name| self.figures.has(side, name));
        Side::BOTH.into_iter().all(has)
    }

    fn contradicts(&self, batch: &Batch, figures: &Figures) -> bool {
        let mut unlike = self.figures.unlike(figures, CLEARLY_DIFFERENT);
        unlike.any(|(side, name)| batch.names(side).contains(&name))
    }
}

impl Splitter<'_, '_> {
    /// Runs `batch` as a reference, and checks which files it opens.
    pub(super) async fn add_reference(&mut self, batch: Batch) -> Result<(), SplitError> {
        self.show("checking");
        let (figures, runs, spent) = Default::default();
        let mut reference = Reference { batch, figures, runs, spent };
        self.driver.begin_trace().await?;
        let mut round = self.play_reference(&mut reference).await?;
        self.driver.end_trace(&self.rules.benchmark.name).await?;
        if self.driver.may_blame_trace(&round.base) {
            round = self.play_reference(&mut reference).await?;
        }
        self.record(&mut reference, round)?;
        self.references.push(reference);
        Ok(())
    }

    /// For those of `wanted` that the suite's own command did not reach in time, or could not be asked
    /// for. They run in one process at the usual length, after any of `company`.
    pub(super) async fn add_missing_reference(
        &mut self,
        wanted: &Batch,
        company: &[Member],
    ) -> Result<(), SplitError> {
        let missing = wanted.members.iter().filter(|member| !self.is_covered(member));
        let missing: Vec<Member> = missing.cloned().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let members = company.iter().cloned().chain(missing).collect();
        self.add_reference(Batch { members, length: USUAL_LENGTH, ..wanted.clone() }).await
    }

    pub(super) fn is_covered(&self, member: &Member) -> bool {
        self.references.iter().any(|reference| reference.covers(member))
    }

    fn allowance(&self) -> Duration {
        LEAST_TIME.max(self.rules.suite.measure.budget / BUDGET_PARTS)
    }

    async fn play_reference(
        &mut self,
        reference: &mut Reference,
    ) -> Result<Sides<Outcome>, RigError> {
        let count = reference.batch.members.len() as u32;
        let mut limit = 2 * self.start_limit + self.allowance().min(LEAST_TIME + count * TIME_EACH);
        let (began, mut round) = (Instant::now(), Sides::<Outcome>::default());
        for side in Side::BOTH {
            let Some(mut task) = reference.batch.task(side, self.whole(side)) else { continue };
            task.timeout = task.timeout.min(limit);
            round[side] = self.driver.agent.sample(side, &task).await?;
            // So that a head which runs out of time is known to be far slower.
            limit = limit.max(4 * round[side].usage.wall);
        }
        reference.runs += 1;
        reference.spent += began.elapsed();
        Ok(round)
    }

    fn record(
        &mut self,
        reference: &mut Reference,
        mut round: Sides<Outcome>,
    ) -> Result<(), SplitError> {
        let is_cut = Sides::from_fn(|side| {
            round[side].fault.take_if(|fault| *fault == Fault::Timeout).is_some()
        });
        if is_cut.head && !is_cut.base && !round.base.usage.wall.is_zero() {
            let why = "together they take far longer on the head than on the base";
            return Err(SplitError::Whole(why.to_owned()));
        }
        for side in Side::BOTH {
            let sample = match sample::read_batch(self.rules, &reference.batch, side, &round[side])
            {
                // The benchmark that was cut short reads as failed.
                read if is_cut[side] => Parsed { failed: Vec::new(), ..read.unwrap_or_default() },
                Ok(sample) => sample,
                Err(reason) if reference.batch.is_plain => {
                    let why = format!("on the {side}, the suite's own command {reason}");
                    return Err(self.give_up(&round[side], why));
                }
                // Not every harness can select so many at once.
                Err(_) => Parsed::default(),
            };
            reference.figures.add(side, &sample);
        }
        Ok(())
    }

    /// The batch with as many of its shortcuts as agree with the references. None if it disagrees even so.
    pub(super) async fn agreeing(&mut self, tried: Tried) -> Result<Option<Tried>, SplitError> {
        let mut figures = Figures::default();
        self.add_figures(&mut figures, &tried);
        // Noise is the likeliest cause, and the batch is the cheaper one to run again.
        if self.sample_until_agreed(&tried.0, &mut figures, TRIES - 1).await?
            || self.repeat_until_agreed(&tried.0, &figures).await?
        {
            return Ok(Some(tried));
        }
        let every_core = Batch { one_core: false, ..tried.0.clone() };
        let longer = Batch { length: USUAL_LENGTH, ..every_core.clone() };
        let is_longer = tried.0.length < USUAL_LENGTH && self.sets_length(&longer);
        for batch in [tried.0.one_core.then_some(every_core), is_longer.then_some(longer)]
            .into_iter()
            .flatten()
        {
            let first = (batch.clone(), self.play(&batch, None).await?);
            let mut figures = Figures::default();
            self.add_figures(&mut figures, &first);
            if self.sample_until_agreed(&batch, &mut figures, 1).await? {
                if batch.length > tried.0.length {
                    self.lengthened
                        .extend(batch.members.iter().map(|member| name_of(member).to_owned()));
                }
                return Ok(Some(first));
            }
        }
        Ok(None)
    }

    fn add_figures(&self, figures: &mut Figures, (batch, round): &Tried) {
        for side in Side::BOTH {
            figures.add(side, &self.read(batch, side, round).unwrap_or_default());
        }
    }

    fn contradicting(&self, batch: &Batch, figures: &Figures) -> Option<usize> {
        self.references.iter().position(|reference| reference.contradicts(batch, figures))
    }

    async fn sample_until_agreed(
        &mut self,
        batch: &Batch,
        figures: &mut Figures,
        most: usize,
    ) -> Result<bool, SplitError> {
        for _ in 0..most {
            if self.contradicting(batch, figures).is_some() {
                let again = (batch.clone(), self.play(batch, None).await?);
                self.add_figures(figures, &again);
            }
        }
        Ok(self.contradicting(batch, figures).is_none())
    }

    async fn repeat_until_agreed(
        &mut self,
        batch: &Batch,
        figures: &Figures,
    ) -> Result<bool, SplitError> {
        while let Some(place) = self.contradicting(batch, figures) {
            let Reference { runs, spent, .. } = self.references[place];
            if runs >= TRIES || spent > 2 * self.allowance() {
                return Ok(false);
            }
            let mut reference = self.references.remove(place);
            let round = self.play_reference(&mut reference).await?;
            self.record(&mut reference, round)?;
            self.references.insert(place, reference);
        }
        Ok(true)
    }
}
