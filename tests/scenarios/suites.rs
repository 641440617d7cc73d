//! Where a suite comes from, and what it may ask of the operator.

use crate::sample::{SUITE, slower, suite, tweak};
use crate::world::{BAKE, SETTLE, World, has};

fn renamed(group: &str) -> String {
    SUITE.replace("micro", group)
}

#[tokio::test]
async fn the_suite_comes_from_the_tip_of_the_base_branch_and_not_from_the_head() {
    let mut world = World::new().await;
    let pr = world.open("will", suite("default", &renamed("from-head"))).await;
    world.commit_to("main", suite("default", &renamed("from-tip"))).await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.run_file(pr).await["rows"][0]["group"], "from-tip");
    world.finish().await;
}

#[tokio::test]
async fn only_an_approver_applies_the_heads_suite_to_both_sides_and_for_one_commit() {
    let mut world = World::new().await;
    let pr = world.open("will", suite("new", &renamed("from-head")).then(slower())).await;
    world.advance(SETTLE).await;
    has(&world.answer_to(pr, "will", "/bench new").await, "No suite");
    has(&world.answer_to(pr, "will", "/bench new suite-from=head").await, "approver");

    world.comment(pr, "mara", "/bench new suite-from=head").await;
    let row = &world.run_file(pr).await["rows"][0];
    assert_eq!([&row["group"], &row["verdict"]], ["from-head", "regressed"]);
    assert_eq!(world.check(pr).name, "benchbot / new (custom)");

    world.push(pr, "will", tweak("b")).await;
    world.advance(BAKE).await;
    assert_eq!(world.heads_measured(pr).await.len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn a_suite_gains_no_rig_or_limit_that_the_operator_has_not_given() {
    let operator = "[rigs.big]\nkind = 'local'\n[repos.'acme/other']\nrigs = ['big']\n";
    let mut world = World::with().operator(operator).start().await;
    for (wish, refusal) in [("rig = 'big'", "not given"), ("timeout = '30d'", "`timeout`")] {
        let pr = world.open("mara", suite("default", &format!("{wish}\n{SUITE}"))).await;
        world.advance(SETTLE).await;
        has(&world.answer_to(pr, "mara", "/bench suite-from=head").await, refusal);
        assert!(world.jobs(pr).await.is_empty());
    }

    let pr = world.open("mara", suite("default", &format!("root = true\n{SUITE}"))).await;
    world.advance(SETTLE).await;
    world.comment(pr, "mara", "/bench suite-from=head").await;
    has(&[world.replies(pr), world.results(pr)].concat().concat(), "root");
    assert_eq!(world.heads_measured(pr).await, []);
    world.finish().await;
}

#[tokio::test]
async fn a_rig_that_the_operator_gave_is_used() {
    let operator = "[rigs.big]\nkind = 'local'\n[repos.'Acme/Widget']\nrigs = ['default', 'big']\n";
    let on_big = suite("default", &format!("rig = 'big'\n{SUITE}"));
    let mut world = World::with().operator(operator).files(on_big).start().await;
    let pr = world.ask("will", slower()).await;
    assert_eq!(world.run_file(pr).await["rig"]["name"], "big");
    world.finish().await;
}

#[tokio::test]
async fn a_bare_request_in_a_monorepo_runs_the_suites_whose_files_changed() {
    use crate::sample::{SUITE, slower, suite};
    use benchbot::internals::fake_github::Edit;
    let placed = |name: &str| suite(name, &format!("paths = ['{name}/**']{SUITE}"));
    let files = placed("src").then(placed("web"));
    let mut world = World::with().files(files).start().await;
    world.commit_to("main", Edit::default().remove(".benchbot/suites/default.toml")).await;
    let pr = world.ask("will", slower()).await;
    has(&world.result(pr), "suite `src`");
    assert_eq!(world.states(pr).await, ["succeeded"]);
    let other = world.open("will", Edit::file("tools/a", "")).await;
    has(&world.answer_to(other, "will", "/bench").await, "No suite covers");
    world.finish().await;
}
