//! Where the two builds on the rig came from, and what to change when a check has stopped their use.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use super::prepare::Made;
use crate::measure::note::Note;
use crate::measure::plan::Plan;
use crate::model::{JobKind, Mode, Side, Sides};
use crate::rig::{BuildFacts, MAX_STRAYS, Separation, Stray, StrayKind};

/// What an attempt builds before it measures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rebuild {
    /// Both sides, unless the cache has them.
    AsUsual,
    /// The base, and the head too if it took anything from the old base that is different now.
    Base,
    Both,
    Nothing,
}

/// How the two sides on the rig were made, and how they are kept apart.
#[derive(Clone)]
pub struct Origins {
    pub(super) made: Sides<Option<Made>>,
    pub(super) separation: Separation,
    /// When an earlier attempt's builds began to overwrite each other. What they left is still there.
    overwritten_since: Option<SystemTime>,
    /// The files that they overwrote, and whether the latest two builds both wrote the same there.
    pub(super) overwritten: BTreeMap<PathBuf, bool>,
}

impl Origins {
    pub(super) fn new(plan: &Plan) -> Origins {
        let separation = Separation {
            repository: plan.repository.clone(),
            own_paths: plan.suite.measure.mode == Some(Mode::Duet)
                || plan.request.kind == JobKind::Calibrate,
            ..Separation::default()
        };
        let (made, overwritten_since, overwritten) = Default::default();
        Origins { made, separation, overwritten_since, overwritten }
    }

    fn is_reused(&self, side: Side) -> bool {
        self.made[side].as_ref().is_some_and(|made| made.is_reused)
    }

    pub fn any_is_reused(&self) -> bool {
        Side::BOTH.into_iter().any(|side| self.is_reused(side))
    }

    pub fn facts(&self, plan: &Plan) -> BuildFacts {
        let Sides { base, head } = plan.measured_sources();
        let [first, second] = self.in_order();
        BuildFacts {
            commits: Sides { base: base.sha, head: head.sha },
            began: first.start,
            second: self.overwritten_since.unwrap_or(second.start)..second.end,
        }
    }

    fn in_order(&self) -> [std::ops::Range<SystemTime>; 2] {
        let never = SystemTime::UNIX_EPOCH..SystemTime::UNIX_EPOCH;
        let mut times = Side::BOTH
            .map(|side| self.made[side].as_ref().map_or(never.clone(), |made| made.during.clone()));
        times.sort_by_key(|during| during.start);
        times
    }

    /// Those of a trace's `strays` that would make the comparison wrong.
    pub fn harmful(&self, mut strays: Vec<Stray>) -> Vec<Stray> {
        let is_complete = strays.len() < MAX_STRAYS;
        strays.retain(|stray| !(is_complete && self.is_harmless(stray)));
        strays
    }

    /// Whether both builds wrote the same to this file, as they would to a generated input.
    fn is_harmless(&self, stray: &Stray) -> bool {
        // A build from the cache has written nothing.
        !self.any_is_reused()
            && self.in_order()[1].contains(&stray.changed)
            && self.overwritten.get(&stray.path) == Some(&true)
    }

    /// What must be built again before a change can be reported.
    pub(super) fn confirm(&self) -> Rebuild {
        // What the builds overwrite is known to be alike only if both of them write it now.
        if self.is_reused(Side::Head) || self.separation.own_installs {
            Rebuild::Both
        } else {
            Rebuild::Base
        }
    }

    /// Changes the separation so that the sides may keep off `strays`. None when all has been tried.
    pub(super) fn cure(&mut self, strays: &[Stray]) -> Option<Rebuild> {
        if strays.iter().any(|stray| stray.kind == StrayKind::Built) {
            // Anything may have changed the file since a kept build was made.
            if self.is_reused(Side::Head) || self.separation.own_installs && self.any_is_reused() {
                return Some(Rebuild::Both);
            }
            self.overwritten_since = Some(self.in_order()[1].start);
            let of_base = strays.iter().filter(|stray| stray.side == Side::Base);
            self.overwritten = of_base.map(|stray| (stray.path.clone(), false)).collect();
            let was_tried = std::mem::replace(&mut self.separation.own_installs, true);
            return (!was_tried).then_some(Rebuild::Both);
        }
        let roots = strays.iter().map(|stray| match &stray.kind {
            StrayKind::WorkingTree { python_root } => python_root.clone(),
            _ => None,
        });
        let known = self.separation.python_roots.len();
        self.separation.python_roots.extend(roots.collect::<Option<Vec<_>>>()?);
        (self.separation.python_roots.len() > known).then_some(Rebuild::Nothing)
    }

    pub fn notes(&self) -> impl Iterator<Item = Note> + use<> {
        let reused = match Side::BOTH.map(|side| self.is_reused(side)) {
            [true, true] => Some(Note::BothReused),
            [true, false] => Some(Note::Reused(Side::Base)),
            [false, true] => Some(Note::Reused(Side::Head)),
            [false, false] => None,
        };
        let installs = self.separation.own_installs.then_some(Note::OwnInstalls);
        let python = (!self.separation.python_roots.is_empty()).then_some(Note::OwnPythonPath);
        [reused, installs, python].into_iter().flatten()
    }
}
