//! Verdicts on a real project: how often nothing is called, and how often a planted slowdown is.
//!
//!     cargo bench --no-default-features --bench projects -- PROJECT BRANCH:REPORTS... [--busy] [--tool TOOL]... [-- RUN_OPTION...]
//!
//! PROJECT is a checkout with a suite and a branch `base`. BRANCH is compared with that; a glob takes
//! its branches in turn. A commit says what it plants in lines such as `Slower: 5% Parse`, which name
//! the end of a benchmark's name. Any other call is false.
//! A line `Cause: parse lex` says that a profile should name a function whose name ends in one of those
//! words, and `Cause: none` that it should name none.

mod peers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use benchbot::internals::model::{Cause, Row, RunFile, Summary, Verdict};
use clap::Parser;

#[derive(Parser)]
struct Options {
    project: PathBuf,
    cases: Vec<String>,
    /// Keep three threads busy for each core
    #[arg(long)]
    busy: bool,
    /// `benchbot`, the path of another build of it, or `peer` for the harness's own way to compare
    #[arg(long = "tool", default_value = "benchbot")]
    tools: Vec<String>,
    /// For `benchbot run`
    #[arg(last = true)]
    run_options: Vec<String>,
}

#[derive(Default)]
struct Tally {
    reports: usize,
    with_false_call: usize,
    /// Of the rows in which nothing was planted.
    rows: usize,
    unchanged: usize,
    called: usize,
    /// By size: how many were found, and how many planted.
    planted: BTreeMap<u32, (usize, usize)>,
    half_widths: Vec<f64>,
    seconds: Vec<f64>,
    measuring_seconds: Vec<f64>,
    /// For each planted cause, its place among those named.
    places: Vec<Option<usize>>,
    /// For each slowdown without a cause, whether a function was named.
    misnamed: Vec<bool>,
    /// As a share of the time spent measuring.
    profiling: Vec<f64>,
}

fn main() -> Result<()> {
    let Options { project, cases, busy, tools, run_options } =
        Options::parse_from(std::env::args().filter(|word| word != "--bench"));
    let spinners = if busy { 3 * std::thread::available_parallelism()?.get() } else { 0 };
    for _ in 0..spinners {
        std::thread::spawn(|| {
            loop {
                std::hint::black_box(());
            }
        });
    }
    let benchbot = |program: &str, branch: &str| -> Result<RunFile> {
        let mut run = Command::new(program);
        run.current_dir(&project).args(["run", "--json", "--base=base", "--head", branch]);
        Ok(serde_json::from_str(&output(run.args(&run_options))?)?)
    };
    let git = |words: &[&str]| output(Command::new("git").current_dir(&project).args(words));
    for (case, tool) in cases.iter().flat_map(|case| tools.iter().map(move |tool| (case, tool))) {
        let (glob, reports) = case.rsplit_once(':').context("write BRANCH:REPORTS")?;
        let branches = git(&["branch", "--list", "--format=%(refname:short)", glob])?;
        ensure!(!branches.is_empty(), "no branch matches {glob}");
        let mut tally = Tally::default();
        for branch in branches.lines().cycle().take(reports.parse()?) {
            let run = match tool.as_str() {
                "peer" => peers::compare(&project, branch)?,
                "benchbot" => benchbot(env!("CARGO_BIN_EXE_benchbot"), branch)?,
                program => benchbot(program, branch)?,
            };
            tally.add(&run, &git(&["log", "-1", "--format=%B", branch])?)?;
        }
        tally.print(&format!("{tool} on {glob}"));
    }
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    // Cargo's library path would slow the start of every program.
    let done = command.env_remove("LD_LIBRARY_PATH").output()?;
    ensure!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    Ok(String::from_utf8(done.stdout)?)
}

