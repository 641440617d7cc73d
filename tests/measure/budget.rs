//! A benchmark that hangs, crashes or is too slow for the budget costs only its own row.

use benchbot::internals::model::{RunFile, Side, Verdict};

use crate::repo::{COST_SUITE, Repo, run_file, stderr};

#[test]
fn what_the_budget_has_no_time_for_is_named_and_does_not_pass() {
    let repo = Repo::with_suite(&format!(
        "[[benchmark]]\nname = 'endless'\nrun = 'tail -f /dev/null'\n{COST_SUITE}"
    ));
    let done = repo.output("run --budget 30s --fail-on-regression");
    let report = String::from_utf8_lossy(&done.stdout);
    for part in
        ["1 unchanged, 1 not measured for lack of time", "- endless\n", "--budget 30s", "stopped"]
    {
        assert!(report.contains(part), "{part} in {report}");
    }
    assert!(stderr(&done).contains("had no time to measure every benchmark"));
    assert_eq!(done.status.code(), Some(1));
}

/// A Go package whose head has the benchmarks `Load`, with the `body`, and `Render`, nine times as slow.
fn go_run(has_load_on_base: bool, body: &str) -> RunFile {
    let suite = include_str!("../../suites/go.toml");
    let repo = Repo::with_suite(&suite.replace("{{target}}", "./...").replace("{{name}}", "go"));
    let file = |load: Option<&str>, render: u32| {
        let benchmark =
            |name, body: &str| format!("func Benchmark{name}(b *testing.B) {{ {body} }}\n");
        let costing = |name, ns| benchmark(name, &format!("b.ReportMetric({ns}, \"ns/op\")"));
        let load = load.map(|body| benchmark("Load", body)).unwrap_or_default();
        let start = "package shop\nimport (\"testing\"; \"time\")\nvar _ = time.Now\n";
        [start.to_owned(), costing("Parse", 100), load, costing("Render", render)].concat()
    };
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    let works = Some("b.ReportMetric(5, \"ns/op\")").filter(|_| has_load_on_base);
    repo.commit("a_test.go", &file(works, 50));
    repo.write("a_test.go", &file(Some(body), 450));
    run_file(repo.with_toolchains("run --rounds 3"))
}

#[test]
fn go_benchmarks_beside_one_that_hangs_or_panics_get_their_verdicts() {
    use Verdict::{Failed, Regressed, Unchanged};
    for (is_old, body, blamed) in [
        (true, "time.Sleep(time.Hour)", "Load"),
        (true, "panic(1)", "Load"),
        (true, "b.Fatal(1)", "Load"),
        (false, "panic(1)", "go"),
    ] {
        let run = go_run(is_old, body);
        let times = run.rows.iter().filter(|row| row.key.metric == "time");
        let verdicts =
            times.map(|row| (row.key.benchmark.rsplit('.').next().unwrap(), row.verdict.unwrap()));
        let expected = [("Parse", Unchanged), ("Render", Regressed), (blamed, Failed)];
        let mut verdicts = Vec::from_iter(verdicts);
        verdicts.sort_by_key(|(_, verdict)| *verdict == Failed);
        assert_eq!(verdicts, expected, "{body}: {:?}", run.notes);
        assert_eq!(Vec::from_iter(run.failures.iter().map(|it| it.side)), [Some(Side::Head)]);
    }
}
