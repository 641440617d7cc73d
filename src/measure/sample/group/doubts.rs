//! Noticing during the rounds that a layout, or a batch that has changed, is no longer the real program.

use std::time::Duration;

use super::Group;
use crate::formats::Parsed;
use crate::measure::batch::{Outcomes, name_of};
use crate::measure::figures::Figures;
use crate::measure::sample::rows::Rows;
use crate::measure::sample::stop::StopReason;
use crate::measure::sample::variation::Relinking;
use crate::measure::waits::Waits;
use crate::model::{Side, Sides};
use crate::rig::{Fault, Outcome};
use crate::stats::FEWEST_ROUNDS;

/// The layouts are in doubt if the build's own time lies beyond all of theirs by this factor.
const BEYOND_LAYOUTS: f64 = 1.15;
/// What it takes to be sure of that: samples of the build, and layouts. A loop may have two speeds, of
/// which a few layouts show only one.
const BUILD_SAMPLES: usize = 5;
const LAYOUTS: usize = 40;
/// Fewer layouts do once they have taken so long.
const SLOW_LAYOUTS: (usize, Duration) = (16, Duration::from_secs(10));
/// A change to a batch is taken back if it moves a benchmark's speed by this factor, for so many rounds.
const CLEARLY_MOVED: (f64, usize) = (1.25, 3);
/// New load slows even a slice that never waits, as it shares the core's caches and its sibling thread.
const SHARED_CORE: f64 = 1.5;

/// A change to a batch after its rounds have begun, which no reference has checked.
#[derive(Clone, Copy)]
pub(super) enum Shortcut {
    /// Members that have settled are left out, though another may need their company.
    Dropping,
    /// The machine has become busy.
    Slicing,
}

/// The rounds since a shortcut was taken.
pub(super) struct Probation {
    shortcut: Shortcut,
    figures: Figures,
    rounds: usize,
}

impl Probation {
    pub(super) fn of(shortcut: Shortcut) -> Probation {
        Probation { shortcut, figures: Figures::default(), rounds: 0 }
    }
}

impl Group<'_> {
    pub(super) fn check_layouts(&mut self) {
        // Fewer layouts do not show how far apart layouts lie. One that gave no result needs no more.
        self.doubts_layouts = self.variation.is_relinking()
            && (self.rounds >= FEWEST_ROUNDS || self.rows.len() == 0)
            && self.built.any_is_unlike(&self.measured, BEYOND_LAYOUTS);
    }

    /// Ends for this reason, if there is one, unless it `has_time` to settle a doubt about the layouts.
    pub fn end(&mut self, reason: Option<StopReason>, has_time: bool) {
        self.has_all_rounds = reason == Some(StopReason::Rounds);
        let layouts = self.variation.layouts;
        let has_proof =
            layouts >= LAYOUTS || layouts >= SLOW_LAYOUTS.0 && self.spent >= SLOW_LAYOUTS.1;
        if !self.doubts_layouts || !has_time {
            self.ending = reason;
        } else if has_proof && !self.needs_proof() {
            self.stop_relinking(Relinking::Differs);
        }
    }

    /// Whether the doubt about the layouts rests on too few samples of the build.
    pub(super) fn needs_proof(&self) -> bool {
        self.doubts_layouts && self.as_linked_rounds + 1 < BUILD_SAMPLES
    }

    /// Starts again, with the builds as they were linked.
    pub(super) fn stop_relinking(&mut self, why: Relinking) {
        (self.variation.relinking, self.doubts_layouts) = (why, false);
        (self.rows, self.rounds, self.measured) = (Rows::new(self.rules), 0, Figures::default());
        (self.probation, self.has_all_rounds) = (None, false);
        (self.spent, self.spent_each) = Default::default();
        self.failures.clear();
        self.recall_members();
    }

    fn recall_members(&mut self) {
        self.batch.iter_mut().for_each(|batch| batch.members.clone_from(&self.all_members));
    }

    pub(super) fn follow_load(&mut self, outcomes: &Outcomes) {
        self.load.record(outcomes);
        let may_change = self.rules.leaves_out_waits() && self.probation.is_none();
        let Some(batch) = self.batch.as_mut().filter(|batch| may_change && batch.plain.is_none())
        else {
            return;
        };
        match (batch.waits, self.load.is_busy) {
            (Waits::Few, true) => {
                batch.waits = Waits::Avoided;
                self.probation = Some(Probation::of(Shortcut::Slicing));
            }
            (Waits::Avoided, false) => batch.waits = Waits::Few,
            _ => {}
        }
    }

    /// Whether the round shows the latest shortcut to have changed a benchmark's speed.
    pub(super) fn disproves_shortcut(&mut self, round: &Sides<Parsed>) -> bool {
        let Some(mut probation) = self.probation.take() else { return false };
        let stretch = match probation.shortcut {
            Shortcut::Dropping => 1.0,
            Shortcut::Slicing => SHARED_CORE,
        };
        for side in Side::BOTH {
            probation.figures.add_stretched(side, &round[side], stretch);
        }
        let is_lost = |name: &str| {
            let is_lost =
                |side| self.measured.has(side, name) && !probation.figures.has(side, name);
            Side::BOTH.into_iter().any(is_lost)
        };
        let mut names = self.batch.iter().flat_map(|batch| &batch.members).map(name_of);
        let has_moved =
            probation.figures.any_is_unlike(&self.measured, CLEARLY_MOVED.0) || names.any(is_lost);
        if has_moved {
            self.count_against(probation);
        }
        has_moved
    }

    /// Whether a failed round may be the latest shortcut's fault. If the next one works, it was not.
    pub(super) fn may_blame_shortcut(&mut self, outcomes: &Outcomes) -> bool {
        let is_timeout = |outcome: &Outcome| outcome.fault == Some(Fault::Timeout);
        let has_time = !outcomes.base.iter().chain(&outcomes.head).any(is_timeout);
        self.probation
            .take_if(|_| has_time)
            .map(|probation| self.count_against(probation))
            .is_some()
    }

    fn count_against(&mut self, mut probation: Probation) {
        probation.rounds += 1;
        if probation.rounds < CLEARLY_MOVED.1 {
            self.probation = Some(probation);
            return;
        }
        self.failures.clear();
        match probation.shortcut {
            Shortcut::Dropping => {
                self.needs_all_members = true;
                self.recall_members();
            }
            Shortcut::Slicing => self.batch.iter_mut().for_each(|batch| batch.waits = Waits::Kept),
        }
    }
}
