//! The fifth stage: the functions behind the rows that changed most. docs/profiles.md has the method.
//!
//! Only this file uses the rig. A `subject` gives the commands, `stacks` holds what comes back, `scale` turns
//! shares of it into time, `outside` sets waiting and the kernel apart, `causes` and `tree` sum that up,
//! `sources` tells what the head edited, and `notes` says what is left unexplained.

mod causes;
mod notes;
mod outside;
mod scale;
mod sources;
mod stacks;
mod subject;
#[cfg(test)]
mod tests;
mod tree;

use std::time::Duration;

use tokio::time::Instant;

use self::causes::Found;
use self::notes::ProfileError;
use self::scale::Scale;
use self::sources::Sources;
use self::stacks::{Functions, Stacks};
use self::subject::Subject;
use super::context::Context;
use super::play::play_side;
use super::progress::Progress;
use super::sample::{Layout, Samples};
use crate::model::{Cause, Profile, Side, Sides, Verdict};
use crate::rig::{
    Capture, Fault, Gap, InstructionCounter, MAX_RECORDINGS_BYTES, Profiler, RECORDINGS_FILE, Task,
};

const MAX_ROWS: usize = 3;
/// Of the time that measuring took. The rest of a fifth is for a round that runs over.
const SHARE: f64 = 0.17;
/// With less than this for each, fewer rows are profiled.
const TIME_FOR_A_ROW: Duration = Duration::from_secs(1);
/// For a profile that is too short to place the change, unless it has so many samples already.
const SECOND_TRY: (Duration, f64) = (Duration::from_secs(2), 8000.0);
/// A round is started if it should take no longer than this, whatever the time allows...
const PATIENCE: Duration = Duration::from_secs(15);
/// ...and the first may then take this long, since a JVM's profiler, a large link or a busy machine is slow.
const FIRST_ROUND: Duration = Duration::from_secs(60);
/// The time is planned for the fewer.
const ROUNDS: (u32, u64) = (4, 8);
/// No round follows once the stacks of a row hold so many.
const MAX_FRAMES: usize = 1_500_000;
/// How many times as long a command takes under Callgrind.
const SIMULATION: u32 = 50;

/// The profile of one row.
pub struct Explained {
    pub causes: Vec<Cause>,
    pub profile: Profile,
    pub took: Duration,
}

/// The rows of one build that are to be profiled, and the time for that.
#[derive(Default)]
pub struct Questions {
    subjects: Vec<Subject>,
    allowance: Duration,
    builds: usize,
}

impl Questions {
    /// The samples `took` so long, and are of one of so many `builds`.
    pub fn about(samples: &Samples, took: Duration, builds: usize) -> Questions {
        let allowance = took.mul_f64(SHARE);
        let subjects = samples.groups.iter().flat_map(Subject::all).collect();
        let subjects = most_changed(subjects, MAX_ROWS / builds, allowance);
        Questions { subjects, allowance, builds }
    }

    pub fn is_empty(&self) -> bool {
        self.subjects.is_empty()
    }
}

/// The build must still be on the rig. Whatever goes wrong here is only a note.
pub async fn explain(context: &mut Context<'_>, questions: Questions) -> Vec<Explained> {
    let Questions { mut subjects, allowance, builds } = questions;
    let (began, count) = (Instant::now(), subjects.len());
    let mut all = Vec::new();
    for (done, subject) in subjects.iter_mut().enumerate() {
        (context.progress)(Progress::Profiling(subject.row.key.benchmark.clone()));
        let time = allowance.saturating_sub(began.elapsed()) / (count - done) as u32;
        let simulated = context.plan.suite.measure.budget.mul_f64(SHARE) / (builds * count) as u32;
        let started = Instant::now();
        let (causes, profile) =
            profile(context, subject, time, simulated).await.unwrap_or_else(|error| {
                let notes = vec![format!("It could not be profiled. {error}")];
                let (key, unit, calls) = (subject.row.key.clone(), String::new(), Vec::new());
                (Vec::new(), Profile { key, unit, notes, calls })
            });
        all.push(Explained { causes, profile, took: started.elapsed() });
    }
    all
}

