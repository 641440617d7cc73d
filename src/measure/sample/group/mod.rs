//! One `[[benchmark]]` of a suite, or one batch of it, from its warm-up to its rows.

mod doubts;
mod result;

use std::collections::HashMap;
use std::time::Duration;

use self::doubts::{Probation, Shortcut};
pub use self::result::{GroupResult, Setup};
use super::admission::Cost;
use super::caveats::CpuUse;
use super::length::LengthSearch;
use super::pairing;
use super::rows::Rows;
use super::stop::StopReason;
use super::variation::{Blame, Layout, Relinking, Variation};
use super::voids::VoidSamples;
use crate::formats::{Parsed, Steadied};
use crate::measure::batch::{Batch, Member, Outcomes, Tried, name_of};
use crate::measure::failure::{Failure, Reason};
use crate::measure::figures::Figures;
use crate::measure::filter::Filter;
use crate::measure::note::{Note, Remark};
use crate::measure::play::Round;
use crate::measure::reading;
use crate::measure::rules::Rules;
use crate::measure::sample_limit::SampleLimit;
use crate::measure::waits::{self, LoadWatch, Waits};
use crate::model::scenario::qualified;
use crate::model::{Mode, Row, Side, Sides, is_speed};
use crate::rig::{Fault, Outcome};
use crate::stats::{Call, Coin, FEWEST_ROUNDS, Looks, Trial};

/// Once a group has had so many layouts, and before any row can settle as unchanged, it gets some
/// rounds of the builds as they were linked.
const AS_LINKED_FROM: usize = 11;
/// The fewest such rounds, and the most while they suggest a change of `AS_LINKED_LEAN` thresholds.
const AS_LINKED_ROUNDS: (usize, usize) = (4, 12);
const AS_LINKED_LEAN: f64 = 2.5;

pub struct Group<'a> {
    rules: Rules<'a>,
    /// None also for a batch, which has only what the filter picks.
    filter: Option<&'a Filter>,
    /// Less the members that have settled.
    batch: Option<Batch>,
    all_members: Vec<Member>,
    pub variation: Variation,
    /// From the rounds of the builds as linked, where the others are relinked.
    as_linked: Rows<'a>,
    as_linked_rounds: usize,
    is_as_linked: bool,
    /// Of the rounds in `rows`, and of further layouts that only settle a doubt.
    measured: Figures,
    /// Of the builds as they were linked, with the warm-up.
    built: Figures,
    /// The two are too far apart for the layouts to be of the same program.
    doubts_layouts: bool,
    /// Further layouts only serve to settle that doubt.
    has_all_rounds: bool,
    /// The batch has just been changed, and no round since has been like those before.
    probation: Option<Probation>,
    needs_all_members: bool,
    /// From a benchmark's name on the base to its name on the head. Known after one invocation.
    renames: Option<HashMap<String, String>>,
    /// How many benchmarks one process printed, whatever the filter picks.
    printed: usize,
    coin: Coin,
    warmups_left: u32,
    failures: Vec<Failure>,
    /// The head's log from when its harness first marked a benchmark as failed.
    marked_log: Option<String>,
    cpu_use: CpuUse,
    lengths: LengthSearch,
    load: LoadWatch,
    /// How the wait for a core was last left out, and in how many rounds.
    steadied: Option<(Steadied, usize)>,
    voids: VoidSamples,
    /// From the first round's outputs.
    notes: Vec<Note>,
    pub rows: Rows<'a>,
    pub rounds: usize,
    /// With the warm-ups.
    longest_round: Duration,
    /// In measured rounds.
    pub spent: Duration,
    /// The same for each benchmark that is still in the batch.
    pub spent_each: Duration,
    pub ending: Option<StopReason>,
}

