//! Which benchmarks each side has.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::time::Instant;

use crate::formats::{Command, Harness, MAX_NAME_BYTES, MAX_ROWS, Start};
use crate::measure::batch::{Invocation, Member};
use crate::measure::batch_runner::{SplitError, harness_of};
use crate::measure::budget::Work;
use crate::measure::context::Context;
use crate::measure::figures::Figures;
use crate::measure::note::Unsplit;
use crate::measure::play::play_side_within;
use crate::measure::reading;
use crate::measure::rules::Rules;
use crate::measure::sample_limit::SampleLimit;
use crate::model::scenario::qualified;
use crate::model::{HarnessLaunch, Side, Sides};
use crate::rig::{Capture, Fault, Hooks, LAUNCHES_FILE, Outcome, Task};
use crate::text::decode;

/// One side's benchmarks.
#[derive(Default)]
pub struct Listing {
    pub invocations: Vec<Arc<Invocation>>,
    /// Each with the place of its invocation.
    pub names: IndexMap<String, Option<usize>>,
    /// The longest that one listing took, which is at least the harness's start.
    pub took: Duration,
    /// From a harness that lists its benchmarks by running them.
    pub figures: Figures,
    /// Such a run that failed on the head. The base's names then stand in for its own.
    pub failure: Option<Outcome>,
}

/// The base's benchmarks of one `[[benchmark]]`, from before the head was built.
pub struct BaseListing {
    group: String,
    pub(super) listing: Listing,
}

impl BaseListing {
    pub(super) fn new(rules: Rules<'_>, listing: Listing) -> Self {
        BaseListing { group: qualified(&rules.benchmark.name, rules.scenario), listing }
    }

    pub(super) fn is_of(&self, rules: Rules<'_>) -> bool {
        self.group == qualified(&rules.benchmark.name, rules.scenario)
    }
}

pub async fn list(
    context: &mut Context<'_>,
    rules: Rules<'_>,
    side: Side,
    base: Option<&Listing>,
) -> Result<Listing, SplitError> {
    let (mut listing, mut names) = (Listing::default(), Vec::new());
    context.show(&rules.benchmark.name, "listing");
    if rules.benchmark.run_on(side).is_none() {
        return Ok(listing);
    } else if context.budget.left_for(Work::Preparing).is_zero() {
        return Err(SplitError::NoTime);
    }
    let usual = base.map(|base| base.took).unwrap_or_default();
    let mut lister = Lister { context, rules, side, usual };
    if let Some(run) = rules.benchmark.list.clone() {
        let listed = lister.ask(Task { run, capture: Capture::Stdout, ..lister.whole() }).await?;
        names.extend(listed.lines().map(|name| (name.trim().to_owned(), None)));
    } else if let Some(harness) = harness_of(rules) {
        let invocations = lister.invocations(harness).await?;
        let base = base.filter(|base| base.invocations.len() == invocations.len());
        for (place, invocation) in invocations.into_iter().enumerate() {
            let start = Instant::now();
            let own = match (lister.names(&invocation, &mut listing.figures).await?, base) {
                (Ok(own), _) => {
                    listing.took = listing.took.max(start.elapsed());
                    own
                }
                (Err(outcome), Some(base)) => {
                    listing.failure = Some(outcome);
                    let its = base.names.iter().filter(|(_, its)| **its == Some(place));
                    its.map(|(name, _)| name.clone()).collect()
                }
                (Err(outcome), None) => {
                    let why = Unsplit::BriefRunFailed(side);
                    return Err(SplitError::after(&outcome, why, lister.context));
                }
            };
            names.extend(own.into_iter().map(|name| (name, Some(place))));
            listing.invocations.push(invocation.into());
        }
    }
    names.retain(|(name, _)| !name.is_empty());
    listing.names.extend(names.iter().cloned());
    Err(SplitError::Whole(match names.len() {
        0 => Unsplit::EmptyList(side),
        count if count > MAX_ROWS => Unsplit::LongList(side),
        _ if names.iter().any(|(name, _)| name.len() > MAX_NAME_BYTES) => Unsplit::LongName(side),
        count if count > listing.names.len() => Unsplit::RepeatedName(side),
        _ => return Ok(listing),
    }))
}

