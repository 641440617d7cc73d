//! What is read from each harness's output.

use benchbot::internals::formats::{Format, FormatError, MAX_OUTPUT_BYTES, MAX_ROWS, parse};
use insta::assert_snapshot;

use crate::fixture;

fn rows(format: &str, output: &str) -> String {
    let parsed = match parse(&format.parse().unwrap(), output.as_bytes()) {
        Ok(parsed) => parsed,
        Err(error) => return error.to_string(),
    };
    let readings = parsed.readings.iter().map(|row| {
        format!("{} | {} {} {} {:?}\n", row.benchmark, row.metric, row.value, row.unit, row.better)
    });
    let failed =
        parsed.failed.iter().map(|row| format!("{} | FAILED {}\n", row.benchmark, row.reason));
    readings.chain(failed).collect()
}

fn fixture_rows(format: &str) -> String {
    rows(format, &fixture(&format.parse().unwrap()))
}

#[test]
fn go_names_lose_the_shared_suffix_and_printing_benchmarks_keep_their_numbers() {
    assert_snapshot!(fixture_rows("go"), @r#"
    example.org/shop/cart.Total | time 12 ns Lower
    example.org/shop/cart.Total | alloc_bytes 16 B Lower
    example.org/shop/cart.Total | allocs 1 count Lower
    example.org/shop/cart.Copy/size-64 | time 8 ns Lower
    example.org/shop/cart.Copy/size-64 | throughput 8000000000 B/s Higher
    example.org/shop/db.Load | time 900 ns Lower
    example.org/shop/db.Load | rows_per_s 40 rows/s Higher
    example.org/shop/db.Load | disk_reads_per_op 2 disk-reads/op Lower
    example.org/shop/db.Dots | time 5 ns Lower
    example.org/shop/db.Save | FAILED db_test.go:9: disk full
    example.org/shop/db.Crash | FAILED panic: index out of range
    "#);
}

#[test]
fn go_with_json_reads_as_without_wherever_its_events_cut_the_lines() {
    let text = fixture(&Format::Go);
    let event = |part: &[u8]| {
        serde_json::json!({"Action": "output", "Package": "shop", "Output": str::from_utf8(part).unwrap()}).to_string() + "\n"
    };
    assert_eq!(
        rows("go", &text.as_bytes().chunks(7).map(event).collect::<String>()),
        fixture_rows("go")
    );
}

#[test]
fn the_readers_for_python_javascript_and_k6_give_each_benchmark_its_figure() {
    let formats = ["asv", "bencher", "k6", "mitata", "pyperf", "pytest-codspeed", "tinybench"];
    assert_snapshot!(
        "more_readers",
        formats.map(|format| format!("{format}\n{}", fixture_rows(format))).join("\n")
    );
}

#[test]
fn libtest_names_may_hold_spaces() {
    assert_snapshot!(fixture_rows("libtest"), @r#"
    cart::total | time 1204.5 ns Lower
    copy 64 bytes | time 8 ns Lower
    copy 64 bytes | throughput 8000000000 B/s Higher
    db::load | time 900 ns Lower
    db::save | FAILED it panicked
    "#);
}

#[test]
fn criterion_gives_the_middle_estimate_and_never_the_change() {
    assert_snapshot!(fixture_rows("criterion"), @r#"
    total | time 0.995 ns Lower
    copy/a rather long name/64 | time 2000 ns Lower
    copy/a rather long name/64 | throughput 2097152 B/s Higher
    wait time: 2 s | time 2000000000 ns Lower
    wait time: 2 s | throughput 1500 ops/s Higher
    save | FAILED thread 'main' panicked at benches/shop.rs:9:5:
    "#);
}

#[test]
fn divan_names_follow_the_tree_and_only_alloc_counts() {
    assert_snapshot!(fixture_rows("divan"), @r#"
    shop/copy/64 B | time 2 ns Lower
    shop/copy/64 B | throughput 4000000 ops/s Higher
    shop/copy/64 B | transfer 2048 B/s Higher
    shop/load | time 90000000000 ns Lower
    shop/load | allocs 3 count Lower
    shop/load | alloc_bytes 2000 B Lower
    shop/save | FAILED the benchmark ended without a result; it may have panicked
    "#);
}

#[test]
fn gungraun_gives_totals_and_skips_comparisons() {
    assert_snapshot!(fixture_rows("gungraun"), @r#"
    shop::cart::total/small | instructions 120 count Lower
    shop::cart::total/small | total_read_write 150 count Lower
    shop::cart::total/small | at_t_gmax_bytes 64 B Lower
    shop::db::load | instructions 30 count Lower
    shop::cli::start | instructions 5000 count Lower
    "#);
}

#[test]
fn catch2_joins_sections_and_wrapped_names() {
    assert_snapshot!(fixture_rows("catch2"), @r#"
    cart/total 100 | time 15 ns Lower
    cart/total of a cart with very many different things in it | time 1500 ns Lower
    cart/on a day when every single thing in the shop is sold at a discount of its very own/by card/pay | time 2000000 ns Lower
    db/save | FAILED disk full
    "#);
}

#[test]
fn benchmarkjs_names_may_hold_an_x() {
    assert_snapshot!(fixture_rows("benchmarkjs"), @r#"
    total | throughput 1250000 ops/s Higher
    grid 4 x 4 | throughput 0.5 ops/s Higher
    save | FAILED it failed
    "#);
}

#[test]
fn wrk_sums_its_errors_and_skips_uncorrected_latency() {
    assert_snapshot!(fixture_rows("wrk"), @r#"
    wrk | latency_mean 250000 ns Lower
    wrk | latency_p50 200000 ns Lower
    wrk | latency_p99.9 1500000000 ns Lower
    wrk | throughput 4000 ops/s Higher
    wrk | transfer 2048 B/s Higher
    wrk | errors 17 count Lower
    "#);
}

#[test]
fn h2load_columns_are_found_by_their_titles() {
    assert_snapshot!(fixture_rows("h2load"), @r#"
    h2load | throughput 500 ops/s Higher
    h2load | transfer 1048576 B/s Higher
    h2load | errors 3 count Lower
    h2load | latency_p50 200000 ns Lower
    h2load | latency_p95 1000000 ns Lower
    h2load | latency_p99 2000000 ns Lower
    h2load | latency_mean 300000 ns Lower
    "#);
}

#[test]
fn dacapo_warm_ups_and_metered_latencies_are_skipped() {
    assert_snapshot!(fixture_rows("dacapo"), @r#"
    kafka | time 3000000000 ns Lower
    kafka | latency_p50 100000 ns Lower
    kafka | latency_p99.9 400000 ns Lower
    kafka | latency_p100 500000 ns Lower
    fop | FAILED DaCapo marked this benchmark as failed
    "#);
}

#[test]
fn opensearch_tables_add_up_and_errors_fail_a_task() {
    assert_snapshot!(fixture_rows("opensearch-benchmark"), @r#"
    search | throughput 150 ops/s Higher
    search | latency_p99.9 2500000 ns Lower
    search | service_time_p50 1000000 ns Lower
    search | error_rate 0 % Lower
    search | mean_recall_k 0.5  Higher
    scroll, sorted | throughput 7 ops/s Higher
    bulk | FAILED 12.5% of its requests failed
    "#);
}

#[test]
fn google_benchmark_prefers_iterations_and_survives_nan() {
    assert_snapshot!(fixture_rows("google-benchmark"), @r#"
    copy/64 | time 2000 ns Lower
    copy/64 | cpu 1000 ns Lower
    copy/64 | throughput 5 ops/s Higher
    copy/64 | transfer 320 B/s Higher
    sort | time 4000000 ns Lower
    is: NaN_mean | time 7 ns Lower
    is: NaN_mean | cpu 6 ns Lower
    save | FAILED disk full
    "#);
}

#[test]
fn pytest_names_include_their_file() {
    assert_snapshot!(fixture_rows("pytest-benchmark"), @r#"
    tests/test_cart.py::test_total[2] | time 2000000 ns Lower
    tests/test_bill.py::test_total[2] | time 500000000 ns Lower
    "#);
}

#[test]
fn jmh_modes_and_parameters_keep_rows_apart() {
    assert_snapshot!(fixture_rows("jmh"), @r#"
    shop.Cart.total/kind=map/size=8 | throughput 2500 ops/s Higher
    shop.Cart.total/kind=map/size=8 | alloc_bytes 48 B Lower
    shop.Db.load | time 3000 ns Lower
    shop.Db.load/sample | time 4000 ns Lower
    shop.Db.load/ss | time 30000000000 ns Lower
    shop.Db.save | FAILED the benchmark's result is not a usable number
    "#);
}

#[test]
fn benchmarkdotnet_names_gain_the_job_only_where_they_repeat() {
    assert_snapshot!(fixture_rows("benchmarkdotnet"), @r#"
    Shop.Cart.Total(N: 2)/Short(Jit=RyuJit) | time 11 ns Lower
    Shop.Cart.Total(N: 2)/Short(Jit=RyuJit) | alloc_bytes 0 B Lower
    Shop.Cart.Total(N: 2)/Long | time 12 ns Lower
    Shop.Db.Load | time 900 ns Lower
    Shop.Db.Save | FAILED BenchmarkDotNet gave no statistics for this benchmark; its log says why
    "#);
}

#[test]
fn vitest_is_read_in_both_layouts() {
    assert_snapshot!(fixture_rows("vitest"), @r#"
    cart.bench.js > total > small | time 500000 ns Lower
    db.bench.js > db > load > cold | time 2000000 ns Lower
    cart.bench.js > total > broken | FAILED Vitest gave no result for this benchmark
    db.bench.js > db > save | FAILED Error: disk full
    "#);
}

#[test]
fn hyperfine_commands_that_failed_give_no_time() {
    assert_snapshot!(fixture_rows("hyperfine"), @r#"
    shop total/cart=big/threads=2 | time 250000000 ns Lower
    shop total/cart=big/threads=2 | cpu 187500000 ns Lower
    shop save | FAILED the command exited with status 4
    shop crash | FAILED the command was killed by a signal
    "#);
}

#[test]
fn bmf_is_read_in_both_versions() {
    assert_snapshot!(fixture_rows("bmf"), @r#"
    total | time 12 ns Lower
    total | throughput 80 ops/s Higher
    total | cache_misses 0  Lower
    shop | build_time 2000000000 ns Lower
    shop | file_size 4096 B Lower
    load/cache=cold/tables=3 | time 900 ns Lower
    "#);
}

#[test]
fn custom_json_is_understood_by_its_units() {
    assert_snapshot!(fixture_rows("custom-json"), @r#"
    total | time 1500000 ns Lower
    serve | throughput 1200 ops/s Higher
    heap | size 2000000 B Lower
    bundle | size 2048 B Lower
    drift | value -4 Points Lower
    "#);
}

#[test]
fn on_one_cpu_a_go_name_keeps_its_own_number() {
    let output = "BenchmarkSum 9 1 ns/op\nBenchmarkCopy/size-64 9 2 ns/op\n";
    assert_eq!(rows("go", output), "Sum | time 1 ns Lower\nCopy/size-64 | time 2 ns Lower\n");
}

#[test]
fn an_opensearch_table_survives_a_spreadsheet() {
    let saved = "Task;Note;METRIC;Unit;Value;\nsearch;x;50th percentile latency;ms;2,125;\n";
    assert_eq!(rows("opensearch-benchmark", saved), "search | latency_p50 2125000 ns Lower\n");
}

#[test]
fn many_documents_may_share_one_line() {
    let output = "{}".repeat(20_000) + r#"{"total": {"latency": {"value": 12}}}"#;
    assert_eq!(rows("bmf", &output), "total | time 12 ns Lower\n");
}

#[test]
fn a_pattern_reads_any_other_output() {
    let output = "load took 1,500 us\nserve took 2.5 req/s\nsave took 1,,5 ms\nGC Pause: 3 ms\n";
    let named = rows(r"regex:^(?<name>\w+) took (?<value>\S+) (?<unit>\S+)$", output);
    let unnamed = rows(r"regex:(?<metric>GC \w+): (?<value>\d+) (?<unit>\w+)", output);
    assert_snapshot!(named + &unnamed, @r#"
    load | time 1500000 ns Lower
    serve | throughput 2.5 ops/s Higher
    save | FAILED `1,,5` is not a number such as 1234.5
    result | gc_pause 3000000 ns Lower
    "#);
}

#[test]
fn a_mistaken_format_or_pattern_says_what_would_do() {
    let mistakes = [
        "criterium",
        "google_benchmark",
        "regex",
        "regex:(",
        r"regex:(\d+)",
        r"regex:(?<valeu>\d+)",
    ];
    assert_snapshot!(mistakes.map(|name| name.parse::<Format>().unwrap_err()).join("\n"), @r#"
    unknown format `criterium`; did you mean `criterion`?
    unknown format `google_benchmark`; did you mean `google-benchmark`?
    `regex` needs a pattern, as in 'regex:^(?<name>\w+): (?<value>[0-9.]+) (?<unit>\w+)$'
    the pattern is not a regular expression: unclosed group
    the pattern needs a group for the number, as in (?<value>[0-9.]+)
    the pattern has an unknown group `valeu`; did you mean `value`?
    "#);
}

#[test]
fn every_wrong_format_names_the_right_one() {
    for right in Format::HARNESSES {
        // The `bencher` crate prints as libtest does.
        for wrong in Format::HARNESSES
            .iter()
            .filter(|it| *it != right && ![*it, right].contains(&&Format::Bencher))
        {
            let (given, likely) = (wrong.name(), right.name());
            let outcome = parse(wrong, fixture(right).as_bytes());
            assert_eq!(outcome, Err(FormatError::WrongFormat { given, likely }));
        }
    }
}

#[test]
fn output_that_is_empty_cut_short_or_for_the_console_is_an_error_with_its_cause() {
    let whole = fixture(&Format::Jmh);
    let errors = [
        rows("go", "PASS\nok  \texample.org/shop\t0.002s\n"),
        rows("jmh", "[]"),
        rows("jmh", &format!("{whole}{}", &whole[..100])),
        rows("custom-json", "starting\n[{\"value\": 1}]"),
        rows("hyperfine", "  Time (mean ± σ):  1.0 ms ± 0.1 ms\n"),
    ];
    assert_snapshot!(errors.join("\n"), @r#"
    no benchmarks in the output; if the harness prints them to stderr, add 2>&1
    no benchmarks in the output; if the harness prints them to stderr, add 2>&1
    the output's JSON cannot be read at line 12: it is cut short; the harness may have crashed
    the output's JSON cannot be read at line 2: missing field `name`
    no benchmarks in the output; it looks like the console output of `hyperfine`, but benchbot reads its JSON: pass --export-json FILE, and if that writes a file, name it in `output`
    "#);
}

#[test]
fn output_reads_the_same_however_it_was_saved() {
    for format in Format::HARNESSES {
        let clean = fixture(format);
        let coloured = clean.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\n"));
        let utf16 = format!("\u{feff}{clean}");
        let variants = [
            clean.replace('\n', "\r\n").into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            clean.replace('\n', "\n\n").into_bytes(),
            clean.replace('\n', "  \n").replace("Results:  ", "").into_bytes(),
            coloured.collect::<String>().into_bytes(),
            format!("\u{feff}{clean}").into_bytes(),
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            format!("[INFO] starting\n{{\"level\": 3}}\n\n{clean}\nDone in 2 s.\n").into_bytes(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(parse(format, variant), parse(format, clean.as_bytes()), "{format} {index}");
        }
    }
}

#[test]
fn output_past_a_limit_is_refused() {
    let go =
        |output: String| parse(&Format::Go, output.as_bytes()).map(|parsed| parsed.readings.len());
    let benchmarks = |count| (0..count).map(|n| format!("BenchmarkX{n} 1 2 ns/op\n")).collect();
    assert_eq!(go(benchmarks(MAX_ROWS)), Ok(MAX_ROWS));
    assert_eq!(go(benchmarks(MAX_ROWS + 1)), Err(FormatError::TooManyRows));
    assert_eq!(
        go(format!("pkg: {}\n", "p".repeat(1 << 20)) + &benchmarks(300)),
        Err(FormatError::NameTooLong)
    );
    assert_eq!(go(" ".repeat(MAX_OUTPUT_BYTES + 1)), Err(FormatError::TooLarge));
}

#[test]
fn only_gungraun_may_exit_with_its_own_regression_code() {
    assert!(Format::Gungraun.accepts_exit(3) && Format::Go.accepts_exit(0));
    assert!(!Format::Gungraun.accepts_exit(1) && !Format::Go.accepts_exit(3));
}

#[test]
fn a_comma_is_read_as_the_other_numbers_have_it_or_else_the_doubt_is_told() {
    let format = r"regex:^(?<name>\w+) (?<value>[0-9.,]+) (?<unit>\w+)$";
    let outputs = [
        "a 2,500 s\nb 0,25 s",
        "a 2,500 s\n(12,5 % idle)",
        "a 2,500 s\nb 1,000,000 ns",
        "a 2,500 s",
        "a 1.250,5 ns",
    ];
    assert_snapshot!(outputs.map(|output| rows(format, output)).concat(), @r"
    a | time 2500000000 ns Lower
    b | time 250000000 ns Lower
    a | time 2500000000 ns Lower
    a | time 2500000000000 ns Lower
    b | time 1000000 ns Lower
    a | FAILED the comma in `2,500` could mark decimals or thousands; print the number without it, as with LC_ALL=C
    a | time 1250.5 ns Lower
    ");
    assert_eq!(parse(&format.parse().unwrap(), b"a 2,500 ms").unwrap().notes.len(), 1);
}

#[test]
fn a_benchmark_that_started_and_gave_no_result_is_failed() {
    let outputs = [
        ("go", "BenchmarkA-2 \tdone\nBenchmarkB-2 \t 5\t 7 ns/op\n"),
        ("libtest", "test a ... done\ntest b ... bench: 7 ns/iter\n"),
        (
            "criterion",
            "Benchmarking a: Warming up for 1 s\nBenchmarking b: Analyzing\nb time: [7 ns 7 ns 7 ns]\n",
        ),
        (
            "criterion",
            "Criterion.rs ERROR: At least one measurement of benchmark a took zero time per iteration.\nb time: [7 ns 7 ns 7 ns]",
        ),
        (
            "dacapo",
            "== DaCapo 23 a starting ==\n== DaCapo 23 b starting ==\n== DaCapo 23 b PASSED in 7 msec ==\n",
        ),
        ("wrk", "Running 1s test @ http://a\nRunning 1s test @ http://b\nRequests/sec: 7\n"),
        ("bmf", r#"{"a": {"latency": {}}, "b": {"latency": {"value": 7}}}"#),
    ];
    for (format, output) in outputs {
        let parsed = parse(&format.parse().unwrap(), output.as_bytes()).unwrap();
        assert_eq!((parsed.failed.len(), parsed.names().len()), (1, 2), "{format}: {parsed:?}");
    }
}

#[test]
fn go_says_which_way_its_units_go_and_google_benchmark_has_counters() {
    let go = "BenchmarkA 1 2 points 3 jobs/sec\nUnit points assume=exact better=higher\nUnit jobs/sec better=lower\n";
    let google = r#"{"benchmarks": [{"name": "a", "iterations": 9, "threads": 1, "real_time": 1, "CacheMisses": 4, "time": 5}]}"#;
    assert_snapshot!(rows("go", go) + &rows("google-benchmark", google), @r"
    A | points 2 points Higher
    A | jobs_per_sec 3 jobs/sec Lower
    a | time 1 ns Lower
    a | cachemisses 4  Lower
    a | time_counter 5  Lower
    ");
}

#[test]
fn what_is_printed_without_a_newline_is_no_part_of_a_name() {
    for (format, before, printed) in
        [("catch2", "----------", "ready: 5"), ("divan", "1 m   ", "worker 5 up")]
    {
        let clean = fixture(&format.parse().unwrap());
        let noisy = clean.replace(&format!("\n{before}"), &format!("\n{printed}{before}"));
        let noisy = noisy.replace(&format!("  {before}"), &format!("  {printed}{before}"));
        assert_ne!(noisy, clean);
        assert_eq!(rows(format, &noisy), rows(format, &clean));
    }
}

#[test]
fn a_slow_tinybench_task_gets_its_digits_from_the_latency() {
    let table = |titles: &str, cells: &str| {
        rows("tinybench", &format!("│ (index) │ Task name │ {titles} │\n│ 0 │ 'a' │ {cells} │"))
    };
    let tables = [
        table("Latency avg (ns) │ Throughput avg (ops/s)", "'800000000 ± 1%' │ '1 ± 1%'"),
        table("ops/sec │ Average Time (ns)", "'0' │ 2500000000"),
        table("Latency avg (ns) │ Throughput avg (ops/s)", "'1000 ± 9%' │ '1200000 ± 1%'"),
    ];
    assert_snapshot!(tables.concat(), @r"
    a | time 800000000 ns Lower
    a | throughput 1.25 ops/s Higher
    a | time 2500000000 ns Lower
    a | throughput 0.4 ops/s Higher
    a | time 1000 ns Lower
    a | throughput 1200000 ops/s Higher
    ");
}

#[test]
fn mitata_is_read_as_markdown_too() {
    let output = "| benchmark |  avg |  min |  p75 |\n| --- | --- | --- | --- |\n\
        | a | b | ` 12.50 ns/iter` | ` 11.00 ns` | ` 13.00 ns` |\n\n\
        | • db |  avg |  min |  p75 |\n| load | `1.50 µs/iter` | `1.40 µs` | `1.60 µs` |\n\
        | save | error: disk full |\n\n\
        |      |  avg |  min |  p75 |\n| c    | `2.00 s/iter` | `1.90 s` | `2.10 s` |";
    assert_snapshot!(rows("mitata", output), @r"
    a | b | time 12.5 ns Lower
    db/load | time 1500 ns Lower
    c | time 2000000000 ns Lower
    db/save | FAILED disk full
    ");
}

#[test]
fn k6_counts_failed_checks_as_errors_and_takes_no_scenario_for_the_total() {
    let totals = fixture(&Format::K6);
    let with = |line: &str| rows("k6", &totals.replace("HTTP\n", &format!("{line}\n")));
    for checks in [
        "checks_total...: 10  5/s\nchecks_failed...: 70.00% 7 out of 10",
        "checks...: 30.00% 3 out of 10",
        "✓ checks...: 30.00% ✓ 3  ✗ 7",
    ] {
        assert!(with(checks).ends_with("errors 10 count Lower\n"), "{checks}");
    }
    let exported = r#"{"metrics": {"iterations": {"rate": 5}, "iteration_duration": {}, "checks": {"passes": 3, "fails": 7}}}"#;
    assert!(rows("k6", exported).ends_with("errors 7 count Lower\n"));

    let part = totals.replace("TOTAL RESULTS", "SCENARIO: browse").replace("499.5", "12.5");
    assert_eq!(rows("k6", &(totals + &part)), fixture_rows("k6"));
}

#[test]
fn asv_fails_each_parameter_of_a_benchmark_that_has_no_results_at_all() {
    let output =
        r#"{"result_columns": ["result", "params"], "results": {"time_a": [null, [["1", "2"]]]}}"#;
    assert_snapshot!(rows("asv", output), @r"
    time_a(1) | FAILED asv marked this benchmark as failed
    time_a(2) | FAILED asv marked this benchmark as failed
    ");
}

#[test]
fn files_that_a_glob_joins_give_the_benchmarks_of_each() {
    // In these, a name that comes again is a repeat of the same benchmark.
    let repeating = [Format::Go, Format::OpensearchBenchmark];
    let count = |format: &Format, text: &str| parse(format, text.as_bytes()).unwrap().names().len();
    let lost = Format::HARNESSES.iter().filter(|format| {
        let one = fixture(format);
        !repeating.contains(format)
            && count(format, &format!("{one}\n{one}")) != 2 * count(format, &one)
    });
    assert_eq!(Vec::from_iter(lost), [&Format::Go; 0]);

    let class = |name: &str| {
        format!(
            r#"{{"Title": "{name}-1", "Benchmarks": [{{"DisplayInfo": "{name}.Run", "Statistics": {{"Median": 5}}}}]}}"#
        )
    };
    let brief_and_full = ["Cart", "Cart", "Db", "Db"].map(class).join("\n");
    assert_eq!(
        rows("benchmarkdotnet", &brief_and_full),
        "Cart.Run | time 5 ns Lower\nDb.Run | time 5 ns Lower\n"
    );
}
