//! A comparison from start to end: the stages in their order, once for each build of the matrix.

use std::time::Duration;

use tokio::time::Instant;

use super::budget::Budget;
use super::build::{self, Builder};
use super::conclude::{Findings, Measured, conclude};
use super::context::Context;
use super::explain::{Questions, explain};
use super::failure::{Failure, Interruption};
use super::filter::Filter;
use super::note::{Note, add_notes};
use super::pass::{Pass, by_build};
use super::plan::Plan;
use super::progress::{Observer, Progress};
use super::trace::Tracer;
use super::{artifacts, calibrate, check, discover, explore, sample};
use crate::git::Source;
use crate::model::{JobKind, RunFile, Scenario, Side, Sides};
use crate::rig::{Agent, RigError};

/// What the caller wants to know, which decides the stages that follow each build.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Verdict,
    Calibration,
    /// Only whether the suite works, as soon as possible.
    Trial,
}

/// Builds both sides and measures them. A side that fails gives a run file that says so: an error
/// is always the rig's. Dropping the future cancels the run.
pub async fn compare(
    agent: &mut Agent,
    plan: &Plan,
    progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<RunFile, RigError> {
    let Some(mixed) = build::with_head_files(plan).await? else {
        return compare_commits(agent, plan, progress).await;
    };
    // The base now has code from the head, so its build must not be shared with other jobs.
    agent.distrust_base();
    let Sides { base, head } = plan.measured_sources();
    let sources = Sides {
        base: mixed.source.clone(),
        head: Source { sha: head.sha.clone(), ..mixed.source.clone() },
    };
    let fails_on_base =
        |run: &RunFile| run.failures.iter().any(|failure| failure.side == Some(Side::Base));
    let as_asked = |mut run: RunFile| {
        (run.base.sha, run.repeat) = (base.sha.clone(), plan.repeat(Some(head.sha.as_str())));
        add_notes(&mut run, [Note::FromHead]);
        run
    };
    let mut observe = |news| match news {
        Progress::Verdict(run) if fails_on_base(&run) => {}
        Progress::Verdict(run) => progress(Progress::Verdict(as_asked(*run).into())),
        news => progress(news),
    };
    let run = compare_commits(agent, &Plan { sources, ..plan.clone() }, &mut observe).await?;
    if !fails_on_base(&run) {
        return Ok(as_asked(run));
    }
    let mut plan = plan.clone();
    plan.suite.timeout = plan.suite.timeout.saturating_sub(Duration::from_secs_f64(run.seconds));
    let mut run = compare_commits(agent, &plan, progress).await?;
    add_notes(&mut run, [Note::FromHeadUnusable]);
    Ok(run)
}

async fn compare_commits(
    agent: &mut Agent,
    plan: &Plan,
    progress: Observer<'_>,
) -> Result<RunFile, RigError> {
    let context = &mut Context::new(agent, plan, progress).await?;
    let findings = match plan.request.kind {
        JobKind::Explore { samples } => explore::explore(context, samples).await?,
        JobKind::Calibrate => each_build(context, Goal::Calibration).await?,
        JobKind::Compare | JobKind::Bisect { .. } => each_build(context, Goal::Verdict).await?,
    };
    conclude(context, findings).await
}

/// A run of only a few benchmarks, with what `benchbot init` needs to correct the suite.
pub struct TriedSuite {
    pub run: RunFile,
    /// The `format` that a failing benchmark's output seems to have.
    pub likely_format: Option<&'static str>,
    /// A sentence for each `[[benchmark]]` of which some were left out.
    pub untried: Vec<String>,
}

pub async fn try_suite(
    agent: &mut Agent,
    plan: &Plan,
    progress: Observer<'_>,
) -> Result<TriedSuite, RigError> {
    let context = &mut Context::new(agent, plan, progress).await?;
    let findings = each_build(context, Goal::Trial).await?;
    let likely_format = findings.all_failures().find_map(|failure| failure.reason.likely_format());
    let notes =
        findings.builds.iter().flat_map(|build| &build.samples).flat_map(|samples| &samples.notes);
    let untried =
        notes.filter(|note| matches!(note, Note::Untried { .. })).map(Note::to_string).collect();
    Ok(TriedSuite { run: conclude(context, findings).await?, likely_format, untried })
}

async fn each_build(context: &mut Context<'_>, goal: Goal) -> Result<Findings, RigError> {
    let (plan, filter) = (context.plan, context.filter()?);
    let scenarios = plan.scenarios().map_err(RigError::Refused)?;
    let (mut findings, mut builder) = (Findings::default(), Builder::new(plan));
    if Pass::new(plan, &scenarios, filter.as_ref(), 1).benchmarks().next().is_none() {
        findings.notes.extend(filter.iter().flat_map(Filter::notes));
        return Ok(findings);
    }
    let builds = by_build(&plan.suite, scenarios);
    for (done, (axes, scenarios)) in builds.iter().enumerate() {
        let (pass, builds_left) =
            (Pass::new(plan, scenarios, filter.as_ref(), builds.len()), builds.len() - done);
        let (measured, took) =
            until_sound(context, &mut builder, Build { axes, pass, goal, builds_left }).await?;
        findings.measuring_time += took;
        let measured = match measured {
            Ok(measured) => measured,
            Err(failure) => {
                findings.failures.push(failure);
                break;
            }
        };
        if builds_left == 1 {
            // Before the profiler runs, so that the job loses nothing if it brings the rig down.
            findings.artifacts = artifacts::pack(context).await?;
        }
        if let Some(samples) = measured.samples.as_ref().filter(|_| plan.stages.explain) {
            // A run that has used its whole budget still ends within a tenth of it.
            let questions = Questions::about(samples, took.min(pass.budget / 2), builds.len());
            match builds_left {
                1 => findings.questions = questions,
                _ => findings.causes.extend(explain(context, questions).await),
            }
        }
        findings.builds.push(measured);
    }
    (findings.toolchains, findings.notes) = builder.finish();
    // A benchmark that did not get to run may have been the one that was meant.
    if findings.all_failures().next().is_none() && findings.builds.iter().all(Measured::is_whole) {
        findings.notes.extend(filter.iter().flat_map(Filter::notes));
    }
    Ok(findings)
}

/// One of the builds that a matrix needs.
#[derive(Clone, Copy)]
struct Build<'a> {
    /// The values that its build command sees.
    axes: &'a Scenario,
    pass: Pass<'a>,
    goal: Goal,
    /// With this one. They share the time that the job has left.
    builds_left: usize,
}

