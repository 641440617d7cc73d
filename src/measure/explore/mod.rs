//! One sample in each of many scenarios of a suite's matrix.

mod samples;

use std::collections::HashSet;

use tokio::time::Instant;

use self::samples::Samples;
use super::build::Builder;
use super::conclude::Findings;
use super::context::Context;
use super::pass::by_build;
use super::play::play_side;
use super::progress::Progress;
use super::reading;
use super::rules::Rules;
use crate::config::{Benchmark, MAX_ROUNDS};
use crate::formats::Parsed;
use crate::model::{Mode, Scenario, Side, Sides};
use crate::rig::{Outcome, RigError};

pub async fn explore(context: &mut Context<'_>, wanted: u32) -> Result<Findings, RigError> {
    let (plan, filter, wanted) = (context.plan, context.filter()?, wanted.min(MAX_ROUNDS) as usize);
    let suite = &plan.suite;
    plan.scenarios().map_err(RigError::Refused)?;
    let scenarios = suite.space().sample(wanted, &plan.explored_axes(), plan.seed);
    let is_picked = |benchmark: &&Benchmark| {
        let rules = Rules { suite, benchmark, scenario: &Scenario::new(), mode: Mode::Paired };
        filter.as_ref().is_none_or(|filter| filter.needs(rules))
    };
    let mut explorer = Explorer {
        benchmarks: suite.benchmarks.iter().filter(is_picked).collect(),
        samples: Samples::new(suite, filter.as_ref()),
        logged: HashSet::new(),
    };
    let mut builder = Builder::new(plan);
    for (axes, scenarios) in by_build(suite, scenarios) {
        if context.time_left().is_zero() {
            break;
        }
        let base = builder.base(context, &axes).await?;
        let broken = match builder.head(context, &axes, base).await {
            Ok(_) => None,
            Err(interruption) => builder.recover(context, interruption)?,
        };
        if broken.is_none() {
            explorer.warm_up(context, &scenarios[0]).await?;
        }
        for scenario in &scenarios {
            let samples = &mut explorer.samples;
            if samples.count() > 0 && context.time_left() < samples.time_needed() {
                break;
            }
            samples.begin(scenario);
            let group = plan.request.suite.clone();
            (context.progress)(Progress::Measuring {
                group,
                round: samples.count(),
                settled: 0,
                rows: 0,
            });
            match &broken {
                Some(failure) => samples.fail(failure.clone()),
                None => explorer.visit(context, scenario).await?,
            }
        }
    }
    let (toolchains, notes) = builder.finish();
    let mut findings = Findings { toolchains, ..explorer.samples.finish(wanted) };
    findings.notes.splice(..0, notes);
    Ok(findings)
}

struct Explorer<'a> {
    benchmarks: Vec<&'a Benchmark>,
    samples: Samples<'a>,
    /// The kinds of failure whose log has been shown. One of each is enough.
    logged: HashSet<(&'a str, String)>,
}

impl<'a> Explorer<'a> {
    async fn warm_up(
        &self,
        context: &mut Context<'_>,
        scenario: &Scenario,
    ) -> Result<(), RigError> {
        for benchmark in &self.benchmarks {
            for _ in 0..context.plan.suite.measure.warmup {
                if self.run(context, benchmark, scenario, Side::Head).await?.fault.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn visit(
        &mut self,
        context: &mut Context<'_>,
        scenario: &Scenario,
    ) -> Result<(), RigError> {
        for &benchmark in &self.benchmarks {
            let (rules, start) = (self.samples.rules(benchmark), Instant::now());
            let mut parsed = Sides::<Parsed>::default();
            for side in self.samples.sides(context.plan.has_release()) {
                let outcome = self.run(context, benchmark, scenario, side).await?;
                match (reading::read(benchmark, rules.mode, false, &outcome), side) {
                    (Ok(sample), _) => parsed[side] = sample,
                    // The release need not know every value that the head does.
                    (Err(_), Side::Base) => (),
                    (Err(reason), Side::Head) => {
                        if self.logged.insert((&benchmark.name, reason.to_string())) {
                            context.log(&format!("{scenario:?} {reason}\n{}", outcome.log));
                        }
                        self.samples.fail(reason.of_benchmark(
                            benchmark.name.clone(),
                            Some(side),
                            outcome.log,
                        ));
                    }
                }
            }
            if parsed.head != Parsed::default() {
                self.samples.record(rules, &parsed, start.elapsed());
            }
        }
        Ok(())
    }

    async fn run(
        &self,
        context: &mut Context<'_>,
        benchmark: &'a Benchmark,
        scenario: &Scenario,
        side: Side,
    ) -> Result<Outcome, RigError> {
        let (mode, timeout) =
            (self.samples.rules(benchmark).mode, self.samples.patience(context.time_left()));
        let task = reading::task(benchmark, scenario, mode, timeout);
        play_side(context.agent, side, &task, reading::load_test(benchmark).as_ref()).await
    }
}
