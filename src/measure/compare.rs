//! Drives a rig through a plan. This is the only part of measuring that waits on anything.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde_json::json;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::calibration::{sensitivities, trial_pass};
use super::caveat::CaveatKind;
use super::check::Interruption;
use super::check::builds::Builds;
use super::conclusion::{conclude, note_benchmark_edits};
use super::group::{Results, Round};
use super::older::OwnSuites;
use super::profile::Measured;
use super::rounds::{Pass, RoundPlanner};
use super::{Plan, Progress, from_head, toolchains};
use crate::config::{MAX_ROUNDS, NameGlob, Suite};
use crate::formats::Format;
use crate::model::scenario::{environment, named_in};
use crate::model::{Build, JobKind, Mode, RigFacts, Row, RunFile, Scenario, Side, Sides, Verdict};
use crate::rig::{Agent, Counters, Fault, Load, Outcome, RigError, Task};
use crate::stats::Rounds;

const SIMULATOR_START: Duration = Duration::from_secs(20);
const OUTLOOK_EVERY: Duration = Duration::from_secs(2);

pub(super) type Observer<'a> = &'a mut (dyn FnMut(Progress) + Send);

/// Builds both sides and measures them. A side that fails gives a run file that says so: an error
/// is always the rig's. Dropping the future cancels the run.
pub async fn compare(
    agent: &mut Agent,
    plan: &Plan,
    progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<RunFile, RigError> {
    agent.set_env(&plan.suite.env, &Sides::from_fn(|side| environment(&plan.contrast[side])));
    match from_head::compare(agent, plan, progress).await? {
        Some(run) => Ok(run),
        None => compare_commits(agent, plan, progress).await,
    }
}

pub(super) async fn compare_commits(
    agent: &mut Agent,
    plan: &Plan,
    progress: Observer<'_>,
) -> Result<RunFile, RigError> {
    let filter = plan.request.filter.as_deref().map(str::parse::<NameGlob>);
    let filter = filter.transpose().map_err(RigError::Refused)?;
    let mut run = plan.blank_run_file();
    run.rig = facts(agent)?;
    let mut job = Driver {
        agent,
        base_listing: None,
        plan,
        progress,
        raw: String::new(),
        notes: IndexSet::new(),
        linked: Sides::default(),
        builds: Builds::new(plan),
        counters: None,
        own_suites: OwnSuites::read(&plan.request.suite, &plan.measured_sources()).await?,
        started: Instant::now(),
    };
    let scenarios = plan.scenarios().map_err(RigError::Refused)?;
    match plan.request.kind {
        JobKind::Explore { samples } => {
            job.explore(&mut run, samples.min(MAX_ROUNDS) as usize, filter.as_ref()).await?
        }
        _ => job.fill(&mut run, usual_pass(plan, &scenarios, filter.as_ref())).await?,
    }
    run.notes.extend(job.notes);
    if job.agent.facts().sandboxed {
        toolchains::note_missing_program(&mut run);
    }
    let Sides { base, head } = plan.measured_sources();
    // A caller of the library may have the two in different repositories.
    if head.git.resolve(base.sha.as_str()).await?.is_some() {
        note_benchmark_edits(
            &mut run,
            &plan.suite,
            &head.git.changed_files(&base.sha, &head.sha).await?,
        );
    }
    run.seconds = job.started.elapsed().as_secs_f64();
    Ok(run)
}

fn usual_pass<'a>(
    plan: &'a Plan,
    scenarios: &'a [Scenario],
    filter: Option<&'a NameGlob>,
) -> Pass<'a> {
    let measure = &plan.suite.measure;
    let (rounds, budget) = match plan.request.rounds.map(|rounds| rounds.clamp(1, MAX_ROUNDS)) {
        Some(rounds) => (Rounds::Exactly(rounds as usize), Duration::MAX),
        None => (Rounds::UpTo(measure.max_rounds as usize), measure.budget),
    };
    Pass {
        suite: &plan.suite,
        scenarios,
        builds: 1,
        mode: measure.mode,
        filter,
        rounds,
        budget,
        seed: plan.seed,
    }
}

fn facts(agent: &Agent) -> Result<RigFacts, RigError> {
    let facts = serde_json::to_string(agent.facts()).and_then(|it| serde_json::from_str(&it));
    facts.map_err(|error| RigError::Failed(error.to_string()))
}

/// The scenarios that share each build. A build sees only the axes that its command names.
pub(super) fn by_build(
    suite: &Suite,
    scenarios: Vec<Scenario>,
) -> IndexMap<Scenario, Vec<Scenario>> {
    let mut builds = IndexMap::<_, Vec<_>>::new();
    for scenario in scenarios {
        let build = named_in(suite.build.as_deref().unwrap_or_default(), &scenario);
        builds.entry(build).or_default().push(scenario);
    }
    builds
}