struct Lister<'l, 'c> {
    context: &'l mut Context<'c>,
    rules: Rules<'l>,
    side: Side,
    /// What the base's listings took, once that is known.
    usual: Duration,
}

impl Lister<'_, '_> {
    fn whole(&self) -> Task {
        reading::whole_task(self.rules, self.side, self.context.time_left())
    }

    /// The output of a command that only prepares, and must succeed.
    async fn ask(&mut self, task: Task) -> Result<String, SplitError> {
        let outcome = self.context.agent.sample(self.side, &task).await?;
        let Some(fault) = outcome.fault.clone() else {
            return Ok(decode(&outcome.output).into_owned());
        };
        Err(SplitError::after(&outcome, Unsplit::ListingFailed(self.side, fault), self.context))
    }

    async fn invocations(
        &mut self,
        harness: &'static Harness,
    ) -> Result<Vec<Invocation>, SplitError> {
        let Start::Launcher(_) = harness.start else {
            let invocation = |command| Invocation { harness, command, env: Default::default() };
            return Ok(Vec::from_iter(harness.command(&self.whole().run).map(invocation)));
        };
        let task = Task {
            hooks: Hooks::Launches,
            debug_info: self.rules.suite.wants_debug_info(),
            capture: Capture::File(LAUNCHES_FILE.to_owned()),
            ..self.whole()
        };
        // The launcher compiles whatever the suite's `build` has not.
        let began = Instant::now();
        let launches = self.ask(task).await;
        self.context.budget.excuse(began);
        let launches = launches?;
        let invocations = launches.lines().map(|line| {
            let mut launch: HarnessLaunch = serde_json::from_str(line).ok()?;
            for (name, value) in harness.env {
                launch.env.entry(name.to_string()).or_insert(value.to_string());
            }
            Some(Invocation { harness, command: Command::of_launch(&launch), env: launch.env })
        });
        invocations.collect::<Option<_>>().ok_or(SplitError::Whole(Unsplit::UnknownPrograms))
    }

    /// The names, or the outcome of a brief run that failed.
    async fn names(
        &mut self,
        invocation: &Invocation,
        figures: &mut Figures,
    ) -> Result<Result<Vec<String>, Outcome>, SplitError> {
        let mut command = invocation.command.clone();
        (invocation.harness.list)(&mut command);
        let task = invocation.task(&command, self.whole());
        if let Some(names) = invocation.harness.names {
            return Ok(Ok(names(&self.ask(Task { capture: Capture::Stdout, ..task }).await?)));
        }
        // The head's listing needs as long again.
        let left = self.context.budget.left();
        let limit = SampleLimit::first(left / 2, self.rules.suite.measure.budget, left);
        let limit = limit.warm().after(self.usual);
        let outcome = play_side_within(self.context.agent, self.side, task, None, limit).await?;
        match reading::read(self.rules.benchmark, self.rules.mode, true, &outcome) {
            // A failure may have ended the run, and would hide the benchmarks after it.
            Ok(parsed) if outcome.fault.is_none() => {
                figures.add(self.side, &parsed);
                Ok(Ok(parsed.names().into_iter().map(String::from).collect()))
            }
            _ if outcome.fault == Some(Fault::OverBudget) => Err(SplitError::NoTime),
            _ => Ok(Err(outcome)),
        }
    }
}

/// The head's benchmarks in its order, then those that only the base has.
pub fn members(rules: Rules<'_>, listed: &Sides<Listing>) -> Vec<Member> {
    let names = Sides::from_fn(|side| listed[side].names.keys().map(String::as_str).collect());
    let renames = rules.renames(&names);
    let earlier: HashMap<&String, &String> = renames.iter().map(|(old, new)| (new, old)).collect();
    let on_base = |name| {
        Some(*earlier.get(name).unwrap_or(&name))
            .filter(|name| listed.base.names.contains_key(*name))
    };
    let heads = listed
        .head
        .names
        .keys()
        .map(|name| Sides { base: on_base(name).cloned(), head: Some(name.clone()) });
    let gone = listed
        .base
        .names
        .keys()
        .filter(|name| !listed.head.names.contains_key(*name) && !renames.contains_key(*name));
    heads.chain(gone.map(|name| Sides { base: Some(name.clone()), head: None })).collect()
}
