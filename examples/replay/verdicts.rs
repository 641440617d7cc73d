//! How often a report is wrong, how much it finds and how soon.

use std::path::Path;

use anyhow::Result;
use benchbot::internals::stats::{Call, Judgement, Looks, Rounds};

use crate::trace::{DEFAULT_ROUNDS, Trace};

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
    TakenForUnchanged,
    MedianRounds,
    Coverage,
}

fn figures() -> Vec<(&'static str, Figure, Setting)> {
    use Figure::*;
    let setting = |rows, max_rounds, budget, planted| Setting { rows, max_rounds, budget, planted };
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
        ("2% taken for unchanged", TakenForUnchanged, usual(0.02)),
        ("2% taken for unchanged, `max_rounds = 100`", TakenForUnchanged, capped(0.02)),
        ("2% taken for unchanged, time for 10 rounds", TakenForUnchanged, slow(10, 0.02)),
        ("3% found", Found, usual(0.03)),
        ("5% found", Found, usual(0.05)),
        ("5% found, `max_rounds = 100`", Found, capped(0.05)),
        ("10% found, time for 20 rounds", Found, slow(20, 0.1)),
        ("Doubling found, time for 10 rounds", Found, slow(10, 1.0)),
        ("Doubling found, time for 5 rounds", Found, slow(5, 1.0)),
        ("Doubling found, time for 3 rounds", Found, slow(3, 1.0)),
        ("Median rounds to settle no change", MedianRounds, usual(0.0)),
        ("Median rounds to settle 5%", MedianRounds, usual(0.05)),
        ("Median rounds to settle 12%", MedianRounds, usual(0.12)),
        ("Median rounds to settle a doubling", MedianRounds, usual(1.0)),
        ("Interval holds, no change", Coverage, usual(0.0)),
        ("Interval holds, 5%", Coverage, usual(0.05)),
        ("Interval holds, a doubling", Coverage, usual(1.0)),
        ("Interval holds, 5%, time for 5 rounds", Coverage, slow(5, 0.05)),
    ]
}

pub fn report(folder: &Path, reports: u32, seed: u64) -> Result<()> {
    let mut traces = Trace::all_in(folder, seed)?;
    let names: Vec<&str> = traces.keys().map(String::as_str).collect();
    println!("| Of {reports} reports | {} |", names.join(" | "));
    println!("|---|{}", "---|".repeat(names.len()));
    for (name, figure, setting) in figures() {
        let cells = traces.values_mut().map(|it| cell(it, figure, setting, reports));
        println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    Ok(())
}

fn row(trace: &mut Trace, setting: Setting, looks: &Looks, change: f64) -> Judgement {
    let program = trace.pick_program();
    trace.compare(program, looks, setting.budget, change)
}

fn cell(trace: &mut Trace, figure: Figure, setting: Setting, reports: u32) -> String {
    let looks = Looks::new(Rounds::UpTo(setting.max_rounds), setting.rows);
    if let Figure::MedianRounds = figure {
        return median_rounds(trace, setting, &looks, reports);
    }
    let truths = || (0..setting.rows).map(|row| if row == 0 { setting.planted } else { 0.0 });
    let mut judge = |change| row(trace, setting, &looks, change);
    let counted = (0..reports).filter(|_| match figure {
        Figure::FalseCalls => {
            truths().any(|it| matches!(judge(it).call, Call::Worse | Call::Better))
        }
        Figure::Coverage => holds(judge(setting.planted), setting.planted),
        Figure::TakenForUnchanged => judge(setting.planted).call == Call::Unchanged,
        _ => judge(setting.planted).call == Call::Worse,
    });
    format!("{:.2}%", 100.0 * counted.count() as f64 / f64::from(reports))
}

fn median_rounds(trace: &mut Trace, setting: Setting, looks: &Looks, reports: u32) -> String {
    let rows = (0..reports).map(|_| row(trace, setting, looks, setting.planted));
    let right = if setting.planted == 0.0 { Call::Unchanged } else { Call::Worse };
    let mut rounds: Vec<_> = rows.map(|row| (row.call != right, row.rounds)).collect();
    rounds.sort_unstable();
    match rounds[rounds.len() / 2] {
        (false, rounds) => rounds.to_string(),
        (true, _) => "never".to_owned(),
    }
}

fn holds(judgement: Judgement, truth: f64) -> bool {
    let interval = judgement.estimate.interval();
    // A tie in the trace puts an end of the interval on the truth, but for rounding.
    interval.is_some_and(|[low, high]| (low - 1e-12..=high + 1e-12).contains(&truth))
}
