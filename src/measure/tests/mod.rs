//! The measuring decisions, against a rig that runs nothing and takes exactly the time it says.

use std::sync::Arc;
use std::time::Duration;

use super::batch::{Batch, Invocation, Outcomes};
use super::calibrate::{sensitivities, trial_pass};
use super::caveat::CaveatKind;
use super::conclude::add_groups;
use super::filter::Filter;
use super::pass::Pass;
use super::sample::{GroupResult, RoundPlanner};
use crate::config::Suite;
use crate::formats::Format;
use crate::model::{Scenario, Sha, Side, Sides, *};
use crate::rig::{Counters, Fault, Outcome, Usage};
use crate::stats::Rounds;

static NO_MATRIX: &[Scenario] = &[Scenario::new()];
const COMMAND: &str = "[[benchmark]]\nname = 'app'\nrun = 'app'\n";
const GO: &str = "[[benchmark]]\nname = 'micro'\nrun = 'go test -bench .'\nformat = 'go'\n";
const JSON: &str = "[[benchmark]]\nname = 'custom'\nrun = 'x'\nformat = 'custom-json'\n";

/// One sample that the rig is asked for.
struct Ask<'a> {
    side: Side,
    run: &'a str,
    /// Counts this suite's rounds, warm-ups included.
    round: usize,
    together: bool,
}

impl Ask<'_> {
    fn pick<T>(&self, base: T, head: T) -> T {
        if self.side == Side::Base { base } else { head }
    }

    /// Up to `size` either way, in a pattern that favours neither side.
    fn wobble(&self, size: f64) -> f64 {
        let step = [-1.0, 0.4, 1.0, -0.4, 0.0][self.round % 5];
        1.0 + self.pick(size, -size) * step
    }
}

fn takes(seconds: f64) -> Outcome {
    let wall = Duration::from_secs_f64(seconds);
    let usage =
        Usage { wall, cpu: wall, max_rss: 4 << 20, instructions: Some(1000), ..Usage::default() };
    Outcome { usage, ..Outcome::default() }
}

fn prints(text: impl Into<String>) -> Outcome {
    Outcome { output: text.into().into_bytes(), ..takes(0.01) }
}

fn go_batch(names: &[&str]) -> Batch {
    let harness = Format::Go.harness().unwrap();
    let command = harness.command("go test -bench .").unwrap();
    let invocation = Arc::new(Invocation { harness, command, env: Default::default() });
    Batch {
        invocations: Sides::from_fn(|_| Some(invocation.clone())),
        members: names.iter().map(|name| Sides::from_fn(|_| Some(name.to_string()))).collect(),
        ..Batch::default()
    }
}

fn usual(suite: &Suite) -> Pass<'_> {
    Pass {
        suite,
        scenarios: NO_MATRIX,
        builds: 1,
        mode: suite.measure.mode.unwrap_or_default(),
        filter: None,
        rounds: Rounds::UpTo(suite.measure.max_rounds as usize),
        budget: suite.measure.budget,
        seed: 1,
        is_for_history: false,
    }
}

fn play(pass: Pass, rig: impl Fn(Ask) -> Outcome) -> Vec<GroupResult> {
    let (mut schedule, mut left, mut round) =
        (RoundPlanner::new(pass, std::iter::repeat_with(|| None)), pass.suite.timeout, 0);
    while let Some(next) = schedule.next(left) {
        let (run, together) = (&next.tasks.head.as_ref().unwrap().run, next.together);
        let (mut outcomes, mut limit) = (Outcomes::default(), next.limit);
        for side in [next.first, next.first.other()] {
            let (outcome, (most, fault)) = (rig(Ask { side, run, round, together }), limit.get());
            let outcome = outcomes[side].insert(match outcome.usage.wall > most {
                true => Outcome { fault: Some(fault), ..takes(most.as_secs_f64()) },
                false => outcome,
            });
            if outcome.fault == Some(Fault::OverBudget) {
                break;
            }
            limit = limit.after(outcome.usage.wall);
        }
        let samples = [&outcomes.base, &outcomes.head].into_iter().flatten();
        let took = samples.map(|sample| sample.usage.wall).sum();
        schedule.record(&outcomes, took);
        (left, round) = (left.saturating_sub(took), round + 1);
    }
    schedule.finish()
}

fn parse(suite: &str) -> Suite {
    Suite::parse("suite.toml", suite.as_bytes()).unwrap()
}

fn report(pass: Pass, rig: impl Fn(Ask) -> Outcome) -> RunFile {
    let sha: Sha = "a".repeat(40).parse().unwrap();
    let mut run = RunFile::new("default", sha.clone(), sha);
    add_groups(&mut run, play(pass, rig), Vec::new());
    let stored = serde_json::to_string(&run).unwrap();
    assert_eq!(serde_json::from_str::<RunFile>(&stored).unwrap(), run);
    run
}

fn measure(suite: &str, rig: impl Fn(Ask) -> Outcome) -> RunFile {
    report(usual(&parse(suite)), rig)
}

/// The rows that have a verdict.
fn verdicts(run: &RunFile) -> Vec<String> {
    let line =
        |row: &Row| Some(format!("{} {} {:?}", row.key.benchmark, row.key.metric, row.verdict?));
    run.rows.iter().filter_map(line).collect()
}

fn caveats(run: &RunFile) -> Vec<&str> {
    run.caveats.iter().map(|caveat| caveat.kind.as_str()).collect()
}

mod budget;
mod busy;
mod company;
mod limits;
mod modes;
mod rows;
