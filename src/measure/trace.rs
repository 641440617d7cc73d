//! Checking that each side's benchmark uses that side's files, by tracing the first run that it has anyway.
//! A sandbox needs no trace, since it shows a side no other files.

use super::batch::Outcomes;
use super::build::Built;
use super::context::Context;
use super::failure::Interruption;
use super::note::Note;
use super::play::{Round, play};
use crate::rig::{Fault, Outcome, RigError};

/// A shell reports a child that a signal ended with a status from here on.
const FIRST_SIGNAL_STATUS: i32 = 128;

/// Goes from stage to stage with the batches, as a benchmark can have its first run in several of them.
pub struct Tracer<'a> {
    pub built: &'a Built,
    /// What it could not check.
    pub notes: Vec<Note>,
}

impl<'a> Tracer<'a> {
    pub fn new(built: &'a Built) -> Self {
        Tracer { built, notes: Vec::new() }
    }

    pub async fn begin(&self, context: &mut Context<'_>) -> Result<(), RigError> {
        if self.built.needs_trace { context.agent.begin_trace().await } else { Ok(()) }
    }

    /// Both sides have run `group` since `begin`.
    pub async fn end(
        &mut self,
        context: &mut Context<'_>,
        group: &str,
    ) -> Result<(), Interruption> {
        if !self.built.needs_trace {
            return Ok(());
        }
        let origins = &self.built.origins;
        match context.agent.end_trace(origins.facts(context.plan)).await? {
            Ok(strays) => match origins.harmful(strays) {
                strays if strays.is_empty() => (),
                strays => return Err(Interruption::Strays(group.to_owned(), strays)),
            },
            Err(why) => self.notes.push(Note::NotTraced(why)),
        }
        Ok(())
    }

    /// Whether a traced round has to run again: under the trace, `sudo` and its like get no privileges.
    /// If only the head fails, the trace is not the cause.
    pub fn may_have_broken(&self, base: &Outcome) -> bool {
        let cause = base.fault.as_ref().map(Fault::cause);
        self.built.needs_trace && matches!(cause, Some(Fault::Exit(1..FIRST_SIGNAL_STATUS)))
    }

    pub async fn play(
        &mut self,
        context: &mut Context<'_>,
        group: &str,
        round: Round,
    ) -> Result<Outcomes, Interruption> {
        self.begin(context).await?;
        let traced = play(context, round.clone()).await?;
        self.end(context, group).await?;
        if !traced.base.as_ref().is_some_and(|base| self.may_have_broken(base)) {
            return Ok(traced);
        }
        let untraced = play(context, round).await?;
        if untraced.base.iter().chain(&untraced.head).all(|outcome| outcome.fault.is_none()) {
            self.notes.push(Note::FailedUnderTrace(group.to_owned()));
        }
        Ok(untraced)
    }
}
