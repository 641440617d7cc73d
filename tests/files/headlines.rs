//! What a report and a forecast may never say, whatever was measured.

use benchbot::internals::model::{Better, Mode, Outlook, Row, RunFile, Verdict};
use benchbot::internals::report::{forecast, headline, markdown, terminal, units};
use benchbot::internals::stats::detectable;
use proptest::prelude::*;
use regex::Regex;

use crate::report::{COMMENT_LIMIT, in_unit, row, run};
use crate::seeded;

fn inconclusive(change: f64, interval: [f64; 2]) -> Row {
    let detectable = Some(detectable(interval));
    Row { interval: Some(interval), detectable, ..row("parse", Verdict::Inconclusive, 1e3, change) }
}

/// From a hundredth of a percent of noise to the intervals that three wild rounds give.
fn any_row() -> impl Strategy<Value = Row> {
    let margin = (-9.0..3.3_f64).prop_map(f64::exp);
    (margin, -1.5..1.5_f64, any::<bool>()).prop_map(|(margin, margins_from_zero, is_rate)| {
        let [low, change, high] =
            [-1.0, 0.0, 1.0].map(|end| ((margins_from_zero + end) * margin).exp_m1());
        let verdict = match () {
            _ if low > -0.02 && high < 0.02 => Verdict::Unchanged,
            _ if low < 0.0 && high > 0.0 || change.abs() < 0.02 => Verdict::Inconclusive,
            _ if (change > 0.0) == is_rate => Verdict::Improved,
            _ => Verdict::Regressed,
        };
        let row = Row { verdict: Some(verdict), ..inconclusive(change, [low, high]) };
        match is_rate {
            true => Row { better: Better::Higher, ..in_unit(row, "throughput", "ops/s") },
            false => row,
        }
    })
}

fn any_run() -> impl Strategy<Value = RunFile> {
    prop::collection::vec(any_row(), 1..4).prop_map(|rows| {
        let has = |verdict: &Verdict| rows.iter().any(|row| row.verdict == Some(*verdict));
        let gravest = [Verdict::Regressed, Verdict::Improved, Verdict::Inconclusive];
        run(gravest.into_iter().find(has).unwrap_or(Verdict::Unchanged), rows)
    })
}

#[test]
fn a_headline_names_a_likely_change_and_bounds_only_a_small_slowdown() {
    let lines = [
        vec![inconclusive(0.004, [-0.03, 0.04])],
        vec![inconclusive(-0.25, [-0.45, 0.01])],
        vec![inconclusive(0.1, [-0.35, 0.842])],
        vec![inconclusive(0.2, [-0.02, 0.47]), inconclusive(-0.25, [-0.45, 0.01])],
    ];
    let lines = lines.map(|rows| headline(&run(Verdict::Inconclusive, rows)));
    insta::assert_snapshot!(lines.join("\n"), @r"
    Nothing slower by more than 4.0%: 1 inconclusive
    No clear answer: 1 inconclusive, of which 1 may have improved (-25.0%) in time; nothing slower by more than 2.0%
    No clear answer: 1 inconclusive
    No clear answer: 2 inconclusive, of which 1 may have regressed (+20.0%) in time and 1 may have improved (-25.0%) in time
    ");
}

#[test]
fn the_method_names_the_mode_that_the_rows_were_measured_in() {
    let timed = || row("serve", Verdict::Unchanged, 9.0, 0.0);
    let other = |metric, unit| in_unit(row("parse", Verdict::Unchanged, 9.0, 0.0), metric, unit);
    let counted = || other("instructions", "count");
    for (mode, rows, method) in [
        (Mode::Instructions, vec![counted()], "instructions mode"),
        (Mode::Instructions, vec![timed()], "paired mode (the suite asks for instructions)"),
        (
            Mode::Instructions,
            vec![counted(), timed()],
            "paired mode for 1 of 2 benchmarks and instructions for the rest",
        ),
        (Mode::Duet, vec![other("cpu", "ns"), other("max_rss", "B")], "duet mode"),
        (
            Mode::Duet,
            vec![other("cpu", "ns"), other("time", "ns")],
            "paired mode (the suite asks for duet)",
        ),
    ] {
        let report = terminal(&RunFile { mode, ..run(Verdict::Unchanged, rows) });
        assert!(report.contains(&format!("- Method: {method}, 3 rounds")), "{report}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_headline_reassures_only_where_it_may_and_hides_no_large_gain(run in any_run()) {
        let line = headline(&run);
        let Some((_, bound)) = line.split_once("slower by more than ") else { return Ok(()) };
        let bound: f64 = bound.split('%').next().unwrap().parse().unwrap();
        prop_assert!(bound <= 10.0, "{line}");
        for row in run.rows.iter().filter(|row| row.verdict == Some(Verdict::Inconclusive)) {
            prop_assert!(100.0 * row.possible_loss().unwrap() <= bound + 0.05, "{line}");
            let gain = row.change.unwrap() * if row.better == Better::Lower { -1.0 } else { 1.0 };
            if 100.0 * gain > 2.0 * bound + 0.1 {
                prop_assert!(line.contains("may have improved"), "{line}");
                prop_assert!(!line.starts_with("Nothing"), "{line}");
            }
        }
    }

    #[test]
    fn no_percentage_has_an_exponent_or_over_four_digits(run in any_run(), fraction: f64) {
        static ABSURD: std::sync::LazyLock<Regex> =
            std::sync::LazyLock::new(|| Regex::new(r"(e-?\d+|\d{5}|inf|NaN|±\d{4})%").unwrap());
        for text in [terminal(&run), markdown(&run, COMMENT_LIMIT), units::change(fraction)] {
            prop_assert!(!ABSURD.is_match(&text), "{text}");
        }
    }

    #[test]
    fn a_forecast_changes_its_figure_once_at_most_and_is_never_far_from_the_estimate(
        estimates in prop::collection::vec(0.02..0.7_f64, 1..12),
    ) {
        let (mut told, mut figures) = (None, Vec::new());
        for estimate in estimates {
            let latest = Outlook { rounds: 30, detectable: Some(estimate), ..Outlook::default() };
            let outlook = latest.following(told.as_ref());
            if let Some((_, figure)) = forecast(&outlook).split_once("a change of ") {
                let figure: f64 = figure.split('%').next().unwrap().parse().unwrap();
                prop_assert!((0.48..2.05).contains(&(figure / 100.0 / estimate)));
                figures.push(figure);
            }
            told = Some(outlook);
        }
        figures.dedup();
        prop_assert!((1..=2).contains(&figures.len()), "{figures:?}");
    }
}
