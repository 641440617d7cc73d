//! A second `benchbot run` builds only what has changed, and measures the same programs.

use std::fs;

use crate::repo::{COST_SUITE, Repo, costs, run_file};

fn builds(repo: &Repo, args: &str) -> ([f64; 2], String) {
    fs::write(repo.outside("ran"), "").unwrap();
    let run = run_file(repo.with_toolchains(args));
    (costs(&run), fs::read_to_string(repo.outside("ran")).unwrap())
}

/// The cost is that of the repository's file, with the digits of the file `system` outside it in front.
fn project() -> Repo {
    let repo = Repo::with_suite(&format!(
        "build = 'cat cost >>$RAN; cat ~/system cost >made'{}",
        COST_SUITE.replace("cat cost", "cat made")
    ));
    repo.write("../system", "");
    repo.write("README", "first");
    assert_eq!(builds(&repo, "run"), ([100.0; 2], "100100".into()));
    repo.write("README", "second");
    repo
}

fn entries(repo: &Repo) -> Vec<std::path::PathBuf> {
    let entries = fs::read_dir(repo.outside(".cache/benchbot/builds")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_base_is_built_once_unless_the_cache_is_off_or_a_variable_of_builds_differs() {
    let repo = project();
    let with = |name: &str| {
        fs::write(repo.outside("ran"), "").unwrap();
        let mut run = repo.with_toolchains("run");
        run.env(name, "-O0");
        (run_file(run).notes, fs::read_to_string(repo.outside("ran")).unwrap())
    };
    assert_eq!(
        with("TICKET"),
        (vec!["The base's build was reused from the cache.".into()], "100".into())
    );
    assert_eq!(with("CFLAGS"), (vec![], "100100".into()));
    assert_eq!(builds(&repo, "run --cache-size 0").1, "100100");
}

#[test]
fn a_change_is_confirmed_against_a_base_that_is_built_now() {
    let repo = project();
    repo.write("../system", "3");
    assert_eq!(builds(&repo, "run"), ([3100.0; 2], "100100".into()));
    repo.write("cost", "200");
    assert_eq!(builds(&repo, "run"), ([3100.0, 3200.0], "200100".into()));
    repo.write("../system", "4");
    assert_eq!(builds(&repo, "run"), ([4100.0, 4200.0], "100200".into()));
}

#[test]
fn a_damaged_entry_is_built_again_and_a_lower_cap_holds_at_once() {
    let repo = project();
    for entry in entries(&repo) {
        let mut bytes = fs::read(&entry).unwrap();
        let padding = bytes.len() - 100;
        bytes[padding] ^= 1;
        fs::write(entry, bytes).unwrap();
    }
    assert_eq!(builds(&repo, "run"), ([100.0; 2], "100100".into()));
    assert_eq!(builds(&repo, "run").1, "");
    builds(&repo, "run --cache-size 1kB");
    assert_eq!(entries(&repo).len(), 0);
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

    // The head must not keep a dependency that the old base compiled, once the new base has another.
    repo.write("src/main.rs", "fn main() { println!(\"BenchmarkWork 1 {} ns/op\", dep::COST) }");
    repo.write("../dep/build.rs", r#"fn main() { println!("cargo:rerun-if-changed=build.rs"); println!("cargo:rustc-env=COST={}", std::fs::read_to_string("../system").unwrap()) }"#);
    repo.write("../dep/src/lib.rs", "pub const COST: &str = env!(\"COST\");");
    repo.write("../system", "100");
    repo.commit("README", "first");
    assert_eq!(builds(&repo, "run --smoke").0, [100.0; 2]);
    repo.write("../system", "200");
    repo.write("src/main.rs", "fn main() { println!(\"BenchmarkWork 1 {}0 ns/op\", dep::COST) }");
    assert_eq!(builds(&repo, "run").0, [200.0, 2000.0]);
}
