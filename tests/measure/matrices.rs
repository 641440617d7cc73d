//! Suites with a matrix, compared and explored.

use std::fs;

use benchbot::internals::model::Verdict;
use serde_json::{Value, json};

use crate::repo::{Repo, stderr};

/// The build depends on `gc`, and only the command on `heap-size`. Only `semi` pays the cost.
const SUITE: &str = r#"
build = 'echo $BENCH_GC >> ~/builds; [ $BENCH_GC = semi ] || echo 100 > cost'
[matrix]
gc = ["immix", "semi"]
heap-size = [1, 2, 3]
label = ["it's", "$(exit)"]
[[benchmark]]
name = "micro"
run = '[ $BENCH_HEAP_SIZE != 3 ] && echo "BenchmarkWork 1 $(( $(cat cost) * BENCH_HEAP_SIZE )) ns/op"'
format = "go"
"#;

#[test]
fn each_scenario_is_a_row_and_each_distinct_build_is_made_once_for_each_side() {
    let repo = Repo::with_suite(&format!("{SUITE}[[exclude]]\nheap-size = 3"));
    repo.write("cost", "150");
    let run = repo.run("run --rounds 3 --axis 'label=$(exit)'");
    let rows = run.rows.iter().map(|it| (&*it.key.benchmark, it.verdict.unwrap()));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            ("Work/gc=immix/heap-size=1/label=$(exit)", Verdict::Unchanged),
            ("Work/gc=immix/heap-size=2/label=$(exit)", Verdict::Unchanged),
            ("Work/gc=semi/heap-size=1/label=$(exit)", Verdict::Regressed),
            ("Work/gc=semi/heap-size=2/label=$(exit)", Verdict::Regressed),
        ]
    );
    assert_eq!(run.rows[2].key.scenario["gc"], "semi");
    assert!(run.repeat.ends_with("--axis 'label=$(exit)'"), "{}", run.repeat);
    assert_eq!(fs::read_to_string(repo.outside("builds")).unwrap(), "immix\nimmix\nsemi\nsemi\n");
    assert!(stderr(&repo.output("run --axis gc=imix")).contains("did you mean `immix`?"));
}

#[test]
fn exploring_names_the_axes_that_matter_what_fails_and_what_got_slower_since_the_release() {
    let claim = "[[hypothesis]]\nmetric = 'time'\nno_worse_than = 'last-release'";
    let repo = Repo::with_suite(&format!("{SUITE}{claim}"));
    repo.git("tag v1");
    repo.write("cost", "150");
    let printed = repo.output("explore --samples 48 --seed 1 --json").stdout;
    let found: Value = serde_json::from_slice(&printed).unwrap();
    let factors = found["factors"].as_array().unwrap().iter();
    let factors: Value =
        factors.map(|it| json!([it["benchmark"], it["metric"], it["axes"]])).collect();
    assert_eq!(factors, json!([["Work", "time", ["heap-size"]], ["Work", "time", ["gc"]]]));
    assert_eq!(found["failure_patterns"][0]["values"], json!({"heap-size": "3"}));
    assert_eq!(found["hypotheses"][0]["scenario"], json!({"gc": "semi"}));

    let done = repo.output("explore --samples 48 --seed 1 --fail-on-regression");
    let report = String::from_utf8_lossy(&done.stdout);
    for part in
        ["refuted", "█████", "No effect seen on Work time: label.", "With heap-size=3, 16 of 16"]
    {
        assert!(report.contains(part), "{report}");
    }
    assert_eq!(done.status.code(), Some(1));
}
