//! When measuring ends, and what the report then says.

use super::*;

fn noisy(ask: Ask) -> Outcome {
    takes(ask.wobble(0.2))
}

#[test]
fn a_clear_benchmark_stops_and_leaves_the_budget_to_the_doubtful_one() {
    let suite = format!(
        "{COMMAND}[[benchmark]]\nname = 'noisy'\nrun = 'noisy'\n[measure]\nbudget = '100s'"
    );
    let run = measure(&suite, |ask| match ask.run {
        "app" => takes(ask.pick(0.5, 1.5)),
        _ => noisy(ask),
    });
    let (clear, doubtful) = (&run.rows[0], &run.rows[5]);
    assert_eq!((clear.rounds, doubtful.rounds), (10, 38));
    assert_eq!(doubtful.verdict, Some(Verdict::Inconclusive));
    assert!(doubtful.detectable.unwrap() > 0.1);
    assert_eq!(caveats(&run), ["out_of_budget"]);
    assert_eq!(run.caveats[0].groups, ["noisy"]);
    assert!(run.caveats[0].next_step.contains("duet"));
}

#[test]
fn a_slow_benchmark_does_not_starve_a_quick_one() {
    let suite = format!("{COMMAND}[[benchmark]]\nname = 'quick'\nrun = 'quick'");
    let run =
        measure(&suite, |ask| takes(if ask.run == "app" { 60.0 } else { 0.01 } * ask.wobble(0.2)));
    assert_eq!((run.rows[0].rounds, run.rows[5].rounds), (6, 400));
}

#[test]
fn a_benchmark_with_three_rounds_in_its_budget_still_shows_a_large_change() {
    let run = measure(COMMAND, |ask| takes(ask.pick(90.0, 135.0) * ask.wobble(0.005)));
    let row = &run.rows[0];
    assert_eq!((row.rounds, row.basis), (3, Some(Basis::Normal)));
    assert_eq!(run.verdict, Verdict::Regressed);
}

#[test]
fn max_rounds_and_the_timeout_end_a_doubtful_run_without_failing_it() {
    let capped = measure(&format!("{COMMAND}[measure]\nmax_rounds = 30"), noisy);
    assert_eq!((capped.rows[0].rounds, caveats(&capped)), (30, vec!["out_of_rounds"]));
    let late = measure(&format!("timeout = '41s'\n{COMMAND}"), noisy);
    assert_eq!((late.rows[0].rounds, caveats(&late)), (18, vec!["out_of_time"]));
    assert_eq!([capped.verdict, late.verdict], [Verdict::Inconclusive; 2]);
}

#[test]
fn a_number_of_rounds_that_was_asked_for_is_taken_in_full_after_the_warm_up() {
    let suite = parse(&format!("{COMMAND}[measure]\nwarmup = 2"));
    let rounds = Rounds::Exactly(25);
    let run = report(Pass { rounds, ..usual(&suite) }, |ask| {
        takes(if ask.round < 2 { 9.0 } else { 1.0 })
    });
    assert_eq!(run.rows[0].head.as_ref().unwrap().samples, [1e9; 25]);
}

#[test]
fn five_thousand_rows_are_judged_and_the_one_that_changed_is_found() {
    let run = measure(GO, |ask| {
        let time = |row| if row == 4321 { ask.pick(100, 110) } else { 100 };
        let line = |row| format!("BenchmarkR{row} 1 {} ns/op\n", time(row));
        prints((0..5000).map(line).collect::<String>())
    });
    let changed = verdicts(&run).into_iter().filter(|verdict| !verdict.ends_with("Unchanged"));
    assert_eq!(changed.collect::<Vec<_>>(), ["R4321 time Regressed"]);
    assert_eq!(run.rows.len(), 5000);
}

#[test]
fn names_that_never_repeat_meet_the_limit_on_rows() {
    let run = measure(GO, |ask| {
        let line = |row| format!("BenchmarkR{row}{}x{} 1 1 ns/op\n", ask.side, ask.round);
        prints((0..4000).map(line).collect::<String>())
    });
    assert_eq!(run.failures[0].reason, "took the run over its limit of 20000 rows");
}

#[test]
fn a_cold_start_and_a_command_too_short_to_time_are_pointed_out() {
    let cold = format!("{COMMAND}[measure]\nwarmup = 0");
    let run = measure(&cold, |ask| takes(if ask.round == 0 { 3.0 } else { 1.0 }));
    assert_eq!(caveats(&run), ["slow_first_round"]);
    assert_eq!(caveats(&measure(COMMAND, |_| takes(0.0005))), ["too_short"]);
}

