//! One invocation of a benchmark: the task to give the rig, and the readings in what comes back.

use std::time::Duration;

use super::batch::Batch;
use super::failure::Reason;
use super::load;
use super::rules::Rules;
use crate::config::Benchmark;
use crate::formats;
use crate::formats::{Format, FormatError, Parsed, Steadied};
use crate::model::scenario::environment;
use crate::model::{Mode, Reading, Scenario, Side, is_speed};
use crate::rig::{Capture, Fault, Load, Outcome, Task, Usage};

pub fn task(benchmark: &Benchmark, scenario: &Scenario, mode: Mode, timeout: Duration) -> Task {
    Task {
        before: benchmark.before.clone(),
        after: benchmark.after.clone(),
        steps: benchmark.steps.iter().map(|step| step.run.clone()).collect(),
        capture: match (&benchmark.format, &benchmark.output) {
            (None, _) => Capture::Nothing,
            (Some(_), None) => Capture::Stdout,
            (Some(_), Some(file)) => Capture::File(file.clone()),
        },
        env: environment(scenario),
        count_instructions: mode == Mode::Instructions,
        ..Task::new(&benchmark.run, timeout)
    }
}

/// The suite's own command, which runs all the benchmarks. A side that lacks them gets an empty one.
pub fn whole_task(rules: Rules<'_>, side: Side, timeout: Duration) -> Task {
    let Rules { benchmark, scenario, mode, .. } = rules;
    let run = benchmark.run_on(side).unwrap_or_default().to_owned();
    Task { run, ..task(benchmark, scenario, mode, timeout) }
}

/// Whether no ratio or sum of squares can overflow, so that every figure can be stored as JSON.
pub fn is_usable(value: f64) -> bool {
    value == 0.0 || (1e-60..=1e60).contains(&value.abs())
}

pub fn load_test(benchmark: &Benchmark) -> Option<Load> {
    let is_accepted = |code: &i32| benchmark.format.iter().any(|format| format.accepts_exit(*code));
    Some(Load {
        service: benchmark.service.clone()?,
        stages: benchmark.stages.clone(),
        accepted_exits: (1..=255).filter(is_accepted).collect(),
    })
}

/// A command that has `selected` some of the benchmarks may rightly print none.
pub fn read(
    benchmark: &Benchmark,
    mode: Mode,
    selected: bool,
    outcome: &Outcome,
) -> Result<Parsed, Reason> {
    match (&benchmark.format, &outcome.fault) {
        (Some(format), _) if benchmark.service.is_none() => read_harness(format, selected, outcome),
        (_, Some(fault)) => Err(Reason::Command(fault.clone())),
        (Some(format), None) => load::read(format, &benchmark.stages, &outcome.stages),
        (None, None) if !benchmark.steps.is_empty() => Ok(read_steps(benchmark, outcome)),
        (None, None) => Ok(Parsed {
            readings: read_usage(&benchmark.name, mode, outcome.usage)?,
            steadied: Some(Steadied::LessWait),
            ..Parsed::default()
        }),
    }
}

/// A side that lacks the batch's benchmarks has run nothing.
pub fn read_batch(
    rules: Rules<'_>,
    batch: &Batch,
    side: Side,
    outcome: &Outcome,
) -> Result<Parsed, Reason> {
    if batch.names(side).is_empty() {
        return Ok(Parsed::default());
    }
    let mut parsed = read(rules.benchmark, rules.mode, batch.invocations[side].is_some(), outcome)?;
    batch.claim(side, &rules.benchmark.name, &mut parsed);
    if let Some(iterations) = batch.iterations.filter(|_| batch.mode != Mode::Paired)
        && let Some(name) = parsed.readings.first().map(|reading| reading.benchmark.clone())
    {
        // The harness's own clock counts the other side's turns, or a simulator's work.
        parsed.readings.retain(|reading| !is_speed(&reading.unit));
        let whole = read_usage(&name, batch.mode, outcome.usage)?.swap_remove(0);
        parsed.readings.insert(0, Reading { value: whole.value / iterations as f64, ..whole });
    }
    Ok(parsed)
}

fn read_steps(benchmark: &Benchmark, outcome: &Outcome) -> Parsed {
    let steps = benchmark.steps.iter().zip(&outcome.steps);
    let readings = steps
        .map(|(step, usage)| Reading::cost(&step.name, "time", "ns", usage.wall.as_nanos() as f64));
    Parsed { readings: readings.collect(), ..Parsed::default() }
}

fn read_harness(format: &Format, selected: bool, outcome: &Outcome) -> Result<Parsed, Reason> {
    let fault = outcome.fault.as_ref().filter(|fault| !is_accepted(format, fault));
    match (formats::parse(format, &outcome.output), fault) {
        (Ok(parsed), None) => Ok(parsed),
        // The benchmarks that the harness marked explain its status, and the others stand.
        (Ok(parsed), Some(Fault::Exit(_))) if !parsed.failed.is_empty() => Ok(parsed),
        (_, Some(fault)) => Err(Reason::Command(fault.clone())),
        (Err(FormatError::NoBenchmarks), None) if selected => Ok(Parsed::default()),
        (Err(error), None) => Err(Reason::Output(error)),
    }
}

pub fn is_accepted(format: &Format, fault: &Fault) -> bool {
    matches!(fault, Fault::Exit(code) if format.accepts_exit(*code))
}

fn read_usage(name: &str, mode: Mode, usage: Usage) -> Result<Vec<Reading>, Reason> {
    let reading = |metric, unit, value| Reading::cost(name, metric, unit, value);
    if mode == Mode::Instructions {
        // Under a simulator, every other figure is the simulator's.
        let count = usage.instructions.ok_or(Reason::Command(Fault::NoCounter))?;
        return Ok(vec![reading("instructions", "count", count as f64)]);
    }
    // In a duet, the time on the clock includes the other side's turns.
    let time = (mode == Mode::Paired).then(|| Reading {
        steady: Some(usage.wall.saturating_sub(usage.waited).max(usage.main_cpu).as_nanos() as f64),
        ..reading("time", "ns", usage.wall.as_nanos() as f64)
    });
    let rest = [
        reading("cpu", "ns", usage.cpu.as_nanos() as f64),
        reading("max_rss", "B", usage.max_rss as f64),
        reading("io_read", "B", usage.io_read as f64),
        reading("io_write", "B", usage.io_write as f64),
    ];
    Ok(time.into_iter().chain(rest).collect())
}
