//! How `filter=` reaches a harness.

use std::sync::LazyLock;

use benchbot::internals::formats::{Format, narrow};
use proptest::prelude::*;
use regex::Regex;

const GO: &str = "go test -run '^$' -bench . ./...";
const PYTEST: &str = "pytest --benchmark-json=out.json";
const JMH: &str = "java -jar benchmarks.jar -rf json -rff out.json";

/// What is added to the command.
fn added(format: &str, run: &str, glob: &str, seen: &[&str]) -> Option<String> {
    let narrowed = narrow(&format.parse().unwrap(), run, glob, seen)?;
    Some(narrowed.strip_prefix(run).unwrap().trim().to_owned())
}

#[test]
fn a_harness_is_given_a_word_that_every_match_must_hold() {
    let cases = [
        ("criterion", "cargo bench", "parse/*", "-- parse"),
        (
            "criterion",
            "cd x && A=1 cargo bench --bench b -- --sample-size 10 2>&1",
            "*/small?",
            "small",
        ),
        ("divan", "cargo +nightly bench -p shop", "shop/totals/{a_long_one,b}", "-- totals"),
        (
            "google-benchmark",
            "./b --benchmark_format=json",
            "BM_copy/[0-9]*",
            "--benchmark_filter=BM_copy",
        ),
        ("pytest-benchmark", PYTEST, "*::test_total*", "-k test_total"),
        ("go", GO, "Parse*", "-bench '^BenchmarkParse'"),
        ("go", "./shop.test -test.bench=.", "Copy/size*", "-test.bench '^BenchmarkCopy'"),
    ];
    for (format, run, glob, expected) in cases {
        assert_eq!(added(format, run, glob, &[]).as_deref(), Some(expected), "{run}");
    }
}

#[test]
fn go_and_jmh_are_narrowed_by_the_names_that_matched_in_their_first_output() {
    assert_eq!(added("go", GO, "*cart*", &[]), None, "it may be a package or a sub-benchmark");
    let seen = ["gopkg.in/cart.v3.Total/size-64", "example.org/db.Load/cart.Json"];
    assert_eq!(added("go", GO, "*cart*", &seen).unwrap(), "-bench '^Benchmark(Load|Total)$'");
    assert_eq!(added("go", GO, "*-64", &seen[..1]), None, "alone, -64 would pass for GOMAXPROCS");

    assert_eq!(added("jmh", JMH, "*map*", &[]), None, "it may be a parameter");
    let seen = ["shop.Cart.total/kind=map"];
    assert_eq!(added("jmh", JMH, "*map*", &seen).unwrap(), "-e '^(?!(shop.Cart.total)$)'");
}

#[test]
fn a_command_is_left_alone_where_a_filter_could_change_its_meaning() {
    let cases = [
        ("criterion", "cargo bench | tee log", "parse*"),
        ("criterion", "cargo bench # all", "parse*"),
        ("criterion", "cargo bench&&echo done", "parse*"),
        ("criterion", "cargo bench && cat report", "parse*"),
        ("criterion", "cargo bench $FLAGS", "parse*"),
        ("criterion", "make bench", "parse*"),
        ("criterion", "cargo bench", "{parse,render}*"),
        ("libtest", "cargo bench -- quick", "parse*"),
        ("go", "go test -bench Quick", "Parse*"),
        ("go", "go test -bench . -args -big", "Parse*"),
        ("google-benchmark", "./b --benchmark_filter=quick", "parse*"),
        ("pytest-benchmark", "pytest -k quick --benchmark-json=o", "parse*"),
        ("pytest-benchmark", PYTEST, "*not*"),
        ("wrk", "wrk http://127.0.0.1", "wrk*"),
    ];
    for (format, run, glob) in cases {
        assert_eq!(added(format, run, glob, &[]), None, "{run}");
    }
}

static INERT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(-- \w+|-k \w+|-bench '\^Benchmark[\w.|()$]+'|-e '\^\(\?![\w.|()$]+')$").unwrap()
});

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn nothing_in_a_filter_or_a_name_reaches_the_shell_as_code(
        glob in r#"(Abc|abc|[-*;$`'"()| \n\\.é]){0,8}"#,
        name in r#"(Abc|[-/;$`'"()| \n\\.é]){0,5}"#,
        is_first in any::<bool>(),
    ) {
        let seen = if is_first { vec![] } else { vec![name.as_str()] };
        let commands = [(Format::Go, GO), (Format::Jmh, JMH), (Format::PytestBenchmark, PYTEST), (Format::Divan, "cargo bench")];
        for (format, run) in commands {
            let added = added(format.name(), run, &glob, &seen);
            prop_assert!(added.as_ref().is_none_or(|added| INERT.is_match(added)), "{added:?}");
        }
    }
}