#[test]
fn steal_and_throttling_are_pointed_out() {
    let before = Counters::default();
    let after = |steal, throttled| Counters {
        busy: 1000,
        steal,
        throttled,
        ours: 1000,
        ..Counters::default()
    };
    let busy = |ours| Counters { busy: 1000, ours, ticks: 2000, ..Counters::default() };
    assert_eq!(CaveatKind::about_machine(&before, &busy(900)), []);
    assert_eq!(
        CaveatKind::about_machine(&before, &busy(400)),
        [CaveatKind::OtherWork { share: 0.3 }]
    );
    assert_eq!(CaveatKind::about_machine(&before, &after(10, 0)), []);
    let caveats = CaveatKind::about_machine(&before, &after(120, 1));
    assert_eq!(caveats, [CaveatKind::Steal { share: 0.12 }, CaveatKind::Throttled]);
    let cause = caveats[0].explain(Vec::new()).cause;
    assert_eq!(cause, "The hypervisor gave other machines 12% of the CPU time.");
}

/// Noise of up to `size` either way, which differs with the `seed`, the round and the side.
fn noise(ask: &Ask, seed: u64, size: f64) -> f64 {
    use rand::{RngExt, SeedableRng};
    let seed = seed << 32 | (ask.round as u64) << 1 | ask.pick(0, 1);
    1.0 + rand::rngs::StdRng::seed_from_u64(seed).random_range(-size..size)
}

#[test]
fn a_change_that_is_called_is_measured_until_its_size_is_roughly_known() {
    for seed in 0..10 {
        let run = measure(COMMAND, |ask| takes(0.1 * ask.pick(1.0, 1.1) * noise(&ask, seed, 0.05)));
        let [low, high] = run.rows[0].interval.unwrap();
        assert!(run.verdict == Verdict::Regressed && high - low <= 0.1, "{low} to {high}");
        assert!(run.rows[0].rounds < 150);
    }
}

#[test]
fn half_the_threshold_is_not_called_because_its_estimate_once_reached_the_line() {
    for seed in 0..100 {
        let run =
            measure(COMMAND, |ask| takes(0.1 * ask.pick(1.0, 1.01) * noise(&ask, seed, 0.04)));
        assert_ne!(run.verdict, Verdict::Regressed, "{seed}");
    }
}

#[test]
fn the_outlook_foretells_what_the_budget_will_show() {
    let suite = parse(COMMAND);
    let mut planner = RoundPlanner::new(usual(&suite), [None]);
    let mut foretold = None;
    for round in 0.. {
        let Some(_) = planner.next(suite.timeout) else { break };
        if round == 12 {
            foretold = planner.outlook(suite.timeout);
        }
        let ask = |side| Ask { side, run: "", round, together: false };
        let outcomes = Sides::from_fn(|side| Some(takes(5.0 * noise(&ask(side), 1, 0.3))));
        planner.record(&outcomes, Duration::from_secs(10));
    }
    let (foretold, row) = (foretold.unwrap(), &planner.finish()[0].rows[0]);
    assert!(foretold.rounds.abs_diff(row.rounds) <= 1);
    assert!((0.5..2.0).contains(&(foretold.detectable.unwrap() / row.detectable.unwrap())));
}

#[test]
fn the_outlook_does_not_take_a_large_change_for_noise() {
    let suite = parse(
        &(0..12).map(|n| format!("[[benchmark]]\nname = 'b{n}'\nrun = 'x'\n")).collect::<String>(),
    );
    let mut planner = RoundPlanner::new(usual(&suite), [const { None }; 12]);
    for _ in 0..30 {
        planner.next(suite.timeout);
        let outcomes = Sides { base: Some(takes(1.0)), head: Some(takes(2.0)) };
        planner.record(&outcomes, Duration::from_secs(1));
    }
    assert!(planner.outlook(suite.timeout).unwrap().detectable.unwrap() < 0.2);
}

#[test]
fn a_run_for_a_history_gets_a_sharper_estimate_than_its_verdict_needs() {
    let suite = parse(COMMAND);
    let rounds = |is_for_history| -> usize {
        let pass = Pass { is_for_history, ..usual(&suite) };
        let run = |seed| report(pass, |ask| takes(0.1 * noise(&ask, seed, 0.05)));
        (0..10).map(|seed| run(seed).rows[0].rounds).sum()
    };
    assert!(rounds(true) > rounds(false));
}
