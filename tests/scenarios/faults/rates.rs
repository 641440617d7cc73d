//! GitHub's rate limits, and what a job costs of them.

use std::time::Duration;

use super::MINUTE;
use crate::github::Fault;
use crate::sample::{slower, tweak};
use crate::world::World;

const SECOND: Duration = Duration::from_secs(1);

/// Nothing is asked about a repository for as long as GitHub said, whatever comes in meanwhile.
async fn is_waited_out(call: &str, limit: fn(Duration) -> Fault, span: Duration) {
    let mut world = World::new().await;
    let first = world.open("will", slower()).await;
    let second = world.open("will", tweak("second")).await;
    world.github.inject(call, limit(span), 1);
    world.comment(first, "will", "/bench").await;
    let calls = world.calls_to(" /repos").len();

    world.comment(second, "will", "/bench").await;
    world.advance(span - SECOND).await;
    assert_eq!(world.calls_to(" /repos").len(), calls);
    world.advance(SECOND).await;
    world.assert_one_ending(first);
    world.assert_one_ending(second);
    world.finish().await;
}

#[tokio::test]
async fn a_spent_quota_is_waited_out_until_its_reset() {
    is_waited_out("GET */pulls/*", Fault::PrimaryLimit, 50 * MINUTE).await;
}

#[tokio::test]
async fn a_secondary_limit_on_a_write_is_waited_out_for_its_retry_after() {
    is_waited_out("POST */comments", Fault::SecondaryLimit, 17 * SECOND).await;
}

#[tokio::test]
async fn a_limit_that_names_no_time_gets_a_minute_and_then_twice_as_long() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.github.inject("POST */comments", Fault::Fail(429), 3);
    world.comment(pr, "will", "/bench help").await;
    for _ in 0..8 * 6 {
        world.advance(10 * SECOND).await;
    }
    let tries = world.calls_to("POST /repos");
    let pauses = tries.windows(2).map(|two| two[1].at.duration_since(two[0].at).as_secs());
    assert_eq!(pauses.collect::<Vec<_>>(), [60, 120, 240]);
    world.reply(pr);
    world.finish().await;
}

#[tokio::test]
async fn an_ordinary_job_costs_at_most_twenty_calls() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    // So that it pays for its tokens too.
    world.restart().await;
    let before = world.github.calls().len();
    world.hold_rig();
    world.comment(pr, "will", "/bench").await;
    world.until_states(pr, &["running"]).await;
    world.release_rig().await;
    let mut calls = world.github.calls().split_off(before);
    // Looking at the job list, as this story does, is not the job's cost.
    calls.retain(|call| call.api && call.line != "GET /repos/acme/widget");
    assert!(calls.len() <= 20, "{calls:#?}");
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_new_token_that_github_does_not_know_yet_loses_no_write_and_is_not_made_again() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.restart().await;
    let before = world.calls_to("access_tokens").len();
    world.github.inject("GET */info/refs", Fault::Fail(404), 2);
    world.github.inject("POST */check-runs", Fault::Fail(403), 1);
    world.comment(pr, "will", "/bench").await;
    for _ in 0..6 {
        world.advance(Duration::from_secs(3)).await;
    }
    assert_eq!(world.check(pr).state(), "neutral");
    assert!(world.calls_to("access_tokens").len() - before <= 3, "one for each scope");
    world.finish().await;
}
