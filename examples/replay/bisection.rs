//! How often bisection names the one commit in 64 that brought a 5% slowdown.

use std::path::Path;

use anyhow::Result;
use benchbot::internals::measure::bisect::{Bisection, Next};
use benchbot::internals::model::{Finding, Row, RowKey, RunFile, Scenario, Sha};
use benchbot::internals::stats::{Looks, Rounds};
use rand::RngExt;

use crate::trace::{DEFAULT_ROUNDS, Trace};

const COMMITS: usize = 64;
const SLOWDOWN: f64 = 0.05;
/// As in a report of the other replay.
const ROWS: usize = 10;

pub fn report(folder: &Path, trials: u32, seed: u64) -> Result<()> {
    let commits = (0..=COMMITS).map(|number| format!("{number:040}").parse());
    let commits: Vec<Sha> = commits.collect::<Result<_, _>>()?;
    let looks = Looks::new(Rounds::UpTo(DEFAULT_ROUNDS), ROWS);
    println!(
        "| Of {trials} searches | Right commit | Wrong commit | No commit | Mean comparisons |"
    );
    println!("|---|---|---|---|---|");
    for (name, mut trace) in Trace::all_in(folder, seed)? {
        let (mut counts, mut comparisons) = ([0; 3], 0);
        for _ in 0..trials {
            let culprit = &commits[trace.rng.random_range(1..=COMMITS)];
            let mut search = Bisection::new(commits.clone(), None);
            counts[match finish(&mut search, &mut trace, &looks, culprit) {
                Finding::Commit { sha, .. } => usize::from(sha != *culprit),
                _ => 2,
            }] += 1;
            comparisons += search.comparisons();
        }
        let [right, wrong, none] = counts.map(|count| 100.0 * f64::from(count) / f64::from(trials));
        let mean = comparisons as f64 / f64::from(trials);
        println!("| {name} | {right:.2}% | {wrong:.2}% | {none:.2}% | {mean:.1} |");
    }
    Ok(())
}

fn finish(search: &mut Bisection, trace: &mut Trace, looks: &Looks, culprit: &Sha) -> Finding {
    let program = trace.pick_program();
    loop {
        let (base, head) = match search.next() {
            Next::Compare { base, head } => (base, head),
            Next::Done(finding) => return finding,
        };
        let change = SLOWDOWN * f64::from(base < *culprit && *culprit <= head);
        let judgement = trace.compare(program, looks, DEFAULT_ROUNDS, change);
        let row = Row {
            verdict: Some(judgement.call.into()),
            change: judgement.estimate.change(),
            interval: judgement.estimate.interval(),
            ..Row::new(RowKey::new("replay", "replay", "time", &Scenario::new()), "ns")
        };
        search.learn(&RunFile { rows: vec![row], ..RunFile::new("replay", base, head) });
    }
}
