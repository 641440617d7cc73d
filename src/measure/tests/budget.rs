//! The budget is kept, and goes to the benchmarks that can have an answer within it.

use std::cell::Cell;

use super::*;

/// The commands are called by their numbers. Also gives the seconds that all samples took.
fn commands(count: usize, budget: &str, seconds: impl Fn(usize, &Ask) -> f64) -> (RunFile, f64) {
    let command = |number| format!("[[benchmark]]\nname = 'b{number}'\nrun = '{number}'\n");
    let suite = String::from_iter((0..count).map(command));
    let total = Cell::new(0.0);
    let run = measure(&format!("timeout = '9h'\n{suite}[measure]\nbudget = '{budget}'"), |ask| {
        let seconds = seconds(ask.run.parse().unwrap(), &ask);
        total.update(|total| total + seconds);
        takes(seconds)
    });
    (run, total.get())
}

fn times(run: &RunFile) -> Vec<&Row> {
    run.rows.iter().filter(|row| row.key.metric == "time").collect()
}

#[test]
fn benchmarks_that_a_short_budget_has_no_time_for_are_named_and_pass_no_gate() {
    for (budget, seconds, measured) in [("2s", 2.0, 1), ("30s", 30.0, 11), ("150s", 150.0, 100)] {
        let (run, total) = commands(100, budget, |_, ask| 0.1 * ask.wobble(0.01));
        let (missed, rest): (Vec<_>, Vec<_>) =
            times(&run).into_iter().partition(|row| row.is_unmeasured());
        assert!(total <= 1.1 * seconds + 0.1, "{total} s");
        assert_eq!((rest.len(), missed.len()), (measured, 100 - measured), "{budget}");
        assert!(rest.iter().all(|row| row.interval.is_some()));
        assert_eq!(run.shortfall() == Some(Shortfall::Unmeasured), measured < 100);
    }
}

#[test]
fn two_slow_benchmarks_leave_the_quick_ones_the_rounds_that_they_need() {
    for slow in [2.0, 4.0, 9.0, 500.0] {
        let (run, _) = commands(25, "60s", |number, ask| match number {
            0 | 1 => slow,
            _ => 0.01 * ask.pick(1.0, if number == 7 { 1.1 } else { 1.0 }),
        });
        let quick = Vec::from_iter(times(&run)[2..].iter().map(|row| row.verdict.unwrap()));
        assert_eq!(quick.iter().filter(|is| **is == Verdict::Unchanged).count(), 22, "{slow} s");
        assert_eq!(quick[5], Verdict::Regressed);
    }
}

#[test]
fn a_command_that_hangs_on_the_head_fails_alone_in_whichever_round() {
    for from in [0, 30] {
        let (run, _) = commands(20, "1m", |number, ask| match number {
            3 if ask.round >= from => ask.pick(0.01, 1e5),
            9 => ask.pick(0.01, 0.09),
            _ => 0.01,
        });
        let failed = times(&run).into_iter().filter(|row| row.verdict == Some(Verdict::Failed));
        assert_eq!(Vec::from_iter(failed.map(|row| &row.key.benchmark)), ["b3"]);
        assert_eq!(Vec::from_iter(run.failures.iter().map(|it| it.side)), [Some(Side::Head)]);
        assert_eq!(times(&run)[9].verdict, Some(Verdict::Regressed), "from round {from}");
    }
}
