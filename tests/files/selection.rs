//! How each harness is told to run only some of its benchmarks.

use std::time::Duration;

use benchbot::internals::formats::{Command, Format, Selection};
use benchbot::internals::model::HarnessLaunch;
use proptest::prelude::*;
use regex::Regex;

/// The words of `run`, once it selects `names`. For a launcher, `run` is what that starts.
fn selecting(format: &str, run: &str, names: &[&str]) -> Vec<String> {
    let harness = format.parse::<Format>().unwrap().harness().unwrap();
    let launch = HarnessLaunch {
        checkout: "/src".to_owned(),
        runner: Vec::new(),
        words: shlex::split(run).unwrap(),
        folder: "/".into(),
        env: Default::default(),
    };
    let mut command = harness.command(run).unwrap_or(Command::of_launch(&launch));
    (harness.select)(
        &mut command,
        &Selection { names, length: Duration::from_millis(20), way: 0, in_slices: false },
    );
    shlex::split(command.to_string().rsplit(" exec ").next().unwrap()).unwrap()
}

#[test]
fn each_harness_gets_its_own_options_in_place_of_the_suites_selection() {
    let cases: [(&str, &str, &[&str]); 14] = [
        ("asv", "asv run --set-commit-hash HEAD -b Cart", &["cart.Cart.time_copy(1, 'list')"]),
        ("bencher", "b total --bench", &["copy"]),
        ("pytest-codspeed", "pytest -o addopts= --codspeed bench", &["bench/test_a.py::test_b[1]"]),
        (
            "criterion",
            "b parse --noplot --warm-up-time 0.1 --measurement-time 0.2 --bench",
            &["parse/1 (kB)"],
        ),
        (
            "criterion",
            "b --measurement-time 3 --exact parse --bench",
            &["parse", "a long na... #2"],
        ),
        ("divan", "b --sample-count 30 --bench", &["shop/total/8/t=2"]),
        ("libtest", "b --skip slow total --bench", &["cart::total"]),
        (
            "go",
            "b -test.bench=. -test.count=5",
            &["example.org/db.Load/size=1", "example.org/db.Save"],
        ),
        (
            "google-benchmark",
            "./b --benchmark_filter=Copy --benchmark_min_time=2x",
            &["BM_Copy<int*>/8"],
        ),
        ("catch2", "./b '*' --benchmark-samples 20", &["Cart, large/total", "Sort/10/ints"]),
        (
            "pytest-benchmark",
            "pytest --benchmark-json=o.json tests/",
            &["tests/test_a.py::test_b[1]"],
        ),
        ("vitest", "vitest bench --outputJson=o.json", &["a.bench.js > sort > ints"]),
        ("jmh", "java -jar b.jar -rf json", &["shop.Cart.total/kind=map"]),
        (
            "benchmarkdotnet",
            "dotnet run -- --filter '*' --exporters json",
            &["Shop.Cart.Total(n: 1)"],
        ),
    ];
    let commands = cases.map(|(format, run, names)| selecting(format, run, names).join(" "));
    insta::assert_snapshot!(commands.join("\n"));
}

#[test]
fn the_lengths_that_init_wrote_for_criterion_0_3_give_way_where_it_is_newer() {
    let is_shortened = |lengths: &str| {
        let words = selecting("criterion", &format!("b --noplot {lengths} --bench"), &["a"]);
        words.contains(&"--measurement-time=0.02".to_owned())
    };
    assert!(is_shortened(
        "--warm-up-time 1 --measurement-time 1 --sample-size 10 --nresamples 1001"
    ));
    assert!(is_shortened("--sample-size 20 --nresamples 1001"));
    assert!(!is_shortened(
        "--warm-up-time 1 --measurement-time 2 --sample-size 10 --nresamples 1001"
    ));
    assert!(!is_shortened("--measurement-time=3 --sample-size 20 --nresamples 1001"));
    assert!(!is_shortened("--sample-size 20"));
}

