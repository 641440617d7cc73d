//! With `gate = true`, a regression fails the check until an approver accepts it.

use std::fs;

use benchbot::internals::fake_github::{Edit, Pr};

use crate::sample::{faster, parse_takes, slower};
use crate::world::{BAKE, World, has, mentions};

async fn gated(edit: Edit) -> (World, Pr) {
    let mut world = World::with().policy("gate = true").start().await;
    fs::write(world.signal("unlucky"), "").unwrap();
    let pr = world.ask("will", edit).await;
    assert_eq!(gate(&world, pr), "failure");
    (world, pr)
}

/// What branch protection sees: the newest check of that name on the head.
fn gate(world: &World, pr: Pr) -> String {
    let checks = world.checks_on(&world.github.head(pr));
    let check = checks.iter().rfind(|check| check.name == "benchbot / default");
    check.unwrap().state().to_owned()
}

#[tokio::test]
async fn only_an_approver_with_a_reason_accepts_a_regression() {
    let (mut world, pr) = gated(slower()).await;
    has(&world.result(pr), "/bench accept");
    has(&world.answer_to(pr, "will", "/bench accept it is mine").await, "Only an approver");
    has(&world.answer_to(pr, "mara", "/bench accept").await, "REASON");
    assert_eq!(gate(&world, pr), "failure");

    let reply = world.answer_to(pr, "mara", "/bench accept safety first, says @ada").await;
    has(&reply, "safety first");
    assert_eq!(mentions(&reply), [""; 0]);
    assert_eq!(gate(&world, pr), "neutral");
    world.finish().await;
}

#[tokio::test]
async fn an_acceptance_does_not_cover_the_next_push() {
    let (mut world, pr) = gated(slower()).await;
    has(&world.answer_to(pr, "mara", "/bench accept fine").await, "accepted");
    world.push(pr, "will", parse_takes(9000)).await;
    world.advance(BAKE).await;
    assert_eq!(gate(&world, pr), "failure");
    world.finish().await;
}

#[tokio::test]
async fn mending_the_code_opens_the_gate() {
    let (world, pr) = gated(slower()).await;
    world.push(pr, "will", faster()).await;
    world.advance(BAKE).await;
    assert_eq!(gate(&world, pr), "success");
    world.finish().await;
}

#[tokio::test]
async fn narrowing_or_cancelling_does_not_clear_it() {
    let (world, pr) = gated(slower()).await;
    world.comment(pr, "will", "/bench filter=*Render*").await;
    assert_eq!(world.run_file(pr).await["verdict"], "unchanged");
    assert_eq!(gate(&world, pr), "failure");

    world.hold_rig();
    world.comment(pr, "will", "/bench").await;
    world.comment(pr, "will", "cancel").await;
    assert_eq!(gate(&world, pr), "failure");
    world.finish().await;
}

#[tokio::test]
async fn a_lucky_rerun_does_not_clear_it_even_on_an_empty_commit() {
    let moody = r#"[ -e "$SIGNALS/unlucky" ] && ns=1500 || ns=1000
        echo "BenchmarkParse 1 $ns ns/op"; echo "BenchmarkRender 1 5000 ns/op""#;
    let (mut world, pr) = gated(Edit::file("bench.sh", moody)).await;
    fs::remove_file(world.signal("unlucky")).unwrap();
    world.restart().await;
    world.click(pr, "will", "Re-run").await;
    assert_eq!(world.run_file(pr).await["verdict"], "unchanged");
    assert_eq!(gate(&world, pr), "failure");

    world.push(pr, "will", Edit::default()).await;
    world.advance(BAKE).await;
    assert_eq!(gate(&world, pr), "failure");
    world.finish().await;
}
