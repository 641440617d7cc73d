//! A second `benchbot run` builds only what has changed, and measures the same programs.

use std::fs;

use crate::repo::{COST_SUITE, Repo, costs, run_file};

fn builds(repo: &Repo, args: &str) -> ([f64; 2], String) {
    fs::write(repo.outside("ran"), "").unwrap();
    let run = run_file(repo.with_toolchains(args));
    (costs(&run), fs::read_to_string(repo.outside("ran")).unwrap())
}

#[test]
fn the_base_is_built_once_unless_the_cache_is_off_or_the_environment_differs() {
    let repo = Repo::with_suite(&format!(
        "build = 'cat cost >>$RAN; cp cost made'{}",
        COST_SUITE.replace("cat cost", "cat made")
    ));
    repo.write("cost", "200");
    assert_eq!(builds(&repo, "run"), ([100.0, 200.0], "100200".into()));
    repo.write("cost", "300");
    assert_eq!(builds(&repo, "run"), ([100.0, 300.0], "300".into()));
    assert_eq!(builds(&repo, "run --cache-size 0").1, "100300");

    let mut with_flags = repo.with_toolchains("run");
    with_flags.env("CFLAGS", "-O0");
    run_file(with_flags);
    assert_eq!(fs::read_to_string(repo.outside("ran")).unwrap(), "100300100300");
}

#[test]
fn the_head_compiles_its_own_crates_again_but_not_its_dependencies() {
    let repo = Repo::with_suite(
        "build = 'cargo build'\n[[benchmark]]\nname = 'a'\nrun = 'target/debug/app'\nformat = 'go'",
    );
    let note = r#"fn main() { std::process::Command::new("sh").args(["-c", "echo built >>$RAN"]).status().unwrap(); }"#;
    repo.write("../dep/Cargo.toml", "[package]\nname = 'dep'");
    repo.write("../dep/build.rs", note);
    repo.write("../dep/src/lib.rs", "");
    repo.write(
        "Cargo.toml",
        &format!(
            "[package]\nname = 'app'\n[dependencies]\ndep = {{ path = {:?} }}",
            repo.outside("dep")
        ),
    );
    let program = |cost: u32| format!("fn main() {{ println!(\"BenchmarkWork 1 {cost} ns/op\") }}");
    // It finds no output of the base's.
    repo.write("build.rs", r#"fn main() { std::fs::File::create_new(std::env::var("OUT_DIR").unwrap() + "/a").unwrap(); }"#);
    repo.commit("src/main.rs", &program(100));
    repo.write("src/main.rs", &program(200));
    assert_eq!(builds(&repo, "run --smoke"), ([100.0, 200.0], "built\n".into()));
    repo.write("src/main.rs", &program(300));
    assert_eq!(builds(&repo, "run --smoke"), ([100.0, 300.0], String::new()));
}
