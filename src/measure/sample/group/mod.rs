//! One `[[benchmark]]` of a suite, or one batch of it, from its warm-up to its rows.

mod doubts;

use std::collections::HashMap;
use std::time::Duration;

use super::caveats::{self, CpuUse};
use super::pairing;
use super::rows::Rows;
use super::stop::StopReason;
use super::variation::{Blame, Layout, Relinking, Variation};
use super::voids::VoidSamples;
use crate::config::{Benchmark, NameGlob};
use crate::formats::Parsed;
use crate::measure::batch::{Batch, Member, Outcomes, Tried, name_of};
use crate::measure::caveat::CaveatKind;
use crate::measure::failure::{Failure, Reason};
use crate::measure::figures::Figures;
use crate::measure::note::Note;
use crate::measure::play::Round;
use crate::measure::reading;
use crate::measure::rules::Rules;
use crate::model::scenario::qualified;
use crate::model::{Mode, Row, Side, Sides, Verdict};
use crate::rig::{Fault, Outcome};
use crate::stats::{Call, Coin, FEWEST_ROUNDS, Looks, Trial};

/// Once a group has had so many layouts, every fourth round is of the builds as they were linked.
const AS_LINKED_FROM: usize = 12;
/// The fewest such rounds, and the most while they suggest a change.
const AS_LINKED_ROUNDS: (usize, usize) = (4, 40);

pub struct Group<'a> {
    rules: Rules<'a>,
    /// None also where the filter picks the whole group.
    filter: Option<&'a NameGlob>,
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
    /// Members have just left the batch: the rounds since then, until one is like those before.
    since_drop: Option<(Figures, usize)>,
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
    voids: VoidSamples,
    /// From the first round's outputs.
    notes: Vec<Note>,
    pub rows: Rows<'a>,
    pub rounds: usize,
    /// In measured rounds.
    pub spent: Duration,
    pub ending: Option<StopReason>,
}

/// What a group gave.
pub struct GroupResult {
    pub name: String,
    pub mode: Mode,
    pub rows: Vec<Row>,
    pub failures: Vec<Failure>,
    pub caveats: Vec<CaveatKind>,
    pub notes: Vec<Note>,
    pub round_time: Duration,
    pub setup: Setup,
}

/// How a group was run, so that it can be run in the same way under a profiler.
pub struct Setup {
    pub benchmark: Benchmark,
    /// With all its members.
    pub batch: Option<Batch>,
    /// How many benchmarks one process printed, whatever the filter picks.
    pub printed: usize,
    pub variation: Variation,
}

impl<'a> Group<'a> {
    pub fn new(rules: Rules<'a>, filter: Option<&'a NameGlob>, seed: u64) -> Self {
        Group {
            rules,
            filter: filter.filter(|glob| !rules.picks_whole(glob)),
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
            since_drop: None,
            needs_all_members: false,
            renames: None,
            printed: 0,
            coin: Coin::new(seed),
            // Only on its own can a command show that it wants several cores.
            warmups_left: (rules.suite.measure.warmup).max(u32::from(rules.mode == Mode::Duet)),
            failures: Vec::new(),
            marked_log: None,
            cpu_use: CpuUse::default(),
            voids: VoidSamples::default(),
            notes: Vec::new(),
            rows: Rows::new(rules),
            rounds: 0,
            spent: Duration::ZERO,
            ending: None,
        }
    }

    pub fn of_batch(rules: Rules<'a>, (batch, first): Tried, seed: u64, looks: &Looks) -> Self {
        let all_members = batch.members.clone();
        let rules = Rules { mode: batch.mode, ..rules };
        let mut group = Group { batch: Some(batch), all_members, ..Group::new(rules, None, seed) };
        group.warmups_left = group.warmups_left.max(1);
        group.record(&first, Duration::ZERO, looks);
        group
    }

    pub fn is_settled(&self) -> bool {
        self.rows.settled().all(|settled| settled) && !self.wants_as_linked()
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
        let mut rows = self.rows.judged().zip(self.as_linked.judged());
        self.variation.is_relinking()
            && self.rounds >= AS_LINKED_FROM
            && match self.as_linked_rounds {
                few if few < fewest => self.rows.judged().any(|(_, trial)| is_uncalled(trial)),
                rounds => {
                    rounds < most
                        && rows
                            .any(|((_, all), (_, linked))| is_uncalled(all) && linked.lean() >= 1.0)
                }
            }
    }

    /// Leaves the benchmarks that have their answer out of the batch.
    pub fn drop_settled(&mut self) {
        let is_steady =
            self.since_drop.is_none() && !self.needs_all_members && !self.doubts_layouts;
        let may_drop = self.rounds >= FEWEST_ROUNDS && is_steady && !self.wants_as_linked();
        if let Some(batch) = self.batch.as_mut().filter(|batch| may_drop && batch.members.len() > 1)
        {
            let (open, before) = (self.rows.keep_open(), batch.members.len());
            batch.members.retain(|member| open.is_empty() || open.contains(name_of(member)));
            self.since_drop = (batch.members.len() < before).then(Default::default);
        }
    }

    pub fn name(&self) -> &str {
        &self.rules.benchmark.name
    }

    pub fn is_warming_up(&self) -> bool {
        self.warmups_left > 0
    }

    pub fn round_time(&self) -> Duration {
        self.spent.div_f64(self.rounds.max(1) as f64)
    }

