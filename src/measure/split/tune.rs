//! Finding by trial how large each batch should be, and how long its samples.

use std::collections::HashMap;
use std::time::Duration;

use super::{SplitError, Splitter, Tried};
use crate::formats::Parsed;
use crate::measure::batch::{Batch, name_of};
use crate::measure::group::Round;
use crate::measure::sample;
use crate::model::{Mode, Side, Sides};
use crate::rig::{Fault, Outcome, Task, Vary};

/// Many short samples beat a few long ones, since each has its own layout and its own memory.
pub const SHORTEST: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_millis(640);
/// A benchmark is still warming up if it is this much slower than in a sample four times as long.
const COLD: f64 = 1.25;
/// The same where only one side shows it, which noise does more easily.
const VERY_COLD: f64 = 2.0;
/// What a sample may take beyond its length and the harness's start, before another way is tried.
const PATIENCE: Duration = Duration::from_millis(250);
/// A benchmark uses several cores if its CPU time, or its time without them, differs by this factor.
const MANY_CORES: f64 = 1.5;
const MAX_BATCH: usize = 32;

/// A process that is measured whole runs its benchmark for this many times as long as it takes to start.
const START_FACTOR: u32 = 10;
const SLOWEST_COUNTED_START: Duration = Duration::from_millis(200);
/// How much of such a process the benchmark must account for.
const COUNTED_SHARE: f64 = 0.75;

impl Splitter<'_, '_> {
    /// How many benchmarks share a process, and for how long each is timed, so that starting the
    /// harness takes no more than about half of a sample. Also the way that works for the first of them.
    pub(super) async fn size(
        &mut self,
        all: &Batch,
    ) -> Result<(usize, Duration, usize), SplitError> {
        if self.harness.is_none() || self.mode != Mode::Paired {
            return Ok((1, SHORTEST, 0));
        }
        let first = |count: usize| Batch { members: all.members[..count].to_vec(), ..all.clone() };
        let wall = |round: &Sides<Option<Outcome>>| {
            round.head.iter().chain(&round.base).map(|it| it.usage.wall).min().unwrap_or_default()
        };
        let few = all.members.len().min(4);
        let (one, round) = self.find_way(first(1)).await?;
        let (alone, mut each) = (wall(&round), SHORTEST);
        if few > 1 && self.start_limit.min(alone) > 3 * each {
            let together = wall(&self.play(&Batch { way: one.way, ..first(few) }, None).await?);
            each = each.max(together.saturating_sub(alone) / (few - 1) as u32);
        }
        let start = alone.saturating_sub(each).min(self.start_limit);
        let size = (start.div_duration_f64(each) as usize).clamp(1, MAX_BATCH);
        // Of equal sizes.
        let size = all.members.len().div_ceil(all.members.len().div_ceil(size));
        Ok((size, (start / (2 * size as u32)).clamp(SHORTEST, LONGEST), one.way))
    }

    /// Lengthens the batch's samples until its benchmarks are warm.
    pub(super) async fn tune(&mut self, batch: Batch) -> Result<Tried, SplitError> {
        self.show(name_of(&batch.members[0]));
        let (mut batch, mut round) = self.find_way(batch).await?;
        let is_unset = |name: &str| {
            let mut invocations = batch.invocations.base.iter().chain(&batch.invocations.head);
            invocations.all(|invocation| !invocation.env.contains_key(name))
        };
        if self.tunes && self.harness.and_then(|harness| harness.cores).is_some_and(is_unset) {
            (batch, round) = self.try_one_core(batch, round).await?;
        }
        while self.tunes && batch.length < LONGEST && self.sets_length(&batch) {
            let longer = Batch { length: 4 * batch.length, ..batch.clone() };
            let again = self.play(&longer, None).await?;
            let cold = |side, factor| {
                Some(slower(
                    &self.read(&batch, side, &round).ok()?,
                    &self.read(&longer, side, &again).ok()?,
                    factor,
                ))
            };
            let [base, head] = Side::BOTH.map(|side| cold(side, COLD).unwrap_or_default());
            let is_very_cold = |side| cold(side, VERY_COLD).is_some_and(|names| !names.is_empty());
            if !base.iter().any(|name| head.contains(name))
                && !Side::BOTH.into_iter().any(is_very_cold)
            {
                break;
            }
            (batch, round) = (longer, again);
        }
        Ok((batch, round))
    }

