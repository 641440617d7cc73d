//! The second stage: which benchmarks each harness has, and how to run each in a short process of its own.
//!
//! If anything goes otherwise than expected, the suite's own command is measured whole.

mod list;
mod older;
mod tune;

use std::time::Duration;

use indexmap::IndexMap;

pub use self::list::BaseListing;
use self::list::{Listing, list, members};
pub use self::older::{runnable, try_base};
use super::batch::{Batch, Member, Tried, name_of};
use super::batch_runner::{BatchRunner, SplitError, harness_of, is_launched};
use super::build::Built;
use super::context::Context;
use super::failure::Interruption;
use super::note::{Note, Unsplit};
use super::pass::Pass;
use super::reference::{Reference, USUAL_LENGTH};
use super::rules::Rules;
use super::trace::Tracer;
use crate::formats::Format;
use crate::model::scenario::qualified;
use crate::model::{Side, Sides};

/// How many of a harness's benchmarks are enough to show that it works.
const A_FEW: usize = 6;

pub struct Batches<'a> {
    pub pass: Pass<'a>,
    /// For each of the pass's benchmarks. One that runs whole has none.
    pub splits: Vec<Option<Split>>,
    pub tracer: Tracer<'a>,
    pub notes: Vec<Note>,
}

/// The batches of one `[[benchmark]]`.
pub struct Split {
    pub tried: Vec<Tried>,
    /// Empty where there are no shortcuts, or too few rounds to repay checking them.
    pub references: Vec<Reference>,
    /// The harness takes no longer than this to start.
    pub start_limit: Duration,
}

/// For all the benchmarks that the pass picks. `known` saves listing the base's again.
pub async fn all<'a>(
    context: &mut Context<'_>,
    built: &'a Built,
    pass: Pass<'a>,
    mut known: Option<BaseListing>,
) -> Result<Batches<'a>, Interruption> {
    let mut batches = Batches::new(built, pass);
    for rules in pass.benchmarks() {
        let listed = list_both(context, rules, &mut known).await;
        batches.add(context, rules, listed).await?;
    }
    Ok(batches)
}

/// For only so many as show that the suite works.
pub async fn a_few<'a>(
    context: &mut Context<'_>,
    built: &'a Built,
    pass: Pass<'a>,
) -> Result<Batches<'a>, Interruption> {
    let mut batches = Batches::new(built, pass);
    for rules in pass.benchmarks() {
        // Some harnesses can list their benchmarks only by running them all.
        let harness = rules.benchmark.format.as_ref().and_then(Format::harness);
        let mut listed = match harness.is_some_and(|harness| harness.names.is_some()) {
            true => list_both(context, rules, &mut None).await,
            false => Ok(None),
        };
        if let Ok(Some(Listed { members, .. })) = &mut listed
            && members.len() > A_FEW
        {
            let (all, group) = (members.len(), qualified(&rules.benchmark.name, rules.scenario));
            *members = members.drain(..).step_by(all.div_ceil(A_FEW)).collect();
            batches.notes.push(Note::Untried { group, all, tried: members.len() });
        }
        batches.add(context, rules, listed).await?;
    }
    Ok(batches)
}

struct Listed {
    sides: Sides<Listing>,
    members: Vec<Member>,
}

/// None for a command that has no parts to run alone.
async fn list_both(
    context: &mut Context<'_>,
    rules: Rules<'_>,
    known: &mut Option<BaseListing>,
) -> Result<Option<Listed>, SplitError> {
    if harness_of(rules).is_none() && rules.benchmark.list.is_none() {
        return if is_launched(rules) {
            Err(SplitError::Whole(Unsplit::NotOneCommand))
        } else {
            Ok(None)
        };
    }
    let base = match known.take_if(|known| known.is_of(rules)) {
        Some(known) => known.listing,
        None => list(context, rules, Side::Base).await?,
    };
    let sides = Sides { base, head: list(context, rules, Side::Head).await? };
    Ok(Some(Listed { members: members(rules, &sides), sides }))
}

