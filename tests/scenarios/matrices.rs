//! A suite's matrix, as a pull request and a schedule meet it.

use crate::sample::{SUITE, slower, suite, tweak};
use crate::world::{World, has, lacks};

fn with_matrix(axes: &str) -> benchbot::internals::fake_github::Edit {
    suite("default", &format!("{SUITE}\n[matrix]\n{axes}"))
}

#[tokio::test]
async fn a_comment_picks_only_values_that_the_suite_lists() {
    let mut world = World::with().files(with_matrix("gc = ['immix', 'semispace']")).start().await;
    let pr = world.open("will", slower()).await;
    has(&world.answer_to(pr, "will", "/bench gc=$(reboot)").await, "immix");
    has(&world.answer_to(pr, "will", "/bench round=5").await, "Did you mean `rounds`?");
    world.comment(pr, "will", "/bench default GC=SemiSpace").await;
    has(&world.result(pr), "gc=semispace");
    lacks(&world.result(pr), "immix");
    assert_eq!(world.check(pr).name, "benchbot / default (custom)");
    world.finish().await;
}

#[tokio::test]
async fn an_axis_of_rigs_gives_each_rig_a_job_but_no_rig_that_the_operator_withholds() {
    let operator = "[rigs.other]\nkind = 'local'\n[rigs.secret]\nkind = 'local'\n[repos.'acme/widget']\nrigs = ['default', 'other']";
    let mut world = World::with()
        .files(with_matrix("rig = ['default', 'other']"))
        .operator(operator)
        .start()
        .await;
    let pr = world.ask("will", slower()).await;
    let names: Vec<_> =
        world.checks_on(&world.github.head(pr)).into_iter().map(|check| check.name).collect();
    assert_eq!(names, ["benchbot / default (default)", "benchbot / default (other)"]);
    assert!(world.results(pr).iter().all(|result| !result.contains("Earlier result")));

    world.commit_to("main", with_matrix("rig = ['default', 'secret']")).await;
    has(&world.answer_to(pr, "will", "/bench").await, "has not given");
    assert_eq!(world.states(pr).await, ["succeeded", "succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_schedule_explores_the_whole_matrix() {
    let schedule = format!("{}explore = 12", crate::schedules::on("push"));
    let world = World::with()
        .files(with_matrix("gc = ['immix', 'semispace']"))
        .config(&schedule)
        .start()
        .await;
    let head = world.commit_to("main", tweak("a")).await;
    assert_eq!(world.own_jobs().await, [(head.clone(), head, "succeeded".to_owned())]);
    let run: serde_json::Value = world.get("/api/v1/jobs/1/run.json").await.json().await.unwrap();
    assert!(run["exploration"].is_object(), "{run}");
    world.finish().await;
}

#[tokio::test]
async fn a_filter_takes_a_row_by_the_name_that_the_report_shows() {
    let mut world = World::with().files(with_matrix("gc = ['immix', 'semispace']")).start().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench filter=Parse/gc=immix").await;
    has(&world.result(pr), "1 regressed");
    lacks(&world.result(pr), "semispace");
    world.finish().await;
}

#[tokio::test]
async fn a_comment_compares_two_values_on_the_head_and_that_settles_no_gate() {
    let text = SUITE.replace("sh bench.sh", "echo BenchmarkHeap 1 $BENCH_HEAP ns/op")
        + "[matrix]\nheap = [200, 100]";
    let mut world =
        World::with().files(suite("default", &text)).policy("gate = true").start().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench heap=200..100").await;
    has(&world.result(pr), "1 improved");
    let run = world.run_file(pr).await;
    assert_eq!(run["base"]["sha"], run["head"]["sha"]);
    assert_eq!(world.check(pr).name, "benchbot / default (custom)");
    world.finish().await;
}