pub(super) struct Driver<'a> {
    pub agent: &'a mut Agent,
    pub plan: &'a Plan,
    pub progress: Observer<'a>,
    /// What the loaders have printed.
    pub raw: String,
    pub notes: IndexSet<String>,
    pub own_suites: OwnSuites,
    /// From trying the base, with the name of its group.
    pub base_listing: Option<(String, super::split::Listing)>,
    /// The commands that made the latest layouts.
    pub linked: Sides<Option<String>>,
    pub builds: Builds,
    /// The machine's, when the first round began.
    pub counters: Option<Counters>,
    started: Instant,
}

impl Driver<'_> {
    async fn fill(&mut self, run: &mut RunFile, pass: Pass<'_>) -> Result<(), RigError> {
        if pass.benchmarks().next().is_none() {
            conclude(run, Vec::new(), Vec::new());
            return Ok(());
        }
        let builds = by_build(pass.suite, pass.scenarios.to_vec());
        let mut results = Vec::new();
        let (mut measured, mut explained) = (Measured::default(), Vec::new());
        for (done, (build, scenarios)) in builds.iter().enumerate() {
            // This build takes the place of the one before it.
            explained.extend(self.profile(std::mem::take(&mut measured), builds.len()).await);
            let budget = pass.budget / builds.len() as u32;
            let pass = Pass { scenarios, builds: builds.len(), budget, ..pass };
            let began = run.measuring_seconds;
            let mut groups = match self.measure_build(run, build, pass, builds.len() - done).await?
            {
                Attempt::Measured(groups) => groups,
                Attempt::Alike => {
                    run.verdict = Verdict::Unchanged;
                    return self.keep_artifacts(run).await;
                }
                Attempt::Failed(failure) => {
                    run.failures.push(failure);
                    break;
                }
            };
            let subjects = groups.iter_mut().flat_map(|group| group.subjects.drain(..));
            let subjects = subjects.filter(|_| self.plan.needs_causes).collect();
            let took = Duration::from_secs_f64(run.measuring_seconds - began);
            measured = Measured { subjects, took };
            results.extend(groups);
        }
        let Some(before) =
            self.counters.take().filter(|_| !results.is_empty() || run.failures.is_empty())
        else {
            return Ok(());
        };
        for failure in results.iter().flat_map(|group| &group.failures) {
            self.log(&failure.log);
        }
        let after = self.agent.counters().await?;
        let steal = json!(after.steal_since(&before));
        run.rig.facts.insert("steal".to_owned(), steal);
        if pass.filter.is_none() {
            run.rows.extend(self.own_suites.removed(pass.suite));
        }
        conclude(run, results, CaveatKind::about_machine(&before, &after));
        // With a matrix, a rule may be for a scenario that this run left out.
        if pass.filter.is_none() && run.failures.is_empty() && pass.suite.matrix.is_empty() {
            run.notes.extend(super::rules::unused(pass.suite, pass.mode, &run.rows));
        }
        self.keep_artifacts(run).await?;
        // Last, so that even a rig that it brings down costs the run nothing.
        explained.extend(self.profile(measured, builds.len()).await);
        self.keep_profiles(run, explained);
        Ok(())
    }

    pub(super) fn log(&mut self, text: &str) {
        (self.progress)(Progress::Log(format!("{}\n", text.trim_end())));
    }

    pub(super) fn time_left(&self) -> Duration {
        let timeout = self.plan.suite.timeout;
        timeout.saturating_sub(self.started.elapsed())
    }

    /// Tries each mode, and gives the paired results.
    pub(super) async fn calibrate(
        &mut self,
        run: &mut RunFile,
        usual: Pass<'_>,
        limit: Duration,
    ) -> Result<Vec<Results>, Interruption> {
        let budget = usual.budget.min(limit / 4);
        let usual = Pass { budget, ..usual };
        let paired = trial_pass(usual, Mode::Paired);
        let mut passes = vec![(Mode::Paired, self.measure(paired, limit).await?)];
        let mut commands = usual.suite.clone();
        let counts = |format: &Format| format.harness().is_some_and(|it| it.count.is_some());
        commands
            .benchmarks
            .retain(|it| it.is_one_command() || it.format.as_ref().is_some_and(counts));
        let can_count = self.agent.facts().machine.instruction_counter.is_some();
        for mode in [Mode::Duet].into_iter().chain(can_count.then_some(Mode::Instructions)) {
            let mut pass = trial_pass(usual, mode);
            pass.suite = &commands;
            // A mode that is too slow to give a few rounds in this time is left out.
            let limit = self.time_left().min(2 * budget + SIMULATOR_START);
            passes.push((mode, self.measure(pass, limit).await?));
        }
        let found = sensitivities(&passes, &usual.suite.measure, usual.builds);
        run.calibration.get_or_insert_default().extend(found);
        let (_, mut results) = passes.swap_remove(0);
        for group in &mut results {
            group.caveats.retain(|caveat| !caveat.is_about_limits());
        }
        Ok(results)
    }

    pub(super) async fn measure(
        &mut self,
        pass: Pass<'_>,
        limit: Duration,
    ) -> Result<Vec<Results>, Interruption> {
        let began = Instant::now();
        let left = || limit.saturating_sub(began.elapsed());
        let needs_confirming = self.plan.has_base() && self.builds.any_is_reused();
        let batches = self.split(pass).await?;
        let (mut planner, mut next_outlook) = (RoundPlanner::new(pass, batches), began);
        while let Some(round) = planner.next(left()) {
            (self.progress)(planner.progress());
            if Instant::now() >= next_outlook
                && let Some(outlook) = planner.outlook(left())
            {
                (self.progress)(Progress::Outlook(outlook));
                next_outlook = Instant::now() + OUTLOOK_EVERY;
            }
            let start = Instant::now();
            let outcomes = match planner.newcomer() {
                Some(group) => self.play_traced(group, round).await?,
                None => self.play(round).await?,
            };
            planner.record(&outcomes, start.elapsed());
            // At once, as the rounds against a kept build will not count.
            if needs_confirming && planner.has_call() {
                return Err(Interruption::Unconfirmed);
            }
        }
        let results = planner.finish();
        match needs_confirming && results.iter().flat_map(|group| &group.rows).any(Row::is_called) {
            true => Err(Interruption::Unconfirmed),
            false => Ok(results),
        }
    }

    pub(super) async fn sample(
        &mut self,
        side: Side,
        task: &Task,
        load: Option<&Load>,
    ) -> Result<Outcome, RigError> {
        match load {
            Some(load) => self.agent.load_test(side.into(), task, load).await,
            None => self.agent.sample(side, task).await,
        }
    }

    /// Links both sides at once, so that no link comes between the samples of a pair. A sample that
    /// finds its layout missing links it again, and reports any failure.
    pub(super) async fn relink(&mut self, tasks: Sides<&Task>) -> Result<(), RigError> {
        let commands = Sides::from_fn(|side| tasks[side].vary.relink_command());
        if commands != self.linked && commands.base.is_some() {
            // Only a duet's `run` is kept to one core.
            let link = |side: Side| Task {
                before: commands[side].clone(),
                ..Task::new("true", tasks[side].timeout)
            };
            self.agent.duet(Sides::from_fn(Build::from), &Sides::from_fn(link), Side::Base).await?;
            self.linked = commands;
        }
        Ok(())
    }

    pub(super) async fn play(&mut self, round: Round) -> Result<Sides<Option<Outcome>>, RigError> {
        let Round { mut tasks, load, first, together } = round;
        if let (true, Some(base), Some(head)) = (together, &tasks.base, &tasks.head) {
            let tasks = Sides { base: base.clone(), head: head.clone() };
            let Sides { base, head } =
                self.agent.duet(Sides::from_fn(Build::from), &tasks, first).await?;
            return Ok(Sides { base: Some(base), head: Some(head) });
        }
        let start = Instant::now();
        if let (None, Some(base), Some(head)) = (&load, &tasks.base, &tasks.head) {
            self.relink(Sides { base, head }).await?;
        }
        let mut outcomes = Sides::<Option<Outcome>>::default();
        for side in [first, first.other()] {
            let Some(mut task) = tasks[side].take() else {
                outcomes[side] = Some(Outcome::default());
                continue;
            };
            task.timeout = task.timeout.saturating_sub(start.elapsed());
            let outcome = outcomes[side].insert(self.sample(side, &task, load.as_ref()).await?);
            self.keep_raw_output(side, outcome);
            // A failure in a layout may be put down to relinking, and then no report shows it.
            if outcome.fault.is_some() && task.vary.relink_command().is_some() {
                self.log(&outcome.log);
            }
            if outcome.fault.as_ref().is_some_and(is_timeout) {
                break;
            }
        }
        Ok(outcomes)
    }
}

fn is_timeout(fault: &Fault) -> bool {
    match fault {
        Fault::Before(fault) | Fault::After(fault) | Fault::Step(_, fault) => is_timeout(fault),
        fault => *fault == Fault::Timeout,
    }
}
