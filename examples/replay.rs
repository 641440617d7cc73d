//! Replays recorded timing noise through the product's own stopping rule, and prints how often it
//! is wrong, how much it finds and how soon.
//!
//!     cargo run --release --no-default-features --example replay -- FOLDER
//!
//! Each JSON file in the folder is a trace: `{"program": [time, ...]}`, in the order measured.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use benchbot::stats::{Call, Coin, Criteria, Judgement, Looks, Pair, Rounds, Trial};
use clap::Parser;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// A suite's defaults.
const DEFAULT_ROUNDS: usize = 400;
const THRESHOLD: f64 = 0.02;

#[derive(Parser)]
struct Args {
    folder: PathBuf,
    /// Reports behind each figure.
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    reports: u32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// One kind of report.
#[derive(Clone, Copy)]
struct Setting {
    rows: usize,
    max_rounds: usize,
    /// The rounds that fit in the time budget, which the rule does not know beforehand.
    budget: usize,
    /// The true change in the first row.
    planted: f64,
}

#[derive(Clone, Copy)]
enum Figure {
    FalseCalls,
    Found,
    MedianRounds,
    Coverage,
}

fn figures() -> Vec<(&'static str, Figure, Setting)> {
    use Figure::*;
    let setting = |rows, max_rounds, budget, planted| Setting {
        rows,
        max_rounds,
        budget,
        planted,
    };
    let usual = |planted| setting(10, DEFAULT_ROUNDS, DEFAULT_ROUNDS, planted);
    let wide = setting(200, DEFAULT_ROUNDS, DEFAULT_ROUNDS, 0.0);
    let capped = |planted| setting(10, 100, 100, planted);
    let slow = |budget, planted| setting(10, DEFAULT_ROUNDS, budget, planted);
    vec![
        ("False call", FalseCalls, usual(0.0)),
        ("False call, 200 rows", FalseCalls, wide),
        ("False call, `max_rounds = 100`", FalseCalls, capped(0.0)),
        ("False call, time for 10 rounds", FalseCalls, slow(10, 0.0)),
        ("False call, time for 5 rounds", FalseCalls, slow(5, 0.0)),
        ("False call, time for 3 rounds", FalseCalls, slow(3, 0.0)),
        ("3% found", Found, usual(0.03)),
        ("5% found", Found, usual(0.05)),
        ("5% found, `max_rounds = 100`", Found, capped(0.05)),
        ("Doubling found, time for 10 rounds", Found, slow(10, 1.0)),
        ("Doubling found, time for 5 rounds", Found, slow(5, 1.0)),
        ("Doubling found, time for 3 rounds", Found, slow(3, 1.0)),
        ("Median rounds to call 5%", MedianRounds, usual(0.05)),
        ("Median rounds to call a doubling", MedianRounds, usual(1.0)),
        ("All intervals hold, no change", Coverage, usual(0.0)),
        ("All intervals hold, 5% in a row", Coverage, usual(0.05)),
        ("All intervals hold, a doubling", Coverage, usual(1.0)),
        ("All hold, time for 5 rounds", Coverage, slow(5, 0.05)),
    ]
}

struct Replay {
    programs: Vec<Vec<f64>>,
    rng: StdRng,
}

impl Replay {
    fn open(path: &Path, seed: u64) -> Result<Replay> {
        let programs: BTreeMap<String, Vec<f64>> = serde_json::from_slice(&std::fs::read(path)?)?;
        let needed = 2 * DEFAULT_ROUNDS;
        ensure!(
            !programs.is_empty() && programs.values().all(|times| times.len() >= needed),
            "each program needs at least {needed} times"
        );
        Ok(Replay {
            programs: programs.into_values().collect(),
            rng: StdRng::seed_from_u64(seed),
        })
    }

    /// A stretch of one program's times. Each sample, of either side, takes the next value.
    fn row(&mut self, setting: Setting, looks: &Looks, change: f64) -> Judgement {
        let times = self.programs.choose(&mut self.rng).expect("not empty");
        let start = self.rng.random_range(0..=times.len() - 2 * setting.budget);
        let mut coin = Coin::new(self.rng.random());
        let mut trial = Trial::new(Criteria::with_threshold(THRESHOLD));
        for round in times[start..].chunks(2).take(setting.budget) {
            let (base, head) = match coin.base_goes_first() {
                true => (round[0], round[1]),
                false => (round[1], round[0]),
            };
            let head = head * (1.0 + change);
            trial.record(Pair { base, head }, looks);
            if trial.is_settled() {
                return trial.answer().expect("settled");
            }
        }
        trial.last_look(looks).expect("there were rounds")
    }

    fn figure(&mut self, figure: Figure, setting: Setting, reports: u32) -> String {
        let looks = Looks::new(Rounds::UpTo(setting.max_rounds), setting.rows);
        if let Figure::MedianRounds = figure {
            return self.median_rounds(setting, &looks, reports);
        }
        let truths = || (0..setting.rows).map(|row| if row == 0 { setting.planted } else { 0.0 });
        let mut row = |change| self.row(setting, &looks, change);
        let counted = (0..reports).filter(|_| match figure {
            Figure::FalseCalls => {
                truths().any(|it| matches!(row(it).call, Call::Worse | Call::Better))
            }
            Figure::Coverage => truths().all(|truth| holds(row(truth), truth)),
            _ => row(setting.planted).call == Call::Worse,
        });
        format!(
            "{:.2}%",
            100.0 * counted.count() as f64 / f64::from(reports)
        )
    }

    fn median_rounds(&mut self, setting: Setting, looks: &Looks, reports: u32) -> String {
        let rows = (0..reports).map(|_| self.row(setting, looks, setting.planted));
        let mut rounds: Vec<_> = rows.map(|it| (it.call != Call::Worse, it.rounds)).collect();
        rounds.sort_unstable();
        match rounds[rounds.len() / 2] {
            (false, rounds) => rounds.to_string(),
            (true, _) => "never".to_owned(),
        }
    }
}

fn holds(judgement: Judgement, truth: f64) -> bool {
    let interval = judgement.estimate.interval();
    // A tie in the trace puts an end of the interval on the truth, but for rounding.
    interval.is_some_and(|[low, high]| (low - 1e-12..=high + 1e-12).contains(&truth))
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut traces = BTreeMap::new();
    for entry in std::fs::read_dir(&args.folder).context("cannot list the folder")? {
        let path = entry?.path();
        if path.extension().is_some_and(|ending| ending == "json") {
            let name = path.file_stem().unwrap_or_default().display().to_string();
            let replay = Replay::open(&path, args.seed).context(path.display().to_string())?;
            traces.insert(name, replay);
        }
    }
    ensure!(!traces.is_empty(), "the folder has no JSON traces");

    let names: Vec<&str> = traces.keys().map(String::as_str).collect();
    println!("| Of {} reports | {} |", args.reports, names.join(" | "));
    println!("|---|{}", "---|".repeat(names.len()));
    for (name, figure, setting) in figures() {
        let cells = traces.values_mut();
        let cells = cells.map(|trace| trace.figure(figure, setting, args.reports));
        println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    Ok(())
}
