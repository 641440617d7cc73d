//! The third stage: keeping only the shortcuts that give what the suite's own command gives.

mod agree;
mod count;
mod identical;
mod slices;

use self::agree::{Parts, agreeing};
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
        let all_work = given_up.iter().all(|(_, first)| first.base.is_none());
        let checked_split = check_split(&mut runner, tried, references, all_work, pass).await;
        let (batches, notes) = match checked_split {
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
    all_work: bool,
    pass: Pass<'_>,
) -> Result<(Vec<Tried>, Vec<Note>), SplitError> {
    let (mut kept, mut lengthened, mut disagreeing) = (Vec::new(), Vec::new(), Vec::new());
    let (mut undecided, mut hurried, wants_check) = (Vec::new(), Vec::new(), references.is_some());
    let mut references = references.unwrap_or_default();
    for tried in tried {
        runner.context.show(&runner.rules.benchmark.name, "checking");
        let length = tried.0.length;
        runner.recall_programs(&tried.1);
        let parts = sound_parts(runner, tried, &mut references, pass).await?;
        // The suite's own command would run a broken benchmark too.
        (if all_work { &mut disagreeing } else { &mut undecided }).extend(parts.disagreeing);
        undecided.extend(parts.undecided);
        hurried.extend(parts.unchecked);
        for part in parts.sound {
            if part.0.length > length && part.0.waits != Waits::Kept {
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
            Err(SplitError::NoTime) => undecided.extend(plain.members),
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
    let unchecked = unchecked(runner, &kept, &references, &hurried).filter(|_| wants_check);
    let in_doubt = Note::about(undecided.iter().map(name_of), Remark::Undecided);
    let notes = notes.into_iter().chain([unchecked, in_doubt, on_one_core(runner, &kept)]);
    if !undecided.is_empty() {
        // A shortcut that is in doubt is not taken.
        kept.push((Batch { members: undecided, ..Batch::default() }, Outcomes::default()));
    }
    Ok((kept, notes.flatten().collect()))
}

/// The batch in parts that give what the references give.
async fn sound_parts(
    runner: &mut BatchRunner<'_, '_, '_>,
    tried: Tried,
    references: &mut [Reference],
    pass: Pass<'_>,
) -> Result<Parts, SplitError> {
    let mut found = agreeing(runner, tried, references).await?;
    for part in std::mem::take(&mut found.sound) {
        let members = part.0.members.clone();
        match without_misjudged(runner, part, references).await {
            Err(SplitError::NoTime) => found.undecided.extend(members),
            parts => parts?.into_iter().for_each(|parts| found.add(parts)),
        }
    }
    let mode = pass.mode_of(runner.harness);
    for part in found.sound.iter_mut().filter(|_| mode != Mode::Paired) {
        match count::try_counting(runner, part.clone(), mode).await {
            Err(SplitError::NoTime) => break,
            counted => *part = counted?,
        }
    }
    Ok(found)
}

/// Gives long samples to the benchmarks of this part whose short ones show another change.
async fn without_misjudged(
    runner: &mut BatchRunner<'_, '_, '_>,
    part: Tried,
    references: &mut [Reference],
) -> Result<Vec<Parts>, SplitError> {
    let long = match slices::is_in_doubt(runner, &part, references) {
        true => slices::misjudged(runner, &part).await?,
        false => Some(Batch::default()),
    };
    let Some(long) = long else {
        let unchecked = part.0.members.clone();
        return Ok(vec![Parts { sound: vec![part], unchecked, ..Parts::default() }]);
    };
    if long.members.is_empty() {
        return Ok(vec![Parts { sound: vec![part], ..Parts::default() }]);
    }
    let (mut rest, mut both) = (part.0, Vec::new());
    rest.members.retain(|member| !long.members.contains(member));
    // Apart, either may lack what the other left behind.
    for batch in [rest, long].into_iter().filter(|batch| !batch.members.is_empty()) {
        let first = runner.play(&batch, None).await?;
        both.push(agreeing(runner, (batch, first), references).await?);
    }
    Ok(both)
}

/// For the benchmarks that gave a result, but that no reference reached in time or whose check was `hurried`.
fn unchecked(
    runner: &BatchRunner<'_, '_, '_>,
    kept: &[Tried],
    references: &[Reference],
    hurried: &[Member],
) -> Option<Note> {
    let is_covered = |member: &Member| {
        references.iter().any(|reference| reference.covers(member)) && !hurried.contains(member)
    };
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
