//! Measuring a commit that is older than the suite, and so lacks a target that the suite names.
//!
//! The suite's commands come first. Only where one fails, and the base's own suite file has another or
//! none in its place, is that taken for the cause. No command comes from the head's own file.

use super::compare::Driver;
use super::rounds::Pass;
use super::rules::Rules;
use super::sample;
use crate::config::{BaseRun, Benchmark, MAX_FILE_BYTES, Project, Suite};
use crate::git::Source;
use crate::model::scenario::qualified;
use crate::model::{Failure, FailureStage, Mode, Row, RowKey, Scenario, Side, Sides, Verdict};
use crate::rig::RigError;

pub const BEHIND: &str = "This branch is behind its base branch";

/// The suite's file as each commit has it.
pub struct OwnSuites(Sides<Option<Suite>>);

impl OwnSuites {
    pub async fn read(name: &str, sources: &Sides<Source>) -> Result<OwnSuites, RigError> {
        let (path, mut suites) = (Project::suite_file(name), Sides::default());
        for side in Side::BOTH {
            let file =
                sources[side].git.file(&sources[side].sha, &path, MAX_FILE_BYTES + 1).await?;
            let suite = file.and_then(|bytes| Suite::parse(&path, &bytes).ok());
            suites[side] = suite.filter(|it| it.extends.is_none());
        }
        Ok(OwnSuites(suites))
    }

    /// For each side, the `build` to try if that of `suite` fails.
    pub fn builds(&self, suite: &Suite) -> Sides<Option<&str>> {
        let base = self.0.base.as_ref().filter(|own| own.build != suite.build);
        let head =
            base.filter(|base| self.0.head.as_ref().is_some_and(|own| own.build == base.build));
        let [base, head] = [base, head].map(|own| Some(own?.build.as_deref().unwrap_or("true")));
        Sides { base, head }
    }

    /// A row for each benchmark that the head has taken out of the suite, where that is the one measured.
    pub fn removed(&self, suite: &Suite) -> Vec<Row> {
        let Sides { base: Some(base), head: Some(head) } = &self.0 else { return Vec::new() };
        let is_kept = |old: &Benchmark| {
            let is_same = |new: &Benchmark| {
                new.name == old.name || (&new.run, &new.steps) == (&old.run, &old.steps)
            };
            suite.benchmarks.iter().chain(&head.benchmarks).any(is_same)
        };
        let row = |Benchmark { name, .. }: &Benchmark| Row {
            verdict: Some(Verdict::Removed),
            ..Row::new(RowKey::new(name, name, "time", &Scenario::new()), "ns")
        };
        base.benchmarks.iter().filter(|old| !is_kept(old)).map(row).collect()
    }

    /// What the side's own suite has in place of `benchmark`. None if it has no suite.
    fn instead(&self, side: Side, benchmark: &Benchmark) -> Option<BaseRun> {
        let own = self.0[side].as_ref()?.benchmarks.iter().find(|it| it.name == benchmark.name);
        Some(match own {
            None => BaseRun::Absent,
            Some(own) if own.run == benchmark.run || own.format != benchmark.format => {
                BaseRun::Same
            }
            Some(own) => BaseRun::Own(own.run.clone()),
        })
    }
}

impl Driver<'_> {
    /// The pass's suite, with what the built sides can run.
    pub(super) async fn runnable(&mut self, pass: Pass<'_>) -> Result<Suite, RigError> {
        let mut suite = Suite { benchmarks: Vec::new(), ..pass.suite.clone() };
        for benchmark in &pass.suite.benchmarks {
            let (name, mut kept) = (&benchmark.name, benchmark.clone());
            let scenario =
                pass.benchmarks().find(|it| it.benchmark.name == *name).map(|it| it.scenario);
            let instead =
                self.own_suites.instead(Side::Base, benchmark).filter(|it| *it != BaseRun::Same);
            if let Some((instead, scenario)) = instead.zip(scenario)
                && self.failure(Side::Base, benchmark, scenario).await?.is_some()
            {
                let is_behind = self.own_suites.instead(Side::Head, benchmark).as_ref()
                    == Some(&instead)
                    && self.failure(Side::Head, benchmark, scenario).await?.is_some();
                self.notes.insert(match (is_behind, &instead) {
                    (true, BaseRun::Absent) => format!("{BEHIND}, and does not have `{name}` yet."),
                    (true, _) => {
                        format!("{BEHIND}, so `{name}` ran as that branch had it when they parted.")
                    }
                    (false, BaseRun::Absent) => format!("The base does not have `{name}`."),
                    (false, _) => {
                        format!("The base fails with the new `run` of `{name}`, so it ran its own.")
                    }
                });
                match (is_behind, instead) {
                    (true, BaseRun::Own(run)) => kept.run = run,
                    (true, _) => continue,
                    (false, instead) => kept.base_run = instead,
                }
            }
            suite.benchmarks.push(kept);
        }
        // With nothing left, the failures are the result.
        Ok(if suite.benchmarks.is_empty() { pass.suite.clone() } else { suite })
    }

    /// A failure, if nothing of the pass runs on the base and its own suite has nothing else to try.
    pub(super) async fn try_base(&mut self, pass: Pass<'_>) -> Result<Option<Failure>, RigError> {
        let mut first = None;
        for rules @ Rules { benchmark, scenario, .. } in pass.benchmarks() {
            let has_other = self
                .own_suites
                .instead(Side::Base, benchmark)
                .is_some_and(|it| it != BaseRun::Same);
            if has_other || benchmark.service.is_some() || self.base_can_list(rules, pass).await? {
                return Ok(None);
            }
            match self.failure(Side::Base, benchmark, scenario).await? {
                None => return Ok(None),
                failure => first = first.or(failure),
            }
        }
        Ok(first)
    }

    async fn failure(
        &mut self,
        side: Side,
        benchmark: &Benchmark,
        scenario: &Scenario,
    ) -> Result<Option<Failure>, RigError> {
        let task = sample::task(benchmark, scenario, Mode::Paired, self.time_left());
        let outcome = self.sample(side, &task, sample::load_test(benchmark).as_ref()).await?;
        let reason = sample::read(benchmark, Mode::Paired, false, &outcome).err();
        let (side, group) = (Some(side), Some(qualified(&benchmark.name, scenario)));
        Ok(reason.map(|reason| Failure {
            side,
            stage: FailureStage::Run,
            group,
            reason,
            log: outcome.log,
        }))
    }
}
