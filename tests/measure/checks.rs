//! Each side runs its own code, and each shortcut agrees with the plain command.

use std::fs;
use std::process::Command;

use benchbot::internals::model::{RunFile, Verdict};

use crate::repo::{Repo, costs, row, run_file};

/// Prints what the package `shop` says that it costs.
const IMPORTS: &str = r#"
[[benchmark]]
name = "micro"
run = "python3 bench/run.py"
format = "go"
"#;

/// The working tree costs 300, and its commit 100.
fn python_project(build: &str) -> Repo {
    let repo = Repo::with_suite(&format!("{build}\n{IMPORTS}"));
    repo.write(".gitignore", "__pycache__\nenv\ndata\n");
    repo.write("bench/run.py", "import shop\nprint('BenchmarkWork 1', shop.COST, 'ns/op')");
    repo.commit("src/shop/__init__.py", "COST = 100");
    repo.write("src/shop/__init__.py", "COST = 300");
    repo
}

/// Makes a virtual environment, and gives a `benchbot run` in which it is active, and its packages' folder.
fn in_environment(repo: &Repo, folder: &str) -> (Command, std::path::PathBuf) {
    let env = repo.path(folder);
    let made =
        Command::new("/usr/bin/python3").args(["-m", "venv", "--without-pip"]).arg(&env).status();
    assert!(made.unwrap().success());
    let version = fs::read_dir(env.join("lib")).unwrap().next().unwrap().unwrap();
    let mut run = repo.benchbot("run");
    run.env("PATH", format!("{}/bin:/usr/bin:/bin", env.display()));
    (run, version.path().join("site-packages"))
}

fn reason(run: &RunFile) -> &str {
    assert_eq!((run.verdict, run.rows.len()), (Verdict::Failed, 0), "{run:#?}");
    &run.failures[0].reason
}

#[test]
fn a_search_path_into_the_working_tree_leads_to_each_sides_own_checkout() {
    let repo = python_project("");
    let (mut run, _) = in_environment(&repo, "../env");
    std::os::unix::fs::symlink(repo.path(""), repo.outside("link")).unwrap();
    run.env("PYTHONPATH", repo.outside("link/src")).env("PYTHONPYCACHEPREFIX", repo.outside("pyc"));
    assert_eq!(costs(&run_file(run)), [100.0, 300.0]);
}

#[test]
fn an_editable_install_is_overridden_and_an_environment_in_the_working_tree_may_be_shared() {
    let repo = python_project("");
    let (run, packages) = in_environment(&repo, "env");
    fs::write(packages.join("shop.pth"), format!("{}\nimport helper", repo.path("src").display()))
        .unwrap();
    fs::write(packages.join("helper.py"), "").unwrap();
    let run = run_file(run);
    assert_eq!(costs(&run), [100.0, 300.0]);
    assert!(run.notes.concat().contains("editable install"), "{:?}", run.notes);
}

#[test]
fn a_copy_of_the_project_that_was_installed_earlier_fails_the_run() {
    let repo = python_project("");
    let (run, packages) = in_environment(&repo, "../env");
    fs::create_dir(packages.join("shop")).unwrap();
    fs::write(packages.join("shop/__init__.py"), "COST = 50").unwrap();
    let run = run_file(run);
    assert!(
        reason(&run).contains("site-packages/shop/__init__.py` in place of their own `src/shop/"),
        "{run:#?}"
    );
}

#[test]
fn the_working_tree_may_hold_shared_data_but_nothing_that_a_side_has_its_own_of() {
    let repo = Repo::with_suite(
        "[[benchmark]]\nname = 'a'\nrun = 'echo BenchmarkWork 1 $(cat \"$FILE\")$(cat cost) ns/op'\nformat = 'go'",
    );
    repo.commit(".gitignore", "data");
    repo.write("data", "7");
    repo.write("cost", "300");
    let reading = |file: &str| {
        let mut run = repo.benchbot("run");
        run.env("FILE", repo.path(file));
        run_file(run)
    };
    assert_eq!(costs(&reading("data")), [7100.0, 7300.0]);
    assert!(reason(&reading("cost")).contains("my repo/cost` from your working tree"));
}

