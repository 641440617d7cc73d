//! Finding by trial how large each batch should be, and how long its samples.

use std::collections::HashMap;
use std::time::Duration;

use crate::formats::Parsed;
use crate::measure::batch::{Batch, Outcomes, Tried, name_of};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::failure::Reason;
use crate::measure::note::Unsplit;
use crate::measure::pass::Pass;
use crate::model::{Mode, Side};
use crate::rig::Outcome;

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

/// How many benchmarks share a process, and for how long each is timed, so that starting the
/// harness takes no more than about half of a sample. Also the way that works for the first of them.
pub async fn size(
    runner: &mut BatchRunner<'_, '_, '_>,
    all: &Batch,
    pass: Pass<'_>,
) -> Result<(usize, Duration, usize), SplitError> {
    if runner.harness.is_none() || pass.mode_of(runner.harness) != Mode::Paired {
        return Ok((1, SHORTEST, 0));
    }
    let first = |count: usize| Batch { members: all.members[..count].to_vec(), ..all.clone() };
    let wall = |outcomes: &Outcomes| {
        outcomes
            .head
            .iter()
            .chain(&outcomes.base)
            .map(|outcome| outcome.usage.wall)
            .min()
            .unwrap_or_default()
    };
    let few = all.members.len().min(4);
    let (one, outcomes) = find_way(runner, first(1)).await?;
    let (alone, mut each) = (wall(&outcomes), SHORTEST);
    if few > 1 && runner.start_limit.min(alone) > 3 * each {
        let together = wall(&runner.play(&Batch { way: one.way, ..first(few) }, None).await?);
        each = each.max(together.saturating_sub(alone) / (few - 1) as u32);
    }
    let start = alone.saturating_sub(each).min(runner.start_limit);
    let size = (start.div_duration_f64(each) as usize).clamp(1, MAX_BATCH);
    // Of equal sizes.
    let size = all.members.len().div_ceil(all.members.len().div_ceil(size));
    Ok((size, (start / (2 * size as u32)).clamp(SHORTEST, LONGEST), one.way))
}

/// Lengthens the batch's samples until its benchmarks are warm.
pub async fn tune(
    runner: &mut BatchRunner<'_, '_, '_>,
    batch: Batch,
    pass: Pass<'_>,
) -> Result<Tried, SplitError> {
    runner.context.show(&runner.rules.benchmark.name, name_of(&batch.members[0]));
    let (mut batch, mut outcomes) = find_way(runner, batch).await?;
    let is_unset = |name: &str| {
        let mut invocations = batch.invocations.base.iter().chain(&batch.invocations.head);
        invocations.all(|invocation| !invocation.env.contains_key(name))
    };
    if pass.repays_tuning()
        && runner.harness.and_then(|harness| harness.cores).is_some_and(is_unset)
    {
        (batch, outcomes) = try_one_core(runner, batch, outcomes).await?;
    }
    while pass.repays_tuning() && batch.length < LONGEST && runner.sets_length(&batch) {
        let longer = Batch { length: 4 * batch.length, ..batch.clone() };
        let again = runner.play(&longer, None).await?;
        let cold = |side, factor| {
            Some(slower(
                &runner.read(&batch, side, &outcomes).ok()?,
                &runner.read(&longer, side, &again).ok()?,
                factor,
            ))
        };
        let [base, head] = Side::BOTH.map(|side| cold(side, COLD).unwrap_or_default());
        let is_very_cold = |side| cold(side, VERY_COLD).is_some_and(|names| !names.is_empty());
        if !base.iter().any(|name| head.contains(name)) && !Side::BOTH.into_iter().any(is_very_cold)
        {
            break;
        }
        (batch, outcomes) = (longer, again);
    }
    Ok((batch, outcomes))
}

/// Keeps the batch to one core if, on both sides, it uses no second core and takes the same time without one.
async fn try_one_core(
    runner: &mut BatchRunner<'_, '_, '_>,
    batch: Batch,
    outcomes: Outcomes,
) -> Result<Tried, SplitError> {
    let is_serial = |outcome: &Outcome| outcome.usage.cpu <= outcome.usage.wall.mul_f64(MANY_CORES);
    if !outcomes.base.iter().chain(&outcomes.head).all(is_serial) {
        return Ok((batch, outcomes));
    }
    let alone = Batch { one_core: true, ..batch.clone() };
    let again = runner.play(&alone, None).await?;
    let is_alike =
        |side| match (runner.read(&batch, side, &outcomes), runner.read(&alone, side, &again)) {
            (Ok(many), Ok(one)) => {
                many.names() == one.names()
                    && slower(&many, &one, MANY_CORES).is_empty()
                    && slower(&one, &many, MANY_CORES).is_empty()
            }
            _ => false,
        };
    Ok(if Side::BOTH.into_iter().all(is_alike) { (alone, again) } else { (batch, outcomes) })
}

/// Some harnesses have several ways to shorten a benchmark. This finds the first that works.
async fn find_way(
    runner: &mut BatchRunner<'_, '_, '_>,
    mut batch: Batch,
) -> Result<Tried, SplitError> {
    let ways = runner.harness.map_or(1, |harness| harness.ways);
    // A name that a run has printed must be printed again. A list may name one that is skipped.
    let must_appear = runner.harness.is_some_and(|harness| harness.names.is_none());
    loop {
        let is_last = batch.way + 1 == ways;
        let expected = 2 * (runner.start_limit + batch.length * batch.members.len() as u32);
        let patience = (!is_last && runner.sets_length(&batch)).then_some(expected + PATIENCE);
        let outcomes = runner.play(&batch, patience).await?;
        let problem =
            Side::BOTH.into_iter().find_map(|side| match runner.read(&batch, side, &outcomes) {
                Ok(parsed) if !must_appear || parsed.names().len() == batch.names(side).len() => {
                    None
                }
                Ok(_) => Some((side, Reason::NoResult)),
                Err(reason) => Some((side, reason)),
            });
        match problem {
            Some(_) if !is_last => batch.way += 1,
            // With its own `list`, the suite has said that each runs alone, so this is a plain failure.
            Some((side, reason)) if runner.harness.is_some() => {
                let why = Unsplit::FailedAlone {
                    side,
                    name: name_of(&batch.members[0]).to_owned(),
                    reason,
                };
                let outcome = outcomes[side].clone().unwrap_or_default();
                return Err(SplitError::after(&outcome, why, runner.context));
            }
            _ => return Ok((batch, outcomes)),
        }
    }
}

/// The benchmarks that took more than `factor` times as long in `one` as in `other`.
fn slower(one: &Parsed, other: &Parsed, factor: f64) -> Vec<String> {
    let times = |parsed: &Parsed| -> HashMap<String, f64> {
        parsed
            .readings
            .iter()
            .filter(|reading| reading.metric == "time")
            .map(|reading| (reading.benchmark.clone(), reading.value))
            .collect()
    };
    let other = times(other);
    let slower = times(one)
        .into_iter()
        .filter(|(name, time)| other.get(name).is_some_and(|other| *time > factor * other));
    slower.map(|(name, _)| name).collect()
}
