//! The second stage: which benchmarks each harness has, and how to run each in a short process of its own.
//!
//! If anything goes otherwise than expected, the suite's own command is measured whole.

mod list;
mod noise;
mod older;
mod split;
mod tune;

pub use self::list::BaseListing;
use self::list::{list, members};
pub use self::older::{runnable, try_base};
pub use self::split::Split;
use self::split::{Listed, split, unnamed};
use super::batch::Outcomes;
use super::batch_runner::{SplitError, harness_of, is_launched};
use super::build::Built;
use super::context::Context;
use super::failure::Interruption;
use super::note::{Note, Unsplit};
use super::pass::Pass;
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
        None => list(context, rules, Side::Base, None).await?,
    };
    let sides = Sides { head: list(context, rules, Side::Head, Some(&base)).await?, base };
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
            Ok(Some(listed)) => {
                split(context, &mut self.tracer, self.pass, rules, listed).await.map(Some)
            }
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        };
        match split {
            Ok(split) => self.splits.push(split),
            Err(SplitError::NoTime) => {
                let given_up = vec![unnamed(rules, Outcomes::default())];
                self.splits.push(Some(Split { given_up, ..Split::default() }));
            }
            Err(error) => {
                self.notes.extend(error.into_note(rules)?);
                self.splits.push(None);
            }
        }
        Ok(())
    }
}
