//! What becomes of each row.

use super::*;

fn go(lines: &[(&str, f64)]) -> Outcome {
    let line = |(name, ns): &(&str, f64)| format!("Benchmark{name} 100 {ns} ns/op\n");
    prints(lines.iter().map(line).collect::<String>())
}

fn custom(value: f64, unit: &str) -> Outcome {
    prints(format!(r#"[{{"name": "it", "unit": "{unit}", "value": {value:e}}}]"#))
}

#[test]
fn a_command_shows_five_metrics_and_is_judged_on_time_and_memory() {
    let run = measure(COMMAND, |ask| takes(ask.pick(0.1, 0.11) * ask.wobble(0.002)));
    let metrics: Vec<&str> = run.rows.iter().map(|row| row.key.metric.as_str()).collect();
    assert_eq!(metrics, ["time", "cpu", "max_rss", "io_read", "io_write"]);
    assert_eq!(verdicts(&run), ["app time Regressed", "app max_rss Unchanged"]);
    assert!((run.geometric_mean.unwrap() - 0.1).abs() < 0.005);
    assert_eq!(run.caveats, []);
}

#[test]
fn a_few_pages_of_memory_are_no_regression_but_a_megabyte_is() {
    let grows = |suite: &str, bytes: u64| {
        let run = measure(suite, |ask| {
            let mut outcome = takes(0.1);
            outcome.usage.max_rss += ask.pick(0, bytes);
            outcome
        });
        run.verdict
    };
    assert_eq!(grows(COMMAND, 256 << 10), Verdict::Unchanged);
    assert_eq!(grows(COMMAND, 1 << 20), Verdict::Regressed);
    let strict = format!("{COMMAND}[[rule]]\nmetric = 'max_rss'\nthreshold = '1%'");
    assert_eq!(grows(&strict, 256 << 10), Verdict::Regressed);
}

#[test]
fn a_large_win_never_hides_a_small_regression() {
    let run = measure(GO, |ask| {
        let base = [("Won", 400.0), ("Lost", 100.0), ("Old", 1.0)];
        go(&ask.pick(base, [("Won", 100.0), ("Lost", 121.0), ("New", 1.0)]))
    });
    assert_eq!(
        verdicts(&run),
        ["Won time Improved", "Lost time Regressed", "New time Added", "Old time Removed"]
    );
    assert_eq!(run.verdict, Verdict::Regressed);
    assert!((run.geometric_mean.unwrap() + 0.45).abs() < 1e-9);
}

#[test]
fn rules_set_threshold_direction_and_what_is_ignored_and_later_ones_win() {
    let rules = "[[rule]]\nthreshold = '50%'\n\
        [[rule]]\nmatch = 'Parse*'\nthreshold = '5%'\n\
        [[rule]]\nmatch = 'Score'\nbetter = 'higher'\nthreshold = '1%'\n\
        [[rule]]\nmatch = 'Flaky'\nignore = true\n\
        [[rule]]\nmatch = 'Flaky'\nmetric = 'time'\nthreshold = '1%'\n";
    let run = measure(&format!("{GO}{rules}"), |ask| {
        go(&["Parse/big", "Render", "Score", "Flaky"].map(|name| (name, ask.pick(100.0, 110.0))))
    });
    assert_eq!(
        verdicts(&run),
        ["Parse/big time Regressed", "Render time Unchanged", "Score time Improved"]
    );
    assert_eq!(run.rows[3].change, Some(0.1));
}

#[test]
fn a_rule_that_names_cpu_asks_for_its_verdict() {
    let suite = format!("{COMMAND}[[rule]]\nmetric = 'cpu'\nthreshold = '3%'");
    let run = measure(&suite, |ask| takes(ask.pick(0.1, 0.2)));
    assert_eq!(verdicts(&run)[1], "app cpu Regressed");
}

#[test]
fn a_renamed_benchmark_is_compared_with_its_earlier_name_until_the_base_has_the_new_one() {
    let suite = format!("{GO}[[rule]]\nmatch = 'Decode'\nwas = 'Parse'");
    let renamed = measure(&suite, |ask| go(&[ask.pick(("Parse", 100.0), ("Decode", 150.0))]));
    assert_eq!(verdicts(&renamed), ["Decode time Regressed"]);
    assert_eq!(renamed.rows[0].was.as_deref(), Some("Parse"));
    let merged = measure(&suite, |_| go(&[("Decode", 150.0), ("Parse", 7.0)]));
    assert_eq!(verdicts(&merged), ["Decode time Unchanged", "Parse time Unchanged"]);
}

#[test]
fn units_are_converted_and_those_that_cannot_be_fail_the_row() {
    let compare = |base: (f64, &str), head: (f64, &str)| {
        verdicts(&measure(JSON, |ask| ask.pick(custom(base.0, base.1), custom(head.0, head.1))))
    };
    assert_eq!(compare((1.5, "ms"), (1500.0, "us")), ["it time Unchanged"]);
    assert_eq!(compare((1.0, "ms"), (1.0, "MB")), ["it time Failed"]);
    assert_eq!(compare((1.0, "apples"), (1.0, "pears")), ["it value Failed"]);
    assert_eq!(compare((1e-300, "ms"), (1.0, "ms")), ["it time Failed"]);
}

#[test]
fn a_side_that_fails_late_gives_no_delta_and_the_other_benchmarks_stand() {
    let run = measure(&format!("{COMMAND}{GO}"), |ask| match ask.run {
        "app" if ask.side == Side::Head && ask.round > 5 => {
            Outcome { fault: Some(Fault::Exit(3)), log: "out of cheese".to_owned(), ..takes(0.1) }
        }
        _ => go(&[("Fine", 1.0)]),
    });
    assert_eq!(verdicts(&run), ["app time Failed", "Fine time Unchanged"]);
    assert_eq!((run.verdict, run.rows[0].change), (Verdict::Failed, None));
    let failure = &run.failures[0];
    assert_eq!((failure.side, &*failure.log), (Some(Side::Head), "out of cheese"));
}

#[test]
fn a_benchmark_that_its_harness_marks_fails_the_run_only_if_the_head_broke_it() {
    let broken_on = |sides: &[Side]| {
        measure(GO, |ask| match sides.contains(&ask.side) {
            true => Outcome {
                fault: Some(Fault::Exit(1)),
                ..prints("BenchmarkFine 1 5 ns/op\n--- FAIL: BenchmarkBad\n")
            },
            false => go(&[("Fine", 5.0), ("Bad", 5.0)]),
        })
    };
    for (sides, verdict) in [
        (&[Side::Head][..], Verdict::Failed),
        (&[Side::Base], Verdict::Inconclusive),
        (&Side::BOTH, Verdict::Inconclusive),
    ] {
        let run = broken_on(sides);
        assert_eq!(verdicts(&run), ["Fine time Unchanged", "Bad time Failed"]);
        assert_eq!(run.verdict, verdict);
    }
}

#[test]
fn output_without_benchmarks_is_a_failure() {
    let run = measure(GO, |ask| ask.pick(go(&[("A", 1.0)]), prints("PASS\n")));
    assert_eq!((run.verdict, run.failures[0].side), (Verdict::Failed, Some(Side::Head)));
}

#[test]
fn a_load_generators_errors_never_pass_as_a_gain() {
    let suite = "[[benchmark]]\nname = 'load'\nrun = 'wrk'\nformat = 'wrk'";
    let wrk = |rate: u32, errors: usize| {
        prints(format!("  Non-2xx or 3xx responses: {errors}\nRequests/sec: {rate}\n"))
    };
    let always = measure(suite, |ask| ask.pick(wrk(100, 0), wrk(900, 50)));
    let once = measure(suite, |ask| ask.pick(wrk(100, 0), wrk(900, usize::from(ask.round == 2))));
    let mended = measure(suite, |ask| ask.pick(wrk(900, 50), wrk(100, 0)));
    for (run, verdict) in
        [(always, Verdict::Regressed), (once, Verdict::Inconclusive), (mended, Verdict::Improved)]
    {
        assert!(verdicts(&run).contains(&"wrk throughput Inconclusive".to_owned()));
        assert_eq!((run.verdict, caveats(&run)), (verdict, vec!["load_errors"]));
    }
}

#[test]
fn a_filter_skips_commands_picks_rows_and_must_match_something() {
    let suite = parse(&format!("{COMMAND}{GO}"));
    let filtered = |glob: &str| {
        let filter = Filter::new(glob, &suite).unwrap();
        report(Pass { filter: Some(&filter), ..usual(&suite) }, |ask| {
            assert_ne!(ask.run, "app");
            go(&[("Parse/a", 1.0), ("Parse/b", 1.0)])
        })
    };
    assert_eq!(verdicts(&filtered("Parse/b*")), ["Parse/b time Unchanged"]);
    assert_eq!(filtered("Prase*").verdict, Verdict::Failed);
}

#[test]
fn a_filter_is_a_part_of_a_name_only_where_it_is_no_whole_one() {
    let suite = parse(GO);
    let picked = |text: &str| {
        let filter = Filter::new(text, &suite).unwrap();
        let run = report(Pass { filter: Some(&filter), ..usual(&suite) }, |_| {
            go(&[("Add", 1.0), ("AddMod", 1.0), ("Multiply/small", 1.0)])
        });
        let names = run.rows.into_iter().map(|row| row.key.benchmark);
        Vec::from_iter(names.chain(filter.notes().map(|note| note.to_string())))
    };
    assert_eq!(picked("Add"), ["Add"]);
    assert_eq!(picked("add"), ["Add", "AddMod"]);
    assert_eq!(picked("Mod\nMul*"), ["AddMod", "Multiply/small"]);
    let typo = "The filter `Mutliply` matches no benchmark. Did you mean `Multiply`?";
    assert_eq!(picked("Add\nMutliply"), ["Add", typo]);
}

#[test]
fn a_filter_runs_a_script_at_most_once_to_learn_that_it_lacks_the_name() {
    let script = |name| format!("[[benchmark]]\nname = '{name}'\nrun = '{name}'\nformat = 'go'\n");
    let suite = parse(&["render", "parse"].map(script).concat());
    for (text, expected) in [("parse", 0), ("Work", 2)] {
        let (filter, others) = (Filter::new(text, &suite).unwrap(), std::cell::Cell::new(0));
        let run = report(Pass { filter: Some(&filter), ..usual(&suite) }, |ask| {
            others.update(|samples| samples + usize::from(ask.run == "render"));
            go(&[(if ask.run == "parse" { "Work" } else { "Other" }, 1.0)])
        });
        assert_eq!((run.rows.len(), others.get()), (1, expected), "{text}");
    }
}
