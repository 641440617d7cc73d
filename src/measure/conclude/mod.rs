//! The last stage: all that the others found, summed up in a run file.

mod verdict;

use std::time::Duration;

use serde_json::json;

pub use self::verdict::add_groups;
use super::artifacts::Artifacts;
use super::caveat::CaveatKind;
use super::context::Context;
use super::explain::{Explained, Questions, explain};
use super::failure::{Failure, in_words};
use super::note::{Note, Remark, add_notes};
use super::progress::Progress;
use super::rules;
use super::sample::Samples;
use crate::formats::Format;
use crate::model::{
    ARTIFACTS, Exploration, Output, PROFILE_FILES, Row, RunFile, Sensitivity, Side, Verdict,
};
use crate::paths;
use crate::rig::RigError;

const LOADER_FILE: &str = ARTIFACTS[2];

/// What the stages found in a whole job.
#[derive(Default)]
pub struct Findings {
    pub builds: Vec<Measured>,
    /// An exploration has this in place of `builds`.
    pub exploration: Option<Exploration>,
    /// Those of a matrix's earlier builds, which have left the rig.
    pub causes: Vec<Explained>,
    /// About the last build. They wait until the caller has the verdict.
    pub questions: Questions,
    /// Those that ended the job. A benchmark's own failure is with its samples.
    pub failures: Vec<Failure>,
    pub toolchains: Vec<String>,
    pub notes: Vec<Note>,
    pub artifacts: Artifacts,
    pub measuring_time: Duration,
}

/// What they found for one build.
#[derive(Default)]
pub struct Measured {
    pub outputs: Vec<Output>,
    /// None if both sides run identical files, and so needed no rounds.
    pub samples: Option<Samples>,
    pub calibration: Option<Vec<Sensitivity>>,
    pub notes: Vec<Note>,
}

impl Measured {
    /// Whether each `[[benchmark]]` has shown which benchmarks it has.
    pub fn is_whole(&self) -> bool {
        self.samples.as_ref().is_some_and(|samples| {
            let mut with_parts =
                samples.groups.iter().filter(|it| it.setup.benchmark.format.is_some());
            let is_unlisted =
                |row: &Row| row.is_unmeasured() && row.key.harness_name() == row.key.group;
            !with_parts.any(|group| group.rows.iter().any(is_unlisted))
        })
    }
}

impl Findings {
    pub fn all_failures(&self) -> impl Iterator<Item = &Failure> {
        let groups =
            self.builds.iter().flat_map(|build| &build.samples).flat_map(|samples| &samples.groups);
        self.failures.iter().chain(groups.flat_map(|group| &group.failures))
    }
}

