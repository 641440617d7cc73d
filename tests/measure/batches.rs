//! A harness's benchmarks run one at a time, through the real launchers.

use std::fs;

use benchbot::internals::model::{RunFile, Verdict};

use crate::repo::{Repo, run_file};

/// Answers as Criterion does, with the numbers in `costs`, and writes down what each process ran.
/// `jitter` depends on the layout, and never settles within 2%.
const CRITERION: &str = r#"
use std::io::Write;
fn main() {
    let words: Vec<String> = std::env::args().collect();
    let (costs, mut ran) = (std::fs::read_to_string("costs").unwrap(), Vec::new());
    let pattern = words.iter().find_map(|word| word.strip_prefix("^(")?.strip_suffix(")$"));
    for (name, cost) in costs.lines().map(|line| line.split_once(' ').unwrap()) {
        if words.iter().any(|word| word == "--list") {
            println!("{name}: benchmark");
        } else if cost != "silent" && pattern.is_none_or(|names| names.split('|').any(|it| it == name)) {
            assert!(cost != "crash" && (cost != "unfiltered" || pattern.is_none()));
            while cost == "hang" { std::thread::park(); }
            let place = (main as fn() as usize - &PLACE as *const _ as usize) / 16 % 251;
            let ns = cost.parse().unwrap_or(if cost == "jitter" { 500 + place } else { 7 });
            println!("{name} time: [{ns} ns {ns} ns {ns} ns]");
            ran.push(name);
        }
    }
    let mut log = std::fs::File::options().create(true).append(true).open(std::env::var("RAN").unwrap()).unwrap();
    writeln!(log, "{}", ran.join(" ")).unwrap();
}
static PLACE: u8 = 1;
"#;

fn cargo_project(run: &str, rest: &str, costs: &str) -> Repo {
    let repo = Repo::with_suite(&format!(
        "build = 'cargo bench --offline --no-run --bench b'\n[measure]\nmax_rounds = 24\n\
         [[benchmark]]\nname = 'b'\nrun = '{run}'\nformat = 'criterion'\n{rest}"
    ));
    let manifest =
        "[package]\nname = 'p'\nedition = '2021'\n[[bench]]\nname = 'b'\nharness = false";
    repo.write("Cargo.toml", manifest);
    repo.write("benches/b.rs", CRITERION);
    repo.commit("costs", costs);
    repo
}

/// The run, and what each process ran.
fn compare(repo: &Repo, options: &str) -> (RunFile, String) {
    let command = repo.with_toolchains(&format!("run --base HEAD~ --head HEAD {options}"));
    (run_file(command), fs::read_to_string(repo.outside("ran")).unwrap_or_default())
}

fn verdicts(run: &RunFile) -> Vec<(&str, Verdict)> {
    let times = run.rows.iter().filter(|row| row.key.metric == "time");
    times.map(|row| (row.key.benchmark.rsplit('.').next().unwrap(), row.verdict.unwrap())).collect()
}

const CARGO: &str = "cargo bench --offline --bench b";

#[test]
fn each_benchmark_stops_once_it_is_clear_and_sides_may_differ_in_which_they_have() {
    use Verdict::{Added, Inconclusive, Regressed, Removed, Unchanged};
    let rename = "[[rule]]\nmatch = 'draw'\nwas = 'render'";
    let repo = cargo_project(CARGO, rename, "parse 100\nrender 50\nnoisy jitter\nold 9");
    repo.commit("costs", "parse 125\ndraw 50\nnoisy jitter\nnew 9");
    let (run, ran) = compare(&repo, "--seed 1");
    let expected = [
        ("parse", Regressed),
        ("draw", Unchanged),
        ("noisy", Inconclusive),
        ("new", Added),
        ("old", Removed),
    ];
    assert_eq!(verdicts(&run), expected, "{:?}", run.notes);
    assert!(run.rows[0].rounds < 15 && run.rows[2].rounds == 24 && run.rows[2].relinked);
    assert!(ran.lines().any(|line| line == "noisy"), "{ran}");
}

#[test]
fn a_filter_keeps_the_other_benchmarks_from_running_at_all() {
    let repo = cargo_project(CARGO, "", "parse 100\nrender 50");
    repo.commit("costs", "parse 100\nrender 99");
    let (run, ran) = compare(&repo, "--filter r*");
    assert_eq!(verdicts(&run), [("render", Verdict::Regressed)]);
    assert!(!ran.contains("parse"), "{ran}");
}

