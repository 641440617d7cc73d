//! A load test's void samples: those spoiled by trouble with the service or a loader, and taken again.

use crate::measure::note::Note;
use crate::model::{Side, Sides};
use crate::rig::{Fault, Outcome};

/// A side fails at this many void samples, unless they are a small part of all its samples.
const MOST_VOIDS: usize = 3;

/// Why each side's void samples were void.
#[derive(Default)]
pub struct VoidSamples(Sides<Vec<Fault>>);

impl VoidSamples {
    /// Whether this round is void and gets another try. `rounds` have been good.
    pub fn excuses(&mut self, outcomes: &Sides<Option<Outcome>>, rounds: usize) -> bool {
        let faults = Side::BOTH.map(|side| Some((side, outcomes[side].as_ref()?.fault.as_ref()?)));
        let mut faults = faults.into_iter().flatten().peekable();
        let mut excused = faults.peek().is_some();
        for (side, fault) in faults {
            let is_void = matches!(
                fault,
                Fault::NotReady
                    | Fault::Service(_)
                    | Fault::Logged
                    | Fault::Loader(_)
                    | Fault::Late(_)
            );
            self.0[side].extend(is_void.then(|| fault.clone()));
            excused &= is_void && self.0[side].len() < MOST_VOIDS.max(rounds / 4);
        }
        excused
    }

    /// One for each side and kind of trouble. Equal notes are shown only once.
    pub fn notes(&self, group: &str) -> Vec<Note> {
        let note = |side: Side, fault: &Fault| {
            let count = self.0[side].iter().filter(|other| *other == fault).count();
            Note::VoidSamples { side, count, group: group.to_owned(), fault: fault.clone() }
        };
        let of_side = |side: Side| self.0[side].iter().map(move |fault| note(side, fault));
        Side::BOTH.into_iter().flat_map(of_side).collect()
    }
}
