//! From a step in the numbers to the commit that brought it.

use benchbot::internals::fake_github::Edit;
use benchbot::internals::model::Sha;

use crate::github::Fault;
use crate::sample::{SUITE, slower, suite, tweak};
use crate::schedules::on;
use crate::world::{World, has};

async fn commits(world: &World, edits: impl IntoIterator<Item = Edit>) -> Vec<Sha> {
    let mut shas = Vec::new();
    for edit in edits {
        shas.push(world.commit_to("main", edit).await);
    }
    shas
}

/// Only the last push is heard of, so one run spans them all.
pub async fn hear_of_the_last(world: &World) {
    let webhooks = world.github.take_webhooks();
    world.github.deliver(webhooks.iter().rfind(|webhook| webhook.event == "push").unwrap()).await;
    world.settle().await;
}

#[tokio::test]
async fn bisect_names_the_commit_on_a_merged_pull_request_and_skips_one_that_is_broken() {
    let mut world = World::new().await;
    let good = world.tip().await;
    let lose = Edit::default().rename("src/numbers", "src/lost");
    let find = Edit::default().rename("src/lost", "src/numbers");
    let shas = commits(&world, [tweak("a"), tweak("b"), lose, find, slower(), tweak("c")]).await;
    let pr = world.open("will", tweak("d")).await;
    world.github.merge(pr, "mara").await.unwrap();
    world.comment(pr, "will", &format!("/bench bisect {}..main filter=Parse", good.short())).await;

    let result = world.result(pr);
    has(&result, format!("found the commit**: {} changed `Parse`", shas[4]));
    has(&result, "+20.0%");
    assert!(world.github.issues(world.repo).is_empty());
    world.finish().await;
}

#[tokio::test]
async fn bisect_says_when_there_is_nothing_to_find_and_takes_only_the_repositorys_own_commits() {
    let mut world = World::new().await;
    let good = world.tip().await;
    commits(&world, [tweak("a"), tweak("b")]).await;
    let pr = world.open("nico", slower()).await;
    let forks = world.github.head(pr);
    has(&world.answer_to(pr, "nico", &format!("/bench bisect {good}..main")).await, "write access");
    has(
        &world.answer_to(pr, "will", &format!("/bench bisect {good}..{forks}")).await,
        "is not one of this repository's",
    );
    has(
        &world.answer_to(pr, "will", &format!("/bench bisect main..{good}")).await,
        "must be an ancestor",
    );
    world.comment(pr, "will", &format!("/bench bisect {good}..main")).await;
    has(&world.result(pr), "could not reproduce");
    world.finish().await;
}

#[tokio::test]
async fn a_bisection_outlasts_a_push_and_a_restart_and_can_be_cancelled() {
    let mut world = World::new().await;
    let good = world.tip().await;
    commits(&world, [slower(), tweak("b")]).await;
    let pr = world.open("will", tweak("c")).await;
    world.hold_rig();
    world.comment(pr, "will", &format!("/bench bisect {good}..main")).await;
    world.push(pr, "will", tweak("d")).await;
    world.restart().await;
    world.until_states(pr, &["running"]).await;
    world.comment(pr, "will", "/bench cancel").await;
    world.release_rig().await;
    assert_eq!(world.states(pr).await, ["cancelled"]);
    world.finish().await;
}

#[tokio::test]
async fn the_pull_request_that_slowed_a_branch_is_told_once() {
    let mut world = World::with().config(&on("push")).start().await;
    commits(&world, [tweak("a")]).await;
    world.github.hold_webhooks();
    commits(&world, [tweak("b")]).await;
    let pr = world.open("nico", slower()).await;
    world.github.merge(pr, "mara").await.unwrap();
    let culprit = world.tip().await;
    commits(&world, [tweak("c"), tweak("d")]).await;
    hear_of_the_last(&world).await;
    commits(&world, [tweak("e")]).await;

    let [told] = &world.github.bot_comments(pr)[..] else { panic!("not one comment") };
    has(&told.body, format!("{culprit} changed `Parse`"));
    assert!(world.github.issues(world.repo).is_empty());
    world.finish().await;
}

#[tokio::test]
async fn a_slowdown_that_no_pull_request_brought_opens_one_issue_even_after_a_502() {
    let mut world = World::with().config(&on("push")).start().await;
    world.github.inject("POST */widget/issues", Fault::ApplyThenFail, 1);
    let shas = commits(&world, [tweak("a"), slower(), tweak("b")]).await;
    world.advance(std::time::Duration::from_secs(5)).await;
    world.restart().await;
    commits(&world, [tweak("c")]).await;

    let [issue] = &world.github.issues(world.repo)[..] else { panic!("not one issue") };
    assert_eq!(issue.title, format!("Performance regression in `Parse` at {}", shas[1].short()));
    world.finish().await;
}

#[tokio::test]
async fn with_issues_turned_off_the_commit_gets_one_comment() {
    let world = World::with().config(&on("push")).start().await;
    world.github.hub.state().repo_mut(world.repo).has_issues = false;
    world.github.inject("POST */commits/*/comments", Fault::ApplyThenFail, 1);
    let shas = commits(&world, [tweak("a"), slower(), tweak("b")]).await;
    world.advance(std::time::Duration::from_secs(5)).await;
    let comments = world.github.hub.state().repos[&world.repo].commit_comments.clone();
    let [(commit, text)] = &comments[..] else { panic!("{comments:?}") };
    assert_eq!(*commit, shas[1]);
    has(text, "found the commit");
    world.finish().await;
}

/// Only `gc=immix` has the numbers that a commit can change.
fn in_a_matrix() -> Edit {
    let run =
        r#"'if [ "$BENCH_GC" = immix ]; then sh bench.sh; else echo BenchmarkParse 1 7 ns/op; fi'"#;
    let text = SUITE.replace(r#""sh bench.sh""#, run);
    suite("default", &format!("{text}\n[matrix]\ngc = ['semispace', 'immix']"))
}

#[tokio::test]
async fn bisect_finds_a_commit_that_slowed_one_scenario_of_a_matrix() {
    let mut world = World::with().files(in_a_matrix()).start().await;
    let good = world.tip().await;
    let shas = commits(&world, [tweak("a"), tweak("b"), slower(), tweak("c"), tweak("d")]).await;
    for filter in ["", "filter=Parse", "filter=Parse/gc=immix"] {
        let pr = world.open("will", tweak("e")).await;
        world.comment(pr, "will", &format!("/bench bisect {good}..main {filter}")).await;
        has(&world.result(pr), format!("found the commit**: {} changed `Parse/gc=immix`", shas[2]));
    }
    world.finish().await;
}

#[tokio::test]
async fn a_step_in_one_scenario_of_a_scheduled_matrix_is_traced_to_its_commit() {
    let world = World::with().files(in_a_matrix()).config(&on("push")).start().await;
    commits(&world, [tweak("a")]).await;
    world.github.hold_webhooks();
    let shas = commits(&world, [tweak("b"), slower(), tweak("c"), tweak("d")]).await;
    hear_of_the_last(&world).await;

    let [issue] = &world.github.issues(world.repo)[..] else { panic!("not one issue") };
    has(&issue.title, format!("`Parse/gc=immix` at {}", shas[1].short()));
    world.finish().await;
}
