//! The first stage: both sides checked out and built, and built again where a later stage asks for that.

mod from_head;
mod history;
mod origins;
mod prepare;
mod steps;
mod toolchains;

use std::time::Duration;

use tokio::time::Instant;

pub use self::from_head::with_head_files;
use self::origins::{Origins, Rebuild};
use self::prepare::level;
pub use self::prepare::{Inputs, Prepared, prepare_base, prepare_rest};
use super::context::Context;
use super::failure::{Failure, Interruption, Reason};
use super::note::Note;
use super::plan::Plan;
use crate::config::Suite;
use crate::model::scenario::{environment, qualified};
use crate::model::{Output, Scenario, Side, Sides};
use crate::rig::{Agent, FileFacts, RigError, Stray};
use crate::text::quote;

/// A quicker build of the head is not worth saving.
const SLOW_BUILD: Duration = Duration::from_millis(500);
const MAX_STRAYS_LOGGED: usize = 20;

/// The base is on the rig, and the head is still to come.
pub struct BuiltBase {
    /// A person is waiting for slow builds, so it pays to see that the base runs before building the head.
    pub is_worth_trying: bool,
    /// None where both sides are there already.
    prepared: Option<Prepared>,
    /// A digest of what the head took from the old base, where the head may be kept.
    inherited: Option<String>,
}

/// Both sides are on the rig.
pub struct Built {
    pub outputs: Vec<Output>,
    pub origins: Origins,
    /// The sides can reach each other's files and the user's.
    pub needs_trace: bool,
}

/// Makes a job's builds one after the other, and keeps what it learns from each for the next.
pub struct Builder {
    origins: Origins,
    next: Rebuild,
    /// The failure that the next build is meant to cure.
    to_cure: Option<Failure>,
    finished: Option<Instant>,
    toolchains: Vec<String>,
    notes: Vec<Note>,
}

impl Builder {
    pub fn new(plan: &Plan) -> Builder {
        let (to_cure, finished, toolchains, notes) = Default::default();
        Builder {
            origins: Origins::new(plan),
            next: Rebuild::AsUsual,
            to_cure,
            finished,
            toolchains,
            notes,
        }
    }

    /// `axes` are the matrix's values for this build. A base that fails is reported by `head`.
    pub async fn base(
        &mut self,
        context: &mut Context<'_>,
        axes: &Scenario,
    ) -> Result<BuiltBase, RigError> {
        let mut base = BuiltBase { is_worth_trying: false, prepared: None, inherited: None };
        self.finished = None;
        if context.agent.at_home {
            context.agent.separate(&self.origins.separation).await?;
        }
        if self.next == Rebuild::Nothing {
            return Ok(base);
        }
        if self.next == Rebuild::Base && context.agent.peers.all().next().is_none() {
            base.inherited = Some(context.agent.dependencies().await?);
        }
        let (suite, sources) = (suite_for(context, axes), context.plan.measured_sources());
        let afresh = self.next != Rebuild::AsUsual;
        let (siblings, own_paths) =
            (&context.plan.siblings, context.agent.at_home && self.origins.separation.own_paths);
        let inputs = Inputs { suite: &suite, sources: &sources, siblings, afresh, own_paths };
        let prepared = prepare_base(context.agent, inputs, context.progress).await?;
        base.is_worth_trying = context.agent.at_home && !afresh && prepared.base_took >= SLOW_BUILD;
        Ok(BuiltBase { prepared: Some(prepared), ..base })
    }

    pub async fn head(
        &mut self,
        context: &mut Context<'_>,
        axes: &Scenario,
        base: BuiltBase,
    ) -> Result<Built, Interruption> {
        let rebuild = std::mem::replace(&mut self.next, Rebuild::AsUsual);
        let to_cure = self.to_cure.take();
        if let Some(mut prepared) = base.prepared {
            let (suite, sources) = (suite_for(context, axes), context.plan.measured_sources());
            let (agent, siblings) = (&mut *context.agent, &context.plan.siblings);
            let left_by_base = self.inspect_overwritten(agent).await?;
            // The head is kept if the new base has compiled the same dependencies as the old one.
            if base.inherited.is_some() && base.inherited == Some(agent.dependencies().await?) {
                prepared.made.head = self.origins.made.head.take();
                level(agent, suite.timeout).await?;
            } else {
                let afresh = rebuild != Rebuild::AsUsual;
                let own_paths = agent.at_home && self.origins.separation.own_paths;
                let inputs =
                    Inputs { suite: &suite, sources: &sources, siblings, afresh, own_paths };
                prepared = prepare_rest(agent, inputs, prepared, context.progress).await?;
            }
            let left = left_by_base.into_iter().zip(self.inspect_overwritten(agent).await?);
            for (is_alike, (base, head)) in self.origins.overwritten.values_mut().zip(left) {
                *is_alike = base.is_some() && base == head;
            }
            self.origins.made = prepared.made;
            self.notes.extend(prepared.notes);
            if let Some(failure) = prepared.failure {
                let group = (!axes.is_empty()).then(|| qualified("build", axes));
                // If only the cure has broken the build, the user needs to hear of what it was for.
                return Err(to_cure.unwrap_or(Failure { group, ..failure }).into());
            }
        }
        if self.toolchains.is_empty() {
            let Sides { base, head } = toolchains::versions(context).await?;
            let only_on_base = base.into_iter().filter(|version| !head.contains(version));
            self.notes.extend(only_on_base.map(Note::OtherToolchain));
            self.toolchains = head;
        }
        self.finished = Some(Instant::now());
        let outputs = outputs(context, axes).await?;
        Ok(Built { outputs, origins: self.origins.clone(), needs_trace: context.agent.at_home })
    }

