//! How flat a timeline's level stays over 200 commits, and how well it shows a step or a creep.

use std::path::Path;

use anyhow::Result;
use benchbot::internals::bot::ids::RepoId;
use benchbot::internals::history::{self, CommitInfo, Timeline};
use benchbot::internals::model::{Row, RowKey, RunFile, Scenario, Sha, Summary};
use benchbot::internals::stats::{Looks, Rounds, median};
use benchbot::internals::store::Store;

use crate::trace::{DEFAULT_ROUNDS, Trace};

const COMMITS: usize = 200;
const MIDDLE: usize = 100;

/// One row's history: its levels, its raw medians, and its steps.
struct Drawn {
    levels: Vec<f64>,
    medians: Vec<f64>,
    steps: Vec<history::ChangePoint>,
    is_bisected: bool,
}

/// The farthest that a value lies from the middle one.
fn swing(values: &[f64]) -> f64 {
    let middle = median(values);
    values.iter().map(|value| (value / middle - 1.0).abs()).fold(0.0, f64::max)
}

pub fn report(folder: &Path, histories: u32, seed: u64) -> Result<()> {
    println!("| Of {histories} histories | Noise | Rounds | |\n|---|---|---|---|");
    for (name, trace) in &mut Trace::all_in(folder, seed)? {
        for budget in [DEFAULT_ROUNDS, 20] {
            let line =
                |what: &str, figure: String| println!("| {what} | {name} | {budget} | {figure} |");
            let share = |all: &[Drawn], test: &dyn Fn(&Drawn) -> bool| {
                format!(
                    "{:.1}%",
                    100.0 * all.iter().filter(|it| test(it)).count() as f64 / all.len() as f64
                )
            };
            let typical = |all: &[Drawn], of: &dyn Fn(&Drawn) -> f64| {
                format!("{:.1}%", 100.0 * median(&Vec::from_iter(all.iter().map(of))))
            };
            let flat = draw(trace, histories, budget, |_| 0.0)?;
            line(
                "No change: the level stays within ±3%",
                share(&flat, &|it| swing(&it.levels) <= 0.03),
            );
            line("No change: the medians' typical swing", typical(&flat, &|it| swing(&it.medians)));
            let is_listed = |step: &history::ChangePoint| step.is_worse && step.standing.is_some();
            line(
                "No change: a regression is listed",
                share(&flat, &|it| it.steps.iter().any(is_listed)),
            );
            line("No change: a bisection starts", share(&flat, &|it| it.is_bisected));

            let stepped =
                draw(trace, histories, budget, |at| if at == MIDDLE { 0.05 } else { 0.0 })?;
            let stands_out = |it: &Drawn| {
                let (before, after) = it.levels.split_at(MIDDLE);
                after[0] / before[MIDDLE - 1] > 1.03 && swing(before).max(swing(after)) < 0.02
            };
            line("A 5% step is the line's only one", share(&stepped, &stands_out));
            let creep = |at| if (MIDDLE..MIDDLE + 50).contains(&at) { 0.005 } else { 0.0 };
            let crept = draw(trace, histories, budget, creep)?;
            line(
                "A creep of 28% in 50 commits is listed",
                share(&crept, &|it| it.steps.iter().any(is_listed)),
            );
            line(
                "The line's typical rise over that creep",
                typical(&crept, &|it| it.levels[COMMITS - 1] / it.levels[0] - 1.0),
            );
        }
    }
    Ok(())
}

/// Each history is one row of a ten-row suite, measured at each commit on a new stretch of noise.
fn draw(
    trace: &mut Trace,
    histories: u32,
    budget: usize,
    change: impl Fn(usize) -> f64,
) -> Result<Vec<Drawn>> {
    let looks = Looks::new(Rounds::UpTo(DEFAULT_ROUNDS), 10).for_history();
    let programs: Vec<usize> = (0..histories).map(|_| trace.pick_program()).collect();
    let (mut runs, mut level) = (Vec::new(), 1.0);
    for at in 0..COMMITS {
        level *= 1.0 + change(at);
        let rows = programs.iter().enumerate().map(|(number, program)| {
            // The commits follow each other through the recording, so its shifts last as they did.
            let share = ((number * 37 + at) % COMMITS) as f64 / COMMITS as f64;
            let (judged, median) = trace.compare_at(*program, share, &looks, budget, change(at));
            Row {
                verdict: Some(judged.call.into()),
                change: judged.estimate.change(),
                interval: judged.estimate.interval(),
                threshold: 0.02,
                head: Summary::of(vec![median * level]),
                ..Row::new(
                    RowKey::new("replay", &number.to_string(), "time", &Scenario::new()),
                    "ns",
                )
            }
        });
        let [base, head] = [at, at + 1].map(|number| format!("{number:040}").parse::<Sha>());
        let run = RunFile { rows: rows.collect(), ..RunFile::new("default", base?, head?) };
        runs.push((CommitInfo { depth: at as u64, ..Default::default() }, run));
    }
    let folder = tempfile::tempdir()?;
    let store = Store::open(folder.path())?;
    let timeline = Timeline { repo: RepoId(1), branch: "main".into(), suite: "default".into() };
    tokio::runtime::Runtime::new()?.block_on(history::record(&store, &timeline, runs))?;
    let commits = history::commits(&store, &timeline)?;
    let drawn = history::series(&store, &timeline)?.into_iter().map(|series| {
        let track =
            history::track(&commits, &history::points(&store, &timeline, &series, &commits)?);
        let [levels, medians] = [history::levels(&series, &track), history::medians(&track)]
            .map(|line| line.iter().map(|level| level.value).collect());
        let is_bisected = history::suspects(std::slice::from_ref(&series)).next().is_some();
        Ok(Drawn { levels, medians, steps: series.steps, is_bisected })
    });
    drawn.collect()
}
