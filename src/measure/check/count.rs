//! Running a harness's benchmark a fixed number of times, so that its whole process can be measured.

use std::time::Duration;

use crate::measure::batch::{Batch, Outcomes, Tried};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::model::{Mode, Side};
use crate::rig::Outcome;

/// A process that is measured whole runs its benchmark for this many times as long as it takes to start.
const START_FACTOR: u32 = 10;
const SLOWEST_COUNTED_START: Duration = Duration::from_millis(200);
/// How much of such a process the benchmark must account for.
const COUNTED_SHARE: f64 = 0.75;

/// The batch in `mode`, if its benchmark obeys a count of iterations and then takes most of the process's
/// time. Otherwise the batch as it was.
pub async fn try_counting(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, outcomes): Tried,
    mode: Mode,
) -> Result<Tried, SplitError> {
    let side = if batch.names(Side::Base).is_empty() { Side::Head } else { Side::Base };
    let Some(each) = time(runner, &batch, side, &outcomes).filter(|ns| *ns > 0.0) else {
        return Ok((batch, outcomes));
    };
    let once = runner.play(&Batch { iterations: Some(1), ..batch.clone() }, None).await?;
    let start = once[side]
        .as_ref()
        .map(|outcome| busy(outcome).saturating_sub(Duration::from_nanos(each as u64)));
    let Some(start) = start.filter(|start| *start <= SLOWEST_COUNTED_START) else {
        return Ok((batch, outcomes));
    };
    let fewest = ((START_FACTOR * start).max(batch.length).as_nanos() as f64 / each).ceil();
    // On a busy machine `each` may have been too long.
    for iterations in [fewest, 3.0 * fewest, 9.0 * fewest] {
        let mut counted = Batch { iterations: Some(iterations as u64), ..batch.clone() };
        let mut again = runner.play(&counted, None).await?;
        let sides = Side::BOTH.into_iter().filter(|side| !batch.names(*side).is_empty());
        let timed = sides.map(|side| {
            let (each, outcome) = (time(runner, &counted, side, &again)?, again[side].as_ref()?);
            let timed = Duration::from_nanos((iterations * each) as u64);
            // If the process ended sooner than this, the harness has ignored the count.
            (timed <= outcome.usage.wall.mul_f64(1.1))
                .then(|| timed.div_duration_f64(busy(outcome)))
        });
        let Some(shares) = timed.collect::<Option<Vec<_>>>() else { break };
        if shares.iter().any(|share| *share < COUNTED_SHARE) {
            continue;
        }
        counted.mode = mode;
        if mode == Mode::Instructions {
            again = runner.play(&counted, None).await?;
        }
        if Side::BOTH.into_iter().all(|side| runner.read(&counted, side, &again).is_ok()) {
            return Ok((counted, again));
        }
        break;
    }
    Ok((batch, outcomes))
}

/// The nanoseconds of one iteration, in a batch of one.
fn time(
    runner: &BatchRunner<'_, '_, '_>,
    batch: &Batch,
    side: Side,
    outcomes: &Outcomes,
) -> Option<f64> {
    let readings = runner.read(batch, side, outcomes).ok()?.readings;
    Some(readings.iter().find(|reading| reading.metric == "time")?.value)
}
/// How long a process took, less any wait for a core.
fn busy(outcome: &Outcome) -> Duration {
    outcome.usage.cpu.min(outcome.usage.wall)
}
