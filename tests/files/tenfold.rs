//! Whatever its neighbours are called and whatever they print, a benchmark that takes ten times as long is
//! read as ten times worse, by every reader.

use benchbot::internals::formats::{Format, Parsed, parse};
use benchbot::internals::model::Better;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

/// Few, so that they often repeat.
const NAMES: &[&str] =
    &["parse", "parse #2", "size-64", "a x 2", "größe", "p(1, 2)", "q: r", "ok", "LONG"];
/// Some have no newline, and so run into what follows.
const PRINTS: &[&str] = &[
    "",
    "",
    "loading... ",
    "Parsing: \n",
    "3 4 rows/batch\n",
    "ok\n",
    "5 ms\n",
    "BenchmarkData ready\n",
    "Benchmarking with 4 threads\n",
    "{\"level\": 3}\n",
    "[INFO] a [b\n",
    "...",
];
const PATTERN: &str = r"regex:(?:^|\.)(?<name>[^.\n]+) took (?<value>[0-9.,]+) (?<unit>\w+)$";

#[derive(Clone, Debug)]
struct Benchmark {
    name: String,
    ns: u64,
    prints: &'static str,
}

fn benchmarks() -> impl Strategy<Value = Vec<Benchmark>> {
    let one = (select(NAMES), 1..5000u64, select(PRINTS)).prop_map(|(name, ns, prints)| {
        Benchmark { name: name.replace("LONG", &"long".repeat(600)), ns, prints }
    });
    prop::collection::vec(one, 1..7)
}

/// As the harness would print them.
fn output(format: &Format, all: &[Benchmark]) -> String {
    let records = |record: &dyn Fn(usize, &str, f64) -> Value| -> Vec<Value> {
        all.iter().enumerate().map(|(at, it)| record(at, &it.name, it.ns as f64)).collect()
    };
    let document = match format {
        Format::BenchmarkDotNet => json!({"Benchmarks": records(&|_, name, ns| {
            let id = if (ns as u64).is_multiple_of(2) { "ABCDEF" } else { "GHIJKL" };
            json!({"FullName": name, "DisplayInfo": format!("T.M: Job-{id}(Jit=A)"), "Statistics": {"Median": ns}})
        })}),
        Format::CustomJson => json!(records(&|at, name, ns| {
            let unit = ["rows/s", "FPS", "Mbps", "requests per second"][at % 4];
            json!({"name": name, "unit": unit, "value": 1e9 / ns})
        })),
        Format::GoogleBenchmark => {
            json!({"benchmarks": records(&|at, name, ns| json!({"name": name, "family_index": at, "real_time": ns}))})
        }
        Format::Hyperfine => {
            json!({"results": records(&|_, name, ns| json!({"command": name, "median": ns}))})
        }
        Format::Jmh => json!(records(
            &|_, name, ns| json!({"benchmark": name, "primaryMetric": {"score": 1e9 / ns, "scoreUnit": "ops/s"}})
        )),
        Format::PytestBenchmark => {
            json!({"benchmarks": records(&|_, name, ns| json!({"fullname": name, "stats": {"median": ns}}))})
        }
        Format::Asv => {
            let results = all
                .iter()
                .enumerate()
                .map(|(at, it)| (format!("a.time_{at}"), json!([[it.ns], [[it.name]]])));
            json!({"result_columns": ["result", "params"], "results": Value::Object(results.collect())})
        }
        // One run is one benchmark.
        Format::K6 => {
            let reports = records(
                &|_, _, ns| json!({"metrics": {"iterations": {"rate": 1e9 / ns}, "iteration_duration": {"med": ns}}}),
            );
            return reports.iter().map(|it| format!("{it}\n")).collect();
        }
        Format::Mitata => {
            json!({"benchmarks": [{"runs": records(&|_, name, ns| json!({"name": name, "stats": {"avg": ns}}))}]})
        }
        Format::PytestCodspeed => {
            json!({"benchmarks": records(&|_, name, ns| json!({"uri": name, "stats": {"median_ns": ns}}))})
        }
        Format::Vitest => {
            json!({"files": [{"groups": [{"name": "g", "tasks": records(&|_, name, ns| json!({"name": name, "mean": ns}))}]}]})
        }
        _ => {
            return heading(format).to_owned()
                + &all
                    .iter()
                    .enumerate()
                    .map(|(at, it)| lines(format, at, it))
                    .collect::<String>();
        }
    };
    format!("{}{document:#}\n", all.iter().map(|it| it.prints).collect::<String>())
}

