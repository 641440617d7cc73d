//! What `--fail-on-regression` lets pass: only what was shown to be fine.

use benchbot::internals::model::Verdict;

use crate::repo::{COST_SUITE, Repo, row, stderr};

/// Each side prints its file `src/out`.
fn printing(format: &str, rest: &str, base: &str, head: &str) -> Repo {
    let repo = Repo::with_suite(&format!(
        "{rest}\n[[benchmark]]\nname = 'b'\nrun = 'cat src/out'\nformat = '{format}'"
    ));
    repo.commit("src/out", base);
    repo.write("src/other", "differs");
    repo.commit("src/out", head);
    repo
}

/// The exit code, and all that was printed.
fn gate(repo: &Repo, options: &str) -> (i32, String) {
    let done = repo.output(&format!("run --base HEAD~ --fail-on-regression {options}"));
    (
        done.status.code().unwrap(),
        String::from_utf8_lossy(&done.stdout).into_owned() + &stderr(&done),
    )
}

#[test]
fn too_few_rounds_or_a_lost_benchmark_do_not_pass_but_a_new_one_does() {
    let (one, two) = ("BenchmarkA 1 10 ns/op\n", "BenchmarkA 1 10 ns/op\nBenchmarkB 1 10 ns/op\n");
    let (code, said) = gate(&printing("go", "", one, "BenchmarkA 1 100 ns/op"), "--rounds 2");
    assert!(code == 1 && said.contains("was too noisy to rule out a large slowdown"), "{said}");
    let (code, said) = gate(&printing("go", "", two, one), "");
    assert!(code == 1 && said.starts_with("No change in what is left: 1 removed"), "{said}");
    assert_eq!(gate(&printing("go", "", one, two), "").0, 0);
}

#[test]
fn a_regression_holds_the_gate_though_the_builds_have_identical_outputs() {
    let build = "build = 'echo same > app'\noutputs = ['app']";
    let repo = printing("go", build, "BenchmarkA 1 10 ns/op", "BenchmarkA 1 20 ns/op");
    let (code, said) = gate(&repo, "");
    assert!(code == 1 && said.contains("it found a regression"), "{said}");
    assert!(said.contains("add those to `outputs`"), "{said}");
    let (code, said) = gate(&repo, "--rounds 2");
    assert!(code == 1 && said.contains("was too noisy to rule out a large slowdown"), "{said}");
}

#[test]
fn a_metric_of_unknown_direction_is_changed_until_the_rule_that_the_report_gives_is_added() {
    let [base, head] = [80, 40]
        .map(|value| format!(r#"[{{"name": "play*", "unit": "points", "value": {value}}}]"#));
    let (code, said) = gate(&printing("custom-json", "", &base, &head), "");
    assert!(code == 1 && said.starts_with("No clear answer: 1 changed (-50.0%)"), "{said}");
    let keys = said.split('`').filter(|part| part.contains(" = ")).collect::<Vec<_>>().join("\n");
    let repo = printing("custom-json", &format!("[[rule]]\n{keys}"), &base, &head);
    assert_eq!(repo.run("run --base HEAD~").verdict, Verdict::Regressed);
}

#[test]
fn what_one_output_leaves_open_is_settled_by_the_other() {
    let repo = printing(
        "go",
        "",
        "BenchmarkCopy/kb-4 1 10 ns/op",
        "BenchmarkCopy/kb-4 1 20 ns/op\nBenchmarkCopy/kb-8 1 9 ns/op",
    );
    let run = repo.run("run --base HEAD~");
    assert_eq!(
        (&*run.rows[0].key.benchmark, run.rows[0].verdict),
        ("Copy/kb-4", Some(Verdict::Regressed))
    );

    let base = "Sorting: \nquick x 9 ops/sec\nmerge x 9 ops/sec\n";
    assert_eq!(gate(&printing("benchmarkjs", "", base, base), "").0, 0);
    let (code, said) =
        gate(&printing("benchmarkjs", "", base, "Sorting: \nquick x 9 ops/sec\nmerge: \n"), "");
    assert!(code == 2 && said.contains("marked 1 of its benchmarks as failed"), "{said}");
}

#[test]
fn a_call_that_comes_of_editing_only_the_benchmark_says_so_in_its_first_line() {
    let repo = Repo::with_suite(&COST_SUITE.replace("cat cost", "cat benches/cost"));
    repo.commit("benches/cost", "100");
    repo.write("README.md", "words");
    repo.commit("benches/cost", "50");
    let (_, said) = gate(&repo, "");
    assert!(
        said.lines().next().unwrap().contains("only the benchmarks' own code changed"),
        "{said}"
    );
    repo.write("src/lib.c", "code");
    let run = repo.run("run --base HEAD~");
    assert!(
        !run.only_benchmarks_changed
            && run.notes.concat().contains("`benches/cost` is benchmark code")
    );
    assert_eq!(row(&run, "time").verdict, Some(Verdict::Improved));
}

#[test]
fn a_loader_that_misses_its_own_threshold_still_gives_its_figures() {
    let repo = Repo::with_suite(
        "[[benchmark]]\nname = 'api'\nformat = 'k6'\nrun = '''\n\
         echo \"http_reqs...: 9  5/s\"; echo \"http_req_duration...: avg=$(cat cost)ms\"\n\
         [ $(cat cost) -lt 200 ] || exit 99'''\n\
         service = { run = 'sleep 600', ready = 'true' }\n\
         stage = [{ name = 'steady', duration = '1s' }]",
    );
    repo.commit("cost", "300");
    let run = repo.run("run --base HEAD~ --rounds 4");
    assert_eq!(row(&run, "latency_mean").verdict, Some(Verdict::Regressed), "{run:#?}");
}

#[test]
fn a_figure_of_one_digit_is_no_proof_that_nothing_changed() {
    let outputs = [
        ("tinybench", "slow 1 ops/sec", "slow 1.43 ops/sec"),
        ("tinybench", "slow 0 ops/sec", "slow 250 ops/sec"),
        ("benchmarkjs", "slow x 0.02 ops/sec", "slow x 2.00 ops/sec"),
        ("libtest", "test quick ... bench: 2 ns/iter", "test quick ... bench: 2.25 ns/iter"),
    ];
    for (format, coarse, fine) in outputs {
        let (code, said) = gate(&printing(format, "", coarse, coarse), "");
        assert!(code == 1 && said.contains("too few digits"), "{said}");
        assert_eq!(gate(&printing(format, "", fine, fine), "").0, 0, "{fine}");
    }
    let slower = printing("tinybench", "", "slow 3 ops/sec", "slow 1 ops/sec");
    assert_eq!(slower.run("run --base HEAD~").verdict, Verdict::Regressed);
}
