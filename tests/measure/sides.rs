//! What makes a side besides its commit: `cwd`, `env`, `from_head` and `A..B`.

use benchbot::internals::model::{RunFile, Verdict};

use crate::repo::{COST_SUITE, Repo, costs, stderr};

#[test]
fn commands_and_their_files_are_in_cwd_and_have_env() {
    let suite = r#"
cwd = "services/my api/"
env = { ZEROS = "00", Unit = "ns" }
build = "echo $(cat cost)$ZEROS >made"
outputs = ["made"]

[[benchmark]]
name = "micro"
run = 'echo "BenchmarkWork 1 $(cat made) $Unit/op" >out-$$.txt'
output = "*ut-*.txt"
format = "go"
"#;
    let repo = Repo::with_suite(suite);
    repo.commit("services/my api/cost", "5");
    repo.write("services/my api/cost", "7");
    assert_eq!(costs(&repo.run("run")), [500.0, 700.0]);
}

#[test]
fn a_bare_run_in_a_monorepo_takes_the_suites_whose_files_changed() {
    let repo = Repo::with_suite("");
    repo.git("rm .benchbot/suites/default.toml");
    repo.write(".benchbot/suites/api.toml", &format!("cwd = 'api'{COST_SUITE}"));
    repo.write(".benchbot/suites/web.toml", &format!("paths = ['web', 'shared/**']{COST_SUITE}"));
    repo.commit("api/cost", "100");
    let suites = || {
        let printed = repo.output("run --smoke --json").stdout;
        serde_json::Deserializer::from_slice(&printed)
            .into_iter::<RunFile>()
            .map(|run| run.unwrap().suite)
            .collect::<Vec<_>>()
    };
    assert_eq!(suites(), ["api", "web"]);
    repo.write("shared/a", "");
    assert_eq!(suites(), ["web"]);
    repo.write("api/a", "");
    assert_eq!(suites(), ["api", "web"]);
}

#[test]
fn a_new_benchmark_is_compared_unless_the_base_cannot_run_it() {
    let repo = Repo::with_suite(
        "from_head = ['benches/**']\n[[benchmark]]\nname = 'a'\nrun = 'cat benches/* | sh -e'\nformat = 'go'",
    );
    repo.commit("benches/old", "echo BenchmarkOld 1 5 ns/op\n");
    repo.write("benches/new", "cost=$(cat cost); echo BenchmarkNew 1 $cost ns/op\n");
    repo.write("cost", "50");
    let verdicts = |run: &RunFile| {
        Vec::from_iter(
            run.rows.iter().map(|row| format!("{} {:?}", row.key.benchmark, row.verdict.unwrap())),
        )
    };
    let run = repo.run("run");
    assert_eq!(verdicts(&run), ["New Improved", "Old Unchanged"]);
    assert_eq!(run.base.sha.as_str(), repo.git("rev-parse HEAD"));

    repo.git("rm benches/old");
    assert!(verdicts(&repo.run("run")).contains(&"Old Removed".to_owned()));

    repo.write("benches/new", "cost=$(cat feature); echo BenchmarkNew 1 $cost ns/op\n");
    repo.write("feature", "50");
    let run = repo.run("run");
    assert!(verdicts(&run).contains(&"New Added".to_owned()), "{run:#?}");
    assert!(run.notes.concat().contains("does not work with the head's copy"));
}

#[test]
fn two_values_of_an_axis_are_compared_on_the_working_tree() {
    let suite = r#"
build = "echo $(cat cost)${#BENCH_GC} >made"
outputs = ["made"]
matrix = { gc = ["immix", "semispace"], heap = [1, 2] }

[[benchmark]]
name = "micro"
run = 'echo "BenchmarkWork 1 $BENCH_HEAP$(cat made) ns/op"'
format = "go"
"#;
    let repo = Repo::with_suite(suite);
    repo.write("cost", "0");
    let run = repo.run("run --axis gc=immix..semispace --axis heap=1");
    assert_eq!((costs(&run), run.verdict), ([105.0, 109.0], Verdict::Regressed));
    assert_eq!(run.notes, ["The base has `gc=immix` and the head `gc=semispace`."]);
    assert_eq!(costs(&repo.run("run --axis gc=immix --axis heap=2..1")), [205.0, 105.0]);
    assert_eq!(repo.output("run --axis heap=1..2 --fail-on-regression").status.code(), Some(1));
    assert!(stderr(&repo.output("run --axis gc=immix..other")).contains("semispace"));
}

#[test]
fn a_rig_needs_no_app_and_says_why_a_command_is_missing() {
    let repo = Repo::with_suite(&format!("build = 'zig build'{COST_SUITE}"));
    repo.write("../rigs.toml", "[rigs.default]\nkind = 'local'");
    let run = repo.run("run --config ../rigs.toml");
    assert!(run.notes.concat().contains("`mounts`"), "{run:#?}");
    assert!(stderr(&repo.output("serve --config ../rigs.toml")).contains("[github] is missing"));
}
