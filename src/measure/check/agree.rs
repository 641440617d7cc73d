//! Comparing a batch with the references, and dropping its shortcuts one by one until it agrees.

use crate::measure::batch::{Batch, Tried};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::figures::Figures;
use crate::measure::reference::{Reference, USUAL_LENGTH};
use crate::model::Side;

/// Speeds that differ by less may only be warmer, or less disturbed.
const CLEARLY_DIFFERENT: f64 = 1.25;
/// How often a command is run before its disagreement is believed.
const TRIES: usize = 3;

/// The batch with as many of its shortcuts as agree with the references. None if it disagrees even without them.
pub async fn agreeing(
    runner: &mut BatchRunner<'_, '_, '_>,
    tried: Tried,
    references: &mut [Reference],
) -> Result<Option<Tried>, SplitError> {
    // Noise is the likeliest cause, and the batch is cheaper to run again than a reference.
    let figures = sample_until_agreed(runner, &tried, references, TRIES).await?;
    if repeat_until_agreed(runner, &tried.0, &figures, references).await? {
        return Ok(Some(tried));
    }
    let every_core = Batch { one_core: false, ..tried.0.clone() };
    let longer = Batch { length: USUAL_LENGTH, ..every_core.clone() };
    let is_longer = tried.0.length < USUAL_LENGTH && runner.sets_length(&longer);
    let plainer = [tried.0.one_core.then_some(every_core), is_longer.then_some(longer)];
    for batch in plainer.into_iter().flatten() {
        let first = runner.play(&batch, None).await?;
        let tried = (batch, first);
        let figures = sample_until_agreed(runner, &tried, references, 2).await?;
        if contradicting(references, &tried.0, &figures).is_none() {
            return Ok(Some(tried));
        }
    }
    Ok(None)
}

/// The place of the first reference that the batch's `figures` disagree with.
fn contradicting(references: &[Reference], batch: &Batch, figures: &Figures) -> Option<usize> {
    references.iter().position(|reference| {
        let mut unlike = reference.figures.unlike(figures, CLEARLY_DIFFERENT);
        unlike.any(|(side, name)| batch.names(side).contains(&name))
    })
}

/// The figures of at `most` so many rounds, of which the batch has had the first.
async fn sample_until_agreed(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, first): &Tried,
    references: &[Reference],
    most: usize,
) -> Result<Figures, SplitError> {
    let (mut figures, mut outcomes) = (Figures::default(), first.clone());
    for rounds in 1.. {
        for side in Side::BOTH {
            figures.add(side, &runner.read(batch, side, &outcomes).unwrap_or_default());
        }
        if rounds == most || contradicting(references, batch, &figures).is_none() {
            break;
        }
        outcomes = runner.play(batch, None).await?;
    }
    Ok(figures)
}

async fn repeat_until_agreed(
    runner: &mut BatchRunner<'_, '_, '_>,
    batch: &Batch,
    figures: &Figures,
    references: &mut [Reference],
) -> Result<bool, SplitError> {
    while let Some(place) = contradicting(references, batch, figures) {
        let reference = &mut references[place];
        if reference.runs >= TRIES || !reference.has_time_to_repeat(runner) {
            return Ok(false);
        }
        reference.repeat(runner).await?;
    }
    Ok(true)
}