    /// Plans the next build so that the stages get further. Gives the failure if no build can help.
    pub fn recover(
        &mut self,
        context: &mut Context<'_>,
        interruption: Interruption,
    ) -> Result<Option<Failure>, RigError> {
        match interruption {
            Interruption::Rig(error) => return Err(error),
            Interruption::Failed(failure) => return Ok(Some(*failure)),
            Interruption::Unconfirmed => {
                context.log("The sides differ, but a build came from the cache. Building it again, to be sure.");
                self.next = self.origins.confirm();
            }
            Interruption::Strays(group, strays) => {
                let failure = failure_of(group, &strays);
                let Some(cure) = self.origins.cure(&strays) else { return Ok(Some(failure)) };
                let (side, file) = (strays[0].side, strays[0].path.display());
                context
                    .log(&format!("The {side} used {file}, which is not its own. Trying again."));
                (self.next, self.to_cure) = (cure, Some(failure));
            }
        }
        Ok(None)
    }

    /// Zero if the latest build did not finish.
    pub fn time_since_built(&self) -> Duration {
        self.finished.map(|finished| finished.elapsed()).unwrap_or_default()
    }

    /// The head's toolchains, and the notes on all the builds.
    pub fn finish(self) -> (Vec<String>, Vec<Note>) {
        (self.toolchains, self.notes)
    }

    /// What is now in the files that the builds overwrite.
    async fn inspect_overwritten(
        &self,
        agent: &mut Agent,
    ) -> Result<Vec<Option<FileFacts>>, RigError> {
        let mut contents = Vec::new();
        for path in self.origins.overwritten.keys() {
            contents.push(agent.inspect(Side::Base, &path.to_string_lossy()).await?);
        }
        Ok(contents)
    }
}

/// The suite with the time that is left, and with build commands that see the values of `axes`.
fn suite_for(context: &Context<'_>, axes: &Scenario) -> Suite {
    let Plan { suite, contrast, .. } = context.plan;
    let export = |(name, value): (String, String)| format!("export {name}={}\n", quote(&value));
    let mut shared = axes.clone();
    shared.retain(|axis, _| !contrast.head.contains_key(axis));
    let exports: String = environment(&shared).into_iter().map(export).collect();
    let older = context.own_suites.builds(suite);
    Suite {
        build: suite.build.as_ref().map(|command| format!("{exports}{command}")),
        older_builds: Sides::from_fn(|side| Some(format!("{exports}{}", older[side]?))),
        timeout: context.time_left(),
        ..suite.clone()
    }
}

async fn outputs(context: &mut Context<'_>, axes: &Scenario) -> Result<Vec<Output>, RigError> {
    let mut outputs = Vec::new();
    for path in &context.plan.suite.outputs {
        let base = context.agent.inspect(Side::Base, path).await?;
        let head = context.agent.inspect(Side::Head, path).await?;
        outputs.push(Output {
            path: qualified(path, axes),
            identical: base.is_some() && base == head,
            base_size: base.map(|file| file.size),
            head_size: head.map(|file| file.size),
        });
    }
    // Where the sides differ in an axis, identical programs can still do different work.
    if !context.plan.contrast.head.is_empty() && Output::all_identical(&outputs) {
        outputs.clear();
    }
    Ok(outputs)
}

fn failure_of(group: String, strays: &[Stray]) -> Failure {
    let lines = strays.iter().map(|stray| format!("{}: {}\n", stray.side, stray.path.display()));
    // The reason names the first file, and each side usually has it.
    let log =
        if strays.len() > 2 { lines.take(MAX_STRAYS_LOGGED).collect() } else { String::new() };
    Reason::Stray(strays[0].clone()).of_benchmark(group, None, log)
}
