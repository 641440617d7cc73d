//! Writes to GitHub whose answer is wrong or never comes.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Duration;

use benchbot::internals::fake_github::{BOT, Edit};

use super::{DAY, MINUTE};
use crate::github::Fault;
use crate::sample::{CONFIG, slower, tweak};
use crate::world::{World, has};

/// Every second write of each kind is applied and then answered with a 502.
fn spoil_answers(world: &World) {
    let spoilt = Mutex::new(HashSet::new());
    world.github.observe(move |call| {
        let is_write = call.line.contains(" /repos") && !call.line.starts_with("GET");
        let mut spoilt = spoilt.lock().unwrap();
        if is_write && call.status.is_some() && !spoilt.remove(&call.line) {
            spoilt.insert(call.line.clone());
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    });
}

#[tokio::test]
async fn every_kind_of_write_can_be_applied_and_answered_with_502() {
    let mut world = World::new().await;
    spoil_answers(&world);
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.retry(4).await;
    assert_eq!(world.statuses(pr).len(), 1);
    assert_eq!(world.github.labels(pr), ["benchbot: needs approval"]);

    world.comment(pr, "mara", "/bench approve").await;
    world.until_states(pr, &["running"]).await;
    world.retry(4).await;
    world.release_rig().await;
    world.comment(pr, "mara", "/bench status").await;
    world.retry(6).await;

    world.assert_one_ending(pr);
    world.reply(pr);
    assert_eq!(world.github.bot_comments(pr).len(), 3);
    assert_eq!(world.github.labels(pr), ["benchbot: regressed"]);
    for kind in ["POST", "PATCH", "DELETE"] {
        assert!(!world.calls_to(&format!("{kind} /repos")).is_empty());
    }
    world.finish().await;
}

#[tokio::test]
async fn a_write_that_failed_without_being_applied_is_made_again() {
    let mut world = World::new().await;
    for write in ["POST */comments", "POST */check-runs", "POST */labels"] {
        world.github.inject(write, Fault::Fail(502), 2);
    }
    let pr = world.ask("will", slower()).await;
    world.retry(3).await;
    world.assert_one_ending(pr);
    assert_eq!(world.github.labels(pr), ["benchbot: regressed"]);
    world.finish().await;
}

#[tokio::test]
async fn a_configuration_check_answered_with_502_shows_each_mistake_once() {
    let mut world = World::new().await;
    world.github.inject("POST */check-runs", Fault::ApplyThenFail, 1);
    world.open("will", Edit::file(CONFIG, "polcy = 1\n")).await;
    world.retry(1).await;
    let checks = world.github.checks();
    assert_eq!((checks.len(), checks[0].output.annotations.len()), (1, 1));
    world.finish().await;
}

#[tokio::test]
async fn a_wrong_404_neither_loses_a_write_nor_doubles_it() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.github.inject("PATCH */comments/*", Fault::Fail(404), 1);
    world.comment(pr, "mara", "/bench approve").await;
    world.until_states(pr, &["running"]).await;
    world.retry(1).await;
    assert_eq!(world.statuses(pr).len(), 1);

    world.github.inject("POST */comments", Fault::Fail(404), 1);
    world.github.inject("PATCH */check-runs/*", Fault::Fail(404), 1);
    world.release_rig().await;
    world.retry(1).await;
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_comment_that_lands_after_the_restart_is_not_made_again() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.github.inject("POST */comments", Fault::ApplyThenHang, 1);
    world.github.comment(pr, "will", "/bench help").await;
    while world.github.bot_comments(pr).is_empty() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    world.stop_bot().await;
    // As if GitHub were still at work on it.
    let reply = world.github.bot_comments(pr).remove(0);
    world.github.delete_comment(pr, reply.id, BOT).await;
    world.start_bot().await;
    world.comment(pr, BOT, &reply.body).await;
    world.advance(MINUTE).await;
    world.reply(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_marker_in_someone_elses_comment_is_not_taken_for_the_result() {
    let mut world = World::new().await;
    let pr = world.held_job().await;
    world.comment(pr, "nico", "Mine.\n\n<!-- benchbot:result:1 -->").await;
    world.github.inject("POST */comments", Fault::Fail(502), 1);
    world.release_rig().await;
    world.retry(1).await;
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn edits_that_had_to_wait_are_merged_into_one() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.github.inject("PATCH */comments/*", Fault::Fail(503), usize::MAX);
    world.comment(pr, "mara", "/bench approve").await;
    world.until_states(pr, &["running"]).await;
    world.github.heal();
    world.retry(1).await;
    let status = world.statuses(pr).remove(0);
    has(&status.body, "**Running**");
    assert_eq!(status.earlier.len(), 1, "{status:#?}");
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn a_result_outlasts_days_without_github() {
    let mut world = World::new().await;
    let pr = world.held_job().await;
    world.github.inject("*", Fault::Fail(503), usize::MAX);
    world.release_rig().await;
    for _ in 0..10 {
        world.advance(DAY).await;
    }
    world.github.heal();
    world.advance(60 * MINUTE).await;
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_write_that_always_fails_delays_no_other_on_its_pull_request() {
    let mut world = World::new().await;
    world.github.inject("POST */labels", Fault::Fail(500), usize::MAX);
    let pr = world.ask("nico", slower()).await;
    world.advance(DAY).await;
    world.comment(pr, "mara", "/bench approve").await;
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_deleted_status_comment_comes_back_and_a_deleted_result_does_not() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.github.delete_comment(pr, world.statuses(pr)[0].id, "ada").await;
    let approval = world.comment(pr, "mara", "/bench approve").await;
    world.until_states(pr, &["running"]).await;
    has(&world.status(pr), "**Running**");

    world.github.delete_comment(pr, approval, "ada").await;
    world.github.delete_comment(pr, world.statuses(pr)[0].id, "ada").await;
    world.release_rig().await;
    world.assert_one_ending(pr);

    let result = world.github.bot_comments(pr).into_iter().rfind(|it| !it.deleted).unwrap();
    world.github.delete_comment(pr, result.id, "ada").await;
    world.push(pr, "nico", tweak("more")).await;
    world.advance(60 * MINUTE).await;
    assert_eq!(world.states(pr).await, ["succeeded", "succeeded"]);
    assert_eq!(world.results(pr).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn on_a_pull_request_locked_meanwhile_the_status_comment_becomes_the_result() {
    let mut world = World::new().await;
    let pr = world.held_job().await;
    world.github.set_locked(pr, "ada", true).await;
    world.release_rig().await;
    world.assert_one_ending(pr);

    let tries = world.calls_to("POST /repos").len();
    world.github.set_locked(pr, "ada", false).await;
    world.retry(2).await;
    assert_eq!(world.calls_to("POST /repos").len(), tries);
    world.finish().await;
}

#[tokio::test]
async fn on_a_pull_request_locked_all_along_the_check_has_the_result() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.github.set_locked(pr, "ada", true).await;
    world.comment(pr, "will", "/bench").await;
    assert!(world.github.bot_comments(pr).is_empty());
    has(&world.check(pr).output.summary, "Parse");

    world.github.set_locked(pr, "ada", false).await;
    world.push(pr, "will", tweak("more")).await;
    world.advance(60 * MINUTE).await;
    world.assert_one_ending(pr);
    world.finish().await;
}
