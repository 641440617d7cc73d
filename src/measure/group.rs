//! One `[[benchmark]]` of a suite, from its warm-up to its rows.

use std::collections::HashMap;
use std::time::Duration;

use super::caveat::{CaveatKind, CpuUse};
use super::load::VoidSamples;
use super::rows::Rows;
use super::rules::Rules;
use super::sample;
use crate::config::NameGlob;
use crate::formats;
use crate::formats::Parsed;
use crate::model::scenario::qualified;
use crate::model::{Failure, FailureStage, Mode, Row, Scenario, Side, Sides, Verdict};
use crate::rig::{Load, Outcome, Task};
use crate::stats::{Coin, Looks};

/// Why a benchmark gets no more rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Settled,
    Failed,
    Rounds,
    Budget,
    Timeout,
    /// The run holds as many samples as can be stored.
    Full,
}

/// What the rig is to do next.
pub struct Round {
    pub task: Task,
    pub load: Option<Load>,
    pub first: Side,
    /// Both at once, on one core.
    pub together: bool,
}

pub struct Group<'a> {
    rules: Rules<'a>,

    /// None also where the filter picks the whole group.
    filter: Option<&'a NameGlob>,
    /// The command with the filter passed on, where that can be done.
    narrowed: Option<String>,
    /// From a benchmark's name on the base to its name on the head. Known after one invocation.
    renames: Option<HashMap<String, String>>,
    coin: Coin,
    warmups_left: u32,
    failures: Vec<Failure>,
    /// The head's log from when its harness first marked a benchmark as failed.
    marked_log: Option<String>,
    cpu_use: CpuUse,
    voids: VoidSamples,
    pub rows: Rows<'a>,
    pub rounds: usize,
    /// In measured rounds.
    pub spent: Duration,
    pub ending: Option<StopReason>,
}

/// What a group gave.
pub struct Results {
    pub name: String,
    pub rows: Vec<Row>,
    pub failures: Vec<Failure>,
    pub caveats: Vec<CaveatKind>,
    pub notes: Vec<String>,
    pub round_time: Duration,
}

