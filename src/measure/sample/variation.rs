//! What differs from one sample of a group to the next: the copy of each program, its layout, and the
//! size of the environment. Whatever stayed fixed for one side would pass for a change.

use std::hash::{DefaultHasher, Hash, Hasher};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::formats::Parsed;
use crate::measure::batch::Outcomes;
use crate::measure::failure::Failure;
use crate::measure::rules::Rules;
use crate::model::{Mode, Side, Sides, is_speed};
use crate::paths::is_installed;
use crate::rig::{Fault, Program, Relink, Task, Vary};

/// Its length moves the stack, and with it what the stack shares a cache line or a page offset with.
const PADDING: &str = "BENCHBOT_PADDING";
const MAX_PADDING: usize = 4096;
/// Only a failure in so many first layouts can be put down to relinking.
const TRIAL_LAYOUTS: usize = 3;

/// Counts a pass's layouts. Groups share each, so that one link serves all of a program's benchmarks,
/// but no group has one twice, so that its rounds are independent.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Layout {
    pub seed: u64,
    pub number: u64,
}

impl Layout {
    /// With one seed for both sides, a small edit could shift the head in the same way in every layout.
    fn seed_for(self, side: Side) -> u32 {
        let mut hasher = DefaultHasher::new();
        (self, side).hash(&mut hasher);
        // Linkers take zero for "none" or "random", and some read a signed number.
        (hasher.finish() as u32 >> 1).max(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relinking {
    /// It is not wanted, or there is no native code.
    Off,
    On,
    Impossible,
    /// A link failed, or the program that it gave did.
    Failed,
    /// The programs that it gave differed in speed from the build's own.
    Differs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    Program,
    Relinking,
    /// The next layout will tell.
    Undecided,
}

#[derive(Clone)]
pub struct Variation {
    /// None until a first round has shown them.
    programs: Option<Sides<Vec<Program>>>,
    pub relinking: Relinking,
    /// A count of instructions depends on none of this, except for what it would add.
    is_wanted: bool,
    last: Option<Layout>,
    pub layouts: usize,
    rng: SmallRng,
}

impl Variation {
    pub fn new(mode: Mode, seed: u64) -> Variation {
        Variation {
            programs: None,
            relinking: Relinking::Off,
            is_wanted: mode != Mode::Instructions,
            last: None,
            layouts: 0,
            rng: SmallRng::seed_from_u64(!seed),
        }
    }

    pub fn is_relinking(&self) -> bool {
        self.relinking == Relinking::On
    }

    pub fn has_had(&self, layout: Layout) -> bool {
        self.is_relinking() && self.last == Some(layout)
    }

    /// Without a `layout` the programs are as the build linked them.
    pub fn apply(&mut self, tasks: &mut Sides<Option<Task>>, layout: Option<Layout>) {
        let layout = layout.filter(|_| self.is_relinking());
        self.last = layout.or(self.last);
        self.layouts += usize::from(layout.is_some());
        for side in Side::BOTH {
            let Some(task) = &mut tasks[side] else { continue };
            if self.is_wanted {
                task.env
                    .insert(PADDING.to_owned(), "x".repeat(self.rng.random_range(0..MAX_PADDING)));
            }
            task.vary = match &self.programs {
                None => Vary::Watch,
                Some(_) if !self.is_wanted => Vary::Nothing,
                Some(programs) => Vary::Copy {
                    programs: programs[side].clone(),
                    layout: layout
                        .map(|layout| Relink { seed: layout.seed_for(side), symbols: false }),
                },
            };
        }
    }

    /// For a profile: in `layout` if the rounds had layouts, and else in the build's own order. With
    /// none, the programs are as they were built.
    pub fn with_symbols(&self, side: Side, layout: Option<Layout>) -> Vary {
        let seed = |layout: Layout| if self.is_relinking() { layout.seed_for(side) } else { 0 };
        Vary::Copy {
            programs: self.programs.iter().flat_map(|programs| programs[side].clone()).collect(),
            layout: layout.map(|layout| Relink { seed: seed(layout), symbols: true }),
        }
    }

    /// Whether the samples use a program or a library that is the project's own.
    pub fn is_native(&self) -> bool {
        self.used().any(|program| {
            program.link.is_some() || !program.paths.iter().any(|path| is_installed(path))
        })
    }

    pub fn suits_callgrind(&self) -> bool {
        self.used().flat_map(|program| &program.link).all(|link| link.suits_callgrind())
    }

    fn used(&self) -> impl Iterator<Item = &Program> {
        self.programs.iter().flat_map(|programs| programs.base.iter().chain(&programs.head))
    }

    /// Only the first round tells it anything.
    pub fn learn(&mut self, rules: Rules<'_>, outcomes: &Outcomes, round: &Sides<Parsed>) {
        if self.programs.is_some() {
            return;
        }
        let used = |side: Side| outcomes[side].iter().flat_map(|outcome| &outcome.programs);
        self.programs = Some(Sides::from_fn(|side| used(side).cloned().collect()));
        let ran = Side::BOTH.into_iter().filter(|side| !round[*side].names().is_empty());
        let links: Vec<usize> =
            ran.map(|side| used(side).filter(|program| program.link.is_some()).count()).collect();

        // A figure such as the program's size would be that of the padded copy.
        let is_timing = round.head.readings.iter().all(|reading| is_speed(&reading.unit));
        let may_change =
            is_timing || !rules.benchmark.format.as_ref().is_some_and(|format| format.is_general());
        self.relinking = match () {
            () if !rules.suite.measure.layouts || !self.is_wanted || !self.is_native() => {
                Relinking::Off
            }
            // Shuffled code is a little slower, so it is both sides or neither.
            () if may_change && links.iter().all(|count| *count > 0 && *count == links[0]) => {
                Relinking::On
            }
            () => Relinking::Impossible,
        };
    }

    /// Whose fault a failed round is. A layout that works on a side shows that its link is sound, so a
    /// crash that comes and goes on the head is the head's own.
    pub fn blame(&self, outcomes: &Outcomes, failures: &[Failure], has_worked: bool) -> Blame {
        let has = |fault: Fault| {
            outcomes
                .base
                .iter()
                .chain(&outcomes.head)
                .any(|outcome| outcome.fault.as_ref() == Some(&fault))
        };
        let base_failed = failures.iter().any(|failure| failure.side == Some(Side::Base));
        match () {
            () if !self.is_relinking() => Blame::Program,
            () if has(Fault::Relink) => Blame::Relinking,
            () if has(Fault::Timeout) || self.layouts > TRIAL_LAYOUTS => Blame::Program,
            () if base_failed => Blame::Relinking,
            () if has_worked => Blame::Program,
            () if self.layouts < TRIAL_LAYOUTS => Blame::Undecided,
            () => Blame::Relinking,
        }
    }
}
