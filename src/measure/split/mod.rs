//! Cutting a harness into batches.
//!
//! If anything goes otherwise than expected, the suite's own command is measured whole.

mod list;
mod tune;

use std::time::Duration;

use indexmap::IndexMap;

pub(super) use self::list::Listing;
use self::list::members;
use self::tune::SHORTEST;
use super::batch::{Batch, Member, name_of};
use super::compare::Driver;
use super::rounds::Pass;
use super::rules::Rules;
use super::{Progress, sample};
use crate::config::NameGlob;
use crate::formats::{Format, Harness};
use crate::model::scenario::qualified;
use crate::model::{Mode, Side, Sides};
use crate::rig::{Outcome, Program, RigError, Task};
use crate::stats::FEWEST_ROUNDS;

const IN_A_TRIAL: usize = 6;
/// Ends the note on the others.
pub const UNTRIED: &str = "were not tried.";

/// A batch, and its first round, which is its warm-up.
pub type Tried = (Batch, Sides<Option<Outcome>>);

enum SplitError {
    Rig(RigError),
    /// Why the command must run whole.
    Whole(String),
}

impl From<RigError> for SplitError {
    fn from(error: RigError) -> Self {
        SplitError::Rig(error)
    }
}

impl Driver<'_> {
    /// The quickest proof that a harness takes its command.
    pub(super) async fn base_can_list(
        &mut self,
        rules: Rules<'_>,
        pass: Pass<'_>,
    ) -> Result<bool, RigError> {
        let Some(mut splitter) = Splitter::new(self, rules, pass) else { return Ok(false) };
        match splitter.list(Side::Base).await {
            Err(SplitError::Rig(error)) => Err(error),
            listed => {
                self.base_listing =
                    listed.ok().map(|it| (qualified(&rules.benchmark.name, rules.scenario), it));
                Ok(self.base_listing.is_some())
            }
        }
    }

    /// The batches of each of the pass's benchmarks, or none for one that runs whole.
    pub(super) async fn split(
        &mut self,
        pass: Pass<'_>,
    ) -> Result<Vec<Option<Vec<Tried>>>, RigError> {
        let mut all = Vec::new();
        for rules in pass.benchmarks() {
            let (name, run) = (&rules.benchmark.name, &rules.benchmark.run);
            let format = rules.benchmark.format.as_ref();
            let is_launched =
                format.and_then(Format::harness).is_some_and(|it| it.is_launched_by(run));
            // To list the benchmarks of the others is to run them all.
            let can_list = format.and_then(Format::harness).is_some_and(|it| it.names.is_some());
            if self.plan.is_trial && !can_list {
                all.push(None);
                continue;
            }
            let why = match Splitter::new(self, rules, pass) {
                Some(splitter) => match splitter.split(pass.filter).await {
                    Ok(batches) => {
                        all.push(Some(batches));
                        continue;
                    }
                    Err(SplitError::Rig(error)) => return Err(error),
                    Err(SplitError::Whole(why)) => Some(why),
                },
                None => is_launched.then(|| "its `run` is more than one plain command".to_owned()),
            };
            all.push(None);
            // Go links at each start, and so replaces any layout.
            let links = is_launched && format == Some(&Format::Go);
            let also = if links { ", and the verdict is about this one build" } else { "" };
            let note = why.map(|why| {
                format!("The benchmarks of {name} ran all together, as {why}. That gives wider intervals{also}.")
            });
            self.notes.extend(note);
        }
        Ok(all)
    }
}

struct Splitter<'s, 'a> {
    driver: &'s mut Driver<'a>,
    rules: Rules<'s>,
    harness: Option<&'static Harness>,
    /// Whether there will be rounds enough to repay finding the best length.
    tunes: bool,
    /// The pass's, if the harness can run a fixed count of iterations.
    mode: Mode,
    start_limit: Duration,
    /// What the batches of one invocation use, once the first has shown it.
    programs: Sides<Option<Vec<Program>>>,
}