impl<'a> Group<'a> {
    pub fn new(rules: Rules<'a>, filter: Option<&'a NameGlob>, seed: u64) -> Self {
        let mut group = Group {
            rules,
            filter: filter.filter(|glob| !rules.picks_whole(glob)),
            narrowed: None,
            renames: None,
            coin: Coin::new(seed),
            // Only on its own can a command show that it wants several cores.
            warmups_left: (rules.suite.measure.warmup).max(u32::from(rules.mode == Mode::Duet)),
            failures: Vec::new(),
            marked_log: None,
            cpu_use: CpuUse::default(),
            voids: VoidSamples::default(),
            rows: Rows::new(rules),
            rounds: 0,
            spent: Duration::ZERO,
            ending: None,
        };
        group.narrow(&Sides::default());
        group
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

    pub fn next_round(&mut self, timeout: Duration) -> Round {
        let Rules { benchmark, mode, .. } = self.rules;
        let base_first = self.is_warming_up() || self.coin.base_goes_first();
        let run = self.narrowed.as_ref().unwrap_or(&benchmark.run);
        Round {
            task: sample::task(benchmark, run, self.rules.scenario, mode, timeout),
            load: sample::load_test(benchmark),
            first: if base_first { Side::Base } else { Side::Head },
            together: self.is_duet(),
        }
    }

    /// A side has no outcome when the other used up the job's time.
    pub fn record(&mut self, outcomes: &Sides<Option<Outcome>>, took: Duration, looks: &Looks) {
        if self.voids.excuses(outcomes, self.rounds) {
            return;
        }
        let samples = Side::BOTH.map(|side| self.read(side, outcomes[side].as_ref()?));
        let [Some(base), Some(head)] = samples else {
            self.ending = Some(StopReason::Failed);
            return;
        };
        let round = self.select(Sides { base, head });
        if !round.head.failed.is_empty() && self.marked_log.is_none() {
            self.marked_log = outcomes.head.as_ref().map(|outcome| outcome.log.clone());
        }
        let usages = Side::BOTH.map(|side| outcomes[side].as_ref().map(|it| it.usage));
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
        self.rows.record(&round, &was.collect(), looks);
        self.rounds += 1;
        self.spent += took;
    }

    /// For a failure that is no side's.
    pub fn fail(&mut self, reason: String) {
        self.failures.push(self.failure(None, reason, ""));
        self.rows = Rows::new(self.rules);
        self.ending = Some(StopReason::Failed);
    }

    pub fn finish(mut self, looks: &Looks) -> Results {
        let name = self.name().to_owned();
        let voided = self.failures.first().map(|failure| match failure.side {
            Some(side) => format!("on {side}, the command {}", failure.reason),
            None => format!("the command {}", failure.reason),
        });
        if let (None, count @ 1..) = (&voided, self.rows.broken_by_head().count()) {
            let reason = format!("marked {count} of its benchmarks as failed");
            let log = self.marked_log.take().unwrap_or_default();
            let failure = self.failure(Some(Side::Head), reason, &log);
            self.failures.push(failure);
        }
        let round_time = self.round_time();
        let ran_out = self.ending != Some(StopReason::Settled);
        let rows = match voided {
            Some(error) => vec![Row {
                verdict: Some(Verdict::Failed),
                error: Some(error),
                ..Row::new(self.rules.key(&name, "time"), "ns")
            }],
            None => self.rows.into_rows(looks, ran_out),
        };
        Results {
            notes: self.voids.notes(&name),
            caveats: CaveatKind::about(&rows, self.rules, self.ending, self.cpu_use),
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
        let narrowed = self.narrowed.is_some();
        match sample::read(self.rules.benchmark, self.rules.mode, narrowed, outcome) {
            Ok(parsed) => Some(parsed),
            Err(reason) => {
                let failure = self.failure(Some(side), reason, &outcome.log);
                self.failures.push(failure);
                None
            }
        }
    }

    fn failure(&self, side: Option<Side>, reason: String, log: &str) -> Failure {
        Failure {
            side,
            stage: FailureStage::Run,
            group: Some(qualified(self.name(), self.rules.scenario)),
            reason,
            log: log.to_owned(),
        }
    }

    /// Gives the base's benchmarks their new names, and keeps what the filter picks.
    fn select(&mut self, mut round: Sides<Parsed>) -> Sides<Parsed> {
        let is_first = self.renames.is_none();
        let renames = (self.renames).get_or_insert_with(|| self.rules.renames(&round));
        let Parsed { readings, failed } = &mut round.base;
        let failed = failed.iter_mut().map(|it| &mut it.benchmark);
        for name in readings.iter_mut().map(|it| &mut it.benchmark).chain(failed) {
            if let Some(new) = renames.get(name) {
                name.clone_from(new);
            }
        }
        if let Some(glob) = self.filter {
            for Parsed { readings, failed } in [&mut round.base, &mut round.head] {
                readings.retain(|it| self.rules.picks(glob, &it.benchmark));
                failed.retain(|it| self.rules.picks(glob, &it.benchmark));
            }
        }
        if is_first {
            self.narrow(&round);
        }
        round
    }

    /// Both sides get the same command, since what a harness ran earlier can change a timing.
    fn narrow(&mut self, seen: &Sides<Parsed>) {
        let Rules { suite, benchmark, .. } = self.rules;
        // A harness's own filter would not know a benchmark's earlier name, nor a stage's.
        let renames = suite.rules.iter().any(|rule| rule.was.is_some());
        let renames = renames || benchmark.service.is_some();
        if let (Some(format), Some(glob), false) = (&benchmark.format, self.filter, renames) {
            let readings = seen.base.readings.iter().chain(&seen.head.readings);
            let seen: Vec<&str> = readings.map(|it| it.benchmark.as_str()).collect();
            let glob = without_scenario(glob.as_str(), self.rules.scenario);
            let narrower = formats::narrow(format, &benchmark.run, &glob, &seen);
            self.narrowed = narrower.or(self.narrowed.take());
        }
    }
}

/// A harness's names lack the scenario, so it must not be asked for a word that may be the scenario's.
fn without_scenario(glob: &str, scenario: &Scenario) -> String {
    let (ending, is_letter) = (qualified("", scenario), |c: char| c.is_alphanumeric() || c == '_');
    let parts = glob.split_inclusive(|c| !is_letter(c)).map(|part| {
        match part.trim_end_matches(|c| !is_letter(c)) {
            word if !word.is_empty() && ending.contains(word) => part.replacen(word, "*", 1),
            _ => part.to_owned(),
        }
    });
    parts.collect()
}
