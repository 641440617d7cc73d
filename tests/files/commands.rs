//! `init`, `check` and `parse`, through the binary.

use std::fs;
use std::process::Command;

use benchbot::internals::cli::init::starter;
use benchbot::internals::config::{Project, Suite};
use insta::assert_snapshot;
use serde_json::{Value, json};
use tempfile::TempDir;

const SUITE: &str = ".benchbot/suites/default.toml";

struct Repository(TempDir);

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (path, text) in files.iter().chain(&[(".git/HEAD", ""), ("deep/inside/file", "")]) {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Repository(folder)
    }

    fn benchbot(&self, args: &[&str]) -> Outcome {
        let mut command = Command::new(crate::exe::EXE);
        let done =
            command.args(args).current_dir(self.0.path().join("deep/inside")).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            code: done.status.code().unwrap(),
            stdout: text(done.stdout),
            stderr: text(done.stderr),
        }
    }

    fn suite(&self) -> String {
        fs::read_to_string(self.0.path().join(SUITE)).unwrap()
    }
}

/// The build and the commands, up to their options, of the suite that `init` writes.
fn initialised(files: &[(&str, &str)]) -> String {
    let repository = Repository::with(files);
    assert_eq!(repository.benchbot(&["init", "--no-try"]).code, 0);
    let project = Project::read(repository.0.path()).unwrap();
    let place = |name: &str, suite: &Suite| match suite.paths.is_empty() {
        true => String::new(),
        false => format!("{name} for {}: ", json!(suite.paths)),
    };
    let suites = project.suites.iter().map(|(name, suite)| (name, suite.as_ref().unwrap()));
    suites
        .map(|(name, suite)| place(name, suite) + &commands(suite).replace(" || exit\n", "; "))
        .collect()
}

fn commands(suite: &Suite) -> String {
    let runs = suite.benchmarks.iter().map(|benchmark| {
        let format = benchmark.format.as_ref().map_or("command", |format| format.name());
        let run = [" -- ", " --benchmark_", " --benchmark-s", " -f "]
            .iter()
            .fold(&*benchmark.run, |run, options| run.split(options).next().unwrap());
        format!("  {format}: {run}\n")
    });
    [format!("{}\n", suite.build.as_deref().unwrap_or("(no build)"))]
        .into_iter()
        .chain(runs)
        .collect()
}

#[test]
fn init_finds_each_bench_target_of_a_cargo_workspace_or_else_its_program() {
    let member = "[package]\nname = 'core'\n[[bench]]\nname = 'lex'\nrequired-features = ['x']\n\
                  [[bench]]\nname = 'parse'\npath = 'p.rs'\n[[bench]]\nname = '$(reboot)'\npath = 'p.rs'";
    let package = "[package]\nname = 'app'\n[dependencies]\nclap = '4'\n[[bench]]\nname = 'all'";
    let old = "[package]\nname = 'cli'\n[dependencies]\ncore.workspace = true\n[dev-dependencies]\ncriterion = { version = \"0.3.5\" }\n[[bench]]\nname = 'a'";
    let suites = [
        initialised(&[
            ("Cargo.toml", "[workspace]"),
            ("core/Cargo.toml", member),
            ("core/benches/lex.rs", "criterion_main!"),
            ("core/p.rs", "criterion_main!"),
            ("crates/cli/Cargo.toml", old),
            ("crates/cli/benches/a.rs", "criterion_main!"),
            ("examples/x/Cargo.toml", old),
            ("examples/x/benches/a.rs", "criterion_main!"),
        ]),
        initialised(&[("Cargo.toml", package), ("benches/all.rs", "benchmark_main!(all);")]),
        initialised(&[("Cargo.toml", package), ("benches/all/main.rs", "divan::main()")]),
        initialised(&[("Cargo.toml", package), ("src/main.rs", "")]),
        initialised(&[("Cargo.toml", package), ("src/lib.rs", "")]),
    ];
    assert_snapshot!("rust_projects", suites.concat());
}

