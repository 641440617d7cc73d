//! Comparing a batch with the references, and dropping its shortcuts one by one until it agrees.

use crate::measure::batch::{Batch, Member, Outcomes, Tried};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::figures::Figures;
use crate::measure::reference::{Reference, USUAL_LENGTH};
use crate::model::Side;

/// How often a command is run before its disagreement is believed.
const TRIES: usize = 3;
/// If so many benchmarks disagree with a reference that has run only once, it was probably disturbed.
const MANY: usize = 4;

/// What has become of a batch's benchmarks.
#[derive(Default)]
pub struct Parts {
    /// In parts, each with as many of its shortcuts as agree with the references.
    pub sound: Vec<Tried>,
    /// They disagree even without any.
    pub disagreeing: Vec<Member>,
    /// The time ran out while they still disagreed.
    pub undecided: Vec<Member>,
    /// They are among the `sound` ones, but there was no time to check their slices.
    pub unchecked: Vec<Member>,
}

impl Parts {
    pub fn add(&mut self, other: Parts) {
        self.sound.extend(other.sound);
        self.disagreeing.extend(other.disagreeing);
        self.undecided.extend(other.undecided);
        self.unchecked.extend(other.unchecked);
    }
}

pub async fn agreeing(
    runner: &mut BatchRunner<'_, '_, '_>,
    (batch, first): Tried,
    references: &mut [Reference],
) -> Result<Parts, SplitError> {
    let (mut found, mut open) = (Parts::default(), vec![(batch.clone(), Some(first))]);
    while let Some((part, first)) = open.pop() {
        let members = part.members.clone();
        match step(runner, &batch, part, first, references, &mut found).await {
            Err(SplitError::NoTime) => found.undecided.extend(members),
            next => open.extend(next?.into_iter().map(|part| (part, None))),
        }
    }
    match rejoin(runner, batch, &mut found.sound, references).await {
        Ok(()) | Err(SplitError::NoTime) => Ok(found),
        Err(error) => Err(error),
    }
}

/// Adds this `part` of the `whole` to what is `found`, or gives what to try in its place, the first last.
async fn step(
    runner: &mut BatchRunner<'_, '_, '_>,
    whole: &Batch,
    part: Batch,
    first: Option<Outcomes>,
    references: &mut [Reference],
    found: &mut Parts,
) -> Result<Vec<Batch>, SplitError> {
    let first = match first {
        Some(first) => first,
        None => runner.play(&part, None).await?,
    };
    let tried = (part, first);
    let figures = sample_until_agreed(runner, &tried, references).await?;
    let part = &tried.0;
    for reference in references.iter_mut().filter(|reference| reference.runs == 1) {
        let is_odd = |member: &&Member| contradicts(reference, member, &figures);
        if part.members.iter().filter(is_odd).count() >= MANY
            && reference.has_time_to_repeat(runner)
        {
            reference.repeat(runner).await?;
        }
    }
    let (odd, rest): (Vec<_>, Vec<_>) = (part.members.iter().cloned())
        .partition(|member| contradicting(references, member, &figures).is_some());
    if odd.is_empty() {
        found.sound.push(tried);
    } else if !rest.is_empty() {
        // The rest are tried again too, as they may have needed the others' company.
        return Ok(vec![part.with(odd), part.with(rest)]);
    } else if let Some(plainer) = plainer(runner, part) {
        return Ok(vec![plainer]);
    } else if let Some(place) = contradicting(references, &odd[0], &figures)
        && references[place].runs < TRIES
        && references[place].has_time_to_repeat(runner)
    {
        // Last, as it takes longest. If the reference was disturbed, the shortcuts may hold after all.
        references[place].repeat(runner).await?;
        return Ok(vec![whole.with(odd)]);
    } else {
        found.disagreeing.extend(odd);
    }
    Ok(Vec::new())
}

/// Parts that kept every shortcut were probably parted by noise, and each would pay for its own process.
async fn rejoin(
    runner: &mut BatchRunner<'_, '_, '_>,
    mut whole: Batch,
    parts: &mut Vec<Tried>,
    references: &[Reference],
) -> Result<(), SplitError> {
    let shortcuts = (whole.length, whole.one_core);
    let is_alike = |(part, _): &&Tried| (part.length, part.one_core) == shortcuts;
    let alike = Vec::from_iter(parts.iter().filter(is_alike));
    if alike.len() < 2 {
        return Ok(());
    }
    whole.members.retain(|member| alike.iter().any(|(part, _)| part.members.contains(member)));
    let first = runner.play(&whole, None).await?;
    let whole = (whole, first);
    let figures = sample_until_agreed(runner, &whole, references).await?;
    if whole.0.members.iter().all(|member| contradicting(references, member, &figures).is_none()) {
        parts.retain(|part| !is_alike(&part));
        parts.insert(0, whole);
    }
    Ok(())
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
    references.iter().position(|reference| contradicts(reference, member, figures))
}

fn contradicts(reference: &Reference, member: &Member, figures: &Figures) -> bool {
    Side::BOTH.into_iter().any(|side| {
        let is_unlike =
            |name| reference.figures.is_unlike(figures, side, name, reference.tolerance);
        member[side].as_deref().is_some_and(is_unlike)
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