#[test]
fn a_build_that_overwrites_the_other_sides_program_fails_the_run_from_the_cache_too() {
    let benchmarks = [
        "run = 'sh ~/app'\nformat = 'go'",
        "run = 'sh ~/app'\nlist = 'echo one'",
        "run = 'sh ~/app --benchmark_format=json'\nformat = 'google-benchmark'",
        "before = 'cp ~/app here'\nrun = 'sh here'",
    ];
    for benchmark in benchmarks {
        let repo = Repo::with_suite(&format!(
            "build = 'echo echo BenchmarkWork 1 $(cat cost) ns/op >~/app'\n[[benchmark]]\nname = 'a'\n{benchmark}"
        ));
        repo.commit("cost", "300");
        for _ in 0..2 {
            let run = repo.run("run --base HEAD~");
            assert!(reason(&run).contains("/app`, which a build"), "{run:#?}");
        }
    }
}

#[test]
fn an_input_that_the_builds_download_once_or_write_alike_may_be_shared() {
    for build in ["test -f ~/corpus || echo 7 >~/corpus", "echo 7 >~/corpus"] {
        let repo = Repo::with_suite(&format!(
            "build = '{build}'\n[[benchmark]]\nname = 'a'\n\
             run = 'echo BenchmarkWork 1 $(cat ~/corpus)$(cat cost) ns/op'\nformat = 'go'",
        ));
        repo.write("cost", "300");
        for _ in 0..2 {
            assert_eq!(costs(&repo.run("run")), [7100.0, 7300.0]);
        }
    }
}

#[test]
fn a_file_that_one_build_of_a_matrix_shares_is_checked_again_for_the_next() {
    let repo = Repo::with_suite(
        "build = 'if [ $BENCH_FROM = fixed ]; then echo 7; else cat cost; fi >~/input'\n\
         [matrix]\nfrom = ['fixed', 'commit']\n[[benchmark]]\nname = 'a'\nformat = 'go'\n\
         run = 'echo BenchmarkWork 1 $(cat ~/input) ns/op'",
    );
    repo.commit("cost", "300");
    // The second time, the cache has every build.
    for _ in 0..2 {
        let run = repo.run("run --base HEAD~");
        assert_eq!(costs(&run), [7.0; 2]);
        assert!(run.failures[0].reason.contains("/input`, which a build"), "{run:#?}");
    }
}

/// A program that prints what its shared library says that it costs: 100, and 300 in the working tree.
fn c_project(rpath: &str, measure: &str) -> Repo {
    let repo = Repo::with_suite(&format!(
        "build = 'cc -shared -fPIC shop.c -o libshop.so && cc app.c -o app -L. -lshop -Wl,-rpath,{rpath}'\n\
         [measure]\n{measure}\n[[benchmark]]\nname = 'a'\nrun = './app'"
    ));
    let library =
        |steps: u32| format!("void work(void) {{ for (volatile long i = 0; i < {steps}; i++); }}");
    repo.write("app.c", "void work(void); int main(void) { work(); }");
    repo.commit("shop.c", &library(3_000_000));
    fs::create_dir(repo.outside("lib")).unwrap();
    let mut install = Command::new("cc");
    install
        .args(["-shared", "-fPIC", "shop.c", "-o", "../lib/libshop.so"])
        .current_dir(repo.path(""));
    assert!(install.status().unwrap().success());
    repo.write("shop.c", &library(30_000_000));
    repo
}

#[test]
fn a_systems_copy_of_the_projects_library_fails_the_run() {
    let run = c_project("$HOME/lib", "").run("run");
    assert!(
        reason(&run).contains("lib/libshop.so` in place of their own `libshop.so`"),
        "{run:#?}"
    );
}