impl<'a> Batches<'a> {
    fn new(built: &'a Built, pass: Pass<'a>) -> Self {
        Batches { pass, splits: Vec::new(), tracer: Tracer::new(built), notes: Vec::new() }
    }

    async fn add(
        &mut self,
        context: &mut Context<'_>,
        rules: Rules<'_>,
        listed: Result<Option<Listed>, SplitError>,
    ) -> Result<(), Interruption> {
        let split = match listed {
            Ok(Some(listed)) => self.split(context, rules, listed).await.map(Some),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        };
        match split {
            Ok(split) => self.splits.push(split),
            Err(error) => {
                self.notes.push(error.into_note(rules)?);
                self.splits.push(None);
            }
        }
        Ok(())
    }

    async fn split(
        &mut self,
        context: &mut Context<'_>,
        rules: Rules<'_>,
        Listed { sides, members }: Listed,
    ) -> Result<Split, SplitError> {
        let (pass, start_limit) = (self.pass, sides.base.took.max(sides.head.took));
        let picks =
            |member: &Member| pass.filter.is_none_or(|glob| rules.picks(glob, name_of(member)));
        let takes_references = harness_of(rules).is_some() && pass.repays_tuning();
        let mut runner =
            BatchRunner::new(context, &mut self.tracer, rules, start_limit, takes_references);
        let (mut tried, mut references) = (Vec::new(), Vec::new());
        // The suite's own command goes first, as it may link the programs again. A filter is meant to save
        // the time of the benchmarks that it leaves out.
        if takes_references && members.iter().all(picks) {
            let plain = runner.plain(members.clone());
            references.push(Reference::take(&mut runner, plain).await?);
        }
        let mut by_invocation = IndexMap::<_, Vec<Member>>::new();
        for member in members {
            let place = |side: Side| sides[side].names[member[side].as_ref()?];
            by_invocation.entry(Side::BOTH.map(place)).or_default().push(member);
        }
        for ([base, head], mut members) in by_invocation {
            members.truncate(members.iter().rposition(picks).map_or(0, |last| last + 1));
            let (members, earlier): (Vec<_>, Vec<_>) = members.into_iter().partition(picks);
            if members.is_empty() {
                continue;
            }
            let places = Sides { base, head };
            let invocations =
                Sides::from_fn(|side| Some(sides[side].invocations[places[side]?].clone()));
            runner.programs = Sides::default();
            let all = Batch { invocations, members, length: tune::SHORTEST, ..Batch::default() };
            let (size, first) = tune::size(&mut runner, &all, pass).await?;
            if takes_references && let Some(rest) = unreferenced(&all, earlier, &references) {
                references
                    .push(Reference::take(&mut runner, Batch { way: first.way, ..rest }).await?);
            }
            for members in all.members.chunks(size) {
                let batch =
                    Batch { members: members.to_vec(), length: first.length, ..all.clone() };
                tried.extend(tune::tune(&mut runner, batch, first.way, pass).await?);
            }
        }
        Ok(Split { tried, references, start_limit })
    }
}

/// Those of `all` that the suite's own command did not reach in time, or was not run for. They are to
/// run in one process at the usual length.
fn unreferenced(all: &Batch, mut earlier: Vec<Member>, references: &[Reference]) -> Option<Batch> {
    let is_missing =
        |member: &&Member| !references.iter().any(|reference| reference.covers(member));
    let mut missing = all.members.iter().filter(is_missing).cloned().peekable();
    missing.peek()?;
    // A benchmark may need what an `earlier` one left. Those run too, despite the filter, if listing them
    // has run them anyway.
    let invocation = all.invocations.head.as_ref().or(all.invocations.base.as_ref())?;
    earlier.retain(|_| invocation.harness.names.is_none());
    let members = earlier.into_iter().chain(missing).collect();
    Some(Batch { members, length: USUAL_LENGTH, ..all.clone() })
}
