//! Noticing during the rounds that a layout, or a batch that has shrunk, is no longer the real program.

use std::time::Duration;

use super::Group;
use crate::formats::Parsed;
use crate::measure::figures::Figures;
use crate::measure::sample::rows::Rows;
use crate::measure::sample::stop::StopReason;
use crate::measure::sample::variation::Relinking;
use crate::model::{Side, Sides};
use crate::stats::FEWEST_ROUNDS;

/// The layouts are in doubt if the build's own time lies beyond all of theirs by this factor.
const BEYOND_LAYOUTS: f64 = 1.15;
/// What it takes to be sure of that: samples of the build, and layouts. A loop may have two speeds, of
/// which a few layouts show only one.
const BUILD_SAMPLES: usize = 5;
const LAYOUTS: usize = 40;
/// Fewer layouts do once they have taken so long.
const SLOW_LAYOUTS: (usize, Duration) = (16, Duration::from_secs(10));
/// A batch needs the members that have left it if the others' speed moves by this factor, for so many rounds.
const NEEDS_COMPANY: (f64, usize) = (1.25, 3);

impl Group<'_> {
    pub(super) fn check_layouts(&mut self) {
        // Fewer layouts do not show how far apart layouts lie. One that gave no result needs no more.
        self.doubts_layouts = self.variation.is_relinking()
            && (self.rounds >= FEWEST_ROUNDS || self.rows.len() == 0)
            && self.built.unlike(&self.measured, BEYOND_LAYOUTS).next().is_some();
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
        (self.since_drop, self.spent, self.has_all_rounds) = (None, Duration::ZERO, false);
        self.failures.clear();
        self.recall_members();
    }

    fn recall_members(&mut self) {
        self.batch.iter_mut().for_each(|batch| batch.members.clone_from(&self.all_members));
    }

    /// Whether the round shows a benchmark to have changed its speed when others left its process.
    pub(super) fn misses_company(&mut self, round: &Sides<Parsed>) -> bool {
        let Some((mut figures, rounds)) = self.since_drop.take() else { return false };
        Side::BOTH.into_iter().for_each(|side| figures.add(side, &round[side]));
        if figures.unlike(&self.measured, NEEDS_COMPANY.0).next().is_none() {
            return false;
        } else if rounds + 1 < NEEDS_COMPANY.1 {
            self.since_drop = Some((figures, rounds + 1));
        } else {
            self.needs_all_members = true;
            self.recall_members();
        }
        true
    }
}
