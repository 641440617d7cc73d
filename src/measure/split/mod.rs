//! Cutting a harness into batches.
//!
//! If anything goes otherwise than expected, the suite's own command is measured whole.

mod agree;
mod list;
mod tune;

use std::time::Duration;

use indexmap::IndexMap;

use self::agree::Reference;
pub(super) use self::list::Listing;
use self::list::members;
use self::tune::SHORTEST;
use super::batch::{Batch, Member, name_of};
use super::check::Interruption;
use super::compare::Driver;
use super::pairing::named;
use super::rounds::Pass;
use super::rules::Rules;
use super::{Progress, sample};
use crate::config::NameGlob;
use crate::formats::{Format, Harness};
use crate::model::scenario::qualified;
use crate::model::{Mode, Side, Sides};
use crate::rig::{Hooks, Outcome, Program, RigError, Task};
use crate::stats::FEWEST_ROUNDS;

const IN_A_TRIAL: usize = 6;
/// Ends the note on the others.
pub const UNTRIED: &str = "were not tried.";

/// A batch, and its first round, which is its warm-up.
pub type Tried = (Batch, Sides<Option<Outcome>>);

enum SplitError {
    Interrupted(Interruption),
    /// Why the command must run whole.
    Whole(String),
}

impl<T: Into<Interruption>> From<T> for SplitError {
    fn from(error: T) -> Self {
        SplitError::Interrupted(error.into())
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
            Err(SplitError::Interrupted(Interruption::Rig(error))) => Err(error),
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
    ) -> Result<Vec<Option<Vec<Tried>>>, Interruption> {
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
                    Err(SplitError::Interrupted(why)) => return Err(why),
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
    references: Vec<Reference>,
    /// The benchmarks that agree with their reference only in longer samples.
    lengthened: Vec<String>,
}

impl<'s, 'a> Splitter<'s, 'a> {
    /// None where the benchmark is not one that can be split.
    fn new(driver: &'s mut Driver<'a>, rules: Rules<'s>, pass: Pass<'_>) -> Option<Self> {
        let benchmark = rules.benchmark;
        let harness = benchmark.format.as_ref().and_then(|format| format.harness());
        let fits = |it: &&Harness| benchmark.list.is_none() && it.command(&benchmark.run).is_some();
        let harness = harness.filter(fits).filter(|_| benchmark.service.is_none());
        let (start_limit, programs, references, lengthened) = Default::default();
        (harness.is_some() || benchmark.list.is_some()).then_some(Splitter {
            driver,
            rules,
            harness,
            tunes: pass.rounds.most() >= FEWEST_ROUNDS,
            mode: harness.and_then(|it| it.count).map_or(Mode::Paired, |_| pass.mode),
            start_limit,
            programs,
            references,
            lengthened,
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
        let rules = self.rules;
        let mut members = members(rules, &listed);
        if self.driver.plan.is_trial && members.len() > IN_A_TRIAL {
            let all = members.len();
            members = members.into_iter().step_by(all.div_ceil(IN_A_TRIAL)).collect();
            self.driver.notes.insert(format!(
                "`{group}` has {all} benchmarks, of which {} {UNTRIED}",
                all - members.len()
            ));
        }
        let picks = |member: &Member| filter.is_none_or(|glob| rules.picks(glob, name_of(member)));
        let is_checked = self.harness.is_some() && self.tunes;
        // A filter is to spare the time of the others.
        if is_checked && members.iter().all(picks) {
            self.add_reference(self.plain(members.clone())).await?;
        }
        for member in members {
            let place = |side: Side| listed[side].names[member[side].as_ref()?];
            by_invocation.entry(Side::BOTH.map(place)).or_default().push(member);
        }
        let (mut tried, mut disagreeing) = (Vec::new(), Vec::new());
        for ([base, head], mut members) in by_invocation {
            members.truncate(members.iter().rposition(picks).map_or(0, |last| last + 1));
            let (members, mut earlier): (Vec<_>, Vec<_>) = members.into_iter().partition(picks);
            if members.is_empty() {
                continue;
            }
            let places = Sides { base, head };
            let invocations =
                Sides::from_fn(|side| Some(listed[side].invocations[places[side]?].clone()));
            self.programs = Sides::default();
            let all = Batch { invocations, members, length: SHORTEST, ..Batch::default() };
            let (size, length, way) = self.size(&all).await?;
            if is_checked {
                // A benchmark may need what an earlier one left. Where to list them is to run them,
                // the filter has not kept those from running anyway.
                earlier.retain(|_| self.harness.is_some_and(|harness| harness.names.is_none()));
                self.add_missing_reference(&Batch { way, ..all.clone() }, &earlier).await?;
            }
            for members in all.members.chunks(size) {
                let batch = Batch { members: members.to_vec(), length, ..all.clone() };
                let timed = self.tune(batch).await?;
                match (self.agreeing(timed).await?, self.mode) {
                    (None, _) => disagreeing.extend_from_slice(members),
                    (Some(timed), Mode::Paired) => tried.push(timed),
                    (Some(timed), _) => tried.push(self.try_counting(timed).await?),
                }
            }
        }
        if !disagreeing.is_empty() {
            self.programs = Sides::default();
            let plain = self.plain(disagreeing);
            let first = self.play(&plain, None).await?;
            tried.push((plain, first));
        }
        let is_silent = |(batch, first): &Tried| {
            Side::BOTH
                .iter()
                .all(|side| self.read(batch, *side, first).is_ok_and(|it| it.names().is_empty()))
        };
        match !tried.is_empty() && tried.iter().all(is_silent) {
            true => Err(SplitError::Whole("its benchmarks gave no results alone".to_owned())),
            false => {
                self.note_shortcuts(&tried, is_checked);
                Ok(tried)
            }
        }
    }

    fn note_shortcuts(&mut self, tried: &[Tried], is_checked: bool) {
        let names = |is_meant: &dyn Fn(&Tried, &Member) -> bool| -> Vec<String> {
            let members = tried
                .iter()
                .flat_map(|tried| tried.0.members.iter().map(move |member| (tried, member)));
            let meant = members.filter(|(tried, member)| is_meant(tried, member));
            meant.map(|(_, member)| name_of(member).to_owned()).collect()
        };
        let is_unchecked = |(batch, first): &Tried, member: &Member| {
            let head = self.read(batch, Side::Head, first).unwrap_or_default();
            is_checked && !self.is_covered(member) && head.names().contains(name_of(member))
        };
        let cores = self.harness.and_then(|harness| harness.cores).unwrap_or_default();
        let notes = [
            named(
                &names(&|(batch, _), _| batch.is_plain),
                "gave another result alone than in the suite's own command, so it was measured through that command. It may need what an earlier benchmark leaves behind.",
            ),
            named(
                &self.lengthened,
                "got longer samples, as short ones gave another time than the suite's own command.",
            ),
            named(
                &names(&is_unchecked),
                "ran alone and in short samples, and there was no time to check that against the suite's own command. A larger `budget` gives the check more time.",
            ),
            named(
                &names(&|(batch, _), _| batch.one_core),
                &format!(
                    "ran with `{cores}=1`, which lowers the noise and gave about the same time as without it."
                ),
            ),
        ];
        self.driver.notes.extend(notes.into_iter().flatten());
    }

    /// A launcher gets the hooks that it built with. A build script may watch their variables, as the
    /// `cc` crate's do, and Cargo would then replace the programs by some that cannot be relinked.
    fn plain(&self, members: Vec<Member>) -> Batch {
        let Rules { benchmark, suite, .. } = self.rules;
        let is_launched =
            self.harness.is_some_and(|harness| harness.is_launched_by(&benchmark.run));
        let hooks = if is_launched { Hooks::Links } else { Hooks::None };
        let hooks = (hooks, suite.wants_debug_info());
        Batch { members, is_plain: true, hooks, ..Batch::default() }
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
