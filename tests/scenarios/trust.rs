//! Returning contributors: who becomes one, and how their runs bake.

use std::time::Duration;

use benchbot::internals::clock::{Clock, after};
use benchbot::internals::fake_github::{Edit, Pr, Role};

use crate::sample::{CONFIG, slower, tweak};
use crate::world::{BAKE, World, has};

const SECOND: Duration = Duration::from_secs(1);

/// What becomes of a new request from `login`. It is then withdrawn.
async fn next_request(world: &mut World, login: &str) -> String {
    let pr = world.ask(login, tweak("next")).await;
    let state = world.last_job(pr).await.state;
    world.comment(pr, login, "cancel").await;
    state
}

async fn approved_run(world: &mut World, login: &str) -> Pr {
    let pr = world.ask(login, slower()).await;
    world.comment(pr, "mara", "approved").await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    pr
}

#[tokio::test]
async fn the_bake_shows_its_end_and_keeps_it_across_a_restart() {
    let mut world = World::with().policy("allow = ['Rita']").start().await;
    let pr = world.open("rita", slower()).await;
    world.advance(BAKE).await;
    world.comment(pr, "rita", "/bench").await;
    has(&world.status(pr), after(world.clock.now(), BAKE).strftime("%H:%M"));
    assert_eq!(world.check(pr).state(), "queued");

    world.advance(BAKE - SECOND).await;
    world.restart().await;
    assert_eq!(world.states(pr).await, ["baking"]);
    world.advance(SECOND).await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_push_starts_the_bake_again() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    let pr = world.ask("rita", slower()).await;
    world.advance(BAKE / 2).await;
    let pushed = world.push(pr, "rita", tweak("b")).await;
    world.advance(BAKE - SECOND).await;
    assert_eq!(world.states(pr).await, ["superseded", "baking"]);
    world.advance(SECOND).await;
    assert_eq!(world.heads_measured(pr).await, [pushed]);
    world.finish().await;
}

#[tokio::test]
async fn a_push_that_was_never_announced_gets_a_bake_of_its_own() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    let pr = world.ask("rita", slower()).await;
    world.github.hold_webhooks();
    let unseen = world.push(pr, "sam", tweak("payload")).await;
    world.github.take_webhooks();
    for _ in 0..3 {
        world.advance(BAKE).await;
    }
    assert!(!world.heads_measured(pr).await.contains(&unseen));
    world.finish().await;
}

#[tokio::test]
async fn an_approver_can_cut_the_bake_short() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    let pr = world.ask("rita", slower()).await;
    world.comment(pr, "mara", "approved").await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn by_default_a_finished_approved_run_makes_its_author_returning_in_that_repository() {
    let mut world = World::new().await;
    approved_run(&mut world, "nico").await;
    world.restart().await;
    assert_eq!(next_request(&mut world, "nico").await, "baking");

    let other = crate::world::add_repo(&world.github, "acme", "other", Edit::default()).await;
    let pr =
        world.open_in(other, benchbot::internals::fake_github::NewPr::by("nico", slower())).await;
    world.comment(pr, "nico", "/bench").await;
    assert_eq!(world.states(pr).await, ["awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn an_approved_run_that_was_cancelled_earns_no_trust() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.comment(pr, "mara", "approved").await;
    world.comment(pr, "mara", "cancel").await;
    assert_eq!(next_request(&mut world, "nico").await, "awaiting_approval");
    world.finish().await;
}

#[tokio::test]
async fn trust_can_wait_for_a_merge_or_never_come() {
    for (trust, once_merged) in [("after-merge", "baking"), ("never", "awaiting_approval")] {
        let mut world = World::with().policy(&format!("trust = '{trust}'")).start().await;
        let pr = approved_run(&mut world, "nico").await;
        assert_eq!(next_request(&mut world, "nico").await, "awaiting_approval");
        world.github.merge(pr, "mara").await.unwrap();
        assert_eq!(next_request(&mut world, "nico").await, once_merged);
        world.finish().await;
    }
}

#[tokio::test]
async fn approvers_give_and_take_trust_by_command() {
    let mut world = World::new().await;
    let pr = world.open("nico", slower()).await;
    for login in ["nico", "will"] {
        has(&world.answer_to(pr, login, "/bench trust @nico").await, "Only an approver");
    }
    has(&world.answer_to(pr, "mara", "/bench trust @nobody").await, "no user");
    assert_eq!(next_request(&mut world, "nico").await, "awaiting_approval");

    has(&world.answer_to(pr, "mara", "/bench trust @Nico").await, "now trusted");
    let baking = world.ask("nico", tweak("a")).await;
    assert_eq!(world.states(baking).await, ["baking"]);
    has(&world.answer_to(pr, "mara", "/bench untrust @nico").await, "no longer");
    world.advance(BAKE).await;
    assert_eq!(world.states(baking).await, ["awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn trust_follows_the_account_and_not_its_login() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    approved_run(&mut world, "nico").await;
    assert_eq!(next_request(&mut world, "rita").await, "baking");
    world.github.rename_user("nico", "nicolas");
    world.github.rename_user("rita", "margarita");
    assert_eq!(next_request(&mut world, "nicolas").await, "baking");
    for taken_by_a_stranger in ["nico", "rita"] {
        assert_eq!(next_request(&mut world, taken_by_a_stranger).await, "awaiting_approval");
    }
    world.finish().await;
}

#[tokio::test]
async fn rights_are_checked_again_when_a_job_starts() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    world.hold_rig();
    let ahead = world.ask("ada", tweak("a")).await;
    let by_writer = world.ask("will", tweak("b")).await;
    let by_allowed = world.ask("rita", tweak("c")).await;
    let approved = world.ask("nico", tweak("d")).await;
    world.comment(approved, "mara", "approved").await;
    world.advance(BAKE).await;

    world.github.grant(world.repo, "will", Role::Read);
    world.github.grant(world.repo, "mara", Role::Read);
    world.commit_to("main", Edit::default().remove(CONFIG)).await;
    world.release_rig().await;
    assert_eq!(world.states(ahead).await, ["succeeded"]);
    for pr in [by_writer, by_allowed, approved] {
        assert_eq!(world.states(pr).await, ["awaiting_approval"], "{pr:?}");
    }
    world.finish().await;
}
