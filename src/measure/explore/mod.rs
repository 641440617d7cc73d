//! Drives a rig through a sample of a suite's matrix.

mod samples;

use std::collections::HashSet;

use tokio::time::Instant;

use self::samples::{Samples, failure};
use super::check::builds::Rebuild;
use super::compare::{Driver, by_build};
use super::{Progress, sample};
use crate::config::{Benchmark, NameGlob};
use crate::formats::Parsed;
use crate::model::{RunFile, Scenario, Side, Sides};
use crate::rig::{Outcome, RigError};

impl<'a> Driver<'a> {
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
        let mut samples = Samples::new(suite, filter);
        let mut logged = HashSet::new();
        for (build, scenarios) in by_build(suite, scenarios) {
            if self.time_left().is_zero() {
                break;
            }
            let broken = self.build(run, &build, None, Rebuild::AsUsual).await?;
            if broken.is_none() {
                self.warm_up(&samples, &benchmarks, &scenarios[0]).await?;
            }
            for scenario in &scenarios {
                if samples.samples() > 0 && self.time_left() < samples.time_needed() {
                    break;
                }
                samples.begin(scenario);
                (self.progress)(Progress::Measuring {
                    group: self.plan.request.suite.clone(),
                    round: samples.samples(),
                    settled: 0,
                    rows: 0,
                });
                match &broken {
                    Some(failure) => samples.fail(failure.clone()),
                    None => self.visit(&mut samples, &benchmarks, scenario, &mut logged).await?,
                }
            }
        }
        samples.conclude(run, count);
        Ok(())
    }

    async fn warm_up(
        &mut self,
        samples: &Samples<'a>,
        benchmarks: &[&'a Benchmark],
        scenario: &Scenario,
    ) -> Result<(), RigError> {
        for benchmark in benchmarks {
            for _ in 0..self.plan.suite.measure.warmup {
                if self.sample_of(samples, benchmark, scenario, Side::Head).await?.fault.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// `logged` has the kinds of failure whose log has been shown: one of each is enough.
    async fn visit(
        &mut self,
        samples: &mut Samples<'a>,
        benchmarks: &[&'a Benchmark],
        scenario: &Scenario,
        logged: &mut HashSet<(&'a str, String)>,
    ) -> Result<(), RigError> {
        for benchmark in benchmarks {
            let (rules, start) = (samples.rules(benchmark), Instant::now());
            let mut parsed = Sides::<Parsed>::default();
            for side in samples.sides(self.plan.has_release()) {
                let outcome = self.sample_of(samples, benchmark, scenario, side).await?;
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
                        samples.fail(failure(benchmark, reason, outcome.log));
                    }
                }
            }
            if parsed.head != Parsed::default() {
                samples.record(rules, &parsed, start.elapsed());
            }
        }
        Ok(())
    }

    async fn sample_of(
        &mut self,
        samples: &Samples<'a>,
        benchmark: &'a Benchmark,
        scenario: &Scenario,
        side: Side,
    ) -> Result<Outcome, RigError> {
        let (mode, timeout) = (samples.rules(benchmark).mode, samples.patience(self.time_left()));
        let task = sample::task(benchmark, scenario, mode, timeout);
        self.sample(side, &task, sample::load_test(benchmark).as_ref()).await
    }
}
