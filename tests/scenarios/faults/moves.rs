//! Forks, branches, repositories and installations that move or go while a job is open.

use benchbot::internals::fake_github::{Edit, NewPr, Pr};

use super::{DAY, MINUTE};
use crate::sample::{slower, tweak};
use crate::world::{World, add_repo, has};

/// One job on the rig and one behind it.
async fn two_jobs(world: &mut World) -> [Pr; 2] {
    [world.held_job().await, world.ask("will", tweak("next")).await]
}

#[track_caller]
fn assert_cancelled(world: &World, pr: Pr) {
    has(&world.status(pr), "lost access");
    assert_eq!(world.check(pr).state(), "cancelled");
    assert!(world.results(pr).is_empty() && world.github.labels(pr).is_empty());
}

#[tokio::test]
async fn an_approved_commit_is_measured_though_its_fork_is_deleted() {
    let mut world = World::new().await;
    world.held_job().await;
    let pr = world.ask("nico", tweak("fork")).await;
    world.comment(pr, "mara", "/bench approve").await;
    world.github.delete_fork(pr);
    world.release_rig().await;
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_queued_job_whose_base_branch_is_deleted_keeps_its_base() {
    let mut world = World::new().await;
    world.branch("release").await;
    world.held_job().await;
    let new = NewPr { base: "release", ..NewPr::by("will", tweak("fix")) };
    let pr = world.open_in(world.repo, new).await;
    world.comment(pr, "will", "/bench").await;
    world.github.delete_branch(world.repo, "release").await.unwrap();
    world.release_rig().await;
    world.assert_one_ending(pr);

    has(&world.answer_to(pr, "will", "/bench").await, "release");
    world.finish().await;
}

#[tokio::test]
async fn jobs_follow_a_renamed_repository() {
    let mut world = World::with().private().start().await;
    let pulls = two_jobs(&mut world).await;
    world.github.move_repo(world.repo, "acme", "sprocket");
    world.release_rig().await;
    world.retry(1).await;
    for pr in pulls {
        world.assert_one_ending(pr);
        assert_eq!(world.states(pr).await, ["succeeded"]);
    }
    world.finish().await;
}

#[tokio::test]
async fn a_new_repository_that_takes_the_old_name_gets_none_of_its_results() {
    let mut world = World::new().await;
    let pulls = two_jobs(&mut world).await;
    world.github.move_repo(world.repo, "acme", "sprocket");
    let newcomer = add_repo(&world.github, "acme", "widget", Edit::default()).await;
    let namesake = world.open_in(newcomer, NewPr::by("will", tweak("other"))).await;
    world.release_rig().await;
    world.retry(1).await;
    pulls.iter().for_each(|pr| world.assert_one_ending(*pr));
    assert!(world.github.bot_comments(namesake).is_empty());
    world.finish().await;
}

#[tokio::test]
async fn jobs_follow_a_repository_to_another_account_that_the_operator_lists() {
    let mut world = World::new().await;
    let file = world.dir.path().join("benchbot.toml");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(file, text.replace(r#"["acme"]"#, r#"["acme", "labs"]"#)).unwrap();
    world.restart().await;
    world.github.install("labs").await;
    let pulls = two_jobs(&mut world).await;
    world.github.move_repo(world.repo, "labs", "widget");
    world.release_rig().await;
    world.retry(2).await;
    pulls.iter().for_each(|pr| world.assert_one_ending(*pr));
    world.finish().await;
}

#[tokio::test]
async fn a_repository_given_to_a_stranger_gets_no_more_of_the_rig() {
    let mut world = World::new().await;
    world.github.install("strangers").await;
    let [_, queued] = two_jobs(&mut world).await;
    world.github.move_repo(world.repo, "strangers", "widget");
    world.release_rig().await;
    world.retry(14).await;
    assert_eq!(world.metric("queue_depth").await, Some(0.0));
    assert_eq!(world.metric(r#"jobs_finished_total{state="cancelled"}"#).await, Some(1.0));
    assert!(world.results(queued).is_empty());
    world.stop_bot().await;
}

#[tokio::test]
async fn a_suspension_stops_the_jobs_and_their_checks_are_closed_when_it_ends() {
    let mut world = World::new().await;
    let pulls = two_jobs(&mut world).await;
    world.github.set_suspended("acme", true).await;
    let rig_is_free =
        async |world: &World| world.metric(r#"rig_live{rig="default"}"#).await == Some(0.0);
    world.until("the rig is free", rig_is_free).await;
    world.release_rig().await;
    world.advance(10 * DAY).await;
    world.github.set_suspended("acme", false).await;
    world.advance(60 * MINUTE).await;
    pulls.iter().for_each(|pr| assert_cancelled(&world, *pr));

    world.comment(pulls[0], "will", "/bench").await;
    assert_eq!(world.states(pulls[0]).await, ["cancelled", "succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn removing_the_app_stops_the_jobs_and_installing_it_again_closes_their_checks() {
    let mut world = World::new().await;
    let pulls = two_jobs(&mut world).await;
    world.github.uninstall("acme").await;
    world.settle().await;
    world.release_rig().await;
    assert_eq!(world.metric(r#"jobs_finished_total{state="cancelled"}"#).await, Some(2.0));
    world.advance(DAY).await;
    world.github.install("acme").await;
    world.advance(60 * MINUTE).await;
    pulls.iter().for_each(|pr| assert_cancelled(&world, *pr));
    world.finish().await;
}

#[tokio::test]
async fn after_a_fortnight_nothing_more_is_asked_about_a_removed_installation() {
    let mut world = World::new().await;
    world.ask("nico", slower()).await;
    world.github.uninstall("acme").await;
    world.settle().await;
    world.advance(15 * DAY).await;
    let calls = world.calls_to("access_tokens").len();
    world.restart().await;
    world.advance(DAY).await;
    assert_eq!(world.calls_to("access_tokens").len(), calls);
    world.stop_bot().await;
}