fn heading(format: &Format) -> &'static str {
    match format {
        Format::Catch2 => {
            "--------------------\ncase\n--------------------\nc.cc:1\n....................\n\
            benchmark name                       samples       iterations    estimated\n--------------------\n"
        }
        Format::Divan => "t  fastest │ slowest │ median │ mean\n",
        Format::Tinybench => "│ (index) │ Task name │ Throughput avg (ops/s) │\n",
        Format::OpensearchBenchmark => "Metric|Task|Value|Unit\n",
        _ => "",
    }
}

fn lines(format: &Format, at: usize, Benchmark { name, ns, prints }: &Benchmark) -> String {
    let (rate, word) = (1e9 / *ns as f64, name.replace(|c: char| !c.is_alphanumeric(), "_"));
    // Where the harness keeps a benchmark's output apart from its own.
    let apart = format!("{}\n", prints.trim_end());
    match format {
        Format::BenchmarkJs => format!("{prints}{name} x {rate} ops/sec ±1%\n"),
        Format::Bmf => format!("{prints}{}\n", json!({name: {"Events/s": {"value": rate}}})),
        Format::Catch2 => {
            let name: String = name.chars().take(30).collect();
            format!(
                "{name:37}{prints}           10             1       1 ms {prints}\n{:40}{ns} ns  1 ns  1 ns\n\n",
                ""
            )
        }
        Format::Criterion => format!("{prints}{name}   time:   [{ns} ns {ns} ns {ns} ns]\n"),
        Format::Dacapo => format!(
            "===== DaCapo 23 {word} starting =====\n{prints}===== DaCapo 23 {word} PASSED in {ns} msec =====\n"
        ),
        Format::Divan => format!("├─ {name}   {prints}1 ns │ 1 ns │ {ns} ns │ 1 ns\n"),
        // Go and OpenSearch make their names distinct themselves.
        Format::Go => format!(
            "{prints}BenchmarkA{at}/{}-2  \t{prints}       5\t {ns} ns/op\t {rate} ops/sec\n",
            name.replace(' ', "_")
        ),
        Format::OpensearchBenchmark => {
            format!("{apart}Median Throughput|{name}{at}|{rate}|ops/s\n")
        }
        Format::Gungraun => format!("{apart}a::b::c {word}:1\n  Instructions: {ns}|N/A\n"),
        Format::H2load => format!("{apart}finished in 1s, {rate} req/s, 1MB/s\n"),
        Format::Pyperf => format!("{apart}...\n{name}: Mean +- std dev: {ns} ns +- 1 ns\n"),
        Format::Tinybench => format!("{apart}│ {at} │ '{name}' │ '{rate} ± 1%' │\n"),
        Format::Libtest | Format::Bencher => format!(
            "{}test {name} ... {}bench: {ns} ns/iter (+/- 1)\n",
            ["", prints][at % 2],
            [*prints, ""][at % 2]
        ),
        Format::Wrk => format!("{apart}Running 1s test @ http://a/{word}\nRequests/sec: {rate}\n"),
        _ => format!("{prints}{name} took {ns},0 us\n"),
    }
}

/// How many times worse each row that both sides have has become.
fn losses(base: &Parsed, head: &Parsed) -> Vec<f64> {
    let pairs = base.readings.iter().filter(|old| old.value > 0.0).filter_map(|old| {
        let new = head
            .readings
            .iter()
            .find(|new| (&new.benchmark, &new.metric) == (&old.benchmark, &old.metric))?;
        assert!(!new.direction_unknown);
        Some(if new.better == Better::Lower {
            new.value / old.value
        } else {
            old.value / new.value
        })
    });
    pairs.collect()
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn a_tenfold_slowdown_is_never_read_as_no_change_or_a_gain(base in benchmarks(), slowed in any::<Index>()) {
        let mut head = base.clone();
        head[slowed.index(base.len())].ns *= 10;
        for format in Format::HARNESSES.iter().chain([&PATTERN.parse().unwrap()]) {
            let [old, new] = [&base, &head].map(|side| parse(format, output(format, side).as_bytes()).unwrap());
            let (losses, text) = (losses(&old, &new), output(format, &head).replace(&"long".repeat(600), "LONG"));
            prop_assert!(losses.len() >= base.len(), "{format} lost a row:\n{text}");
            prop_assert!(losses.iter().any(|loss| (loss - 10.0).abs() < 1e-6), "{format}: {losses:?}\n{text}");
            prop_assert!(losses.iter().all(|loss| *loss > 0.999), "{format}: {losses:?}\n{text}");
        }
    }
}