impl<'a> Group<'a> {
    pub fn new(rules: Rules<'a>, filter: Option<&'a Filter>, seed: u64) -> Self {
        Group {
            rules,
            filter,
            batch: None,
            all_members: Vec::new(),
            variation: Variation::new(rules.mode, seed),
            as_linked: Rows::new(rules),
            as_linked_rounds: 0,
            is_as_linked: false,
            measured: Figures::default(),
            built: Figures::default(),
            doubts_layouts: false,
            has_all_rounds: false,
            probation: None,
            needs_all_members: false,
            renames: None,
            printed: 0,
            coin: Coin::new(seed),
            // Only on its own can a command show that it wants several cores.
            warmups_left: (rules.suite.measure.warmup).max(u32::from(rules.mode == Mode::Duet)),
            failures: Vec::new(),
            marked_log: None,
            cpu_use: CpuUse::default(),
            lengths: LengthSearch::default(),
            load: LoadWatch::default(),
            steadied: None,
            voids: VoidSamples::default(),
            notes: Vec::new(),
            rows: Rows::new(rules),
            rounds: 0,
            longest_round: Duration::ZERO,
            spent: Duration::ZERO,
            spent_each: Duration::ZERO,
            ending: None,
        }
    }

    pub fn of_batch(rules: Rules<'a>, (batch, first): Tried, seed: u64, looks: &Looks) -> Self {
        let all_members = batch.members.clone();
        let rules = Rules { mode: batch.mode, ..rules };
        let load = LoadWatch::starting(batch.waits == Waits::Avoided);
        let mut group =
            Group { batch: Some(batch), all_members, load, ..Group::new(rules, None, seed) };
        group.warmups_left = group.warmups_left.max(1);
        let took = first.base.iter().chain(&first.head).map(|outcome| outcome.usage.wall).sum();
        match first.base {
            Some(_) => group.record(&first, took, looks),
            None => group.ending = Some(StopReason::NoTime),
        }
        group
    }

    pub fn is_settled(&self) -> bool {
        self.rows.settled().all(|settled| settled) && !self.wants_as_linked()
    }

    /// Whether further rounds would only say more exactly how large its changes are.
    pub fn is_only_sizing(&self) -> bool {
        self.rows.judged().all(|(_, trial)| {
            trial.is_settled() || trial.answer().is_some_and(|answer| !answer.is_provisional())
        })
    }

    pub fn has_call(&self) -> bool {
        let is_call = |call| matches!(call, Call::Worse | Call::Better);
        self.rows
            .judged()
            .any(|(_, trial)| trial.answer().is_some_and(|answer| is_call(answer.call)))
    }

    pub fn has_run(&self) -> bool {
        self.renames.is_some()
    }

    fn wants_as_linked(&self) -> bool {
        let (fewest, most) = AS_LINKED_ROUNDS;
        let is_uncalled =
            |trial: &Trial| trial.answer().is_none_or(|answer| answer.call == Call::Unchanged);
        let uncalled = || self.rows.judged().filter(|(_, trial)| is_uncalled(trial));
        let leans = |row: &Row| {
            let mut linked = self.as_linked.judged();
            linked.any(|(own, trial)| own.key == row.key && trial.lean() >= AS_LINKED_LEAN)
        };
        self.variation.is_relinking()
            && self.rounds >= AS_LINKED_FROM
            && match self.as_linked_rounds {
                few if few < fewest => uncalled().next().is_some(),
                rounds => rounds < most && uncalled().any(|(row, _)| leans(row)),
            }
    }

    /// Leaves the benchmarks that have their answer out of the batch.
    pub fn drop_settled(&mut self) {
        let is_steady = self.probation.is_none() && !self.needs_all_members && !self.doubts_layouts;
        let may_drop = self.rounds >= FEWEST_ROUNDS && is_steady && !self.wants_as_linked();
        if let Some(batch) = self.batch.as_mut().filter(|batch| may_drop && batch.members.len() > 1)
        {
            let (open, before) = (self.rows.keep_open(), batch.members.len());
            batch.members.retain(|member| open.is_empty() || open.contains(name_of(member)));
            self.probation =
                (batch.members.len() < before).then(|| Probation::of(Shortcut::Dropping));
        }
    }

