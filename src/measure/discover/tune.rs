//! Finding by trial how large each batch should be, and how long its samples.

use std::time::Duration;

use crate::measure::batch::{Batch, Outcomes, Tried, name_of};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::failure::Reason;
use crate::measure::figures::Figures;
use crate::measure::note::Unsplit;
use crate::measure::pass::Pass;
use crate::measure::waits::Waits;
use crate::model::{Mode, Side};
use crate::rig::Outcome;

/// Many short samples beat a few long ones, since each has its own layout and its own memory.
pub const SHORTEST: Duration = Duration::from_millis(3);
const LONGEST: Duration = Duration::from_millis(640);
/// What a sample may take beyond its length and the harness's start, before another way is tried.
const PATIENCE: Duration = Duration::from_millis(250);
/// A benchmark uses several cores if its CPU time, or its time without them, differs by this factor.
const MANY_CORES: f64 = 1.5;
/// One sample on several cores is noisy, so a difference must show in so many.
const CORE_TRIES: usize = 3;
const MAX_BATCH: usize = 128;
/// A batch's benchmarks together take about this many times as long as starting their process.
const WORK_PER_START: f64 = 4.0;
/// What it takes to copy a program and to talk to the agent, for each sample.
const OWN_START: Duration = Duration::from_millis(3);

/// How many benchmarks share a process, and the first of them as a pattern for all batches.
pub async fn size(
    runner: &mut BatchRunner<'_, '_, '_>,
    all: &Batch,
    pass: Pass<'_>,
) -> Result<(usize, Batch), SplitError> {
    let first = |count: usize| all.members[..count].to_vec();
    let one = Batch { members: first(1), ..all.clone() };
    if runner.harness.is_none() || pass.mode_of(runner.harness) != Mode::Paired {
        return Ok((1, one));
    }
    let time = |outcomes: &Outcomes| {
        let usages = outcomes.head.iter().chain(&outcomes.base).map(|outcome| outcome.usage);
        usages.map(|usage| usage.wall.saturating_sub(usage.waited)).min().unwrap_or_default()
    };
    let few = all.members.len().min(4);
    let (one, outcomes) = find_way(runner, one, usize::MAX).await?.expect("no way is ruled out");
    let (alone, mut each) = (time(&outcomes), SHORTEST);
    if few > 1 {
        let several = Batch { members: first(few), ..one.clone() };
        let together = time(&runner.play(&several, patience(runner, &several)).await?);
        each = each.max(together.saturating_sub(alone) / (few - 1) as u32);
    }
    let start = alone.saturating_sub(each).min(runner.start_limit) + OWN_START;
    let size = ((WORK_PER_START * start.div_duration_f64(each)) as usize).clamp(1, MAX_BATCH);
    // Of equal sizes.
    let size = all.members.len().div_ceil(all.members.len().div_ceil(size));
    Ok((size, Batch { length: (start / (2 * size as u32)).clamp(SHORTEST, LONGEST), ..one }))
}

/// The batch in the quickest way that works. Where that is a later one than the `usual`, it is halved
/// until the benchmarks that need that way are alone.
pub async fn tune(
    runner: &mut BatchRunner<'_, '_, '_>,
    batch: Batch,
    usual: usize,
    pass: Pass<'_>,
) -> Result<Vec<Tried>, SplitError> {
    let (mut open, mut tuned) = (vec![batch], Vec::new());
    while let Some(batch) = open.pop() {
        runner.context.show(&runner.rules.benchmark.name, name_of(&batch.members[0]));
        let (earlier, later) = batch.members.split_at(batch.members.len() / 2);
        let last_way = if earlier.is_empty() { usize::MAX } else { usual };
        match find_way(runner, batch.clone(), last_way).await? {
            Some(tried) => tuned.push(lower_noise(runner, tried, pass).await?),
            None => open.extend(
                [later, earlier].map(|half| Batch { members: half.to_vec(), ..batch.clone() }),
            ),
        }
    }
    Ok(tuned)
}

async fn lower_noise(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, outcomes): Tried,
    pass: Pass<'_>,
) -> Result<Tried, SplitError> {
    let is_unset = |name: &str| {
        let mut invocations = batch.invocations.base.iter().chain(&batch.invocations.head);
        invocations.all(|invocation| !invocation.env.contains_key(name))
    };
    let may_limit = runner.harness.and_then(|harness| harness.cores).is_some_and(is_unset);
    if !pass.repays_tuning() || runner.harness.is_none() {
        Ok((batch, outcomes))
    } else if runner.rules.leaves_out_waits() && runner.load.is_busy {
        // Short samples cannot tell here whether a second core helps. The check of slices can.
        let sliced = Batch { waits: Waits::Avoided, one_core: may_limit, ..batch.clone() };
        let again = runner.play(&sliced, None).await?;
        let works = Side::BOTH.into_iter().all(|side| runner.read(&sliced, side, &again).is_ok());
        Ok(if works { (sliced, again) } else { (batch, outcomes) })
    } else if may_limit {
        try_one_core(runner, batch, outcomes).await
    } else {
        Ok((batch, outcomes))
    }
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
    let (mut many, mut one, mut usual) = (Figures::default(), Figures::default(), outcomes.clone());
    for tries in 1..=CORE_TRIES {
        if tries > 1 {
            usual = runner.play(&batch, None).await?;
        }
        let again = runner.play(&alone, None).await?;
        let mut works = true;
        for side in Side::BOTH {
            many.add(side, &runner.read(&batch, side, &usual).unwrap_or_default());
            let sample = runner.read(&alone, side, &again);
            works &= sample.is_ok();
            one.add(side, &sample.unwrap_or_default());
        }
        if works && !many.any_is_unlike(&one, MANY_CORES) && !one.any_is_unlike(&many, MANY_CORES) {
            return Ok((alone, again));
        }
    }
    Ok((batch, outcomes))
}

/// Some harnesses have several ways to shorten a benchmark. This finds the first that works, or gives
/// up after `last_way`.
async fn find_way(
    runner: &mut BatchRunner<'_, '_, '_>,
    mut batch: Batch,
    last_way: usize,
) -> Result<Option<Tried>, SplitError> {
    let ways = runner.harness.map_or(1, |harness| harness.ways);
    // A name that a run has printed must be printed again. A list may name one that is skipped.
    let must_appear = runner.harness.is_some_and(|harness| harness.names.is_none());
    loop {
        let is_last = batch.way + 1 == ways;
        let outcomes = runner.play(&batch, patience(runner, &batch)).await?;
        let problem =
            Side::BOTH.into_iter().find_map(|side| match runner.read(&batch, side, &outcomes) {
                Ok(parsed) if !must_appear || parsed.names().len() == batch.names(side).len() => {
                    None
                }
                Ok(_) => Some((side, Reason::NoResult)),
                Err(reason) => Some((side, reason)),
            });
        match problem {
            Some(_) if !is_last && batch.way == last_way => return Ok(None),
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
            _ => return Ok(Some((batch, outcomes))),
        }
    }
}

/// How long a side may take, if there is another way to try after that.
fn patience(runner: &BatchRunner<'_, '_, '_>, batch: &Batch) -> Option<Duration> {
    let has_another = runner.harness.is_some_and(|harness| batch.way + 1 < harness.ways);
    let expected = runner.start_limit + batch.length * batch.members.len() as u32;
    (has_another && runner.sets_length(batch)).then_some(4 * expected + PATIENCE)
}