    /// Only for benchmarks that, on both sides, neither keep a second core busy nor take another time without it.
    async fn try_one_core(
        &mut self,
        batch: Batch,
        round: Sides<Option<Outcome>>,
    ) -> Result<Tried, SplitError> {
        let is_serial = |it: &Outcome| it.usage.cpu <= it.usage.wall.mul_f64(MANY_CORES);
        if !round.base.iter().chain(&round.head).all(is_serial) {
            return Ok((batch, round));
        }
        let alone = Batch { one_core: true, ..batch.clone() };
        let again = self.play(&alone, None).await?;
        let is_alike =
            |side| match (self.read(&batch, side, &round), self.read(&alone, side, &again)) {
                (Ok(many), Ok(one)) => {
                    many.names() == one.names()
                        && slower(&many, &one, MANY_CORES).is_empty()
                        && slower(&one, &many, MANY_CORES).is_empty()
                }
                _ => false,
            };
        Ok(if Side::BOTH.into_iter().all(is_alike) { (alone, again) } else { (batch, round) })
    }

    pub(super) fn sets_length(&self, batch: &Batch) -> bool {
        let run =
            |batch: &Batch| Side::BOTH.map(|side| Some(batch.task(side, self.whole(side))?.run));
        run(batch) != run(&Batch { length: 2 * batch.length, ..batch.clone() })
    }

    async fn find_way(&mut self, mut batch: Batch) -> Result<Tried, SplitError> {
        let ways = self.harness.map_or(1, |harness| harness.ways);
        // A name that a run has printed must be printed again. A list may name one that is skipped.
        let must_appear = self.harness.is_some_and(|harness| harness.names.is_none());
        loop {
            let is_last = batch.way + 1 == ways;
            let expected = 2 * (self.start_limit + batch.length * batch.members.len() as u32);
            let patience = (!is_last && self.sets_length(&batch)).then_some(expected + PATIENCE);
            let round = self.play(&batch, patience).await?;
            let problem =
                Side::BOTH.into_iter().find_map(|side| match self.read(&batch, side, &round) {
                    Ok(parsed)
                        if !must_appear || parsed.names().len() == batch.names(side).len() =>
                    {
                        None
                    }
                    Ok(_) => Some((side, "gave no result".to_owned())),
                    Err(reason) => Some((side, reason)),
                });
            match problem {
                Some(_) if !is_last => batch.way += 1,
                // With its own `list`, the suite has said that each runs alone, so this is a plain failure.
                Some((side, reason)) if self.harness.is_some() => {
                    let why =
                        format!("on the {side}, {} run alone {reason}", name_of(&batch.members[0]));
                    return Err(self.give_up(&round[side].clone().unwrap_or_default(), why));
                }
                _ => return Ok((batch, round)),
            }
        }
    }

    /// A side that lacks the batch's benchmarks gets an empty outcome, and one after a fault gets none.
    pub(super) async fn play(
        &mut self,
        batch: &Batch,
        patience: Option<Duration>,
    ) -> Result<Sides<Option<Outcome>>, SplitError> {
        // Where no reference shows which files the benchmarks open, their first round does.
        let is_first = self.programs.base.is_none() && self.programs.head.is_none();
        if self.harness.is_none() || is_first && !self.tunes {
            let tasks = Sides::from_fn(|side| {
                batch.task(side, Task { vary: Vary::Watch, ..self.whole(side) })
            });
            let round = Round { tasks, load: None, first: Side::Base, together: false };
            let round = self.driver.play_traced(&self.rules.benchmark.name, round).await?;
            self.programs = Sides::from_fn(|side| Some(round[side].as_ref()?.programs.clone()));
            return Ok(round);
        }
        let mut round = Sides::<Option<Outcome>>::default();
        for side in Side::BOTH {
            let Some(mut task) = batch.task(side, self.whole(side)) else {
                round[side] = Some(Outcome::default());
                continue;
            };
            let known = self.programs[side].clone();
            match (&known, patience) {
                (None, _) => task.vary = Vary::Watch,
                (Some(_), None) => {}
                (Some(_), Some(patience)) => task.timeout = task.timeout.min(patience),
            }
            let outcome = round[side].insert(self.driver.agent.sample(side, &task).await?);
            outcome.programs.extend(known.unwrap_or_default());
            self.programs[side] = Some(outcome.programs.clone());
            if patience.is_some_and(|patience| outcome.usage.wall > patience) {
                outcome.fault.get_or_insert(Fault::Timeout);
            }
            if outcome.fault.is_some() && patience.is_some() {
                break;
            }
        }
        Ok(round)
    }