/// Callgrind is too slow for `time`, and may take the `simulated` time in its place.
async fn profile(
    context: &mut Context<'_>,
    subject: &mut Subject,
    time: Duration,
    simulated: Duration,
) -> Result<(Vec<Cause>, Profile), ProfileError> {
    if !subject.runs_alone {
        return Err(ProfileError::Shared);
    }
    let (mut functions, mut profiler) = (Functions::default(), subject.profiler());
    let mut has_switched = false;
    let mut rounds = loop {
        use ProfileError::{Command, Missing, TooSlow};
        let rounds = take_rounds(context, subject, profiler, time, simulated, &mut functions).await;
        profiler = match (rounds, profiler) {
            (Err(Command(_, Fault::Relink)), _) if subject.stop_relinking() => continue,
            (Err(Missing(Gap::Sampling)), _) if !has_switched && subject.can_be_simulated() => {
                Profiler::Callgrind
            }
            (Err(Missing(Gap::Valgrind) | TooSlow), Profiler::Callgrind) if !has_switched => {
                Profiler::Native
            }
            (rounds, _) => break rounds?,
        };
        has_switched = true;
    };
    let (mut found, mut scale) = find_causes(context, subject, &rounds, &functions, profiler).await;
    let is_unplaced = found.share() < 0.5 && (!found.is_sharp || scale.is_in_doubt);
    let samples: f64 = rounds.iter().map(|round| round.base.samples + round.head.samples).sum();
    // Timed code that only waits may have had no sample yet.
    let may_see = functions.any_is_own() || subject.harness_frames(Side::Head).is_some();
    if is_unplaced && may_see && samples < SECOND_TRY.1 && profiler != Profiler::Callgrind {
        // A harness that is slow to start must then run for longer, too.
        let time = SECOND_TRY.0.max(time).max(3 * subject.round_time().min(SECOND_TRY.0));
        let more = take_rounds(context, subject, profiler, time, simulated, &mut functions).await;
        rounds = more.unwrap_or(rounds);
        (found, scale) = find_causes(context, subject, &rounds, &functions, profiler).await;
    }
    let gap = rounds.iter().find_map(|round| round.head.gap.or(round.base.gap));
    let mut notes = notes::unexplained(&scale, &found, &functions);
    notes.extend(gap.map(|gap| gap.to_string()));
    let (key, unit) = (subject.row.key.clone(), scale.unit.to_owned());
    let says_much = functions.any_is_own() || !found.causes.is_empty();
    let calls = if says_much { tree::calls(&rounds, &functions, &scale) } else { Vec::new() };
    Ok((found.causes, Profile { key, unit, notes, calls }))
}

async fn find_causes(
    context: &mut Context<'_>,
    subject: &Subject,
    rounds: &[Sides<Stacks>],
    functions: &Functions,
    profiler: Profiler,
) -> (Found, Scale) {
    let sources = Sources::read(
        &context.plan.measured_sources(),
        context.changed_files.as_deref().unwrap_or_default(),
        functions,
    )
    .await
    .unwrap_or_default();
    causes::find(rounds, functions, &sources, Scale::new(subject, rounds, functions, profiler))
}

