//! Which benchmarks each side has.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::time::Instant;

use crate::formats::{Command, Harness, MAX_NAME_BYTES, MAX_ROWS, Start};
use crate::measure::batch::{Invocation, Member};
use crate::measure::batch_runner::{SplitError, harness_of};
use crate::measure::context::Context;
use crate::measure::note::Unsplit;
use crate::measure::reading;
use crate::measure::rules::Rules;
use crate::model::scenario::qualified;
use crate::model::{HarnessLaunch, Side, Sides};
use crate::rig::{Capture, Hooks, LAUNCHES_FILE, Task};
use crate::text::decode;

/// One side's benchmarks.
#[derive(Default)]
pub struct Listing {
    pub invocations: Vec<Arc<Invocation>>,
    /// Each with the place of its invocation.
    pub names: IndexMap<String, Option<usize>>,
    /// The longest that one listing took, which is at least the harness's start.
    pub took: Duration,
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
) -> Result<Listing, SplitError> {
    let (mut listing, mut names) = (Listing::default(), Vec::new());
    context.show(&rules.benchmark.name, "listing");
    if rules.benchmark.run_on(side).is_none() {
        return Ok(listing);
    }
    let mut lister = Lister { context, rules, side };
    if let Some(run) = rules.benchmark.list.clone() {
        let listed = lister.ask(Task { run, capture: Capture::Stdout, ..lister.whole() }).await?;
        names.extend(listed.lines().map(|name| (name.trim().to_owned(), None)));
    } else if let Some(harness) = harness_of(rules) {
        for (place, invocation) in lister.invocations(harness).await?.into_iter().enumerate() {
            let start = Instant::now();
            let own = lister.names(&invocation).await?;
            names.extend(own.into_iter().map(|name| (name, Some(place))));
            listing.took = listing.took.max(start.elapsed());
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
        let launches = self.ask(task).await?;
        let invocations = launches.lines().map(|line| {
            let mut launch: HarnessLaunch = serde_json::from_str(line).ok()?;
            for (name, value) in harness.env {
                launch.env.entry(name.to_string()).or_insert(value.to_string());
            }
            Some(Invocation { harness, command: Command::of_launch(&launch), env: launch.env })
        });
        invocations.collect::<Option<_>>().ok_or(SplitError::Whole(Unsplit::UnknownPrograms))
    }

    async fn names(&mut self, invocation: &Invocation) -> Result<Vec<String>, SplitError> {
        let mut command = invocation.command.clone();
        (invocation.harness.list)(&mut command);
        let task = invocation.task(&command, self.whole());
        if let Some(names) = invocation.harness.names {
            return Ok(names(&self.ask(Task { capture: Capture::Stdout, ..task }).await?));
        }
        let outcome = self.context.agent.sample(self.side, &task).await?;
        match reading::read(self.rules.benchmark, self.rules.mode, true, &outcome) {
            // A failure may have ended the run, and would hide the benchmarks after it.
            Ok(parsed) if outcome.fault.is_none() => {
                Ok(parsed.names().into_iter().map(String::from).collect())
            }
            _ => Err(SplitError::after(&outcome, Unsplit::BriefRunFailed(self.side), self.context)),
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
