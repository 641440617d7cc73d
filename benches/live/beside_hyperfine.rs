//! Our readings beside those of `hyperfine -N` and GNU time. The tools take short turns, so that
//! drift falls on both, and each figure is the median over the turns.

use std::time::Instant;

use anyhow::Result;
use benchbot::internals::model::RunFile;

use crate::workload::{GZIP, Workload, median, row};

const TURNS: usize = 150;
const SAMPLES_PER_TURN: usize = 20;
const GZIP_BYTES: usize = 64_000;
const NOTHING: &str = "/bin/true";

/// Times in seconds, of so many samples of a command.
type Tool = fn(&Workload, &str, usize) -> Result<Vec<f64>>;
const TOOLS: [Tool; 2] = [benchbot, hyperfine];

pub fn report() -> Result<()> {
    let workload = Workload::new(GZIP_BYTES)?;
    println!("| | benchbot | hyperfine -N | Difference |\n|---|---|---|---|");
    for (name, command) in [("Median of gzip", GZIP), ("Median of `true`", NOTHING)] {
        let turn = |tool: Tool| median(tool(&workload, command, SAMPLES_PER_TURN)?);
        compare(name, "ms", TURNS, |side| Ok(1e3 * turn(TOOLS[side])?))?;
    }
    compare("Untimed work for each sample", "ms", 7, |side| {
        Ok(1e3 * untimed_per_sample(&workload, TOOLS[side])?)
    })?;

    println!("\n| | benchbot | GNU time | Difference |\n|---|---|---|---|");
    let large = "dd if=/dev/zero of=/dev/null bs=50M count=1";
    compare("max_rss of dd", "KiB", 5, |side| match side {
        0 => Ok(median(samples(&workload.benchbot(large, "", Some(10))?, "max_rss")?)? / 1024.0),
        _ => gnu_time(&workload, large),
    })?;
    Ok(())
}

/// `take` gives our figure for 0, and theirs for 1.
fn compare(
    name: &str,
    unit: &str,
    turns: usize,
    take: impl Fn(usize) -> Result<f64>,
) -> Result<()> {
    let mut pairs = vec![[0.0; 2]; turns];
    for (turn, pair) in pairs.iter_mut().enumerate() {
        for side in [turn % 2, 1 - turn % 2] {
            pair[side] = take(side)?;
        }
    }
    let ours = median(pairs.iter().map(|pair| pair[0]))?;
    let theirs = median(pairs.iter().map(|pair| pair[1]))?;
    let percent = 100.0 * (median(pairs.iter().map(|pair| pair[0] / pair[1]))? - 1.0);
    println!("| {name} | {ours:.3} {unit} | {theirs:.3} {unit} | {percent:+.1}% |");
    Ok(())
}

/// The difference between a long run and a short one leaves out the tool's own start.
fn untimed_per_sample(workload: &Workload, tool: Tool) -> Result<f64> {
    let untimed = |count| -> Result<f64> {
        let start = Instant::now();
        let timed: f64 = tool(workload, NOTHING, count)?.iter().sum();
        Ok(start.elapsed().as_secs_f64() - timed)
    };
    Ok((untimed(1020)? - untimed(20)?) / 1000.0)
}

fn benchbot(workload: &Workload, command: &str, count: usize) -> Result<Vec<f64>> {
    let run = workload.benchbot(command, "warmup = 1", Some(count / 2))?;
    Ok(samples(&run, "time")?.iter().map(|ns| ns / 1e9).collect())
}

fn samples(run: &RunFile, metric: &str) -> Result<Vec<f64>> {
    let row = row(run, metric)?;
    let sides = row.base.iter().chain(&row.head);
    Ok(sides.flat_map(|side| side.samples.clone()).collect())
}

fn hyperfine(workload: &Workload, command: &str, count: usize) -> Result<Vec<f64>> {
    let options = "-N --style=none --warmup=2 --export-json=times.json";
    workload.shell(&format!("hyperfine {options} --runs={count} '{command}'"))?;
    let json = std::fs::read(workload.folder().join("times.json"))?;
    let mut json: serde_json::Value = serde_json::from_slice(&json)?;
    Ok(serde_json::from_value(json["results"][0]["times"].take())?)
}

fn gnu_time(workload: &Workload, command: &str) -> Result<f64> {
    let once = format!("/usr/bin/time -f %M -o rss {command} >/dev/null; cat rss");
    let done = workload.shell(&format!("for _ in $(seq 20); do {once}; done"))?;
    let text = String::from_utf8(done.stdout)?;
    median(text.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?)
}