/// Starts over, with new builds, for as long as that can mend what a check has found. Also gives the
/// time that was spent on anything but building.
async fn until_sound(
    context: &mut Context<'_>,
    builder: &mut Builder,
    build: Build<'_>,
) -> Result<(Result<Measured, Failure>, Duration), RigError> {
    let mut took = Duration::ZERO;
    loop {
        let attempt = Box::pin(stages(context, builder, build)).await;
        took += builder.time_since_built();
        match attempt {
            Ok(measured) => return Ok((Ok(measured), took)),
            Err(interruption) => {
                if let Some(failure) = builder.recover(context, interruption)? {
                    return Ok((Err(failure), took));
                }
            }
        }
    }
}

async fn stages(
    context: &mut Context<'_>,
    builder: &mut Builder,
    build: Build<'_>,
) -> Result<Measured, Interruption> {
    let Build { axes, pass, goal, builds_left } = build;
    let base = builder.base(context, axes).await?;
    context.budget = Budget::start(pass.budget);
    let base_listing = match base.is_worth_trying && goal != Goal::Trial {
        true => discover::try_base(context, pass).await?,
        false => None,
    };
    let began = Instant::now();
    let built = builder.head(context, axes, base).await?;
    context.budget.excuse(began);
    let mut measured = Measured {
        outputs: built.outputs.clone(),
        notes: built.origins.notes().collect(),
        ..Measured::default()
    };

    let mut tracer = Tracer::new(&built);
    if context.plan.stages.skip_identical
        && pass.builds == 1
        && check::are_identical(context, &mut tracer, pass).await?
    {
        measured.notes.extend(tracer.notes);
        return Ok(measured);
    }

    let (suite, notes) = discover::runnable(context, pass).await?;
    measured.notes.extend(notes);
    let pass = Pass { suite: &suite, ..pass };
    let deadline = Instant::now() + context.time_left() / builds_left as u32;
    // These futures are large, and a debug build copies an unboxed one into each caller's stack frame.
    let batches = match goal {
        Goal::Verdict => Box::pin(discover::all(context, &built, pass, base_listing)).await?,
        Goal::Trial => Box::pin(discover::a_few(context, &built, pass)).await?,
        Goal::Calibration => {
            let (samples, calibration) =
                Box::pin(calibrate::calibrate(context, &built, pass, deadline)).await?;
            return Ok(Measured {
                samples: Some(samples),
                calibration: Some(calibration),
                ..measured
            });
        }
    };
    let checked = Box::pin(check::check(context, batches)).await?;
    let samples = sample::sample(context, checked, deadline).await?;
    Ok(Measured { samples: Some(samples), ..measured })
}
