//! `benchbot init` tries what it writes.

use std::fs;

use crate::repo::{Repo, costs, run_file, stderr};

const SUITE: &str = ".benchbot/suites/default.toml";

fn project(files: &[(&str, &str)]) -> Repo {
    let repo = Repo::with_suite("");
    fs::remove_dir_all(repo.path(".benchbot")).unwrap();
    files.iter().for_each(|(file, text)| repo.write(file, text));
    repo.commit("cost", "100");
    repo
}

fn init(repo: &Repo) -> String {
    let done = repo.with_toolchains("init").output().unwrap();
    assert!(done.status.success(), "{}", stderr(&done));
    String::from_utf8(done.stdout).unwrap()
}

#[test]
fn a_script_that_prints_a_known_format_is_read_in_it() {
    let repo = project(&[("bench.sh", "echo \"BenchmarkWork 1 $(cat cost) ns/op\"")]);
    let said = init(&repo);
    assert!(said.contains("100 ns  Work") && said.contains("on both sides took"), "{said}");
    repo.write("cost", "150");
    let run = repo.run("run");
    assert_eq!((costs(&run), run.is_a_guess), ([100.0, 150.0], false));
}

#[test]
fn a_rule_that_builds_the_benchmark_has_it_run_and_is_a_guess_until_edited() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main() { return !fopen(getenv(\"RAN\"), \"w\"); }";
    let repo =
        project(&[("Makefile", "bench: bench.o\n\tcc bench.o -o $@\n"), ("bench.c", source)]);
    let said = init(&repo);
    assert!(repo.outside("ran").exists() && said.contains("a guess"), "{said}");
    let report = repo.with_toolchains("run --smoke --markdown").output().unwrap().stdout;
    let report = String::from_utf8(report).unwrap();
    assert!(report.lines().next().unwrap().contains("only a guess by benchbot init"), "{report}");
    assert!(report.contains("- Toolchains: `cc "), "{report}");

    let suite = fs::read_to_string(repo.path(SUITE)).unwrap();
    repo.write(SUITE, &suite.replace("run = \"./bench", "run = \"./bench 5"));
    assert!(!run_file(repo.with_toolchains("run --smoke")).is_a_guess);
}

#[test]
fn a_suite_that_fails_is_written_with_what_to_edit() {
    let repo =
        project(&[("Makefile", "bench: bench.o\n\tcc bench.o -o $@\n"), ("bench.c", "no program")]);
    let done = repo.with_toolchains("init").output().unwrap();
    assert!(done.status.code() == Some(2) && stderr(&done).contains("does not work yet"));
    let said = String::from_utf8(done.stdout).unwrap();
    assert!(said.contains("bench.c:1") && said.contains("edit its `build`"), "{said}");
    assert!(fs::read_to_string(repo.path(SUITE)).unwrap().contains("guess = \"./bench\""));
}

#[test]
fn a_package_that_does_not_build_is_set_aside_so_that_the_others_run() {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'");
    let bench = "#![feature(test)]\nextern crate test;\n#[bench]\nfn sum(b: &mut test::Bencher) { b.iter(|| (0..test::black_box(99)).sum::<u32>()) }";
    let repo = project(&[
        ("good/Cargo.toml", &manifest("good")),
        ("good/benches/sum.rs", bench),
        ("bad/Cargo.toml", &manifest("bad")),
        ("bad/benches/sum.rs", "#[bench] broken"),
    ]);
    let said = init(&repo);
    assert!(said.contains("bad.toml.draft") && said.contains("s  sum"), "{said}");
    assert!(fs::read_to_string(repo.path(SUITE)).unwrap().starts_with("cwd = \"good\""));
    assert!(repo.output("check").status.success());
}

#[test]
fn a_reader_that_has_seen_enough_does_not_stop_it() {
    let repo = project(&[("bench.sh", "echo \"BenchmarkWork 1 $(cat cost) ns/op\"")]);
    let (_, closed) = std::io::pipe().unwrap();
    let mut init = repo.with_toolchains("init");
    assert!(init.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap().success());
    assert_eq!(costs(&repo.run("run")), [100.0, 100.0]);
}
