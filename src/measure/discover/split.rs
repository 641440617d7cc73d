//! From the benchmarks that one `[[benchmark]]` lists to its batches and their references.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;

use super::list::Listing;
use super::tune::{SHORTEST, Tuner};
use crate::measure::batch::{Batch, Member, Outcomes, Tried, name_of};
use crate::measure::batch_runner::{BatchRunner, SplitError, harness_of};
use crate::measure::context::Context;
use crate::measure::figures::Figures;
use crate::measure::note::Unsplit;
use crate::measure::pass::Pass;
use crate::measure::reference::{Reference, USUAL_LENGTH};
use crate::measure::rules::Rules;
use crate::measure::trace::Tracer;
use crate::model::{Side, Sides};
use crate::rig::{Fault, Outcome};

/// In one reference. A harness writes its file at its end, so one that is cut short checks nothing.
const MOST_IN_A_FILE: usize = 32;

pub struct Listed {
    pub sides: Sides<Listing>,
    pub members: Vec<Member>,
}

/// The batches of one `[[benchmark]]`.
#[derive(Default)]
pub struct Split {
    pub tried: Vec<Tried>,
    /// Those that failed, and those that there was no time for. They need no check.
    pub given_up: Vec<Tried>,
    /// None where there are no shortcuts, or too few rounds to repay checking them.
    pub references: Option<Vec<Reference>>,
    /// The harness takes no longer than this to start.
    pub start_limit: Duration,
}

/// Stands for the benchmarks of this `[[benchmark]]` whose names are unknown.
pub fn unnamed(rules: Rules<'_>, outcomes: Outcomes) -> Tried {
    let member = Sides { base: None, head: Some(rules.benchmark.name.clone()) };
    (Batch { members: vec![member], ..Batch::default() }, outcomes)
}

pub async fn split(
    context: &mut Context<'_>,
    tracer: &mut Tracer<'_>,
    pass: Pass<'_>,
    rules: Rules<'_>,
    Listed { mut sides, members }: Listed,
) -> Result<Split, SplitError> {
    let start_limit = sides.base.took.max(sides.head.took);
    let picked = pass.filter.map(|filter| filter.among(rules, members.iter().map(name_of)));
    let picks = |member: &Member| picked.as_ref().is_none_or(|all| all.contains(name_of(member)));
    let takes_references = harness_of(rules).is_some() && pass.repays_tuning();
    let mut runner = BatchRunner::new(context, tracer, rules, start_limit, false);
    let (mut references, failed_listing) = (Vec::new(), sides.head.failure.take());
    // The suite's own command goes first, as it may link the programs again. A filter is meant to save
    // the time of the benchmarks that it leaves out.
    let hangs = matches!(failed_listing, Some(Outcome { fault: Some(Fault::TooSlow(_)), .. }));
    if takes_references && members.iter().all(picks) && !hangs {
        let plain = runner.plain(members.clone());
        references.extend(Reference::take(&mut runner, plain).await?);
        runner.is_traced = references.iter().any(|reference| reference.is_complete);
        if runner.is_traced && failed_listing.is_some() {
            return Err(SplitError::Whole(Unsplit::BriefRunFailed(Side::Head)));
        }
    }
    let failed_plain = references.iter().find_map(|reference| reference.failure.clone());
    let seen = references.iter().map(|reference| &reference.figures);
    let seen = Figures::joined(seen.chain([&sides.base.figures, &sides.head.figures]));
    let mut tuner = Tuner::new(pass, seen, failed_listing.is_some() || failed_plain.is_some());
    let places = HashMap::<_, _>::from_iter(members.iter().map(name_of).map(String::from).zip(0..));
    let mut invocations = by_invocation(&sides, members, picks);
    if failed_listing.is_some() {
        invocations.iter_mut().for_each(|(_, earlier)| earlier.clear());
    }
    for (all, _) in &invocations {
        runner.programs = Sides::default();
        tuner.add(&mut runner, all.clone()).await?;
    }
    tuner.finish(&mut runner).await?;
    match (failed_listing, failed_plain) {
        _ if tuner.has_found_a_fault() => {}
        // It is one that the filter leaves out.
        (Some(_), None) if picked.is_some() => {}
        // A benchmark that only the head has is the likely cause, and the listing did not get to name it.
        (Some(head), _) if head.fault.is_some() => {
            let outcomes = Sides { base: Some(Outcome::default()), head: Some(head) };
            tuner.given_up.push(unnamed(rules, outcomes));
        }
        (Some(_), _) => return Err(SplitError::Whole(Unsplit::BriefRunFailed(Side::Head))),
        (None, Some(why)) => return Err(SplitError::Whole(why)),
        (None, None) => {}
    }
    let Tuner { mut tried, given_up, .. } = tuner;
    tried.sort_by_key(|(batch, _)| places[name_of(&batch.members[0])]);
    for (all, earlier) in invocations.into_iter().filter(|_| takes_references) {
        let Some(rest) = unreferenced(all, earlier, &tried, &references) else { continue };
        let in_parts = rules.benchmark.output.is_some() && picked.is_none();
        for members in rest.members.chunks(if in_parts { MOST_IN_A_FILE } else { usize::MAX }) {
            let reference = Reference::take(&mut runner, rest.with(members.to_vec())).await?;
            if let Some(why) = reference.as_ref().and_then(|reference| reference.failure.clone()) {
                return Err(SplitError::Whole(why));
            }
            references.extend(reference);
        }
    }
    Ok(Split { tried, given_up, references: takes_references.then_some(references), start_limit })
}

/// Each invocation's benchmarks that the filter `picks`, and those that it leaves out before the last of them.
fn by_invocation(
    sides: &Sides<Listing>,
    members: Vec<Member>,
    picks: impl Fn(&Member) -> bool,
) -> Vec<(Batch, Vec<Member>)> {
    let mut by_place = IndexMap::<_, Vec<Member>>::new();
    for member in members {
        let places = Side::BOTH.map(|side| sides[side].names[member[side].as_ref()?]);
        by_place.entry(places).or_default().push(member);
    }
    let each = by_place.into_iter().filter_map(|([base, head], mut members)| {
        members.truncate(members.iter().rposition(&picks)? + 1);
        let (members, earlier) = members.into_iter().partition(&picks);
        let places = Sides { base, head };
        let invocations =
            Sides::from_fn(|side| Some(sides[side].invocations[places[side]?].clone()));
        Some((Batch { invocations, members, length: SHORTEST, ..Batch::default() }, earlier))
    });
    each.collect()
}

/// Those of `all` that work, but that the suite's own command did not reach in time or was not run for.
/// They are to run in one process at the usual length.
fn unreferenced(
    mut all: Batch,
    mut earlier: Vec<Member>,
    tried: &[Tried],
    references: &[Reference],
) -> Option<Batch> {
    let ways = tried
        .iter()
        .flat_map(|(batch, _)| batch.members.iter().map(|member| (name_of(member), batch.way)));
    let ways = HashMap::<_, _>::from_iter(ways);
    let is_covered = |member: &Member| references.iter().any(|reference| reference.covers(member));
    all.members.retain(|member| ways.contains_key(name_of(member)) && !is_covered(member));
    let way = ways[name_of(all.members.first()?)];
    // A benchmark may need what an `earlier` one left. Those run too, despite the filter, if listing them
    // has run them anyway.
    let invocation = all.invocations.head.as_ref().or(all.invocations.base.as_ref())?;
    earlier.retain(|_| invocation.harness.names.is_none());
    earlier.append(&mut all.members);
    Some(Batch { members: earlier, length: USUAL_LENGTH, way, ..all })
}
