//! Drives a rig through a sample of a suite's matrix.

mod samples;

use std::collections::HashSet;

use tokio::time::Instant;

use self::samples::{Survey, failure};
use super::compare::{Job, by_build};
use super::{Progress, sample};
use crate::config::{Benchmark, NameGlob};
use crate::formats::Parsed;
use crate::model::{RunFile, Scenario, Side, Sides};
use crate::rig::{RigError, Task};

impl<'a> Job<'a> {
    pub(super) async fn explore(
        &mut self,
        run: &mut RunFile,
        count: usize,
        filter: Option<&'a NameGlob>,
    ) -> Result<(), RigError> {
        let suite = &self.plan.suite;
        let scenarios = suite.space().sample(count, &self.plan.explored_axes(), self.plan.seed);
        let picked = |it: &&Benchmark| {
            !it.is_one_command() || filter.is_none_or(|glob| glob.matches(&it.name))
        };
        let benchmarks: Vec<&Benchmark> = suite.benchmarks.iter().filter(picked).collect();
        let mut survey = Survey::new(suite, filter);
        let mut logged = HashSet::new();
        for (build, scenarios) in by_build(suite, scenarios) {
            if self.time_left().is_zero() {
                break;
            }
            let broken = self.build(run, &build).await?;
            if broken.is_none() {
                self.warm_up(&survey, &benchmarks, &scenarios[0]).await?;
            }
            for scenario in &scenarios {
                if survey.samples() > 0 && self.time_left() < survey.time_needed() {
                    break;
                }
                survey.begin(scenario);
                (self.progress)(Progress::Measuring {
                    group: self.plan.name.clone(),
                    round: survey.samples(),
                    settled: 0,
                    rows: 0,
                });
                match &broken {
                    Some(failure) => survey.fail(failure.clone()),
                    None => self.visit(&mut survey, &benchmarks, scenario, &mut logged).await?,
                }
            }
        }
        survey.conclude(run, count);
        Ok(())
    }

    async fn warm_up(
        &mut self,
        survey: &Survey<'a>,
        benchmarks: &[&'a Benchmark],
        scenario: &Scenario,
    ) -> Result<(), RigError> {
        for benchmark in benchmarks {
            for _ in 0..self.plan.suite.measure.warmup {
                let task = self.task(survey, benchmark, scenario);
                if self.agent.sample(Side::Head, &task).await?.fault.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// `logged` has the kinds of failure whose log has been shown: one of each is enough.
    async fn visit(
        &mut self,
        survey: &mut Survey<'a>,
        benchmarks: &[&'a Benchmark],
        scenario: &Scenario,
        logged: &mut HashSet<(&'a str, String)>,
    ) -> Result<(), RigError> {
        for benchmark in benchmarks {
            let (rules, start) = (survey.rules(benchmark), Instant::now());
            let mut parsed = Sides::<Parsed>::default();
            for side in survey.sides(self.plan.has_release()) {
                let outcome =
                    self.agent.sample(side, &self.task(survey, benchmark, scenario)).await?;
                match (sample::read(benchmark, rules.mode, false, &outcome), side) {
                    (Ok(sample), _) => parsed[side] = sample,
                    // The release need not know every value that the head does.
                    (Err(_), Side::Base) => (),
                    (Err(reason), Side::Head) => {
                        if logged.insert((&benchmark.name, reason.clone())) {
                            (self.progress)(Progress::Log(format!(
                                "{scenario:?} {reason}\n{}\n",
                                outcome.log
                            )));
                        }
                        survey.fail(failure(benchmark, reason, outcome.log));
                    }
                }
            }
            if parsed.head != Parsed::default() {
                survey.record(rules, &parsed, start.elapsed());
            }
        }
        Ok(())
    }

    fn task(&self, survey: &Survey<'a>, benchmark: &'a Benchmark, scenario: &Scenario) -> Task {
        let (mode, timeout) = (survey.rules(benchmark).mode, survey.patience(self.time_left()));
        sample::task(benchmark, &benchmark.run, scenario, mode, timeout)
    }
}
