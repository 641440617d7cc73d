//! The shortcuts that only make a batch's samples steadier: one core, and slices on a busy machine.

use crate::measure::batch::{Batch, Outcomes, Tried};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::figures::Figures;
use crate::measure::pass::Pass;
use crate::measure::waits::Waits;
use crate::model::Side;
use crate::rig::Outcome;

/// A benchmark uses several cores if its CPU time, or its time without them, differs by this factor.
const MANY_CORES: f64 = 1.5;
/// One sample on several cores is noisy, so a difference must show in so many.
const CORE_TRIES: usize = 3;

pub async fn lower_noise(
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
