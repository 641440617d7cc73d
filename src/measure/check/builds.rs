//! What to change before measuring again, when a check has stopped an attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::measure::Plan;
use crate::measure::prepare::Made;
use crate::model::{JobKind, Mode, Side, Sides};
use crate::rig::{BuildFacts, Separation, Stray, StrayKind};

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
pub struct Builds {
    pub made: Sides<Option<Made>>,
    pub separation: Separation,
    /// When an earlier attempt's builds began to overwrite each other. What they left is still there.
    overwritten_since: Option<SystemTime>,
    /// The files that they overwrote, and whether the latest two builds both wrote the same there.
    pub overwritten: BTreeMap<PathBuf, bool>,
}

impl Builds {
    pub fn new(plan: &Plan) -> Builds {
        let separation = Separation {
            repository: plan.repository.clone(),
            own_paths: plan.suite.measure.mode == Mode::Duet
                || plan.request.kind == JobKind::Calibrate,
            ..Separation::default()
        };
        let (made, overwritten_since, overwritten) = Default::default();
        Builds { made, separation, overwritten_since, overwritten }
    }

    pub fn is_reused(&self, side: Side) -> bool {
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

    /// Whether both builds wrote the same to this file, as they would to a generated input.
    pub fn is_harmless(&self, stray: &Stray) -> bool {
        // A build from the cache has written nothing.
        !self.any_is_reused()
            && self.in_order()[1].contains(&stray.changed)
            && self.overwritten.get(&stray.path) == Some(&true)
    }

    /// What it takes for a change to rest on new builds.
    pub fn confirm(&self) -> Rebuild {
        // What the builds overwrite is known to be alike only if both of them write it now.
        if self.is_reused(Side::Head) || self.separation.own_installs {
            Rebuild::Both
        } else {
            Rebuild::Base
        }
    }

    /// Changes the separation so that the sides may keep off `strays`. None when all has been tried.
    pub fn cure(&mut self, strays: &[Stray]) -> Option<Rebuild> {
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

    /// For the report.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let reused = match Side::BOTH.map(|side| self.is_reused(side)) {
            [true, true] => Some("Both builds were reused from the cache."),
            [true, false] => Some("The base's build was reused from the cache."),
            [false, true] => Some("The head's build was reused from the cache."),
            [false, false] => None,
        };
        let installs = self.separation.own_installs.then_some(
            "The suite's `build` writes outside the checkout, where one side overwrote the other. \
             benchbot built both again with install folders of their own, and then neither used the \
             other's code. To save that time, keep what the build makes inside the checkout.",
        );
        let python = (!self.separation.python_roots.is_empty()).then_some(
            "Python imported the project from your working tree, as with an editable install, so \
             benchbot put each side's own checkout first on `PYTHONPATH`.",
        );
        [reused, installs, python].into_iter().flatten().map(str::to_owned)
    }
}