    /// Lets the noise of the rounds so far choose the length of the next.
    pub fn adjust_length(&mut self) {
        let is_usual_round = !self.is_as_linked && self.probation.is_none();
        if let Some(batch) = self.batch.as_mut().filter(|_| is_usual_round) {
            let open = self
                .rows
                .judged()
                .filter(|(row, trial)| is_speed(&row.unit) && trial.answer().is_none());
            let open = Vec::from_iter(open.map(|(_, trial)| trial));
            batch.length = self.lengths.next(batch.length, &open);
        }
    }

    pub fn name(&self) -> &str {
        &self.rules.benchmark.name
    }

    /// Of its benchmarks, or else its own.
    fn names(&self) -> Vec<&str> {
        match self.batch {
            Some(_) => self.all_members.iter().map(name_of).collect(),
            None => vec![self.name()],
        }
    }

    pub fn is_warming_up(&self) -> bool {
        self.warmups_left > 0
    }

    pub fn round_time(&self) -> Duration {
        self.spent.checked_div(self.rounds as u32).unwrap_or(self.longest_round)
    }

    pub fn cost(&self) -> Cost {
        Cost {
            round: self.round_time(),
            benchmarks: self.all_members.len().max(self.printed).max(1),
        }
    }

    /// `limit` is that of a first round.
    pub fn next_round(&mut self, timeout: Duration, limit: SampleLimit, layout: Layout) -> Round {
        let benchmark = self.rules.benchmark;
        let base_first = self.is_warming_up() || self.coin.base_goes_first();
        self.is_as_linked = self.needs_proof() || self.wants_as_linked();
        let mut tasks = Sides::from_fn(|side| {
            benchmark.run_on(side)?;
            let whole = reading::whole_task(self.rules, side, timeout);
            match &self.batch {
                Some(batch) => batch.task(side, whole),
                None => Some(whole),
            }
        });
        self.variation.apply(&mut tasks, Some(layout).filter(|_| !self.is_as_linked));
        Round {
            tasks,
            load: reading::load_test(benchmark),
            first: if base_first { Side::Base } else { Side::Head },
            together: self.is_duet(),
            limit: if self.has_run() { limit.later(self.longest_round) } else { limit },
        }
    }

    /// A side has no outcome when the other used up the job's time.
    pub fn record(&mut self, outcomes: &Outcomes, took: Duration, looks: &Looks) {
        let has = |fault: Fault| {
            let mut both = outcomes.base.iter().chain(&outcomes.head);
            both.any(|outcome| outcome.fault.as_ref() == Some(&fault))
        };
        if has(Fault::OverBudget) {
            self.notes.extend(Note::about(self.names(), Remark::OverBudget));
            self.ending = Some(StopReason::NoTime);
            return;
        }
        self.longest_round = self.longest_round.max(took);
        let relink_failed = has(Fault::Relink);
        if !relink_failed && self.voids.excuses(outcomes, self.rounds) {
            return;
        }
        let earlier = std::mem::take(&mut self.failures);
        let samples = Side::BOTH.map(|side| self.read(side, outcomes[side].as_ref()?));
        let [Some(base), Some(head)] = samples else {
            if !relink_failed && self.may_blame_shortcut(outcomes) {
                return;
            }
            match self.variation.blame(outcomes, &self.failures, self.rounds > 0) {
                Blame::Relinking if !self.is_as_linked => self.stop_relinking(Relinking::Failed),
                Blame::Undecided if !self.is_as_linked => {}
                _ => self.ending = Some(StopReason::Failed),
            }
            return;
        };
        if !earlier.is_empty() {
            // This round works, so the one before did not fail for its layout or for a shortcut.
            (self.failures, self.ending) = (earlier, Some(StopReason::Failed));
            return;
        }
        let mut round = self.select(Sides { base, head });
        let is_empty = Side::BOTH.into_iter().all(|side| round[side].names().is_empty());
        if is_empty && self.filter.is_some() && self.rounds == 0 {
            self.ending = Some(StopReason::Settled);
            return;
        }
        let stretches = self.leave_out_wait(&mut round, outcomes);
        if self.disproves_shortcut(&round) {
            return;
        }
        if !self.variation.is_relinking() || self.is_as_linked {
            Side::BOTH.into_iter().for_each(|side| self.built.add(side, &round[side]));
        }
        self.variation.learn(self.rules, outcomes, &round);
        if !round.head.failed.is_empty() && self.marked_log.is_none() {
            self.marked_log = outcomes.head.as_ref().map(|outcome| outcome.log.clone());
        }
        let usages = Side::BOTH.map(|side| outcomes[side].as_ref().map(|outcome| outcome.usage));
        if let [Some(base), Some(head)] = usages {
            self.cpu_use.record(Sides { base, head }, self.is_duet());
        }
        if self.is_warming_up() {
            self.warmups_left -= 1;
            self.rows.record_failed(&round);
            return;
        }
        let renames = self.renames.iter().flatten();
        let was = renames.map(|(old, new)| (new.as_str(), old.as_str()));
        let (rows, rounds) = match self.is_as_linked {
            true => (&mut self.as_linked, &mut self.as_linked_rounds),
            false => (&mut self.rows, &mut self.rounds),
        };
        if self.is_as_linked || !self.has_all_rounds {
            rows.record(&round, &was.collect(), looks);
            *rounds += 1;
        }
        self.spent += took;
        self.spent_each += took / self.batch.as_ref().map_or(1, |batch| batch.members.len() as u32);
        if !self.is_as_linked {
            Side::BOTH
                .into_iter()
                .for_each(|side| self.measured.add_stretched(side, &round[side], stretches[side]));
        }
        self.check_layouts();
        self.follow_load(outcomes);
    }

