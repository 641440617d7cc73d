//! Deliveries that never got a 2xx, and events that fail.

use benchbot::internals::fake_github::{Edit, NewPr};

use super::{DAY, MINUTE};
use crate::github::Fault;
use crate::sample::{slower, tweak};
use crate::world::{World, add_repo, has};

#[tokio::test]
async fn what_was_said_while_the_server_was_down_is_done_at_its_start_and_once() {
    let mut world = World::new().await;
    world.stop_bot().await;
    let pr = world.ask("will", slower()).await;
    // More than a page of GitHub's list.
    for _ in 0..110 {
        world.comment(pr, "nico", "Nice.").await;
    }
    world.advance(2 * DAY).await;
    world.start_bot().await;
    world.assert_one_ending(pr);

    for delivery in world.github.deliveries() {
        world.github.deliver(&delivery.webhook).await;
    }
    world.restart().await;
    world.advance(MINUTE).await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_delivery_that_timed_out_is_fetched_within_a_minute_and_only_once() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.github.fail_delivery(&world.unsent(pr, "/bench").await);
    world.advance(MINUTE).await;
    world.assert_one_ending(pr);
    world.retry(2).await;
    assert_eq!(world.calls_to("/hook/deliveries/").len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn a_missed_delivery_that_cannot_be_fetched_yet_holds_up_no_other() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.github.fail_delivery(&world.unsent(pr, "/bench help").await);
    let first = world.github.deliveries().pop().unwrap().id;
    world.github.inject(&format!("*/deliveries/{first}"), Fault::Fail(500), 6);
    world.github.fail_delivery(&world.unsent(pr, "/bench").await);
    world.advance(MINUTE).await;
    world.assert_one_ending(pr);
    world.retry(6).await;
    world.reply(pr);
    world.finish().await;
}

#[tokio::test]
async fn an_event_that_always_fails_blocks_nothing_and_is_given_up_with_a_reply() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.github.inject("*/users/nico", Fault::Fail(500), usize::MAX);
    world.comment(pr, "mara", "/bench trust @nico").await;
    world.comment(pr, "will", "/bench").await;
    world.assert_one_ending(pr);

    for _ in 0..120 {
        world.advance(MINUTE / 4).await;
    }
    let tries = world.calls_to("/users/nico").len();
    assert!((5..30).contains(&tries), "{tries} tries in half an hour");
    world.restart().await;
    world.advance(8 * DAY).await;
    has(&world.reply(pr), "again");
    let tries = world.calls_to("/users/nico").len();
    world.restart().await;
    world.advance(DAY).await;
    assert_eq!(world.calls_to("/users/nico").len(), tries);
    world.finish().await;
}

#[tokio::test]
async fn one_repositorys_failures_stall_no_other() {
    let mut world = World::new().await;
    let other = add_repo(&world.github, "acme", "gadget", Edit::default()).await;
    let running = world.held_job().await;
    let queued = world.ask("will", tweak("queued")).await;
    world.github.inject("*acme/widget*", Fault::Fail(500), usize::MAX);
    let unheard = world.ask("will", tweak("unheard")).await;
    let elsewhere = world.open_in(other, NewPr::by("will", slower())).await;
    world.comment(elsewhere, "will", "/bench").await;
    world.release_rig().await;
    world.assert_one_ending(elsewhere);

    world.github.heal();
    world.retry(1).await;
    for pr in [running, queued, unheard] {
        world.assert_one_ending(pr);
    }
    world.finish().await;
}

#[tokio::test]
async fn one_repositorys_calls_that_hang_stall_no_other() {
    let mut world = World::new().await;
    let other = add_repo(&world.github, "acme", "gadget", Edit::default()).await;
    let elsewhere = world.open_in(other, NewPr::by("will", slower())).await;
    world.github.inject("*acme/widget*", Fault::ApplyThenHang, usize::MAX);
    let pr = world.github.open_pr(world.repo, NewPr::by("will", slower())).await;
    let mut webhook = world.unsent(pr.unwrap(), "/bench").await;
    for number in 2..100 {
        webhook.guid = number.to_string();
        webhook.payload["issue"]["number"] = number.into();
        webhook.payload["comment"]["id"] = number.into();
        assert_eq!(world.github.deliver(&webhook).await, 202);
    }
    world.github.comment(elsewhere, "will", "/bench help").await;

    world.watch("it replies", async |world| !world.github.bot_comments(elsewhere).is_empty()).await;
    world.reply(elsewhere);
    assert!(world.calls_to("acme/widget").len() < 50);
    world.stop_bot().await;
}
