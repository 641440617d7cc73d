//! Running a first suite once, and correcting it where the failure says how.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use anstream::eprintln;
use anyhow::Result;
use indexmap::IndexSet;
use regex::Regex;

use super::starter::{Draft, Starter};
use crate::cli::local::{CACHE_SIZE, HeldRig, Place};
use crate::config::{Measure, Suite};
use crate::git::worktree::Worktree;
use crate::measure::{Plan, TriedSuite};
use crate::model::{FailureStage, Request, RunFile, Sides, Verdict};
use crate::report::{self, units};
use crate::text::plain;

/// Each costs a build.
const MAX_SUITES: usize = 5;
const MAX_ATTEMPTS: usize = 8;
const MAX_NAMES: usize = 12;
/// A wrong format for a script's output is answered with the right one.
const ANY_FORMAT: &str = "libtest";
/// About the fewest in which a time is shown to be unchanged.
const USUAL_ROUNDS: usize = 30;
const NEXT_TO_NOTHING_NS: f64 = 5e6;

/// Leaves each starter's best draft first, and adds its run to `runs`.
pub async fn try_all(
    starters: &mut [Starter],
    runs: &mut Vec<TriedSuite>,
    rig: &mut HeldRig,
) -> Result<()> {
    let tree = Worktree::around(Path::new(".")).await?;
    let committed = tree.commit("HEAD").await?;
    let snapshot = tree.snapshot(&committed).await?;
    let source =
        snapshot.as_ref().map_or(tree.source(committed), |snapshot| snapshot.source.clone());
    let place = Place::cached(&tree.git.dir, CACHE_SIZE);
    for starter in starters.iter_mut().take(MAX_SUITES) {
        let with_probe = |draft: &Draft| {
            draft.is_script.then(|| draft.read_as(ANY_FORMAT)).into_iter().chain([draft.clone()])
        };
        let mut waiting: VecDeque<_> = starter.drafts.iter().flat_map(with_probe).collect();
        let (mut broken_builds, mut broken_commands, mut tried) =
            (HashSet::new(), HashSet::new(), Vec::new());
        while let Some(draft) = waiting.pop_front().filter(|_| tried.len() < MAX_ATTEMPTS) {
            let suite = Suite::parse("the suite", impatient(&draft).text.as_bytes())?;
            // Another way to install seldom mends a command that fails.
            let commands = draft.benchmarks_text();
            if broken_builds.contains(&suite.build) || broken_commands.contains(&commands) {
                continue;
            }
            eprintln!(
                "Trying the template `{}`{}",
                draft.template,
                suite.cwd.as_ref().map_or(String::new(), |folder| format!(" in {folder}"))
            );
            let request =
                Request { suite: starter.name.clone(), smoke: true, ..Request::default() };
            let plan = Plan::new(request, suite, Sides::from_fn(|_| source.clone()))?;
            let trial = rig.try_suite(&plan, &place).await?;
            let run = &trial.run;
            if run.failures.iter().any(|failure| failure.stage != FailureStage::Run) {
                broken_builds.insert(plan.suite.build);
            } else if works(run) {
                waiting.clear();
            } else {
                broken_commands.insert(commands);
                correct(&draft, &trial).into_iter().for_each(|draft| waiting.push_front(draft));
            }
            tried.push((draft, trial));
        }
        // Of those that fail, the likeliest that was built shows best what to edit.
        let is_probe = |draft: &Draft| starter.drafts.iter().all(|own| own.text != draft.text);
        let is_unbuilt =
            |run: &RunFile| run.failures.iter().any(|failure| failure.stage != FailureStage::Run);
        let best = tried.into_iter().min_by_key(|(draft, TriedSuite { run, .. })| {
            (!has_results(run), !run.failures.is_empty(), is_unbuilt(run), is_probe(draft))
        });
        if let Some((draft, trial)) = best {
            if has_results(&trial.run) || !is_probe(&draft) {
                starter.drafts = vec![draft];
            }
            runs.push(trial);
        }
    }
    Ok(())
}

/// A test that is this slow would leave the others too few rounds. The suite itself has no such limit,
/// whose timer would stop the profiler's.
fn impatient(draft: &Draft) -> Draft {
    draft
        .replace("install --quiet pytest ", "install --quiet pytest pytest-timeout ")
        .replace("-m pytest ", "-m pytest --timeout=20 ")
}

