//! Building both sides and measuring them, and doing so again where a check asks for that.

use std::time::Duration;

use tokio::time::Instant;

use super::check::builds::Rebuild;
use super::check::{Interruption, own_code};
use super::compare::Driver;
use super::group::Results;
use super::prepare::{Inputs, level, prepare_base, prepare_rest};
use super::rounds::Pass;
use crate::config::Suite;
use crate::model::scenario::{environment, qualified};
use crate::model::{Failure, JobKind, Output, RunFile, Scenario, Side, Sides};
use crate::rig::RigError;
use crate::text::quote;

/// A quicker build of the head is not worth saving.
const SLOW_BUILD: Duration = Duration::from_millis(500);

pub enum Attempt {
    Measured(Vec<Results>),
    /// The sides run the same files, and need no rounds.
    Alike,
    Failed(Failure),
}

impl Driver<'_> {
    /// For the values of the axes in `build`. So many builds are `left` to share the job's time.
    pub(super) async fn measure_build(
        &mut self,
        run: &mut RunFile,
        build: &Scenario,
        pass: Pass<'_>,
        left: usize,
    ) -> Result<Attempt, RigError> {
        let (notes, outputs, raw) = (self.notes.clone(), run.outputs.len(), self.raw.len());
        let (mut rebuild, mut uncured) = (Rebuild::AsUsual, None);
        loop {
            let trial = Some(pass).filter(|_| rebuild == Rebuild::AsUsual);
            if let Some(failure) = self.build(run, build, trial, rebuild).await? {
                // A build that only a cure has broken is not the news.
                return Ok(Attempt::Failed(uncured.unwrap_or(failure)));
            }
            let began = Instant::now();
            let attempt = self.attempt(run, build, pass, left).await;
            run.measuring_seconds += began.elapsed().as_secs_f64();
            match attempt {
                Ok(attempt) => {
                    self.notes.extend(self.builds.notes());
                    return Ok(attempt);
                }
                Err(Interruption::Rig(error)) => return Err(error),
                Err(Interruption::Unconfirmed) => {
                    self.log("The sides differ, but a build came from the cache. Building it again, to be sure.");
                    (rebuild, uncured) = (self.builds.confirm(), None);
                }
                Err(Interruption::Strays(group, strays)) => {
                    let failure = own_code::failure(group, &strays);
                    let Some(cure) = self.builds.cure(&strays) else {
                        return Ok(Attempt::Failed(failure));
                    };
                    let (side, file) = (strays[0].side, strays[0].path.display());
                    self.log(&format!(
                        "The {side} used {file}, which is not its own. Trying again."
                    ));
                    (rebuild, uncured) = (cure, Some(failure));
                }
            }
            self.notes.clone_from(&notes);
            run.outputs.truncate(outputs);
            self.raw.truncate(raw);
        }
    }

    async fn attempt(
        &mut self,
        run: &mut RunFile,
        build: &Scenario,
        pass: Pass<'_>,
        left: usize,
    ) -> Result<Attempt, Interruption> {
        let outputs = self.outputs(build).await?;
        // One program can differ with the values that it is given.
        if self.plan.contrast.head.is_empty() || !Output::all_identical(&outputs) {
            run.outputs.extend(outputs);
        }
        if pass.builds == 1 && self.are_alike(pass, &run.outputs).await? {
            return Ok(Attempt::Alike);
        }
        if self.counters.is_none() {
            self.counters = Some(self.agent.counters().await?);
        }
        let suite = self.runnable(pass).await?;
        let (pass, limit) = (Pass { suite: &suite, ..pass }, self.time_left() / left as u32);
        Ok(Attempt::Measured(match self.plan.request.kind {
            JobKind::Calibrate => self.calibrate(run, pass, limit).await?,
            _ => self.measure(pass, limit).await?,
        }))
    }

    /// Makes both sides ready, with the values of the axes in `build`. Where a person waits, the base
    /// tries `trial` before the head is built.
    pub(super) async fn build(
        &mut self,
        run: &mut RunFile,
        build: &Scenario,
        trial: Option<Pass<'_>>,
        rebuild: Rebuild,
    ) -> Result<Option<Failure>, RigError> {
        (self.base_listing, self.linked) = Default::default();
        if self.agent.at_home {
            self.agent.separate(&self.builds.separation).await?;
        }
        if rebuild == Rebuild::Nothing {
            return Ok(None);
        }
        // The head started from what the old base had compiled.
        let may_keep_head = rebuild == Rebuild::Base && self.agent.peers.all().next().is_none();
        let inherited = if may_keep_head { Some(self.agent.dependencies().await?) } else { None };
        let (sources, siblings) = (self.plan.measured_sources(), &self.plan.siblings);
        let (suite, afresh) = (self.suite_for(build), rebuild != Rebuild::AsUsual);
        let inputs = Inputs { suite: &suite, sources: &sources, siblings, afresh };
        let mut prepared = prepare_base(self.agent, inputs, self.progress).await?;
        if let Some(pass) = trial.filter(|_| {
            self.agent.at_home && !self.plan.is_trial && prepared.base_took >= SLOW_BUILD
        }) && let Some(failure) = self.try_base(pass).await?
        {
            return Ok(Some(failure));
        }
        let (suite, left_by_base) = (self.suite_for(build), self.inspect_overwritten().await?);
        if inherited.is_some() && inherited == Some(self.agent.dependencies().await?) {
            prepared.made.head = self.builds.made.head.take();
            level(self.agent, suite.timeout).await?;
        } else {
            let inputs = Inputs { suite: &suite, ..inputs };
            prepared = prepare_rest(self.agent, inputs, prepared, self.progress).await?;
        }
        let left = left_by_base.into_iter().zip(self.inspect_overwritten().await?);
        for (is_alike, (base, head)) in self.builds.overwritten.values_mut().zip(left) {
            *is_alike = base.is_some() && base == head;
        }
        self.builds.made = prepared.made;
        if prepared.failure.is_none() {
            self.note_toolchains(run).await?;
        }
        prepared.notes.retain(|note| !run.notes.contains(note));
        run.notes.extend(prepared.notes);
        let group = (!build.is_empty()).then(|| qualified("build", build));
        Ok(prepared.failure.map(|failure| Failure { group, ..failure }))
    }

    /// With the time that is left, and with build commands that see the values in `build`.
    fn suite_for(&self, build: &Scenario) -> Suite {
        let export = |(name, value): (String, String)| format!("export {name}={}\n", quote(&value));
        let mut shared = build.clone();
        shared.retain(|axis, _| !self.plan.contrast.head.contains_key(axis));
        let exports: String = environment(&shared).into_iter().map(export).collect();
        let older = self.own_suites.builds(&self.plan.suite);
        Suite {
            build: self.plan.suite.build.as_ref().map(|command| format!("{exports}{command}")),
            older_builds: Sides::from_fn(|side| Some(format!("{exports}{}", older[side]?))),
            timeout: self.time_left(),
            ..self.plan.suite.clone()
        }
    }

    async fn outputs(&mut self, build: &Scenario) -> Result<Vec<Output>, RigError> {
        let mut outputs = Vec::new();
        for path in &self.plan.suite.outputs {
            let base = self.agent.inspect(Side::Base, path).await?;
            let head = self.agent.inspect(Side::Head, path).await?;
            outputs.push(Output {
                path: qualified(path, build),
                identical: base.is_some() && base == head,
                base_size: base.map(|file| file.size),
                head_size: head.map(|file| file.size),
            });
        }
        Ok(outputs)
    }
}
