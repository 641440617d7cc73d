//! gzip against itself, while other threads compress data in random bursts.

use std::io::{Write, sink};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use benchbot::internals::model::Verdict;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::workload::{GZIP, Workload, median, row, text};

const GZIP_BYTES: usize = 300_000;
const RUNS: usize = 30;
/// Each works half the time. On two cores the first often leaves one free, and the second seldom does.
pub const LOADS: [usize; 2] = [3, 8];

/// Each mode gets the same time, in turns, and takes as many rounds as fit.
pub fn duet_against_paired(threads: usize) -> Result<()> {
    let workload = Workload::new(GZIP_BYTES)?;
    let width = |mode: &str, metric: &str| -> Result<f64> {
        // With no threshold to come within, a run uses its whole budget.
        let measure =
            format!("mode = '{mode}'\nbudget = '10s'\nthreshold = '0%'\nmax_rounds = 10000");
        let run = workload.benchbot(GZIP, &measure, None)?;
        let [low, high] = row(&run, metric)?.interval.context("no interval")?;
        Ok(100.0 * (high - low))
    };
    let turn = |_| Ok([width("paired", "time")?, width("duet", "cpu")?]);
    let turns: Vec<[f64; 2]> = beside_load(threads, || (0..5).map(turn).collect())?;
    let paired = median(turns.iter().map(|turn| turn[0]))?;
    let duet = median(turns.iter().map(|turn| turn[1]))?;
    println!(
        "Beside {threads} threads, median width of the interval after 10 s: paired {paired:.2}%, duet {duet:.2}%, {:.1} times narrower",
        paired / duet
    );
    Ok(())
}

pub fn commit_against_itself(threads: usize) -> Result<()> {
    let workload = Workload::new(GZIP_BYTES)?;
    let run = |_| Ok(workload.benchbot(GZIP, "mode = 'paired'\nbudget = '6s'", None)?.verdict);
    let verdicts: Vec<Verdict> = beside_load(threads, || (0..RUNS).map(run).collect())?;
    let count = |verdict| verdicts.iter().filter(|it| **it == verdict).count();
    println!(
        "Beside {threads} threads, {RUNS} runs of a commit against itself, 6 s each: {} called, {} unchanged, {} inconclusive",
        count(Verdict::Regressed) + count(Verdict::Improved),
        count(Verdict::Unchanged),
        count(Verdict::Inconclusive)
    );
    Ok(())
}

fn beside_load<T>(threads: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let done = AtomicBool::new(false);
    let data = text(50_000);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    burst(&data);
                }
            });
        }
        let result = work();
        done.store(true, Ordering::Relaxed);
        result
    })
}

fn burst(data: &[u8]) {
    let span = || Duration::from_millis(rand::random_range(10..300));
    let end = Instant::now() + span();
    let mut encoder = GzEncoder::new(sink(), Compression::default());
    while Instant::now() < end {
        encoder.write_all(data).expect("a sink takes anything");
    }
    thread::sleep(span());
}
