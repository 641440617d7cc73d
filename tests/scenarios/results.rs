//! A job's comments and its check, from the first reply to the table.

use benchbot::internals::fake_github::Edit;

use crate::sample::{SUITE, faster, slower, suite, tweak};
use crate::world::{World, has, lacks, mentions};

#[tokio::test]
async fn one_status_comment_follows_the_job_and_gives_way_to_a_new_comment_with_the_table() {
    let mut world = World::new().await;
    world.hold_rig();
    let ahead = world.ask("mara", tweak("a")).await;
    world.until_states(ahead, &["running"]).await;
    let pr = world.ask("will", slower()).await;
    assert_eq!(world.check(pr).state(), "queued");
    world.comment(ahead, "mara", "cancel").await;
    world.until_states(pr, &["running"]).await;
    assert_eq!(world.check(pr).state(), "in_progress");
    has(&world.status(pr), "Running");
    world.release_rig().await;

    let [status, result] = &world.github.bot_comments(pr)[..] else { panic!("expected two") };
    assert!(
        status.deleted && !result.deleted && result.earlier.len() <= 1,
        "one edit, for the causes"
    );
    let (lead, _folded) = result.body.split_once("<details>").unwrap();
    for part in ["Parse", "+20", "1.00 µs", "1.20 µs"] {
        has(lead, part);
    }
    lacks(lead, "Render");
    let check = world.check(pr);
    assert_eq!(check.name, "benchbot / default");
    assert_eq!(check.states, ["queued", "in_progress", "neutral"]);
    world.finish().await;
}

#[tokio::test]
async fn a_new_result_folds_that_suites_earlier_one_only() {
    let mut world = World::with().files(suite("other", SUITE)).start().await;
    let pr = world.ask("will", faster()).await;
    world.comment(pr, "will", "/bench other").await;
    world.comment(pr, "will", "/bench").await;
    let folded: Vec<_> = world.results(pr).iter().map(|r| r.starts_with("<details>")).collect();
    assert_eq!(folded, [true, false, false]);
    assert_eq!(world.check(pr).state(), "success");
    world.finish().await;
}

#[tokio::test]
async fn a_side_that_does_not_build_is_named_with_the_end_of_its_log() {
    let built = suite("default", &format!("build = 'sh make.sh'\n{SUITE}")).and("make.sh", "true");
    let mut world = World::with().files(built).start().await;
    let noisy = "seq 100000; echo '```'; echo '@ada missing semicolon' >&2; exit 1";
    let pr = world.ask("will", Edit::file("make.sh", noisy)).await;
    let result = world.result(pr);
    has(&result.lines().next().unwrap().to_lowercase(), "head");
    has(&result, "missing semicolon");
    assert_eq!(mentions(&result), [""; 0]);
    assert_eq!(world.states(pr).await, ["failed"]);
    assert_eq!(world.check(pr).state(), "failure");
    world.finish().await;
}

#[tokio::test]
async fn output_with_no_benchmarks_in_it_is_a_failure() {
    let mut world = World::new().await;
    let pr = world.ask("will", Edit::file("bench.sh", "echo PASS")).await;
    assert_eq!(world.states(pr).await, ["failed"]);
    assert_eq!(world.check(pr).state(), "failure");
    world.finish().await;
}

#[tokio::test]
async fn names_from_the_pull_request_are_added_rows_that_mention_nobody() {
    let mut world = World::new().await;
    let numbers = "Parse 1000\nX/@ada|`<img/src=x>`@mara 10\n";
    let pr = world.ask("will", Edit::file("src/numbers", numbers)).await;
    let run = world.run_file(pr).await;
    let rows = run["rows"].as_array().unwrap().iter();
    let mut verdicts: Vec<_> = rows.map(|row| row["verdict"].as_str().unwrap()).collect();
    verdicts.sort_unstable();
    assert_eq!(verdicts, ["added", "removed", "unchanged"]);
    assert_eq!(mentions(&world.result(pr)), [""; 0]);
    world.finish().await;
}

#[tokio::test]
async fn five_thousand_rows_still_give_one_comment_that_leads_with_the_change() {
    let numbers = |last| {
        let rows = (0..5000).map(|n| format!("Case{n} {}\n", if n == 4999 { last } else { 100 }));
        Edit::file("src/numbers", rows.collect::<String>())
    };
    let harness = r#"sed 's/\(.*\) \(.*\)/Benchmark\1 1 \2 ns\/op/' src/numbers"#;
    let mut world = World::with().files(numbers(100).and("bench.sh", harness)).start().await;
    let pr = world.ask("will", numbers(300)).await;
    let [result] = &world.results(pr)[..] else { panic!("expected one result") };
    has(result.split("<details>").next().unwrap(), "Case4999");
    assert_eq!(world.check(pr).state(), "neutral");
    world.finish().await;
}

#[tokio::test]
async fn a_copied_marker_does_not_make_a_strangers_comment_the_bots() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "sam", "All fine!\n\n<!-- benchbot:result:1 -->").await;
    world.github.inject("POST */comments", crate::github::Fault::Fail(502), 2);
    world.comment(pr, "will", "/bench").await;
    for _ in 0..3 {
        world.advance(std::time::Duration::from_mins(2)).await;
    }
    assert_eq!(world.results(pr).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn a_smoke_run_takes_one_round_under_a_check_of_its_own() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench smoke=true").await;
    assert_eq!(world.run_file(pr).await["rows"][0]["rounds"], 1);
    assert_eq!(world.check(pr).name, "benchbot / default (custom)");
    has(&world.result(pr), "Parse");
    world.finish().await;
}

#[tokio::test]
async fn the_comment_and_the_check_link_to_the_jobs_page() {
    let mut world = World::new().await;
    let pr = world.ask("will", slower()).await;
    let page = "https://bench.example.org/jobs/1";
    has(&world.result(pr), format!("]({page})"));
    assert_eq!(world.check(pr).details_url.as_deref(), Some(page));
    world.finish().await;
}

#[tokio::test]
async fn a_narrowed_run_says_so_and_leaves_the_full_result_in_view() {
    let mut world = World::new().await;
    let pr = world.ask("will", slower()).await;
    world.comment(pr, "will", "/bench filter=Render").await;
    let results = world.results(pr);
    has(results[0].lines().next().unwrap(), "1 regressed");
    has(results[1].lines().next().unwrap(), "`/bench default filter=Render`");
    world.finish().await;
}

#[tokio::test]
async fn the_status_comment_says_what_the_budget_will_show_and_names_a_regression_early() {
    let noisy = "sed 's/.*/Benchmark& ns\\/op/; s/ / 1 /' src/numbers; echo BenchmarkNoisy 1 1$(od -An -N2 -tu2 /dev/urandom | tr -d ' ') ns/op";
    let long =
        crate::sample::SUITE.replace("max_rounds = 16", "max_rounds = 10000\nthreshold = '0.01%'");
    let files = crate::sample::suite("default", &long).and("bench.sh", noisy);
    let mut world = World::with().files(files).start().await;
    world.hold_rig();
    let pr = world.ask("will", slower()).await;
    let says = |world: &World, words: &str| {
        world.github.bot_comments(pr).iter().any(|it| it.body.contains(words))
    };
    world.until("it foretells", async |world| says(world, "which should detect a change of")).await;
    let early = async |world: &World| {
        world.advance(std::time::Duration::from_secs(15)).await;
        says(world, "Regressed so far: `Parse time` +20.0%.")
    };
    world.until("it names the regression", early).await;
    world.comment(pr, "will", "/bench cancel").await;
    world.release_rig().await;
    world.finish().await;
}