/// One failure is enough to fail every run of the suite.
pub fn works(run: &RunFile) -> bool {
    run.failures.is_empty() && has_results(run)
}

fn has_results(run: &RunFile) -> bool {
    run.rows.iter().any(|row| row.head.is_some() && row.verdict != Some(Verdict::Failed))
}

fn correct(draft: &Draft, TriedSuite { run, likely_format, .. }: &TriedSuite) -> Option<Draft> {
    if let Some(format) = likely_format {
        return Some(draft.read_as(format));
    }
    // pytest goes on after a test has failed, and names it at its end.
    let test = Regex::new(r"(?m)^(?:FAILED|ERROR) ([\w./-]+\.py::[\w:]+(?:\[[\w .,=+-]*\])?)")
        .expect("a valid pattern");
    let tests = run
        .failures
        .iter()
        .flat_map(|failure| test.captures_iter(&failure.log))
        .map(|found| found.extract::<1>().1[0]);
    let mut failed: IndexSet<&str> = tests.collect();
    let corrected = if failed.is_empty() {
        failed.extend(run.failures.iter().filter_map(|failure| failure.group.as_deref()));
        draft.without(&failed)?
    } else {
        let options: String = failed.iter().map(|test| format!(" '--deselect={test}'")).collect();
        draft.map_key("run", |run| format!("{run}{options}"))
    };
    eprintln!(
        "Trying it without what fails or takes too long: {}",
        plain(&Vec::from_iter(failed).join(", "))
    );
    Some(corrected)
}

/// What a person needs to see that the suite is right, or to mend it.
pub fn findings(TriedSuite { run, untried, .. }: &TriedSuite) -> String {
    if !works(run) {
        let key = if run.failures.iter().all(|failure| failure.stage == FailureStage::Run) {
            "run"
        } else {
            "build"
        };
        return format!(
            "{}\nIt does not work yet: edit its `{key}`, and see with `benchbot run --smoke`.",
            report::failures(run).trim()
        );
    }
    let mut names = HashSet::new();
    let rows: Vec<_> =
        run.rows.iter().filter(|row| names.insert((&row.key.group, &row.key.benchmark))).collect();
    let mut lines = vec![format!("Benchmarks that ran: {}", rows.len())];
    for row in rows.iter().take(MAX_NAMES) {
        let value = row
            .head
            .as_ref()
            .map_or("failed".to_owned(), |head| units::quantity(head.median, &row.unit));
        lines.push(format!("  {value:>12}  {}", plain(&row.key.benchmark)));
    }
    lines
        .extend((rows.len() > MAX_NAMES).then(|| format!("  and {} more", rows.len() - MAX_NAMES)));
    lines.extend(untried.iter().map(|note| plain(note)));
    let [round, builds] = [run.measuring_seconds, run.seconds - run.measuring_seconds]
        .map(|seconds| units::quantity(seconds * 1e9, "ns"));
    lines.push(format!("A round of those on both sides took {round}, after {builds} of building."));
    lines.extend(too_slow(run.measuring_seconds));
    if run.is_a_guess
        && rows
            .iter()
            .filter_map(|row| row.head.as_ref())
            .all(|head| head.median < NEXT_TO_NOTHING_NS)
    {
        lines.push("That is so quick that it may be doing no work.".to_owned());
    }
    lines.join("\n")
}

/// Only a guess: the trial also lists and tunes, and leaves out all but a few benchmarks.
fn too_slow(round_seconds: f64) -> Option<String> {
    let budget = Measure::default().budget;
    let rounds = (budget.as_secs_f64() / round_seconds) as usize;
    (rounds < USUAL_ROUNDS).then(|| {
        format!(
            "That may be too slow for a clear answer: a verdict usually takes {USUAL_ROUNDS} rounds or more, and the budget of {} holds only about {rounds} such rounds. If `benchbot run` forecasts as few, shorten the benchmarks, pick some with `--filter`, or raise `budget` under [measure].",
            humantime::format_duration(budget)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_that_leaves_the_budget_too_few_is_no_plain_success() {
        assert!(too_slow(61.1).unwrap().contains("the budget of 15m holds only about 14 such"));
        assert_eq!([too_slow(0.0), too_slow(20.0)], [None, None]);
    }
}