/// Tells the caller the verdict, adds the causes, and hands over the job's files.
pub async fn conclude(context: &mut Context<'_>, findings: Findings) -> Result<RunFile, RigError> {
    let mut run = context.plan.blank_run_file();
    let facts =
        serde_json::to_string(context.agent.facts()).and_then(|json| serde_json::from_str(&json));
    run.rig = facts.map_err(|error| RigError::Failed(error.to_string()))?;
    let misses_program = context.agent.facts().sandboxed
        && findings.all_failures().any(|failure| failure.reason.is_missing_program());

    let Findings {
        builds,
        exploration,
        mut causes,
        questions,
        failures,
        toolchains,
        notes,
        mut artifacts,
        measuring_time,
    } = findings;
    (run.toolchains, run.measuring_seconds) = (toolchains, measuring_time.as_secs_f64());
    run.failures.extend(failures.into_iter().map(in_words));
    add_notes(&mut run, context.plan.notes().chain(notes));
    let is_identical = builds.iter().any(|build| build.samples.is_none());
    let mut all_samples = Vec::new();
    for Measured { outputs, samples, calibration, notes } in builds {
        run.outputs.extend(outputs);
        if let Some(found) = calibration {
            run.calibration.get_or_insert_default().extend(found);
        }
        add_notes(&mut run, notes);
        all_samples.extend(samples);
    }
    let loader_output: String = all_samples.iter().map(|samples| &*samples.loader_output).collect();
    artifacts.files.insert(0, (LOADER_FILE, loader_output.into_bytes()));
    match exploration {
        Some(exploration) => {
            run.verdict = verdict::of_exploration(&exploration);
            run.exploration = Some(exploration);
        }
        None if is_identical => run.verdict = Verdict::Unchanged,
        None => add_samples(&mut run, context, all_samples),
    }
    note_benchmark_edits(&mut run, context);
    add_notes(
        &mut run,
        artifacts.notes.into_iter().chain(misses_program.then_some(Note::MissingProgram)),
    );

    if !questions.is_empty() {
        run.seconds = context.started.elapsed().as_secs_f64();
        (context.progress)(Progress::Verdict(run.clone().into()));
        causes.extend(explain(context, questions).await);
    }
    add_causes(&mut run, causes);
    let profiles = Side::BOTH
        .map(|side| (PROFILE_FILES[side], run.speedscope(side).unwrap_or_default().into_bytes()));
    for (name, bytes) in
        artifacts.files.into_iter().chain(profiles).filter(|(_, bytes)| !bytes.is_empty())
    {
        run.artifacts.push(name.to_owned());
        (context.progress)(Progress::Artifact { name, bytes });
    }
    run.seconds = context.started.elapsed().as_secs_f64();
    Ok(run)
}

fn add_samples(run: &mut RunFile, context: &Context<'_>, all: Vec<Samples>) {
    let suite = &context.plan.suite;
    let is_whole_suite = context.plan.request.filter.is_none() && !all.is_empty();
    let mut about_machine = Vec::new();
    if let Some((first, last)) = all.first().zip(all.last()) {
        let (before, after) = (&first.counters[0], &last.counters[1]);
        run.rig.facts.insert("steal".to_owned(), json!(after.steal_since(before)));
        about_machine = CaveatKind::about_machine(before, after);
    }
    if is_whole_suite {
        run.rows.extend(context.own_suites.removed(suite));
    }
    let (groups, notes): (Vec<_>, Vec<_>) =
        all.into_iter().map(|samples| (samples.groups, samples.notes)).unzip();
    add_groups(run, groups.into_iter().flatten().collect(), about_machine);
    add_notes(run, notes.into_iter().flatten());
    // With a matrix, a rule may be for a scenario that this run left out.
    if is_whole_suite && run.failures.is_empty() && suite.matrix.is_empty() {
        add_notes(run, rules::unused(suite, suite.measure.mode.unwrap_or_default(), &run.rows));
    }
}

/// A row that has lost its verdict since it was profiled, as for a load test's errors, needs no cause.
fn add_causes(run: &mut RunFile, all: Vec<Explained>) {
    for Explained { causes, profile, took } in all {
        run.profiling_seconds += took.as_secs_f64();
        if let Some(row) = run.rows.iter_mut().find(|row| row.key == profile.key && row.is_called())
        {
            row.causes = causes;
            run.profiles.push(profile);
        }
    }
}

/// If the benchmarks themselves were edited, a change may be in what they do and not in the code's speed.
fn note_benchmark_edits(run: &mut RunFile, context: &Context<'_>) {
    let has_go =
        context.plan.suite.benchmarks.iter().any(|benchmark| benchmark.format == Some(Format::Go));
    let changed = context.changed_files.iter().flatten();
    let code = changed.filter(|path| !paths::is_documentation(path) && !paths::is_setup(path));
    let (edited, others): (Vec<&String>, Vec<_>) =
        code.partition(|path| paths::is_benchmark(path) || has_go && path.ends_with("_test.go"));
    if run.rows.iter().any(Row::is_called) {
        run.only_benchmarks_changed = !edited.is_empty() && others.is_empty();
        add_notes(run, Note::about(edited, Remark::EditedBenchmark));
    }
}
