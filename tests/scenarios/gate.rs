//! With `gate = true`, a regression fails the check until an approver accepts it.

use std::fs;

use benchbot::internals::fake_github::{Edit, NewPr, Pr};
use benchbot::internals::model::Sha;

use crate::sample::{SUITE, faster, parse_takes, slower, suite, tweak};
use crate::world::{BAKE, World, has, mentions};

async fn gated(edit: Edit) -> (World, Pr) {
    let mut world = World::with().policy("gate = true").start().await;
    fs::write(world.signal("unlucky"), "").unwrap();
    let pr = world.ask("will", edit).await;
    assert_eq!(gate(&world, pr), "failure");
    (world, pr)
}

/// What branch protection sees: the newest check of that name on the commit.
fn required(world: &World, commit: &Sha) -> String {
    let checks = world.checks_on(commit);
    let check = checks.iter().rfind(|check| check.name == "benchbot / default");
    check.map_or("missing", |check| check.state()).to_owned()
}

fn gate(world: &World, pr: Pr) -> String {
    required(world, &world.github.head(pr))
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
async fn a_regression_fails_the_check_though_the_builds_have_identical_outputs() {
    let same = format!("build = 'echo same > app'\noutputs = ['app']\n{SUITE}");
    let mut world = World::with().policy("gate = true").start().await;
    world.commit_to("main", suite("default", &same)).await;
    let pr = world.ask("will", slower()).await;
    has(&world.result(pr), "identical outputs");
    assert_eq!(gate(&world, pr), "failure");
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

const AUTO: &str = "[policy]\ngate = true\n[[auto]]\nsuite = 'default'\npaths = ['src/**']";

#[tokio::test]
async fn every_pull_request_gets_the_check_skipped_or_saying_what_it_waits_for() {
    let mut world = World::with().config(AUTO).start().await;
    for file in ["README.md", "tools/lint.sh"] {
        let pr = world.open("will", Edit::file(file, "words")).await;
        assert_eq!(gate(&world, pr), "skipped");
    }
    let draft =
        world.open_in(world.repo, NewPr { draft: true, ..NewPr::by("will", tweak("a")) }).await;
    has(&world.check(draft).output.summary, "ready for review");
    world.github.mark_ready(draft, "will").await;
    world.settle().await;
    world.advance(BAKE).await;
    assert_eq!(gate(&world, draft), "success");
    assert!(world.github.bot_comments(draft).is_empty());

    world.commit_to("main", Edit::file(crate::sample::CONFIG, "[policy]\ngate = true")).await;
    let pr = world.open("will", tweak("b")).await;
    assert_eq!(gate(&world, pr), "action_required");
    has(&world.check(pr).output.summary, "/bench default");
    world.finish().await;
}

#[tokio::test]
async fn what_was_not_shown_to_be_fine_needs_an_acceptance_and_is_neutral_without_a_gate() {
    let deleted = || Edit::file("src/numbers", "Render 5000\n");
    for edit in [deleted(), Edit::file("bench.sh", "exit 1")] {
        let (mut world, pr) = gated(edit).await;
        has(&world.result(pr), "/bench accept");
        has(&world.answer_to(pr, "mara", "/bench accept it is meant").await, "accepted");
        assert_eq!(gate(&world, pr), "neutral");
        world.finish().await;
    }
    let mut world = World::new().await;
    let pr = world.ask("will", deleted()).await;
    assert_eq!(gate(&world, pr), "neutral");
    world.finish().await;
}

#[tokio::test]
async fn a_suite_on_several_rigs_reports_under_its_own_name_once_all_are_in() {
    let rigs = suite("default", &format!("{SUITE}\n[matrix]\nrig = ['default', 'other']"));
    let operator =
        "[rigs.other]\nkind = 'local'\n[repos.'acme/widget']\nrigs = ['default', 'other']";
    let mut world =
        World::with().policy("gate = true").files(rigs).operator(operator).start().await;
    world.hold_rig();
    let pr = world.ask("will", slower()).await;
    assert_eq!(gate(&world, pr), "in_progress");
    world.release_rig().await;
    assert_eq!(gate(&world, pr), "failure");
    world.answer_to(pr, "mara", "/bench accept fine").await;
    assert_eq!(gate(&world, pr), "neutral");
    world.finish().await;
}

#[tokio::test]
async fn neither_another_base_nor_a_schedule_earns_the_check_for_main() {
    let config = "[policy]\ngate = true\nfollow_pushes = false\n[[schedule]]\nsuite = 'default'\nbranches = ['staging']\non = 'push'";
    let mut world = World::with().config(config).start().await;
    let main = world.branch("slow").await;
    world.commit_to("slow", slower()).await;
    let to_slow = || NewPr { base: "slow", ..NewPr::by("will", tweak("a")) };
    let pr = world.open_in(world.repo, to_slow()).await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(gate(&world, pr), "success");
    world.github.change_base(pr, "will", "main").await.unwrap();
    world.settle().await;
    assert_eq!(gate(&world, pr), "action_required");

    let (head, twin) = (world.github.head(pr), world.open_in(world.repo, to_slow()).await);
    world.github.force_push(twin, "will", &head).await.unwrap();
    world.comment(twin, "will", "/bench").await;
    assert_eq!(world.states(twin).await, ["succeeded"]);
    assert_eq!(gate(&world, pr), "action_required");

    for tip in [&main, &head] {
        world.github.set_branch(world.repo, "staging", tip).await.unwrap();
        world.settle().await;
    }
    assert_eq!(world.check(pr).name, "benchbot / default (scheduled)");
    assert_eq!(gate(&world, pr), "action_required");
    world.finish().await;
}

async fn enqueue(world: &World, pr: Pr, ahead: Option<&Sha>) -> Sha {
    let group = world.github.enqueue(pr, "mara", ahead).await.unwrap();
    world.settle().await;
    group
}

#[tokio::test]
async fn a_merge_group_takes_its_pull_requests_verdicts_and_acceptances() {
    let (mut world, slow) = gated(slower()).await;
    let (fine, docs) = (
        world.ask("will", tweak("a")).await,
        world.open("will", Edit::file("README.md", "words")).await,
    );
    assert_eq!(required(&world, &enqueue(&world, fine, None).await), "success");
    assert_eq!(required(&world, &enqueue(&world, docs, None).await), "skipped");
    let held = enqueue(&world, slow, None).await;
    assert_eq!(required(&world, &held), "failure");
    assert_eq!(required(&world, &enqueue(&world, fine, Some(&held)).await), "failure");

    world.answer_to(slow, "mara", "/bench accept fine").await;
    assert_eq!(required(&world, &held), "neutral");
    assert_eq!(required(&world, &enqueue(&world, docs, Some(&held)).await), "skipped");
    assert_eq!(world.states(fine).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_measured_merge_group_finds_what_only_two_changes_together_cause() {
    let harness =
        r#"[ -e src/a.c -a -e src/b.c ] && ns=2000 || ns=1000; echo "BenchmarkParse 1 $ns ns/op""#;
    let mut world = World::with()
        .policy("gate = true\nmeasure_merge_groups = true")
        .files(Edit::file("bench.sh", harness))
        .start()
        .await;
    let (first, second) =
        (world.ask("will", tweak("a")).await, world.ask("will", tweak("b")).await);
    let ahead = enqueue(&world, first, None).await;
    assert_eq!((&*required(&world, &ahead), world.results(first).len()), ("success", 1));
    assert_eq!(required(&world, &enqueue(&world, second, Some(&ahead)).await), "failure");
    has(&world.result(second), "Started by the merge queue");
    assert_eq!(gate(&world, second), "success");

    world.answer_to(second, "mara", "/bench accept both are needed").await;
    world.github.merge(first, "mara").await.unwrap();
    world.commit_to("main", tweak("c")).await;
    assert_eq!(required(&world, &enqueue(&world, second, None).await), "neutral");
    world.finish().await;
}

#[tokio::test]
async fn an_older_pull_request_passes_with_what_it_has_once_main_has_gained_a_target() {
    let mut world = World::with().policy("gate = true").start().await;
    let pr = world.open("will", tweak("a")).await;
    let more = format!("{SUITE}[[benchmark]]\nname = 'new'\nrun = 'sh new.sh'\nformat = 'go'");
    world
        .commit_to("main", suite("default", &more).and("new.sh", "echo BenchmarkNew 1 5 ns/op"))
        .await;
    world.comment(pr, "will", "/bench").await;
    has(&world.result(pr), "behind its base branch");
    assert_eq!(gate(&world, pr), "success");
    world.finish().await;
}

#[tokio::test]
async fn a_pull_request_gets_its_own_check_back_when_a_twin_for_another_branch_comes_and_goes() {
    let (mut world, pr) = gated(slower()).await;
    let head = world.github.head(pr);
    world.github.close(pr, "will").await;
    world.github.set_branch(world.repo, "slow", &head).await.unwrap();
    let twin =
        world.open_in(world.repo, NewPr { base: "slow", ..NewPr::by("will", tweak("a")) }).await;
    world.github.force_push(twin, "will", &head).await.unwrap();
    world.settle().await;
    assert_eq!(gate(&world, twin), "skipped");

    world.github.reopen(pr, "will").await;
    world.settle().await;
    assert_eq!(gate(&world, pr), "failure");
    world.github.close(pr, "will").await;
    world.settle().await;
    assert_eq!(gate(&world, twin), "skipped");
    world.finish().await;
}

#[tokio::test]
async fn the_repair_of_a_broken_setup_can_be_accepted_and_pass_the_queue() {
    let broken = [
        suite("default", &format!("rig = 'none'\n{SUITE}")),
        Edit::file(crate::sample::CONFIG, "[policy]\ngate = yes"),
    ];
    for edit in broken {
        let (mut world, _) = gated(slower()).await;
        world.commit_to("main", edit).await;
        let pr = world.open("will", tweak("repair")).await;
        assert_eq!(gate(&world, pr), "failure");
        has(&world.answer_to(pr, "mara", "/bench accept it mends the setup").await, "accepted");
        assert_eq!(gate(&world, pr), "neutral");
        assert_eq!(required(&world, &enqueue(&world, pr, None).await), "neutral");
        world.finish().await;
    }
}

#[tokio::test]
async fn a_kept_base_does_not_fail_the_gate_for_what_has_changed_on_the_rig_since() {
    let reads_system = r#"
        build = 'cat "$SIGNALS/system" >made'
        [[benchmark]]
        name = "micro"
        run = 'echo BenchmarkParse 1 $(cat made) ns/op'
        format = "go"
    "#;
    let files = suite("default", reads_system);
    let mut world = World::with().files(files).policy("gate = true").start().await;
    fs::write(world.signal("system"), "100").unwrap();
    world.ask("will", tweak("first")).await;
    let pr = world.ask("will", tweak("second")).await;
    has(&world.result(pr), "build was reused from the cache");

    fs::write(world.signal("system"), "300").unwrap();
    let pr = world.ask("will", tweak("third")).await;
    assert_eq!(gate(&world, pr), "success");
    assert_eq!(world.run_file(pr).await["rows"][0]["base"]["median"], 300.0);
    world.finish().await;
}