impl<'s, 'a> Splitter<'s, 'a> {
    /// None where the benchmark is not one that can be split.
    fn new(driver: &'s mut Driver<'a>, rules: Rules<'s>, pass: Pass<'_>) -> Option<Self> {
        let benchmark = rules.benchmark;
        let harness = benchmark.format.as_ref().and_then(|format| format.harness());
        let fits = |it: &&Harness| benchmark.list.is_none() && it.command(&benchmark.run).is_some();
        let harness = harness.filter(fits).filter(|_| benchmark.service.is_none());
        let (start_limit, programs) = Default::default();
        (harness.is_some() || benchmark.list.is_some()).then_some(Splitter {
            driver,
            rules,
            harness,
            tunes: pass.rounds.most() >= FEWEST_ROUNDS,
            mode: harness.and_then(|it| it.count).map_or(Mode::Paired, |_| pass.mode),
            start_limit,
            programs,
        })
    }

    async fn split(mut self, filter: Option<&NameGlob>) -> Result<Vec<Tried>, SplitError> {
        let group = qualified(&self.rules.benchmark.name, self.rules.scenario);
        let base = match self.driver.base_listing.take_if(|(known, _)| *known == group) {
            Some((_, listing)) => listing,
            None => self.list(Side::Base).await?,
        };
        let listed = Sides { base, head: self.list(Side::Head).await? };
        self.start_limit = listed.base.took.max(listed.head.took);
        let mut by_invocation = IndexMap::<_, Vec<Member>>::new();
        let mut members = members(self.rules, &listed);
        if self.driver.plan.is_trial && members.len() > IN_A_TRIAL {
            let all = members.len();
            members = members.into_iter().step_by(all.div_ceil(IN_A_TRIAL)).collect();
            self.driver.notes.insert(format!(
                "`{group}` has {all} benchmarks, of which {} {UNTRIED}",
                all - members.len()
            ));
        }
        for member in members {
            if filter.is_none_or(|glob| self.rules.picks(glob, name_of(&member))) {
                let place = |side: Side| listed[side].names[member[side].as_ref()?];
                by_invocation.entry(Side::BOTH.map(place)).or_default().push(member);
            }
        }
        let mut tried = Vec::new();
        for ([base, head], members) in by_invocation {
            let places = Sides { base, head };
            let invocations =
                Sides::from_fn(|side| Some(listed[side].invocations[places[side]?].clone()));
            self.programs = Sides::default();
            let all = Batch { invocations, members, length: SHORTEST, ..Batch::default() };
            let (size, length) = self.size(&all).await?;
            for members in all.members.chunks(size) {
                let (members, invocations) = (members.to_vec(), all.invocations.clone());
                let timed =
                    self.tune(Batch { members, invocations, length, ..Batch::default() }).await?;
                tried.push(match self.mode {
                    Mode::Paired => timed,
                    _ => self.try_counting(timed).await?,
                });
            }
        }
        let is_silent = |(batch, first): &Tried| {
            Side::BOTH
                .iter()
                .all(|side| self.read(batch, *side, first).is_ok_and(|it| it.names().is_empty()))
        };
        match !tried.is_empty() && tried.iter().all(is_silent) {
            true => Err(SplitError::Whole("its benchmarks gave no results alone".to_owned())),
            false => Ok(tried),
        }
    }

    fn whole(&self, side: Side) -> Task {
        let Rules { benchmark, scenario, mode, .. } = self.rules;
        let run = benchmark.run_on(side).unwrap_or_default().to_owned();
        Task { run, ..sample::task(benchmark, scenario, mode, self.driver.time_left()) }
    }

    fn give_up(&mut self, outcome: &Outcome, why: String) -> SplitError {
        self.driver.log(&outcome.log);
        SplitError::Whole(why)
    }

    fn show(&mut self, what: &str) {
        let group = format!("{} ({what})", self.rules.benchmark.name);
        (self.driver.progress)(Progress::Measuring { group, round: 0, settled: 0, rows: 0 });
    }
}
