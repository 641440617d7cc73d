//! The third stage: keeping only the shortcuts that give what the suite's own command gives.

mod agree;
mod count;
mod identical;
mod slices;

pub use self::identical::are_identical;
use super::batch::{Batch, Member, Outcomes, Tried, name_of};
use super::batch_runner::{BatchRunner, SplitError};
use super::context::Context;
use super::discover::{Batches, Split};
use super::failure::Interruption;
use super::note::{Note, Remark, Unsplit};
use super::pass::Pass;
use super::reference::Reference;
use super::trace::Tracer;
use super::waits::Waits;
use crate::model::{Mode, Side, Sides};

pub struct Checked<'a> {
    pub pass: Pass<'a>,
    /// For each of the pass's benchmarks. One that runs whole has none.
    pub batches: Vec<Option<Vec<Tried>>>,
    pub tracer: Tracer<'a>,
    pub notes: Vec<Note>,
}

pub async fn check<'a>(
    context: &mut Context<'_>,
    batches: Batches<'a>,
) -> Result<Checked<'a>, Interruption> {
    let Batches { pass, splits, tracer, notes } = batches;
    let mut checked = Checked { pass, batches: Vec::new(), tracer, notes };
    for (rules, split) in pass.benchmarks().zip(splits) {
        let Some(Split { tried, given_up, references, start_limit }) = split else {
            checked.batches.push(None);
            continue;
        };
        let mut runner = BatchRunner::new(context, &mut checked.tracer, rules, start_limit, true);
        let (batches, notes) = match check_split(&mut runner, tried, references, pass).await {
            Ok((batches, notes)) => (Some([batches, given_up].concat()), notes),
            Err(error) => (None, Vec::from_iter(error.into_note(rules)?)),
        };
        checked.batches.push(batches);
        checked.notes.extend(notes);
    }
    Ok(checked)
}

async fn check_split(
    runner: &mut BatchRunner<'_, '_, '_>,
    tried: Vec<Tried>,
    references: Option<Vec<Reference>>,
    pass: Pass<'_>,
) -> Result<(Vec<Tried>, Vec<Note>), SplitError> {
    let (mut kept, mut lengthened, mut disagreeing) = (Vec::new(), Vec::new(), Vec::new());
    let (mut undecided, wants_check) = (Vec::new(), references.is_some());
    let mut references = references.unwrap_or_default();
    for tried in tried {
        runner.context.show(&runner.rules.benchmark.name, "checking");
        let batch = tried.0.clone();
        runner.recall_programs(&tried.1);
        let (parts, odd) = match sound_parts(runner, tried, &mut references, pass).await {
            // A shortcut that is in doubt is not taken.
            Err(SplitError::NoTime) => {
                undecided.push((batch, Outcomes::default()));
                continue;
            }
            found => found?,
        };
        disagreeing.extend(odd);
        for part in parts {
            if part.0.length > batch.length && part.0.waits != Waits::Kept {
                lengthened.extend(part.0.members.clone());
            }
            kept.push(part);
        }
    }
    let notes = [
        Note::about(disagreeing.iter().map(name_of), Remark::NeedsPlainCommand),
        Note::about(lengthened.iter().map(name_of), Remark::Lengthened),
        Note::about(names_in(&kept, |batch| batch.waits == Waits::Kept), Remark::KeptWaits),
    ];
    if !disagreeing.is_empty() {
        runner.programs = Sides::default();
        let plain = runner.plain(disagreeing);
        match runner.play(&plain, None).await {
            Err(SplitError::NoTime) => undecided.push((plain, Outcomes::default())),
            first => kept.push((plain, first?)),
        }
    }
    let is_silent = |(batch, first): &Tried| {
        let is_empty =
            |side| runner.read(batch, side, first).is_ok_and(|sample| sample.names().is_empty());
        Side::BOTH.into_iter().all(is_empty)
    };
    if !kept.is_empty() && kept.iter().all(is_silent) {
        return Err(SplitError::Whole(Unsplit::SilentAlone));
    }
    let unchecked = unchecked(runner, &kept, &references).filter(|_| wants_check);
    let notes = notes.into_iter().chain([unchecked, on_one_core(runner, &kept)]);
    kept.append(&mut undecided);
    Ok((kept, notes.flatten().collect()))
}

/// The batch in parts that give what the references give, and the benchmarks for which none does.
async fn sound_parts(
    runner: &mut BatchRunner<'_, '_, '_>,
    tried: Tried,
    references: &mut [Reference],
    pass: Pass<'_>,
) -> Result<(Vec<Tried>, Vec<Member>), SplitError> {
    let (parts, mut disagreeing) = agree::agreeing(runner, tried, references).await?;
    let mut sound = Vec::new();
    for part in parts {
        let long = match slices::is_in_doubt(runner, &part, references) {
            true => slices::misjudged(runner, &part).await?,
            false => Batch::default(),
        };
        if long.members.is_empty() {
            sound.push(part);
            continue;
        }
        let mut rest = part.0;
        rest.members.retain(|member| !long.members.contains(member));
        // Apart, either may lack what the other left behind.
        for batch in [rest, long].into_iter().filter(|batch| !batch.members.is_empty()) {
            let first = runner.play(&batch, None).await?;
            let (parts, odd) = agree::agreeing(runner, (batch, first), references).await?;
            sound.extend(parts);
            disagreeing.extend(odd);
        }
    }
    let mode = pass.mode_of(runner.harness);
    for part in sound.iter_mut().filter(|_| mode != Mode::Paired) {
        *part = count::try_counting(runner, part.clone(), mode).await?;
    }
    Ok((sound, disagreeing))
}

/// For the benchmarks that gave a result, but that no reference reached in time.
fn unchecked(
    runner: &BatchRunner<'_, '_, '_>,
    kept: &[Tried],
    references: &[Reference],
) -> Option<Note> {
    let is_covered = |member: &Member| references.iter().any(|reference| reference.covers(member));
    let mut names = Vec::new();
    for (batch, first) in kept {
        let head = runner.read(batch, Side::Head, first).unwrap_or_default();
        let uncovered = batch.members.iter().filter(|member| !is_covered(member)).map(name_of);
        names.extend(uncovered.filter(|name| head.names().contains(name)));
    }
    Note::about(names, Remark::Unchecked)
}

fn on_one_core(runner: &BatchRunner<'_, '_, '_>, kept: &[Tried]) -> Option<Note> {
    Note::about(names_in(kept, |batch| batch.one_core), Remark::OneCore(runner.harness?.cores?))
}

fn names_in(kept: &[Tried], is_meant: fn(&Batch) -> bool) -> impl Iterator<Item = &str> {
    let batches = kept.iter().map(|(batch, _)| batch).filter(move |batch| is_meant(batch));
    batches.flat_map(|batch| &batch.members).map(name_of)
}