#[test]
fn a_harnesss_own_slices_give_a_speed_without_the_wait_for_a_core() {
    let criterion = "sum  time:   [3.9 ms 4.0 ms 4.1 ms]\n  thrpt:  [9 Kelem/s 10 Kelem/s 11 Kelem/s]\n\
                     mean   [3.5 ms 3.6 ms] std. dev.      [1.0 ms 1.1 ms]\n\
                     median [1000.0 µs 1.0010 ms] med. abs. dev. [1.0 µs 2.0 µs]";
    let go = "BenchmarkSum 9 700 ns/op 1 MB/s 8 B/op\nBenchmarkSum 9 100 ns/op 7 MB/s 8 B/op";
    let manual = r#"{"benchmarks": [{"name": "Gpu/manual_time", "real_time": 9, "cpu_time": 1}]}"#;
    for (format, output, expected) in [
        (Format::Criterion, criterion, vec![Some(1e6), Some(4e4)]),
        (Format::Go, go, vec![Some(100.0), Some(7e6), None]),
        (Format::GoogleBenchmark, manual, vec![None, None]),
    ] {
        let parsed = benchbot::internals::formats::parse(&format, output.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(parsed.readings.iter().map(|reading| reading.steady)), expected);
    }
}

#[test]
fn criterion_and_its_fork_by_codspeed_are_known_in_a_profile() {
    let frames = Format::Criterion.harness().unwrap().frames.unwrap();
    let [timing, all] = [frames.timing, frames.all].map(|pattern| Regex::new(pattern).unwrap());
    let fork = "codspeed_criterion_compat_walltime";
    assert!(timing.is_match("criterion::bencher::Bencher<M>::iter"));
    assert!(timing.is_match(&format!("{fork}::bencher::Bencher<M>::__codspeed_root_frame__iter")));
    let warm_up = format!("<{fork}::routine::Function as {fork}::routine::Routine>::warm_up");
    assert!(all.is_match(&warm_up) && !timing.is_match(&warm_up));
}

#[test]
fn vitest_lists_its_benchmarks_without_running_any_unless_the_suite_selects_some() {
    let harness = Format::Vitest.harness().unwrap();
    let listing = |run: &str| {
        let mut command = harness.command(run).unwrap();
        (harness.list)(&mut command);
        shlex::split(&command.to_string()).unwrap()
    };
    let none = "--testNamePattern=(?!)".to_owned();
    assert!(listing("vitest bench --outputJson=o.json").contains(&none));
    assert!(!listing("vitest bench --outputJson=o.json -t sort").contains(&none));
    assert_eq!(
        listing("vitest --reporter=json --outputFile=o.json"),
        ["vitest", "--reporter=json", "--outputFile=/dev/stdout"]
    );

    let printed = r#"{"files": [{"groups": [{"fullName": "a.js > sort", "benchmarks": [{"name": "ints"}, {"name": "ints"}]}]}]}"#;
    let names = harness.names.unwrap()(&format!(" RUN v3\n{printed}\n BENCH  Summary\n"));
    assert_eq!(names, ["a.js > sort > ints", "a.js > sort > ints #2"]);
}

#[test]
fn only_one_plain_command_that_starts_the_harness_is_split() {
    let is_split = |run| Format::Criterion.harness().unwrap().command(run).is_some();
    for run in ["cargo bench", "cd x && A=1 cargo +nightly bench --features \"$BENCH_GC\" 2>&1"] {
        assert!(is_split(run), "{run}");
    }
    for run in [
        "cargo bench | tee log",
        "./prepare && cargo bench",
        "taskset -c 1 cargo bench",
        "cargo bench >out",
        "cargo bench # all",
        "cargo bench\ncargo bench -p b",
        "cargo bench $(cat flags)",
        "make bench",
        "cargo bench 'a",
    ] {
        assert!(!is_split(run), "{run}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_name_stays_one_word_whose_pattern_matches_it(name in "[ -~é]{1,20}") {
        let words = selecting("google-benchmark", "./b --benchmark_min_time=1", &[&name]);
        prop_assert_eq!(words.len(), 3);
        let pattern = words[2].strip_prefix("--benchmark_filter=").unwrap();
        prop_assert!(Regex::new(pattern).unwrap().is_match(&name));
    }
}
