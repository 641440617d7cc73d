//! On a busy machine: making sure that short samples hide no large change, as in the use of several cores.
//!
//! Long samples are too noisy there to be compared with short ones side by side. But the wait stretches
//! both sides alike, so the two ways must show about the same change.

use std::collections::HashMap;

use crate::formats::{Parsed, Steadied};
use crate::measure::batch::{Batch, Member, Tried, name_of};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::budget::Work;
use crate::measure::reference::{Reference, USUAL_LENGTH};
use crate::measure::waits::Waits;
use crate::model::{Sides, is_speed};
use crate::stats::median;

/// The two changes may differ by this factor.
const NOISE: f64 = 1.3;
/// Rounds of long samples: for all, and at most while they disagree.
const ROUNDS: (usize, usize) = (3, 7);

/// Whether the references could not vouch for the batch. CPU time is compared with them even on a busy machine.
pub fn is_in_doubt(
    runner: &BatchRunner<'_, '_, '_>,
    (batch, first): &Tried,
    references: &[Reference],
) -> bool {
    let steadied = runner.read_round(batch, first).head.steadied;
    let is_sliced = batch.waits == Waits::Avoided && steadied.is_some_and(Steadied::is_slice);
    let is_short = batch.length < USUAL_LENGTH && runner.sets_length(batch);
    let is_vague = references.iter().any(|reference| reference.was_stretched);
    let is_checked = !references.is_empty() && steadied != Some(Steadied::CpuTime);
    is_checked && (is_sliced || is_vague && (is_short || batch.one_core))
}

/// The batch's benchmarks whose long samples show another change, in a batch that takes those.
/// None if the budget has no time to find out.
pub async fn misjudged(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, first): &Tried,
) -> Result<Option<Batch>, SplitError> {
    let round = runner.read_round(batch, first);
    let length = batch.length.max(USUAL_LENGTH);
    let mut long = Batch { length, one_core: false, waits: Waits::Kept, ..batch.clone() };
    long.members.retain(|member| change(member, &round).is_some());
    let mut changes = HashMap::<String, Vec<f64>>::new();
    for rounds in 1..=ROUNDS.1 {
        if long.members.is_empty() {
            break;
        } else if runner.context.budget.left_for(Work::Slices).is_zero() {
            return Ok((rounds > ROUNDS.0).then_some(long));
        }
        let outcomes = runner.play(&long, None).await?;
        let short = Batch { members: long.members.clone(), ..batch.clone() };
        let again = runner.play(&short, None).await?;
        let both = [runner.read_round(&long, &outcomes), runner.read_round(&short, &again)];
        long.members.retain(|member| {
            let seen = changes.entry(name_of(member).to_owned()).or_default();
            let [long, short] = both.each_ref().map(|round| change(member, round));
            seen.extend(long.zip(short).map(|(long, short)| long - short));
            rounds < ROUNDS.0 || !seen.is_empty() && median(seen).abs() > NOISE.ln()
        });
    }
    Ok(Some(long))
}

/// The logarithm of the head's first speed over the base's.
fn change(member: &Member, round: &Sides<Parsed>) -> Option<f64> {
    let speeds = Sides::from_fn(|side| {
        let mut speeds = round[side].readings.iter().filter(|reading| is_speed(&reading.unit));
        speeds.find(|reading| member[side].as_ref() == Some(&reading.benchmark))
    });
    Some((speeds.head?.value / speeds.base?.value).ln()).filter(|change| change.is_finite())
}