#[test]
fn each_side_of_a_duet_loads_its_own_library_by_an_absolute_path() {
    let run = c_project("$PWD:$HOME/lib", "mode = 'duet'\nprofile = false").run("run --rounds 8");
    assert!(row(&run, "cpu").change.unwrap() > 2.0, "{run:#?}");
}

/// `TIME` is a C expression, in which `as_linked` is whether this is the program that the build gave.
fn linked_project(base: &str, head: &str) -> Repo {
    let repo = Repo::with_suite(
        "build = 'cc app.c -o app && cksum <app >built'\n[measure]\nprofile = false\n\
         [[benchmark]]\nname = 'app'\nrun = './app'\nformat = 'go'",
    );
    let program = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            int as_linked = !system("cksum <app | cmp -s - built");
            printf("BenchmarkWork 1 %d ns/op\n", TIME);
        }"#;
    repo.commit("app.c", &program.replace("TIME", base));
    repo.write("app.c", &program.replace("TIME", head));
    repo
}

#[test]
fn layouts_that_take_another_time_than_the_build_are_dropped() {
    let repo = linked_project("100", "as_linked ? 300 : 100");
    for options in ["", "--rounds 3"] {
        let run = repo.run(&format!("run {options}"));
        assert_eq!((run.verdict, costs(&run)), (Verdict::Regressed, [100.0, 300.0]));
        assert!(
            !run.rows[0].relinked
                && run.caveats.iter().any(|caveat| caveat.kind == "relink_failed")
        );
    }
}

#[test]
fn a_speed_that_later_layouts_have_too_is_only_a_lucky_layout() {
    let is_late = r#"system("echo >>runs; test $(wc -l <runs) -lt 13")"#;
    let run =
        linked_project("200", &format!("as_linked || {is_late} ? 100 : 200")).run("run --rounds 3");
    let row = row(&run, "time");
    assert_eq!((run.verdict, row.rounds, row.relinked), (Verdict::Unchanged, 3, true));
}

#[test]
fn a_crash_that_comes_and_goes_on_the_head_is_not_put_down_to_relinking() {
    for crashing in [2, 3] {
        let runs = format!(
            r#"system("echo >>runs; test $(wc -l <runs) != {crashing}") ? (abort(), 0) : 100"#
        );
        let run = linked_project("100", &runs).run("run");
        assert_eq!(run.verdict, Verdict::Failed);
        assert!(run.failures[0].reason.contains("SIGABRT"), "{run:#?}");
    }
}

/// Each benchmark reports the time that the Go expression `base` or `head` gives.
fn go_project(benchmarks: &str, base: &str, head: &str) -> Repo {
    let suite = include_str!("../../suites/go.toml")
        .replace("{{target}}", "./...")
        .replace("{{name}}", "go");
    let repo = Repo::with_suite(&format!("{suite}\n[measure]\nprofile = false\nlayouts = false"));
    let test = |time: &str| {
        format!(
            "package shop\nimport (\"flag\"; \"os\"; \"runtime\"; \"testing\"; \"time\")\nvar isFilled bool\nvar _, _ = runtime.GOOS, os.Args\n\
             func isShort() bool {{ length, _ := time.ParseDuration(flag.Lookup(\"test.benchtime\").Value.String()); return length < 100*time.Millisecond }}\n\
             func pick(is bool, one, other float64) float64 {{ if is {{ return one }}; return other }}\n\
             {benchmarks}\nfunc BenchmarkWork(b *testing.B) {{ b.ReportMetric({time}, \"ns/op\") }}"
        )
    };
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    repo.commit("a_test.go", &test(base));
    repo.write("a_test.go", &test(head));
    repo
}

fn work(repo: &Repo, options: &str) -> (f64, String) {
    let run = run_file(repo.with_toolchains(&format!("run --rounds 3 {options}")));
    let row = run.rows.iter().find(|row| row.key.benchmark.ends_with(".Work"));
    (row.and_then(|row| row.change).unwrap_or_else(|| panic!("{run:#?}")), run.notes.concat())
}

