//! An approval covers one commit, and the request as it was shown.

use std::collections::HashMap;
use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use benchbot::internals::fake_github::NewPr;
use benchbot::internals::model::Sha;

use crate::sample::{SUITE, faster, slower, suite, tweak};
use crate::world::{BAKE, SETTLE, World, has, mentions};

#[tokio::test]
async fn a_newcomers_run_waits_until_a_code_owner_says_approved() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    world.advance(Duration::from_hours(24)).await;
    world.restart().await;
    assert_eq!(world.states(pr).await, ["awaiting_approval"]);
    assert_eq!(world.check(pr).state(), "action_required");
    assert_eq!(mentions(&world.status(pr)), ["@mara"]);

    world.comment(pr, "mara", "Approved").await;
    has(&world.result(pr), "Parse");
    let checks = world.checks_on(&world.github.head(pr));
    assert_eq!([checks[0].state(), checks[1].state()], ["action_required", "neutral"]);
    assert!(world.statuses(pr).is_empty());
    world.finish().await;
}

#[tokio::test]
async fn an_approvers_request_starts_a_newcomers_code_but_a_mere_writers_does_not() {
    let mut world = World::new().await;
    let pr = world.open("nico", slower()).await;
    world.advance(SETTLE).await;
    world.comment(pr, "will", "/bench").await;
    world.advance(BAKE).await;
    assert_eq!(world.states(pr).await, ["awaiting_approval"]);
    world.comment(pr, "mara", "/bench").await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_push_just_before_the_approval_is_not_covered_until_its_sha_is_named() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    let read = world.github.head(pr);
    let slipped_in = world.push(pr, "nico", tweak("payload")).await;
    world.advance(Duration::from_secs(29)).await;
    for words in ["approved", "/bench approve", "/bench", &format!("/bench approve {read}")] {
        has(&world.answer_to(pr, "mara", words).await, format!("/bench approve {slipped_in}"));
    }
    assert_eq!(world.heads_measured(pr).await, []);

    world.comment(pr, "mara", &format!("/bench approve {}", slipped_in.short())).await;
    assert_eq!(world.heads_measured(pr).await, [slipped_in]);
    world.finish().await;
}

#[tokio::test]
async fn a_push_whose_webhook_is_late_or_lost_is_not_covered() {
    for arrives in [true, false] {
        let mut world = World::new().await;
        let pr = world.ask("nico", slower()).await;
        world.github.hold_webhooks();
        let unseen = world.push(pr, "nico", tweak("payload")).await;
        let push = world.github.take_webhooks().remove(0);
        world.advance(BAKE).await;
        has(&world.answer_to(pr, "mara", "approved").await, &unseen);
        if arrives {
            world.github.deliver(&push).await;
        }
        world.advance(BAKE).await;
        assert_eq!(world.states(pr).await, ["superseded", "awaiting_approval"]);
        world.finish().await;
    }
}

#[tokio::test]
async fn an_approval_delivered_late_does_not_cover_a_push_made_after_it_was_written() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    world.github.hold_webhooks();
    world.comment(pr, "mara", "approved").await;
    let approval = world.github.take_webhooks().remove(0);
    world.advance(Duration::from_secs(5)).await;
    let later = world.push(pr, "nico", tweak("payload")).await;
    world.advance(BAKE).await;
    world.github.deliver(&approval).await;
    world.settle().await;
    has(&world.reply(pr), &later);
    assert_eq!(world.heads_measured(pr).await, []);
    world.finish().await;
}

#[tokio::test]
async fn a_force_push_back_to_an_earlier_head_starts_the_settle_time_again() {
    let mut world = World::new().await;
    let pr = world.ask("nico", tweak("payload")).await;
    let first = world.github.head(pr);
    world.push(pr, "nico", faster()).await;
    world.advance(BAKE).await;
    world.github.force_push(pr, "nico", &first).await.unwrap();
    has(&world.answer_to(pr, "mara", "approved").await, &first);
    assert_eq!(world.heads_measured(pr).await, []);
    world.finish().await;
}

