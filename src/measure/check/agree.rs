//! Comparing a batch with the references, and dropping its shortcuts one by one until it agrees.

use crate::measure::batch::{Batch, Member, Tried};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::figures::Figures;
use crate::measure::reference::{Reference, USUAL_LENGTH};
use crate::model::Side;

/// Speeds that differ by less may only be warmer, or less disturbed.
const CLEARLY_DIFFERENT: f64 = 1.25;
/// How often a command is run before its disagreement is believed.
const TRIES: usize = 3;

/// The batch in parts, each with as many of its shortcuts as agree with the references. Also the
/// benchmarks that disagree even without them.
pub async fn agreeing(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, first): Tried,
    references: &mut [Reference],
) -> Result<(Vec<Tried>, Vec<Member>), SplitError> {
    let (mut kept, mut disagreeing) = (Vec::new(), Vec::new());
    let mut open = vec![(batch.clone(), Some(first))];
    while let Some((part, first)) = open.pop() {
        let first = match first {
            Some(first) => first,
            None => runner.play(&part, None).await?,
        };
        let tried = (part, first);
        let figures = sample_until_agreed(runner, &tried, references).await?;
        let part = &tried.0;
        let (odd, rest): (Vec<_>, Vec<_>) = (part.members.iter().cloned())
            .partition(|member| contradicting(references, member, &figures).is_some());
        if odd.is_empty() {
            kept.push(tried);
        } else if !rest.is_empty() {
            // The rest are tried again too, as they may have needed the others' company.
            open.extend([odd, rest].map(|members| (Batch { members, ..part.clone() }, None)));
        } else if let Some(plainer) = plainer(runner, part) {
            open.push((plainer, None));
        } else if let Some(place) = contradicting(references, &odd[0], &figures)
            && references[place].runs < TRIES
            && references[place].has_time_to_repeat(runner)
        {
            // Last, as it takes longest. If the reference was disturbed, the shortcuts may hold after all.
            references[place].repeat(runner).await?;
            open.push((Batch { members: odd, ..batch.clone() }, None));
        } else {
            disagreeing.extend(odd);
        }
    }
    Ok((rejoined(runner, batch, kept, references).await?, disagreeing))
}

/// Parts that kept every shortcut were probably parted by noise, and each would pay for its own process.
async fn rejoined(
    runner: &mut BatchRunner<'_, '_, '_>,
    mut whole: Batch,
    mut parts: Vec<Tried>,
    references: &[Reference],
) -> Result<Vec<Tried>, SplitError> {
    let shortcuts = (whole.length, whole.one_core);
    let is_alike = |(part, _): &&Tried| (part.length, part.one_core) == shortcuts;
    let alike = Vec::from_iter(parts.iter().filter(is_alike));
    if alike.len() < 2 {
        return Ok(parts);
    }
    whole.members.retain(|member| alike.iter().any(|(part, _)| part.members.contains(member)));
    let first = runner.play(&whole, None).await?;
    let whole = (whole, first);
    let figures = sample_until_agreed(runner, &whole, references).await?;
    if whole.0.members.iter().all(|member| contradicting(references, member, &figures).is_none()) {
        parts.retain(|part| !is_alike(&part));
        parts.insert(0, whole);
    }
    Ok(parts)
}

/// With one shortcut less, or samples four times as long.
fn plainer(runner: &BatchRunner<'_, '_, '_>, batch: &Batch) -> Option<Batch> {
    if batch.one_core {
        return Some(Batch { one_core: false, ..batch.clone() });
    }
    let longer = Batch { length: USUAL_LENGTH.min(4 * batch.length), ..batch.clone() };
    (batch.length < USUAL_LENGTH && runner.sets_length(&longer)).then_some(longer)
}

/// The place of the first reference that disagrees with the `figures` of this member.
fn contradicting(references: &[Reference], member: &Member, figures: &Figures) -> Option<usize> {
    references.iter().position(|reference| {
        Side::BOTH.into_iter().any(|side| {
            let is_unlike =
                |name| reference.figures.is_unlike(figures, side, name, CLEARLY_DIFFERENT);
            member[side].as_deref().is_some_and(is_unlike)
        })
    })
}

/// Noise is the likeliest cause of a disagreement, so the batch gets further rounds while there is one.
async fn sample_until_agreed(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, first): &Tried,
    references: &[Reference],
) -> Result<Figures, SplitError> {
    let (mut figures, mut outcomes) = (Figures::default(), first.clone());
    for rounds in 1.. {
        let (round, stretches) = runner.read_stretched(batch, &outcomes);
        for side in Side::BOTH {
            figures.add_stretched(side, &round[side], stretches[side]);
        }
        let agrees = |member| contradicting(references, member, &figures).is_none();
        if rounds == TRIES || batch.members.iter().all(agrees) {
            break;
        }
        outcomes = runner.play(batch, None).await?;
    }
    Ok(figures)
}