#[test]
fn go_benchmarks_get_longer_samples_where_short_ones_miss_a_slow_path_or_are_all_set_up() {
    let (change, notes) = work(&go_project("", "100", "pick(isShort(), 100, 300)"), "");
    assert!(change == 2.0 && notes.contains("was measured in long"), "{change} {notes}");
    assert_eq!(work(&go_project("", "100", "pick(isShort(), 9000, 100)"), "").0, 0.0);
}

#[test]
fn go_benchmarks_that_need_an_earlier_one_run_through_the_suites_command_under_a_filter_too() {
    let fill = "func BenchmarkFill(b *testing.B) { isFilled = true; b.ReportMetric(5, \"ns/op\") }";
    let repo = go_project(fill, "pick(isFilled, 100, 1)", "pick(isFilled, 300, 1)");
    for options in ["", "--filter Work"] {
        let (change, notes) = work(&repo, options);
        // Without the filter, the two may share a process anyway.
        let is_told = options.is_empty() || notes.contains("Work` gave a different result alone");
        assert!(change == 2.0 && is_told, "{change} {notes}");
    }
}

#[test]
fn go_is_kept_to_one_core_only_where_that_changes_nothing_and_the_report_says_so() {
    let on_cores = |head: &str| {
        let run = run_file(go_project("", "100", head).with_toolchains("run --rounds 3"));
        (costs(&run)[1], run.notes.concat().contains("`GOMAXPROCS=1`"))
    };
    assert_eq!(on_cores("pick(runtime.GOMAXPROCS(0) == 1, 100, 140)"), (140.0, false));
    assert_eq!(on_cores("pick(runtime.GOMAXPROCS(0) == 1, 100, 101)"), (100.0, true));
}

/// A setting that spares page faults, say, would lower the noise but hide a slowdown that lies in them.
#[test]
fn go_runs_with_the_settings_for_its_runtime_that_the_user_has() {
    let repo = go_project("", "100", r#"pick(os.Getenv("GODEBUG") == "", 101, 100)"#);
    let (usual, mut own) =
        (repo.with_toolchains("run --rounds 3"), repo.with_toolchains("run --rounds 3"));
    own.env("GODEBUG", "madvdontneed=0");
    assert_eq!([usual, own].map(|run| costs(&run_file(run))[1]), [101.0, 100.0]);
}

#[test]
fn go_install_gives_each_side_a_folder_of_its_own() {
    let repo = Repo::with_suite(
        "build = 'go install .'\n[[benchmark]]\nname = 'a'\nrun = 'shop 2>&1'\nformat = 'go'",
    );
    let program = |cost: u32| {
        format!("package main\nfunc main() {{ println(\"BenchmarkWork 1 {cost} ns/op\") }}")
    };
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    repo.commit("main.go", &program(100));
    repo.write("main.go", &program(300));
    let mut run = repo.with_toolchains("run --rounds 3");
    run.env(
        "PATH",
        format!("{}:{}", repo.outside("go/bin").display(), std::env::var("PATH").unwrap()),
    );
    let run = run_file(run);
    assert_eq!(costs(&run), [100.0, 300.0]);
    assert!(run.notes.concat().contains("writes outside the checkout"), "{:?}", run.notes);
}

#[test]
fn an_output_pattern_reads_every_file_that_it_matches() {
    let repo = Repo::with_suite(
        r#"[[benchmark]]
        name = "a"
        run = 'printf "BenchmarkOne 1 5 ns/op" >1.txt; printf "\357\273\277BenchmarkTwo 1 $(cat cost) ns/op" >2.txt'
        output = "*.txt"
        format = "go""#,
    );
    repo.write("cost", "300");
    let run = repo.run("run");
    let changes = run.rows.iter().map(|row| (&*row.key.benchmark, row.change.unwrap()));
    assert_eq!(Vec::from_iter(changes), [("One", 0.0), ("Two", 2.0)]);
}