    /// For a failure that is no side's.
    pub fn fail(&mut self, reason: Reason) {
        self.failures.push(self.failure(None, reason, ""));
        self.rows = Rows::new(self.rules);
        self.ending = Some(StopReason::Failed);
    }

    /// Gives how much each side's readings may still be stretched by the wait.
    fn leave_out_wait(&mut self, round: &mut Sides<Parsed>, outcomes: &Outcomes) -> Sides<f64> {
        let waits = self.batch.as_ref().map(|batch| batch.waits).unwrap_or_default();
        let how = waits::leave_out(self.rules, round, outcomes, waits);
        if let Some(how) = how {
            self.steadied = Some((how, 1 + self.steadied.map_or(0, |(_, rounds)| rounds)));
        }
        waits::stretches(outcomes, how)
    }

    fn is_duet(&self) -> bool {
        self.rules.mode == Mode::Duet && !self.is_warming_up()
    }

    fn read(&mut self, side: Side, outcome: &Outcome) -> Option<Parsed> {
        let read = match &self.batch {
            Some(batch) => reading::read_batch(self.rules, batch, side, outcome),
            None if self.rules.benchmark.run_on(side).is_none() => Ok(Parsed::default()),
            None => reading::read(self.rules.benchmark, self.rules.mode, false, outcome),
        };
        match read {
            Ok(parsed) => Some(parsed),
            Err(reason) => {
                let failure = self.failure(Some(side), reason, &outcome.log);
                self.failures.push(failure);
                None
            }
        }
    }

    fn failure(&self, side: Option<Side>, reason: Reason, log: &str) -> Failure {
        reason.of_benchmark(qualified(self.name(), self.rules.scenario), side, log.to_owned())
    }

    /// Gives the base's benchmarks their new names, and keeps what the filter picks.
    fn select(&mut self, mut round: Sides<Parsed>) -> Sides<Parsed> {
        let headings = pairing::reconcile(&mut round);
        if self.renames.is_none() {
            self.printed = round.head.names().len();
            let of_format =
                round.head.notes.union(&round.base.notes).cloned().map(Note::FromFormat);
            self.notes.extend(of_format.chain(headings));
        }
        let renames = (self.renames)
            .get_or_insert_with(|| self.rules.renames(&Sides::from_fn(|side| round[side].names())));
        for name in round.base.names_mut() {
            if let Some(new) = renames.get(name) {
                name.clone_from(new);
            }
        }
        if let Some(filter) = self.filter {
            let picked = filter.among(self.rules, &round.head.names() | &round.base.names());
            Side::BOTH
                .into_iter()
                .for_each(|side| round[side].retain(|name| picked.contains(name)));
        }
        round
    }
}