async fn take_rounds(
    context: &mut Context<'_>,
    subject: &Subject,
    profiler: Profiler,
    time: Duration,
    simulated: Duration,
    functions: &mut Functions,
) -> Result<Vec<Sides<Stacks>>, ProfileError> {
    let counter = context.agent.facts().machine.instruction_counter;
    let was_simulated = subject.is_counted() && counter == Some(InstructionCounter::Cachegrind);
    let (most, time, least) = match profiler {
        Profiler::Callgrind if was_simulated => (1, simulated, 3 * subject.round_time()),
        Profiler::Callgrind => (1, simulated, SIMULATION * subject.round_time()),
        _ => (ROUNDS.1, time, subject.round_time()),
    };
    let (began, limit) = (Instant::now(), time.max(PATIENCE).min(context.time_left()));
    if least > limit {
        return Err(ProfileError::TooSlow);
    }
    // Links and symbols take about a third of a round.
    let length = time / (3 * ROUNDS.0);
    let mut rounds = Vec::new();
    for number in 0..most {
        let layout = Layout { seed: !context.plan.seed, number };
        let limit =
            if number == 0 { limit.max(FIRST_ROUND).min(context.time_left()) } else { limit };
        let left = limit.saturating_sub(began.elapsed());
        let tasks = Sides::from_fn(|side| subject.task(side, profiler, layout, length, left));
        let started = Instant::now();
        match take_round(context, subject, tasks, number % 2 == 0, functions).await {
            Ok(round) => rounds.push(round),
            Err(ProfileError::Command(_, Fault::Timeout)) if !rounds.is_empty() => break,
            Err(error) => return Err(error),
        }
        let stacks =
            rounds.iter().flat_map(|round| round.base.shares.iter().chain(&round.head.shares));
        if began.elapsed() + started.elapsed() > time
            || stacks.map(|(stack, _)| stack.len()).sum::<usize>() > MAX_FRAMES
        {
            break;
        }
    }
    Ok(rounds)
}

async fn take_round(
    context: &mut Context<'_>,
    subject: &Subject,
    mut tasks: Sides<subject::Command>,
    base_first: bool,
    functions: &mut Functions,
) -> Result<Sides<Stacks>, ProfileError> {
    let began = Instant::now();
    context.agent.relink(Sides::from_fn(|side| &tasks[side].task)).await?;
    let (mut round, first) = (Sides::default(), if base_first { Side::Base } else { Side::Head });
    for side in [first, first.other()] {
        let subject::Command { task, load } = &mut tasks[side];
        task.timeout = task.timeout.saturating_sub(began.elapsed());
        let outcome = play_side(context.agent, side, task, load.as_ref()).await?;
        let take =
            format!("head -c {MAX_RECORDINGS_BYTES} {RECORDINGS_FILE}; rm -f {RECORDINGS_FILE}");
        let take = Task { capture: Capture::Stdout, ..Task::new(take, PATIENCE) };
        let recorded = context.agent.sample(side, &take).await?.output;
        let stacks = Stacks::read(&recorded, subject.harness_frames(side), functions);
        round[side] = match (stacks, outcome.fault.filter(|fault| !subject.accepts(fault))) {
            (Some(Err(gap)), _) => return Err(ProfileError::Missing(gap)),
            (_, Some(fault)) => {
                context.log(&outcome.log);
                return Err(ProfileError::Command(side, fault));
            }
            _ if subject.had_company(side, &outcome.output) => {
                return Err(ProfileError::Shared);
            }
            (Some(Ok(stacks)), None) => stacks,
            (None, None) => return Err(ProfileError::Unreadable(side)),
        };
    }
    Ok(round)
}

/// As many as `time` allows, but at least one. Regressions come first.
fn most_changed(mut subjects: Vec<Subject>, most: usize, time: Duration) -> Vec<Subject> {
    let size = |subject: &Subject| subject.row.change.map_or(0.0, |change| change.ln_1p().abs());
    let is_gain = |subject: &Subject| subject.row.verdict == Some(Verdict::Improved);
    subjects.sort_by(|a, b| is_gain(a).cmp(&is_gain(b)).then(size(b).total_cmp(&size(a))));
    let slowest =
        subjects.iter().take(most).map(Subject::round_time).fold(TIME_FOR_A_ROW, Duration::max);
    subjects.truncate(most.min(time.div_duration_f64(slowest) as usize).max(1));
    subjects
}
