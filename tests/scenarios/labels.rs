//! Labels and the check's buttons, under the same rights as comments.

use crate::sample::{SUITE, faster, slower, suite, tweak};
use crate::world::{BAKE, SETTLE, World, has};

#[tokio::test]
async fn built_in_and_configured_labels_start_their_suites() {
    let suites = suite("io", SUITE).then(suite("gc", SUITE));
    let mut world =
        World::with().files(suites).config("[labels]\n'full run' = ['gc', 'io']").start().await;
    for (label, expected) in
        [("bug", ""), ("bench", "default"), ("bench:io", "io"), ("full run", "gc io")]
    {
        let pr = world.open("will", tweak("a")).await;
        world.label(pr, "will", label).await;
        let suites: Vec<_> = world.jobs(pr).await.into_iter().map(|job| job.suite).collect();
        assert_eq!(suites.join(" "), expected);
        assert_eq!(world.results(pr).len(), suites.len());
    }
    world.finish().await;
}

#[tokio::test]
async fn removing_the_label_cancels_and_stops_following_pushes() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.open("will", slower()).await;
    world.label(pr, "will", "bench").await;
    world.until_states(pr, &["running"]).await;
    world.github.unlabel(pr, "will", "bench").await;
    world.push(pr, "will", tweak("b")).await;
    assert_eq!(world.states(pr).await, ["cancelled"]);
    world.finish().await;
}

#[tokio::test]
async fn a_label_approves_only_from_an_approver_and_only_the_head_it_was_put_on() {
    let mut world = World::with().policy("trust = 'never'").start().await;
    let pr = world.open("nico", slower()).await;
    let labelled = world.github.head(pr);
    world.advance(SETTLE).await;
    for login in ["tina", "will"] {
        world.label(pr, login, "bench").await;
        world.advance(BAKE).await;
        assert_eq!(world.heads_measured(pr).await, []);
        world.github.unlabel(pr, login, "bench").await;
    }
    has(&world.reply(pr), "write access");

    world.label(pr, "mara", "bench").await;
    world.push(pr, "nico", tweak("payload")).await;
    world.advance(BAKE).await;
    assert_eq!(world.heads_measured(pr).await, [labelled]);
    assert_eq!(world.last_job(pr).await.state, "awaiting_approval");
    world.finish().await;
}

#[tokio::test]
async fn a_label_put_on_just_after_a_push_asks_for_the_sha() {
    let mut world = World::new().await;
    let pr = world.open("nico", slower()).await;
    world.advance(BAKE).await;
    let pushed = world.push(pr, "nico", tweak("payload")).await;
    world.label(pr, "mara", "bench").await;
    has(&world.reply(pr), format!("/bench approve {pushed}"));
    assert_eq!(world.states(pr).await, ["awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn the_bot_keeps_one_state_label_and_leaves_the_others() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.label(pr, "tina", "bug").await;
    assert_eq!(world.github.labels(pr), ["benchbot: needs approval", "bug"]);
    world.comment(pr, "mara", "approved").await;
    assert_eq!(world.github.labels(pr), ["benchbot: running", "bug"]);
    world.release_rig().await;
    assert_eq!(world.github.labels(pr), ["benchbot: regressed", "bug"]);
    world.push(pr, "nico", faster()).await;
    world.advance(BAKE).await;
    assert_eq!(world.github.labels(pr), ["benchbot: improved", "bug"]);
    world.push(pr, "nico", crate::sample::parse_takes(1000)).await;
    world.advance(BAKE).await;
    assert_eq!(world.github.labels(pr), ["bug"]);
    world.finish().await;
}

#[tokio::test]
async fn the_approve_button_is_for_approvers_and_for_the_commit_that_it_is_on() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    world.click(pr, "will", "Approve").await;
    has(&world.reply(pr), "Only an approver");

    let stale = world.check(pr);
    let pushed = world.push(pr, "nico", tweak("b")).await;
    world.github.click(pr.repo, "mara", &stale, "Approve").await;
    world.settle().await;
    has(&world.reply(pr), &pushed);
    assert_eq!(world.heads_measured(pr).await, []);

    world.click(pr, "mara", "Approve").await;
    assert_eq!(world.heads_measured(pr).await, [pushed]);
    world.finish().await;
}

#[tokio::test]
async fn the_cancel_button_is_for_those_who_may_cancel() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    world.click(pr, "will", "Cancel").await;
    has(&world.reply(pr), "author");
    world.click(pr, "mara", "Cancel").await;
    assert_eq!(world.states(pr).await, ["cancelled"]);
    world.finish().await;
}

#[tokio::test]
async fn a_rerun_goes_through_the_policy_again() {
    let mut world = World::with().policy("trust = 'never'").start().await;
    let pr = world.ask("nico", slower()).await;
    world.comment(pr, "mara", "approved").await;
    world.click(pr, "sam", "Re-run").await;
    has(&world.reply(pr), "write access");
    world.click(pr, "mara", "Re-run").await;
    world.github.rerequest(pr.repo, "will", &world.check(pr)).await;
    world.settle().await;
    assert_eq!(world.states(pr).await, ["succeeded", "succeeded", "awaiting_approval"]);
    world.finish().await;
}