#[test]
fn a_harness_that_cannot_be_split_runs_whole_and_the_report_says_why() {
    let piped = format!("{CARGO} | cat");
    for (command, why) in
        [(CARGO, "`render` run alone on the base exited"), (&piped, "more than one plain command")]
    {
        let repo = cargo_project(command, "", "parse 100\nrender unfiltered");
        repo.commit("costs", "parse 120\nrender unfiltered");
        let (run, _) = compare(&repo, "--rounds 3");
        assert_eq!(verdicts(&run), [("parse", Verdict::Regressed), ("render", Verdict::Unchanged)]);
        assert!(run.notes.concat().contains(why), "{:?}", run.notes);
    }
}

#[test]
fn a_benchmark_that_hangs_or_crashes_on_the_head_costs_only_its_own_row() {
    use Verdict::{Failed, Regressed, Unchanged};
    for (cost, error) in [("hang", "hangs or has become far slower"), ("crash", "status 101")] {
        let repo = cargo_project(CARGO, "", "parse 100\nload 10\nrender 50\nsave 7");
        repo.commit("costs", &format!("parse 100\nload {cost}\nrender 450\nsave 7"));
        let (run, _) = compare(&repo, "");
        let expected =
            [("parse", Unchanged), ("render", Regressed), ("save", Unchanged), ("load", Failed)];
        assert_eq!(verdicts(&run), expected, "{:?}", run.notes);
        let said = run.rows[3].error.as_ref().unwrap();
        assert!(said.starts_with("on head") && said.contains(error), "{said}");
        assert_eq!((run.verdict, run.failures.len()), (Failed, 1));
    }
}

#[test]
fn any_command_can_list_its_benchmarks_whose_names_stay_text() {
    let repo = Repo::with_suite(
        "[[benchmark]]\nname = 'files'\nlist = 'ls data'\nformat = 'regex:(?<value>\\d+) (?<unit>ns)'\n\
         run = 'cat \"data/$BENCHBOT_BENCHMARK\"'",
    );
    repo.write("data/$(reboot) a", "5 ns");
    repo.commit("data/b", "100 ns");
    repo.commit("data/b", "120 ns");
    assert_eq!(
        verdicts(&compare(&repo, "").0),
        [("$(reboot) a/result", Verdict::Unchanged), ("b/result", Verdict::Regressed)]
    );
}

#[test]
fn go_packages_and_sub_benchmarks_are_split_with_the_suite_that_init_writes() {
    let repo = Repo::with_suite(
        &include_str!("../../suites/go.toml")
            .replace("{{target}}", "./...")
            .replace("{{name}}", "go"),
    );
    let test = |package: &str, cost: u32| {
        format!(
            "package {package}\nimport \"testing\"\nfunc Benchmark{}(b *testing.B) {{\n\
         for _, name := range []string{{\"a+b\", \"c\"}} {{ b.Run(name, func(b *testing.B) {{ b.ReportMetric({cost}, \"ns/op\") }}) }}\n}}",
            package.to_uppercase()
        )
    };
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    repo.write("cart/a_test.go", &test("cart", 100));
    repo.commit("db/a_test.go", &test("db", 100));
    repo.commit("db/a_test.go", &test("db", 150));
    let (run, _) = compare(&repo, "--rounds 3");
    let (same, worse) = (Verdict::Unchanged, Verdict::Regressed);
    assert_eq!(
        verdicts(&run),
        [("CART/a+b", same), ("CART/c", same), ("DB/a+b", worse), ("DB/c", worse)]
    );
    assert!(!run.notes.concat().contains("all together"), "{:?}", run.notes);
    // Go can shuffle from version 1.23.
    assert!(run.rows[0].relinked || run.caveats.iter().any(|it| it.kind == "relink_failed"));
}

#[test]
fn a_benchmark_that_is_listed_and_prints_nothing_is_not_left_out_in_silence() {
    let repo = cargo_project(CARGO, "", "parse 100\nmute silent");
    repo.commit("costs", "parse 100\nmute silent\n");
    let (run, _) = compare(&repo, "--rounds 3");
    assert_eq!(verdicts(&run), [("parse", Verdict::Unchanged)]);
    assert!(run.notes.concat().contains("`mute` is listed, but gave no result"), "{:?}", run.notes);
}

/// Answers as Google Benchmark does. `fixed` sets its own count, as `->Iterations(n)` would. It gives
/// CPU time, so that a busy machine cannot make a benchmark alone disagree with the suite's own command.
const GOOGLE: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec * 1e9 + t.tv_nsec; }
int main(int count, char **words) {
    long n = 200, steps = strcmp(getenv("BENCH_SIZE"), "large") ? 10000 : LARGE;
    const char *name = "loop";
    for (int i = 1; i < count; i++) {
        if (strstr(words[i], "list_tests")) return puts("loop\nfixed") < 0;
        if (strstr(words[i], "(fixed)")) name = "fixed";
        if (strstr(words[i], "min_time") && words[i][strlen(words[i]) - 1] == 'x') n = atol(strchr(words[i], '=') + 1);
    }
    if (*name == 'f') n = 1;
    double start = now();
    for (volatile long i = 0; i < n * steps; i++);
    printf("{\"benchmarks\": [{\"name\": \"%s\", \"real_time\": %f}]}", name, (now() - start) / n);
}
"#;

