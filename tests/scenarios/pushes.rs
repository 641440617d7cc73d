//! Pushes, closing, and runs that nobody attends.

use benchbot::internals::fake_github::{Edit, NewPr};

use crate::sample::{faster, slower, tweak};
use crate::world::{BAKE, World, has, mentions};

const AUTO: &str = "[[auto]]\nsuite = 'default'\npaths = ['src/**']\n";

#[tokio::test]
async fn a_push_supersedes_the_running_job_frees_its_rig_and_bakes() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("will", slower()).await;
    world.until_states(pr, &["running"]).await;
    let (old, waiting) = (world.github.head(pr), world.ask("mara", tweak("a")).await);
    let new = world.push(pr, "will", faster()).await;
    world.until_states(waiting, &["running"]).await;
    world.release_rig().await;
    assert_eq!(world.states(pr).await, ["superseded", "baking"]);
    assert_eq!(world.checks_on(&old)[0].state(), "cancelled");
    assert_eq!(world.statuses(pr).len(), 1);

    world.advance(BAKE).await;
    assert_eq!(world.heads_measured(pr).await, [new]);
    assert_eq!(world.results(pr).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn pushes_delivered_in_reverse_leave_the_newest_head_standing() {
    let mut world = World::new().await;
    let pr = world.ask("will", slower()).await;
    let first = world.github.head(pr);
    world.github.hold_webhooks();
    world.push(pr, "will", tweak("b")).await;
    let newest = world.push(pr, "will", tweak("c")).await;
    for webhook in world.github.take_webhooks().iter().rev() {
        world.github.deliver(webhook).await;
        world.settle().await;
    }
    world.advance(BAKE).await;
    assert_eq!(world.heads_measured(pr).await, [first, newest]);
    world.finish().await;
}

#[tokio::test]
async fn pushes_are_not_followed_unasked_after_a_cancel_or_where_that_is_off() {
    let mut world = World::new().await;
    let unasked = world.open("will", slower()).await;
    let cancelled = world.ask("nico", slower()).await;
    world.comment(cancelled, "nico", "/bench cancel").await;
    world.push(unasked, "will", faster()).await;
    world.push(cancelled, "nico", faster()).await;
    assert!(world.jobs(unasked).await.is_empty());
    assert_eq!(world.states(cancelled).await, ["cancelled"]);

    world
        .commit_to("main", Edit::file(crate::sample::CONFIG, "[policy]\nfollow_pushes = false"))
        .await;
    let pr = world.ask("nico", slower()).await;
    world.push(pr, "nico", faster()).await;
    assert_eq!(world.states(pr).await, ["superseded"]);
    world.finish().await;
}

#[tokio::test]
async fn closing_or_merging_cancels_and_a_closed_pull_request_runs_nothing() {
    let mut world = World::new().await;
    world.hold_rig();
    let merged = world.ask("will", tweak("a")).await;
    let closed = world.ask("nico", tweak("b")).await;
    world.github.merge(merged, "mara").await.unwrap();
    world.github.close(closed, "nico").await;
    has(&world.answer_to(closed, "mara", "/bench").await, "closed");
    world.github.reopen(closed, "nico").await;
    world.advance(BAKE).await;
    for pr in [merged, closed] {
        assert_eq!(world.states(pr).await, ["cancelled"]);
        assert_eq!(world.github.labels(pr), [""; 0]);
    }
    world.finish().await;
}

#[tokio::test]
async fn auto_runs_when_its_paths_change_and_never_for_drafts_or_docs() {
    let mut world = World::with().config(AUTO).start().await;
    let code = world.open("will", slower()).await;
    let elsewhere = world.open("will", Edit::file("tools/lint.sh", "true")).await;
    let docs = world.open("will", Edit::file("src/README.md", "Words")).await;
    let draft =
        world.open_in(world.repo, NewPr { draft: true, ..NewPr::by("will", faster()) }).await;
    world.advance(BAKE).await;
    assert_eq!(world.states(code).await, ["succeeded"]);
    for pr in [elsewhere, docs, draft] {
        assert!(world.github.bot_comments(pr).is_empty(), "{pr:?}");
    }

    world.github.mark_ready(draft, "will").await;
    world.push(elsewhere, "will", tweak("a")).await;
    world.advance(BAKE).await;
    for pr in [draft, elsewhere] {
        assert_eq!(world.states(pr).await, ["succeeded"]);
    }
    world.finish().await;
}

#[tokio::test]
async fn auto_asks_the_owners_about_a_newcomer_only_once() {
    let mut world = World::with().config(AUTO).start().await;
    let pr = world.open("nico", slower()).await;
    for name in ["a", "b", "c"] {
        world.advance(BAKE).await;
        world.push(pr, "nico", tweak(name)).await;
    }
    let comments = world.github.bot_comments(pr);
    let as_posted = comments.iter().map(|comment| comment.earlier.first().unwrap_or(&comment.body));
    assert_eq!(as_posted.flat_map(|body| mentions(body)).collect::<Vec<_>>(), ["@mara"]);
    assert_eq!(world.heads_measured(pr).await, []);
    has(&world.status(pr), world.github.head(pr));
    world.finish().await;
}

#[tokio::test]
async fn required_checks_hold_an_unattended_run_until_they_all_pass() {
    let policy = "allow = ['rita']\nrequire_checks = ['test', 'lint']";
    let mut world = World::with().policy(policy).start().await;
    let attended = world.ask("will", slower()).await;
    assert_eq!(world.states(attended).await, ["succeeded"]);

    let pr = world.ask("rita", slower()).await;
    let head = world.github.head(pr);
    world.github.report_check(pr.repo, &head, "lint", "success").await;
    world.github.report_check(pr.repo, &head, "test", "failure").await;
    world.advance(BAKE * 2).await;
    assert_eq!(world.states(pr).await, ["baking"]);
    has(&world.status(pr), "`test`");

    world.github.report_check(pr.repo, &head, "test", "success").await;
    world.advance(BAKE).await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_required_check_may_be_a_commit_status() {
    let mut world =
        World::with().policy("allow = ['rita']\nrequire_checks = ['ci/Jenkins']").start().await;
    let pr = world.ask("rita", slower()).await;
    for (word, state) in [("pending", "baking"), ("failure", "baking"), ("success", "succeeded")] {
        world.advance(BAKE).await;
        world.github.report_status(pr.repo, &world.github.head(pr), "ci/jenkins", word).await;
        world.settle().await;
        assert_eq!(world.states(pr).await, [state]);
    }
    world.finish().await;
}