    pub fn next_round(&mut self, timeout: Duration, layout: Layout) -> Round {
        let benchmark = self.rules.benchmark;
        let base_first = self.is_warming_up() || self.coin.base_goes_first();
        let is_due = AS_LINKED_FROM + 3 * self.as_linked_rounds <= self.rounds
            || self.rows.settled().all(|settled| settled);
        self.is_as_linked = self.needs_proof() || is_due && self.wants_as_linked();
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
        }
    }

    /// A side has no outcome when the other used up the job's time.
    pub fn record(&mut self, outcomes: &Outcomes, took: Duration, looks: &Looks) {
        let relink_failed = Side::BOTH
            .iter()
            .flat_map(|side| &outcomes[*side])
            .any(|outcome| outcome.fault == Some(Fault::Relink));
        if !relink_failed && self.voids.excuses(outcomes, self.rounds) {
            return;
        }
        let earlier = std::mem::take(&mut self.failures);
        let samples = Side::BOTH.map(|side| self.read(side, outcomes[side].as_ref()?));
        let [Some(base), Some(head)] = samples else {
            match self.variation.blame(outcomes, &self.failures, self.rounds > 0) {
                Blame::Relinking if !self.is_as_linked => self.stop_relinking(Relinking::Failed),
                Blame::Undecided if !self.is_as_linked => {}
                _ => self.ending = Some(StopReason::Failed),
            }
            return;
        };
        if !earlier.is_empty() {
            // This layout works, so the one before did not fail for being relinked.
            (self.failures, self.ending) = (earlier, Some(StopReason::Failed));
            return;
        }
        let round = self.select(Sides { base, head });
        if self.misses_company(&round) {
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
        if !self.is_as_linked {
            Side::BOTH.into_iter().for_each(|side| self.measured.add(side, &round[side]));
        }
        self.check_layouts();
    }

    /// For a failure that is no side's.
    pub fn fail(&mut self, reason: Reason) {
        self.failures.push(self.failure(None, reason, ""));
        self.rows = Rows::new(self.rules);
        self.ending = Some(StopReason::Failed);
    }

    pub fn finish(mut self, looks: &Looks) -> GroupResult {
        let name = self.name().to_owned();
        let voided = self.failures.first().map(|failure| match failure.side {
            Some(side) => format!("on {side}, the command {}", failure.reason),
            None => format!("the command {}", failure.reason),
        });
        if let (None, count @ 1..) = (&voided, self.rows.broken_by_head().count()) {
            let reason = Reason::MarkedSome(count);
            let log = self.marked_log.take().unwrap_or_default();
            let failure = self.failure(Some(Side::Head), reason, &log);
            self.failures.push(failure);
        }
        let round_time = self.round_time();
        let ran_out = self.ending != Some(StopReason::Settled);
        let failed = |benchmark: &str| Row {
            verdict: Some(Verdict::Failed),
            error: voided.clone(),
            ..Row::new(self.rules.key(benchmark, "time"), "ns")
        };
        let mut rows = match (&voided, &self.batch) {
            (Some(_), Some(_)) => self.all_members.iter().map(name_of).map(failed).collect(),
            (Some(_), None) => vec![failed(&name)],
            (None, _) => self.rows.into_rows(looks, ran_out),
        };
        let as_linked = self.as_linked.into_rows(looks, true).into_iter().filter(Row::is_called);
        let as_linked: HashMap<_, _> = as_linked.map(|row| (row.key, row.change)).collect();
        // The warm-up alone may only have been cold.
        let is_in_doubt = self.doubts_layouts && self.as_linked_rounds > 0;
        for row in rows.iter_mut().filter(|_| self.variation.is_relinking()) {
            if is_in_doubt
                && matches!(
                    row.verdict,
                    Some(Verdict::Unchanged | Verdict::Inconclusive | Verdict::Improved)
                )
            {
                row.verdict = Some(Verdict::Inconclusive);
                row.error =
                    Some("no verdict, because relinking the program changed its speed".to_owned());
            }
            row.relinked = true;
            row.as_linked = as_linked.get(&row.key).copied().flatten().filter(|_| !row.is_called());
        }
        let listed =
            self.all_members.iter().map(name_of).filter(|_| self.rules.benchmark.list.is_none());
        let mut notes = self.voids.notes(&name);
        notes.extend(self.notes.into_iter().chain(pairing::notes(
            self.rules,
            &rows,
            &listed.collect::<Vec<_>>(),
        )));
        let mut caveats = caveats::about(&rows, self.rules, self.ending, self.cpu_use);
        // Tuning has warmed a batch, and among many batches one will start slowly by chance.
        caveats.retain(|caveat| *caveat != CaveatKind::SlowFirstRound || self.batch.is_none());
        caveats.extend(match self.variation.relinking {
            Relinking::Impossible => Some(CaveatKind::OneBuild),
            Relinking::Failed => Some(CaveatKind::RelinkFailed),
            Relinking::Differs => Some(CaveatKind::RelinkDiffers),
            Relinking::Off | Relinking::On => None,
        });
        let batch = self.batch.map(|batch| Batch { members: self.all_members, ..batch });
        let (benchmark, printed) = (self.rules.benchmark.clone(), self.printed);
        GroupResult {
            setup: Setup { benchmark, batch, printed, variation: self.variation },
            notes,
            mode: self.rules.mode,
            caveats,
            name,
            rows,
            failures: self.failures,
            round_time,
        }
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
        if let Some(glob) = self.filter {
            Side::BOTH
                .into_iter()
                .for_each(|side| round[side].retain(|name| self.rules.picks(glob, name)));
        }
        round
    }
}