fn counted_project(mode: &str) -> Repo {
    let repo = Repo::with_suite(&format!(
        "build = 'cc b.c -o b'\n[measure]\nmode = '{mode}'\n[matrix]\nsize = ['small', 'large']\n\
         [[benchmark]]\nname = 'b'\nrun = './b --benchmark_format=json'\nformat = 'google-benchmark'"
    ));
    repo.commit("b.c", &GOOGLE.replace("LARGE", "20000"));
    repo.commit("b.c", &GOOGLE.replace("LARGE", "30000"));
    repo
}

#[test]
fn a_harness_that_obeys_a_count_has_its_instructions_counted_in_each_scenario() {
    let (run, _) = compare(&counted_project("instructions"), "--rounds 3");
    let rows = run.rows.iter().map(|row| (&*row.key.benchmark, &*row.key.metric));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            ("loop/size=small", "instructions"),
            ("fixed/size=small", "time"),
            ("loop/size=large", "instructions"),
            ("fixed/size=large", "time")
        ]
    );
    let [small, large] = [0, 2].map(|row| run.rows[row].change.unwrap());
    assert!(small.abs() < 0.001 && (0.45..0.501).contains(&large), "{small} {large}");
    assert!(!run.rows[0].relinked && run.rows[1].relinked);
}

#[test]
fn calibration_tries_a_duet_only_for_the_benchmarks_that_obey_a_count() {
    let repo = counted_project("paired");
    let run = repo.run("calibrate --rounds 4 --axis size=small");
    let modes = run.calibration.unwrap().into_iter().map(|it| (it.key.benchmark, it.modes.len()));
    let modes: Vec<_> = modes.collect();
    // With under half a core to itself, a benchmark looks as if it waited, which rules out a duet.
    let was_crowded = run.caveats.iter().any(|caveat| caveat.kind == "other_work");
    assert!(modes[0].0 == "loop/size=small" && (modes[0].1 > 1 || was_crowded), "{modes:?}");
    assert_eq!(modes[1], ("fixed/size=small".to_owned(), 1));
}

#[test]
fn go_benchmarks_have_a_duet_outside_a_sandbox_too() {
    let suite = include_str!("../../suites/go.toml")
        .replace("{{target}}", "./...")
        .replace("{{name}}", "go");
    let repo = Repo::with_suite(&format!("{suite}\n[measure]\nmode = 'duet'"));
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    let test = "package cart\nimport \"testing\"\nvar n int\nfunc BenchmarkSum(b *testing.B) { for i := 0; i < 1000*b.N; i++ { n += i } }";
    repo.commit("cart/a_test.go", test);
    repo.commit("README", "words");
    let (run, _) = compare(&repo, "--rounds 3");
    assert_eq!((&*run.rows[0].key.metric, run.rows[0].rounds), ("cpu", 3), "{:?}", run.failures);
    assert!(run.caveats.iter().all(|it| it.kind != "harness_paired"));
}

#[test]
fn go_scenarios_that_share_a_build_are_all_relinked() {
    let suite = include_str!("../../suites/go.toml")
        .replace("{{target}}", "./...")
        .replace("{{name}}", "go");
    let suite = suite.replace("run = \"go test", "run = \"GOGC=$BENCH_GC go test");
    let repo = Repo::with_suite(&format!(
        "{suite}\n[matrix]\ngc = [100, 400]\n[[pin]]\ngc = 100\n[[pin]]\ngc = 400"
    ));
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    let test = "package cart\nimport \"testing\"\nvar n int\nfunc BenchmarkSum(b *testing.B) { for i := 0; i < b.N; i++ { n += i } }";
    repo.commit("cart/a_test.go", test);
    repo.commit("README", "words");
    let (run, _) = compare(&repo, "--rounds 4");
    // An older Go cannot shuffle a program at all.
    let usage = std::process::Command::new("go").args(["tool", "link", "-h"]).output().unwrap();
    let can_shuffle = String::from_utf8_lossy(&usage.stderr).contains("-randlayout");
    let times = run.rows.iter().filter(|row| row.key.metric == "time");
    assert_eq!(
        Vec::from_iter(times.map(|row| row.relinked)),
        [can_shuffle; 2],
        "{:?}",
        run.caveats
    );
}