#[test]
fn init_recognises_other_projects_and_prefers_real_benchmarks() {
    let vitest = |version| format!(r#"{{"devDependencies": {{"vitest": "{version}"}}}}"#);
    let jmh = "<project><dependency><groupId>org.openjdk.jmh</groupId></dependency></project>";
    let suites = [
        initialised(&[
            ("go.mod", ""),
            ("a/a_test.go", "func BenchmarkA("),
            ("Makefile", "bench:\n"),
        ]),
        initialised(&[("go.mod", ""), ("cmd/app/main.go", "")]),
        initialised(&[
            ("Cargo.toml", ""),
            ("setup.py", ""),
            ("bench_a.py", "def test_a(benchmark):"),
        ]),
        initialised(&[("pyproject.toml", ""), ("src/shop/__init__.py", "")]),
        initialised(&[
            ("package.json", &vitest("^3.2.0")),
            ("package-lock.json", "{}"),
            ("a.bench.ts", ""),
        ]),
        initialised(&[("package.json", &vitest("^5.1.0")), ("a.bench.js", "")]),
        initialised(&[("package.json", "{}"), ("perf/a.js", "require('benchmark')")]),
        initialised(&[
            ("CMakeLists.txt", ""),
            ("perf/CMakeLists.txt", "target_link_libraries(b PRIVATE shop benchmark::benchmark)"),
        ]),
        initialised(&[("CMakeLists.txt", "add_executable(shop main.cpp)")]),
        initialised(&[
            ("pom.xml", ""),
            ("perf/pom.xml", jmh),
            ("web/pom.xml", "<project><!-- no jmh --></project>"),
        ]),
        initialised(&[("build.gradle.kts", "me.champeau.jmh"), ("gradlew", "")]),
        initialised(&[("Makefile", "CC := cc\nall: shop\nshop: main.c\n\tcc main.c")]),
        initialised(&[("Makefile", "all: shop\nbench: shop\n")]),
        initialised(&[(
            "Makefile",
            "test: test.o\n\tcc test.o\nbench: lib.o bench.o\n\tcc $^ -o $@\n",
        )]),
        initialised(&[("backend/go.mod", ""), ("backend/a_test.go", "func BenchmarkA(")]),
        initialised(&[
            ("pyproject.toml", "[project]\nname = 'shops'"),
            ("src/shop/__init__.py", ""),
            ("src/shops/__init__.py", ""),
        ]),
        initialised(&[
            ("setup.py", ""),
            ("perf/asv.conf.json", "{\n\"results_dir\": \".asv/results\"}"),
        ]),
        initialised(&[
            ("pyproject.toml", "[project]\n[dependency-groups]\nbench = ['pytest-codspeed']"),
            ("bench/test_a.py", "pytestmark = pytest.mark.benchmark"),
        ]),
        initialised(&[
            ("package.json", r#"{"workspaces": ["packages/*"]}"#),
            ("package-lock.json", "{}"),
            ("packages/a/package.json", r#"{"name": "@shop/a"}"#),
            ("packages/a/bench.mjs", "import { run } from 'mitata'"),
            ("packages/b/package.json", r#"{"dependencies": {"@shop/a": "*"}}"#),
            ("packages/b/bench.mjs", "import { Bench } from 'tinybench'"),
        ]),
        initialised(&[("README", "")]),
    ];
    assert_snapshot!("other_projects", suites.concat());
}

fn written(files: &[(&str, &str)]) -> String {
    let repository = Repository::with(files);
    assert_eq!(repository.benchbot(&["init", "--no-try"]).code, 0);
    repository.suite()
}

#[test]
fn only_a_criterion_before_0_4_gets_whole_seconds_however_the_manifest_names_it() {
    let lock = |version| format!("[[package]]\nname = 'criterion'\nversion = '{version}'");
    let cases = [
        ("criterion = { version = \"0.5\", features = [] }\nrand = \"0.3\"", "", "", false),
        ("# criterion = \"0.3\"\ncriterion = '0.4'", "", "", false),
        ("criterion = '0.5'", "criterion = \"0.3\"", "", false),
        ("criterion = '0.5'", "", &lock("0.3.6"), false),
        ("criterion = '>= 0.3'", "", "", false),
        ("criterion = { package = 'codspeed-criterion-compat', version = \"0.3\" }", "", "", false),
        ("criterion.workspace = true", "criterion = '0.5'", "", false),
        ("criterion.workspace = true", "criterion = { version = '0.3' }", "", true),
        ("criterion = '*'", "", &lock("0.3.6"), true),
        ("criterion = '>= 0.2, < 0.4'", "", "", true),
        ("timer = { package = 'criterion', version = '=0.3.5' }", "", "", true),
        ("[target.'cfg(unix)'.dev-dependencies.criterion]\nversion = '0.3'", "", "", true),
    ];
    for (own, shared, lock, is_old) in cases {
        let package = "[package]\nname = 'a'\nversion = \"0.1.0\"\n[[bench]]\nname = 'b'";
        let suite = written(&[
            ("Cargo.toml", &format!("[workspace.dependencies]\n{shared}")),
            ("Cargo.lock", lock),
            ("a/Cargo.toml", &format!("{package}\n[dev-dependencies]\n{own}")),
            ("a/benches/b.rs", "criterion_main!(all);"),
        ]);
        assert_eq!(suite.contains("--measurement-time 1 "), is_old, "{own} {shared} {lock}");
    }
}

#[test]
fn a_rust_harness_is_known_by_its_package_whatever_the_source_calls_or_mentions() {
    let cases = [
        ("codspeed-criterion-compat = '3'", "use codspeed_criterion_compat::*;", "criterion"),
        ("timer = { package = 'codspeed-divan-compat', version = '3' }", "timer::main()", "divan"),
        ("divan = '0.1'", "// Ported from criterion.\ndivan::main()", "divan"),
    ];
    for (dependency, source, format) in cases {
        let manifest = format!(
            "[package]\nname = 'a'\n[[bench]]\nname = 'b'\n[dev-dependencies]\n{dependency}"
        );
        let suite = written(&[("Cargo.toml", &manifest), ("benches/b.rs", source)]);
        assert!(suite.contains(&format!("format = \"{format}\"")), "{suite}");
    }
}

#[test]
fn other_manifests_count_for_what_they_mean_and_not_for_their_words() {
    let vitest = |wanted: &str, file: &str, text: &str| {
        let package = json!({"devDependencies": {"vitest": wanted}}).to_string();
        written(&[("package.json", &package), (file, text), ("a.bench.js", "")])
    };
    let lock = r#"{"packages": {"node_modules/vitest": {"version": "3.2.4"}}}"#;
    assert!(vitest("latest", "package-lock.json", lock).contains("--outputJson"));
    assert!(
        vitest("catalog:", "pnpm-workspace.yaml", "catalog:\n  vitest: ^4.0.0")
            .contains("--outputJson")
    );
    assert!(vitest(">=3", "README", "").contains("--reporter=json"));

    let asv =
        "/*\n\"results_dir\": \"old\" */ {\"branches\": [\"next\",], \"results_dir\": \"new\",}";
    let suite = written(&[("setup.py", ""), ("asv.conf.json", asv)]);
    assert!(suite.contains("output = \"new/") && suite.contains("--force next"), "{suite}");

    let test = ("test_a.py", "def test_a(benchmark):");
    let suite = written(&[("pyproject.toml", "[project]\n# not pytest-codspeed"), test]);
    assert!(suite.contains("format = \"pytest-benchmark\""), "{suite}");

    let lists = "# add_executable(old_bench a.c)\nadd_executable(new_bench b.c)";
    assert!(written(&[("CMakeLists.txt", lists)]).contains("--target new_bench"));

    let suites = initialised(&[
        ("a/go.mod", "module example.org/a // and not example.org/b"),
        ("a/a_test.go", "func BenchmarkA("),
        ("b/go.mod", "module example.org/b\nrequire (\n\texample.org/a v1.0.0\n)"),
        ("b/b_test.go", "func BenchmarkB("),
    ]);
    assert!(
        suites.contains(r#"a for ["a/**"]"#) && suites.contains(r#"["b/**","a/**"]"#),
        "{suites}"
    );
}

#[test]
fn every_template_gives_a_suite_that_check_accepts() {
    for template in starter::choices() {
        let repository = Repository::with(&[]);
        assert_eq!(repository.benchbot(&["init", "--no-try", "--template", template]).code, 0);
        assert!(!repository.suite().contains("{{"), "{template}");
        let checked = repository.benchbot(&["check"]);
        assert_eq!((checked.code, &*checked.stderr), (0, ""), "{template}");
    }
}

#[test]
fn a_draft_that_a_trial_corrects_keeps_its_comments_and_quotes_what_is_added() {
    let manifest = "[package]\nname = 'a'\n[[bench]]\nname = 'slow'\n[[bench]]\nname = 'quick'";
    let repository = Repository::with(&[
        ("Cargo.toml", manifest),
        ("benches/slow.rs", "criterion_main!"),
        ("benches/quick.rs", "criterion_main!"),
    ]);
    let draft = starter::for_project(repository.0.path(), None).remove(0).drafts.remove(0);
    for names in [&["slow", "quick"][..], &["other"]] {
        assert!(draft.without(&names.iter().copied().collect()).is_none(), "{names:?}");
    }
    let awkward = r#" '--skip=a"b\c'"#;
    let draft =
        draft.without(&["slow"].into()).unwrap().map_key("run", |run| run.to_owned() + awkward);
    assert!(draft.text.contains("\n# benchbot runs one benchmark at a time"), "{}", draft.text);

    let as_divan = draft.read_as("divan").text;
    assert!(!as_divan.contains('#'), "{as_divan}");
    let suite = Suite::parse("the suite", as_divan.as_bytes()).unwrap();
    let [benchmark] = &suite.benchmarks[..] else { panic!("{as_divan}") };
    assert_eq!((&*benchmark.name, benchmark.format.as_ref().unwrap().name()), ("quick", "divan"));
    assert!(benchmark.run.ends_with(awkward), "{as_divan}");
}

#[test]
fn init_never_overwrites_a_suite() {
    let repository = Repository::with(&[(SUITE, "mine")]);
    let refused = repository.benchbot(&["init", "--template", "go"]);
    assert_eq!((refused.code, &*repository.suite()), (2, "mine"));
    assert!(refused.stderr.contains("already exists"));
}

#[test]
fn check_shows_each_mistake_in_its_line() {
    let suite = "[[benchmark]]\nname = 'a'\nrun = 'b'\nformat = 'criterium'";
    let repository =
        Repository::with(&[(SUITE, suite), (".benchbot/config.toml", "[policy]\n  gaet = true")]);
    let checked = repository.benchbot(&["check"]);
    assert_eq!(checked.code, 2);
    assert_snapshot!(checked.stderr, @r#"
    .benchbot/config.toml:2:3: unknown key `gaet`; did you mean `gate`?
          gaet = true
          ^
    .benchbot/suites/default.toml:4:10: unknown format `criterium`; did you mean `criterion`?
        format = 'criterium'
                 ^
    "#);

    let json: Value =
        serde_json::from_str(&repository.benchbot(&["check", "--json"]).stdout).unwrap();
    assert_eq!((&json["ok"], &json["mistakes"][1]["line"]), (&json!(false), &json!(4)));
}

#[test]
fn check_points_to_init_where_there_is_no_suite() {
    let checked = Repository::with(&[]).benchbot(&["check"]);
    assert_eq!(checked.code, 2);
    assert!(checked.stderr.contains("`benchbot init`"));
}

#[test]
fn parse_prints_rows_on_stdout_and_failures_on_stderr() {
    let repository =
        Repository::with(&[("out", "BenchmarkParse-2 100 222 ns/op\n--- FAIL: BenchmarkSave\n")]);
    let parsed = repository.benchbot(&["parse", "--format", "go", "../../out", "--json"]);
    let row = json!({"benchmark": "Parse", "metric": "time", "unit": "ns", "better": "lower", "value": 222.0});
    assert_eq!(serde_json::from_str::<Value>(&parsed.stdout).unwrap(), json!([row]));
    assert_eq!(
        (parsed.code, &*parsed.stderr),
        (0, "failed: Save: go test marked this benchmark as failed\n")
    );
    assert!(
        repository
            .benchbot(&["parse", "--format", "go", "../../out"])
            .stdout
            .contains("│ 222 ns │")
    );

    let wrong = repository.benchbot(&["parse", "--format", "jmh", "../../out", "--json"]);
    assert_eq!((wrong.code, &*wrong.stdout), (2, ""));
    assert!(wrong.stderr.contains("it looks like `go`"));
}