    pub(super) fn read(
        &self,
        batch: &Batch,
        side: Side,
        round: &Sides<Option<Outcome>>,
    ) -> Result<Parsed, String> {
        sample::read_batch(self.rules, batch, side, round[side].as_ref().ok_or("did not run")?)
    }

    /// The same in the suite's mode, if the benchmark obeys a count of iterations and then fills its process.
    pub(super) async fn try_counting(
        &mut self,
        (batch, round): Tried,
    ) -> Result<Tried, SplitError> {
        let side = if batch.names(Side::Base).is_empty() { Side::Head } else { Side::Base };
        let Some(each) = self.time(&batch, side, &round).filter(|ns| *ns > 0.0) else {
            return Ok((batch, round));
        };
        let once = self.play(&Batch { iterations: Some(1), ..batch.clone() }, None).await?;
        let start = once[side]
            .as_ref()
            .map(|it| busy(it).saturating_sub(Duration::from_nanos(each as u64)));
        let Some(start) = start.filter(|start| *start <= SLOWEST_COUNTED_START) else {
            return Ok((batch, round));
        };
        let fewest = ((START_FACTOR * start).max(batch.length).as_nanos() as f64 / each).ceil();
        // On a busy machine `each` may have been too long.
        for iterations in [fewest, 3.0 * fewest, 9.0 * fewest] {
            let mut counted = Batch { iterations: Some(iterations as u64), ..batch.clone() };
            let mut again = self.play(&counted, None).await?;
            let sides = Side::BOTH.into_iter().filter(|side| !batch.names(*side).is_empty());
            let timed = sides.map(|side| {
                let (each, outcome) = (self.time(&counted, side, &again)?, again[side].as_ref()?);
                let timed = Duration::from_nanos((iterations * each) as u64);
                // Else it has not run so often.
                (timed <= outcome.usage.wall.mul_f64(1.1))
                    .then(|| timed.div_duration_f64(busy(outcome)))
            });
            let Some(shares) = timed.collect::<Option<Vec<_>>>() else { break };
            if shares.iter().any(|share| *share < COUNTED_SHARE) {
                continue;
            }
            counted.mode = self.mode;
            if self.mode == Mode::Instructions {
                again = self.play(&counted, None).await?;
            }
            if Side::BOTH.into_iter().all(|side| self.read(&counted, side, &again).is_ok()) {
                return Ok((counted, again));
            }
            break;
        }
        Ok((batch, round))
    }

    /// The nanoseconds of one iteration, in a batch of one.
    fn time(&self, batch: &Batch, side: Side, round: &Sides<Option<Outcome>>) -> Option<f64> {
        let readings = self.read(batch, side, round).ok()?.readings;
        Some(readings.iter().find(|it| it.metric == "time")?.value)
    }
}

/// The benchmarks that took more than `factor` times as long in `one` as in `other`.
fn slower(one: &Parsed, other: &Parsed, factor: f64) -> Vec<String> {
    let times = |parsed: &Parsed| -> HashMap<String, f64> {
        parsed
            .readings
            .iter()
            .filter(|it| it.metric == "time")
            .map(|it| (it.benchmark.clone(), it.value))
            .collect()
    };
    let other = times(other);
    let slower = times(one)
        .into_iter()
        .filter(|(name, time)| other.get(name).is_some_and(|it| *time > factor * it));
    slower.map(|(name, _)| name).collect()
}

/// How long a process took, less any wait for a core.
fn busy(outcome: &Outcome) -> Duration {
    outcome.usage.cpu.min(outcome.usage.wall)
}
