//! Stopping the server, and waiting.

use super::DAY;
use crate::sample::{slower, tweak};
use crate::world::{World, lacks};

#[tokio::test]
async fn sigterm_clears_the_rig_and_the_jobs_carry_on_after_any_number_of_restarts() {
    let mut world = World::with().real_binary().start().await;
    let running = world.held_job().await;
    let queued = world.ask("will", tweak("queued")).await;
    // More than the three tries that a failing rig gets.
    for _ in 0..4 {
        world.stop_bot().await;
        lacks(&world.server_log(), "ERROR");
        assert_eq!(world.data("work").read_dir().unwrap().count(), 0);
        world.start_bot().await;
        world.until_states(running, &["running"]).await;
    }
    world.release_rig().await;
    world.until_ended(&[running, queued]).await;
    world.finish().await;
}

#[tokio::test]
async fn kill_9_is_not_counted_against_the_job_on_the_rig() {
    let mut world = World::with().real_binary().start().await;
    let pr = world.held_job().await;
    for _ in 0..4 {
        world.kill_bot().await;
        world.start_bot().await;
        world.until_states(pr, &["running"]).await;
    }
    world.release_rig().await;
    world.until_ended(&[pr]).await;
    world.finish().await;
}

#[tokio::test]
async fn a_job_may_wait_for_weeks_through_restarts_and_upkeep() {
    let mut world = World::with().private().start().await;
    let running = world.held_job().await;
    let queued = world.ask("will", tweak("queued")).await;
    let unapproved = world.ask("nico", slower()).await;
    for _ in 0..3 {
        world.advance(7 * DAY).await;
        world.restart().await;
    }
    assert_eq!(world.states(queued).await, ["queued"]);
    world.comment(unapproved, "mara", "/bench approve").await;
    world.release_rig().await;
    for pr in [running, queued, unapproved] {
        world.assert_one_ending(pr);
    }
    world.finish().await;
}
