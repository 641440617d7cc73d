//! Which benchmarks each side has.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::time::Instant;

use super::{SplitError, Splitter};
use crate::formats::{Command, Harness, MAX_NAME_BYTES, MAX_ROWS, Start};
use crate::measure::batch::{Invocation, Member};
use crate::measure::rules::Rules;
use crate::measure::sample;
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

impl Splitter<'_, '_> {
    /// The output of a command that only prepares, and must succeed.
    async fn ask(&mut self, side: Side, task: Task) -> Result<String, SplitError> {
        let outcome = self.driver.agent.sample(side, &task).await?;
        match &outcome.fault {
            None => Ok(decode(&outcome.output).into_owned()),
            Some(fault) => {
                Err(self
                    .give_up(&outcome, format!("on the {side}, listing its benchmarks {fault}")))
            }
        }
    }

    async fn invocations(
        &mut self,
        side: Side,
        harness: &'static Harness,
    ) -> Result<Vec<Invocation>, SplitError> {
        let Start::Launcher(_) = harness.start else {
            let command = harness.command(&self.whole(side).run);
            return Ok(Vec::from_iter(command.map(|command| Invocation {
                harness,
                command,
                env: Default::default(),
            })));
        };
        let capture = Capture::File(LAUNCHES_FILE.to_owned());
        let launches = self
            .ask(
                side,
                Task {
                    hooks: Hooks::Launches,
                    debug_info: self.rules.suite.wants_debug_info(),
                    capture,
                    ..self.whole(side)
                },
            )
            .await?;
        let invocations = launches.lines().map(|line| {
            let mut launch: HarnessLaunch = serde_json::from_str(line).ok()?;
            for (name, value) in harness.env {
                launch.env.entry(name.to_string()).or_insert(value.to_string());
            }
            Some(Invocation { harness, command: Command::of_launch(&launch), env: launch.env })
        });
        invocations
            .collect::<Option<_>>()
            .ok_or(SplitError::Whole("its programs are unknown".to_owned()))
    }

    pub(super) async fn list(&mut self, side: Side) -> Result<Listing, SplitError> {
        let (mut listing, mut names) = (Listing::default(), Vec::new());
        self.show("listing");
        if self.rules.benchmark.run_on(side).is_none() {
            return Ok(listing);
        }
        if let Some(list) = self.rules.benchmark.list.clone() {
            let listed = self
                .ask(side, Task { run: list, capture: Capture::Stdout, ..self.whole(side) })
                .await?;
            names.extend(listed.lines().map(|name| (name.trim().to_owned(), None)));
        } else if let Some(harness) = self.harness {
            for (place, invocation) in
                self.invocations(side, harness).await?.into_iter().enumerate()
            {
                let start = Instant::now();
                names.extend(
                    self.names(side, &invocation)
                        .await?
                        .into_iter()
                        .map(|name| (name, Some(place))),
                );
                listing.took = listing.took.max(start.elapsed());
                listing.invocations.push(invocation.into());
            }
        }
        names.retain(|(name, _)| !name.is_empty());
        listing.names.extend(names.iter().cloned());
        let why = match names.len() {
            0 => "lists no benchmarks",
            count if count > MAX_ROWS => "lists too many benchmarks",
            _ if names.iter().any(|(name, _)| name.len() > MAX_NAME_BYTES) => {
                "lists a name that is too long"
            }
            count if count > listing.names.len() => "lists a name twice",
            _ => return Ok(listing),
        };
        Err(SplitError::Whole(format!("the {side} {why}")))
    }

    async fn names(
        &mut self,
        side: Side,
        invocation: &Invocation,
    ) -> Result<Vec<String>, SplitError> {
        let mut command = invocation.command.clone();
        (invocation.harness.list)(&mut command);
        let task = invocation.task(&command, self.whole(side));
        if let Some(names) = invocation.harness.names {
            return Ok(names(&self.ask(side, Task { capture: Capture::Stdout, ..task }).await?));
        }
        let outcome = self.driver.agent.sample(side, &task).await?;
        match sample::read(self.rules.benchmark, self.rules.mode, true, &outcome) {
            // A failure may have ended the run, and hide the benchmarks after it.
            Ok(parsed) if outcome.fault.is_none() => {
                Ok(parsed.names().into_iter().map(String::from).collect())
            }
            _ => Err(self.give_up(
                &outcome,
                format!("on the {side}, a brief run of all its benchmarks failed"),
            )),
        }
    }
}

/// The head's benchmarks in its order, then those that only the base has.
pub fn members(rules: Rules<'_>, listed: &Sides<Listing>) -> Vec<Member> {
    let names = Sides::from_fn(|side| listed[side].names.keys().map(String::as_str).collect());
    let renames = rules.renames(&names);
    let earlier: HashMap<&String, &String> = renames.iter().map(|(old, new)| (new, old)).collect();
    let on_base = |name| {
        Some(*earlier.get(name).unwrap_or(&name)).filter(|it| listed.base.names.contains_key(*it))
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
        .filter(|it| !listed.head.names.contains_key(*it) && !renames.contains_key(*it));
    heads.chain(gone.map(|name| Sides { base: Some(name.clone()), head: None })).collect()
}