impl Tally {
    fn add(&mut self, run: &RunFile, message: &str) -> Result<()> {
        let planted =
            message.lines().filter_map(|line| line.strip_prefix("Slower: ")?.split_once("% "));
        let planted: Vec<_> = planted.collect();
        let is_planted = |row: &Row, name: &str| row.key.benchmark.ends_with(name);
        let times = || run.rows.iter().filter(|row| row.key.metric == "time");
        for (size, name) in &planted {
            let row = times()
                .find(|row| is_planted(row, name))
                .with_context(|| format!("no row {name}"))?;
            let (found, all) = self.planted.entry(size.parse()?).or_default();
            *found += usize::from(row.verdict == Some(Verdict::Regressed));
            *all += 1;
        }
        let others =
            run.rows.iter().filter(|row| !planted.iter().any(|(_, name)| is_planted(row, name)));
        let others: Vec<_> = others.filter(|row| row.verdict.is_some()).collect();
        let is_called =
            |row: &&&Row| matches!(row.verdict, Some(Verdict::Regressed | Verdict::Improved));
        for row in others.iter().filter(is_called) {
            eprintln!("false call: {} {} {:?}", row.key.benchmark, row.key.metric, row.interval);
        }
        self.with_false_call += usize::from(others.iter().any(|row| is_called(&row)));
        // Counts and sizes are nearly always unchanged, and would flatter the share.
        let speeds = || others.iter().filter(|row| row.key.metric == "time");
        self.rows += speeds().count();
        self.unchanged += speeds().filter(|row| row.verdict == Some(Verdict::Unchanged)).count();
        self.called += speeds().filter(|row| row.is_called()).count();
        self.half_widths
            .extend(times().filter_map(|row| row.interval).map(|[low, high]| (high - low) / 2.0));
        self.add_causes(run, message);
        self.seconds.push(run.seconds);
        self.measuring_seconds.push(run.measuring_seconds);
        self.reports += 1;
        Ok(())
    }

    fn add_causes(&mut self, run: &RunFile, message: &str) {
        self.profiling.push(run.profiling_seconds / run.measuring_seconds);
        let causes = || run.rows.iter().flat_map(|row| &row.causes);
        let Some(planted) = message.lines().find_map(|line| line.strip_prefix("Cause: ")) else {
            return;
        };
        let is_planted = |it: &Cause| planted.split(' ').any(|name| it.function.ends_with(name));
        match planted {
            "none" => self.misnamed.push(causes().next().is_some()),
            _ => self.places.push(causes().position(is_planted)),
        }
        let named: Vec<_> =
            causes().map(|it| format!("{} {:.0}%", it.function, 100.0 * it.share)).collect();
        let changes: Vec<_> =
            run.rows.iter().filter(|row| row.is_called()).flat_map(|row| row.change).collect();
        let (measuring, profiling) = (run.measuring_seconds, run.profiling_seconds);
        eprintln!("{planted}: {changes:.2?} in {measuring:.1} + {profiling:.1} s, named {named:?}");
    }

    fn print(self, title: &str) {
        let median = |values| Summary::of(values).map_or(f64::NAN, |all| all.median);
        let found = self
            .planted
            .iter()
            .map(|(size, (found, all))| format!("{size}% found in {found} of {all}; "));
        println!(
            "{title}: a false call in {} of {} reports; {} of {} times unchanged and {} called; {}median interval ±{:.1}%; {:.0} s a report, {:.0} s of it measuring",
            self.with_false_call,
            self.reports,
            self.unchanged,
            self.rows,
            self.called,
            found.collect::<String>(),
            100.0 * median(self.half_widths),
            median(self.seconds),
            median(self.measuring_seconds),
        );
        println!(
            "  of {} causes, {} first and {} named; a function named in {} of {} without a cause; profiling added at most {:.0}%",
            self.places.len(),
            self.places.iter().filter(|place| **place == Some(0)).count(),
            self.places.iter().flatten().count(),
            self.misnamed.iter().filter(|named| **named).count(),
            self.misnamed.len(),
            100.0 * self.profiling.into_iter().fold(0.0, f64::max),
        );
    }
}