#[tokio::test]
async fn a_later_push_voids_the_approval_even_if_the_head_comes_back() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    let approved = world.github.head(pr);
    world.comment(pr, "mara", "approved").await;
    world.push(pr, "nico", tweak("payload")).await;
    world.github.force_push(pr, "nico", &approved).await.unwrap();
    world.settle().await;
    world.release_rig().await;
    world.advance(BAKE).await;
    assert_eq!(world.states(pr).await, ["superseded", "superseded", "awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn a_changed_base_branch_voids_the_approval() {
    let mut world = World::new().await;
    world.branch("old").await;
    world.commit_to("main", tweak("newer")).await;
    world.hold_rig();
    let pr = world.ask("nico", slower()).await;
    world.comment(pr, "mara", "approved").await;
    world.github.change_base(pr, "nico", "old").await.unwrap();
    has(&world.answer_to(pr, "mara", "approved").await, "/bench approve");
    world.release_rig().await;
    assert_eq!(world.states(pr).await, ["superseded", "awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn a_request_slipped_in_just_before_the_approval_still_waits() {
    let mut world = World::with().files(suite("costly", SUITE)).start().await;
    let pr = world.ask("nico", slower()).await;
    world.comment(pr, "nico", "/bench costly").await;
    world.hold_rig();
    has(&world.answer_to(pr, "mara", "approved").await, "still waits");
    world.until_states(pr, &["running", "awaiting_approval"]).await;
    world.comment(pr, "nico", "cancel").await;
    world.finish().await;
}

#[tokio::test]
async fn a_review_approves_the_commit_that_was_reviewed_and_only_if_it_says_so() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    let old = world.github.head(pr);
    let new = world.push(pr, "nico", tweak("b")).await;
    world.advance(SETTLE).await;
    for (login, commit, verdict, body) in [
        ("mara", &new, "approved", ""),
        ("mara", &new, "approved", "Nice work"),
        ("mara", &new, "changes_requested", "approved"),
        ("will", &new, "approved", "/bench approve"),
        ("mara", &old, "approved", "approved"),
    ] {
        world.github.review(pr, login, commit, verdict, body).await;
        world.settle().await;
    }
    assert_eq!(world.heads_measured(pr).await, []);
    has(world.replies(pr).last().unwrap(), &new);

    let newest = world.push(pr, "nico", tweak("c")).await;
    world.github.review(pr, "mara", &newest, "approved", "/bench approve").await;
    world.settle().await;
    assert_eq!(world.heads_measured(pr).await, [newest]);
    world.finish().await;
}

#[tokio::test]
async fn a_strangers_push_to_a_trusted_pull_request_needs_approval() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    for author in ["will", "rita"] {
        let pr = world.ask(author, tweak(author)).await;
        let theirs = world.push(pr, "sam", tweak("payload")).await;
        world.advance(BAKE).await;
        let job = world.last_job(pr).await;
        assert_eq!((job.head_sha, job.state.as_str()), (theirs, "awaiting_approval"));
    }
    world.finish().await;
}

#[tokio::test]
async fn a_pull_request_opened_from_a_strangers_fork_is_the_strangers_code() {
    let mut world = World::new().await;
    let pr =
        world.open_in(world.repo, NewPr { fork: Some("sam"), ..NewPr::by("will", slower()) }).await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.states(pr).await, ["awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn a_head_whose_pusher_is_unknown_is_new_code_unless_the_forks_owner_asks() {
    let mut world = World::new().await;
    world.github.grant(world.repo, "wanda", benchbot::internals::fake_github::Role::Write);
    for (asker, state) in [("wanda", "awaiting_approval"), ("will", "succeeded")] {
        let pr = world.open("will", tweak(asker)).await;
        world.github.hold_webhooks();
        world.push(pr, "sam", slower()).await;
        world.github.take_webhooks();
        world.comment(pr, asker, "/bench").await;
        assert_eq!(world.states(pr).await, [state]);
    }
    world.finish().await;
}

#[tokio::test]
async fn a_bot_is_new_unless_it_is_in_allow() {
    let mut world = World::with().policy("allow = ['bump[bot]']").start().await;
    world.github.user("bump[bot]");
    for (bot, state) in [("other[bot]", "awaiting_approval"), ("bump[bot]", "succeeded")] {
        world.github.grant(world.repo, bot, benchbot::internals::fake_github::Role::Write);
        let pr =
            world.open_in(world.repo, NewPr { fork: None, ..NewPr::by(bot, tweak("a")) }).await;
        world.comment(pr, "will", "/bench").await;
        world.advance(BAKE).await;
        assert_eq!(world.states(pr).await, [state]);
    }
    world.finish().await;
}

/// Two commit objects whose SHAs share their first seven digits, which takes only a moment to find.
fn look_alikes(parent: &Sha) -> [String; 2] {
    let empty_tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
    let who = "nico <nico@example.org> 1700000000 +0000";
    let mut seen = HashMap::new();
    let pair = (0..).find_map(|n: u32| {
        let object =
            format!("tree {empty_tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\n{n}\n");
        let stored = format!("commit {}\0{object}", object.len());
        let sha = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, stored.as_bytes()));
        Some([seen.insert(sha[..7].to_owned(), object.clone())?, object])
    });
    pair.unwrap()
}

#[tokio::test]
async fn a_short_sha_that_also_fits_an_earlier_head_approves_nothing() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    for object in look_alikes(&world.github.head(pr)) {
        let commit = world.github.store_commit(pr.repo, &object).await.unwrap();
        world.github.force_push(pr, "nico", &commit).await.unwrap();
        world.settle().await;
        world.advance(SETTLE).await;
    }
    let approval = format!("/bench approve {}", world.github.head(pr).short());
    has(&world.answer_to(pr, "mara", &approval).await, "more than one commit");
    assert_eq!(world.last_job(pr).await.state, "awaiting_approval");
    world.finish().await;
}

#[tokio::test]
async fn a_code_owner_who_reruns_failed_checks_approves_nothing() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    let (head, check) = (world.github.head(pr), world.check(pr));
    world.github.rerequest_suite(pr.repo, "mara", &head).await;
    world.github.rerequest(pr.repo, "mara", &check).await;
    world.comment(pr, "nico", "/bench cancel").await;
    world.github.rerequest_suite(pr.repo, "mara", &head).await;
    world.settle().await;
    assert_eq!(world.states(pr).await, ["cancelled", "awaiting_approval"]);
    world.finish().await;
}

#[tokio::test]
async fn allow_knows_copilot_and_the_call_for_approval_names_the_entries_that_match_nobody() {
    let mut world =
        World::with().policy("allow = ['Copilot', 'renovate', 'ritta', 'rita']").start().await;
    world.github.user("renovate");
    let mut pulls = Vec::new();
    for bot in ["copilot-swe-agent[bot]", "renovate[bot]"] {
        world.github.user(bot);
        pulls.push(world.open(bot, slower()).await);
        world.comment(pulls[pulls.len() - 1], "will", "/bench").await;
    }
    world.advance(BAKE).await;
    assert_eq!(world.states(pulls[0]).await, ["succeeded"]);
    has(&world.status(pulls[1]), "Check `renovate`, `ritta` in the `allow` list");
    world.finish().await;
}
