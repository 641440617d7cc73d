//! Measuring a commit that is older than the suite, and so lacks a target that the suite names.
//!
//! The suite's commands are tried first. If one fails on the base, and the base's own suite file has another
//! command or none in its place, benchbot follows that file. It never takes a command from the head's file.

use super::list::{BaseListing, list};
use crate::config::{BaseRun, Benchmark, Suite};
use crate::measure::batch_runner::{SplitError, harness_of};
use crate::measure::context::Context;
use crate::measure::failure::{Failure, Interruption};
use crate::measure::note::Note;
use crate::measure::pass::Pass;
use crate::measure::play::play_side_within;
use crate::measure::reading;
use crate::measure::rules::Rules;
use crate::model::scenario::qualified;
use crate::model::{Mode, Scenario, Side};
use crate::rig::{Fault, RigError};

/// The pass's suite, with the commands that the built sides can run, and a note on each that differs.
pub async fn runnable(
    context: &mut Context<'_>,
    pass: Pass<'_>,
) -> Result<(Suite, Vec<Note>), RigError> {
    let (mut suite, mut notes) =
        (Suite { benchmarks: Vec::new(), ..pass.suite.clone() }, Vec::new());
    for benchmark in &pass.suite.benchmarks {
        let (name, mut kept) = (benchmark.name.clone(), benchmark.clone());
        let rules = pass.benchmarks().find(|rules| rules.benchmark.name == name);
        if let Some((instead, Rules { scenario, .. })) = other_run(context, benchmark).zip(rules)
            && failure(context, Side::Base, benchmark, scenario).await?.is_some()
        {
            let is_behind = context.own_suites.instead(Side::Head, benchmark).as_ref()
                == Some(&instead)
                && failure(context, Side::Head, benchmark, scenario).await?.is_some();
            notes.push(match (is_behind, &instead) {
                (true, BaseRun::Absent) => Note::NotOnBranch(name),
                (true, _) => Note::OlderRunOnBoth(name),
                (false, BaseRun::Absent) => Note::NotOnBase(name),
                (false, _) => Note::OlderRunOnBase(name),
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
    Ok((if suite.benchmarks.is_empty() { pass.suite.clone() } else { suite }, notes))
}

/// Fails if nothing of the pass runs on the base, and its own suite has nothing else to try.
pub async fn try_base(
    context: &mut Context<'_>,
    pass: Pass<'_>,
) -> Result<Option<BaseListing>, Interruption> {
    let mut first = None;
    for rules @ Rules { benchmark, scenario, .. } in pass.benchmarks() {
        if other_run(context, benchmark).is_some() || benchmark.service.is_some() {
            return Ok(None);
        }
        // Listing is the quickest proof that a harness takes its command.
        if harness_of(rules).is_some() || benchmark.list.is_some() {
            match list(context, rules, Side::Base, None).await {
                Ok(listing) => return Ok(Some(BaseListing::new(rules, listing))),
                Err(SplitError::Interrupted(interruption)) => return Err(interruption),
                Err(SplitError::NoTime) => return Ok(None),
                Err(SplitError::Whole(_)) => (),
            }
        }
        match failure(context, Side::Base, benchmark, scenario).await? {
            None => return Ok(None),
            failure => first = first.or(failure),
        }
    }
    first.map_or(Ok(None), |failure| Err(failure.into()))
}

/// What the base's own suite has in place of `benchmark`, if that is anything else.
fn other_run(context: &Context<'_>, benchmark: &Benchmark) -> Option<BaseRun> {
    context.own_suites.instead(Side::Base, benchmark).filter(|run| *run != BaseRun::Same)
}

async fn failure(
    context: &mut Context<'_>,
    side: Side,
    benchmark: &Benchmark,
    scenario: &Scenario,
) -> Result<Option<Failure>, RigError> {
    let task = reading::task(benchmark, scenario, Mode::Paired, context.time_left());
    let (load, limit) = (reading::load_test(benchmark), context.sample_limit());
    let outcome = play_side_within(context.agent, side, task, load.as_ref(), limit).await?;
    // A command that lacks its target fails at once.
    if outcome.fault == Some(Fault::OverBudget) {
        return Ok(None);
    }
    let reason = reading::read(benchmark, Mode::Paired, false, &outcome).err();
    let group = qualified(&benchmark.name, scenario);
    Ok(reason.map(|reason| reason.of_benchmark(group, Some(side), outcome.log)))
}
