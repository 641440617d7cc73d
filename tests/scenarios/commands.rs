//! What comments ask for, and what they do not.

use benchbot::internals::fake_github::{BOT, Edit};

use crate::sample::{CONFIG, SUITE, slower, suite, tweak};
use crate::world::{World, has, lacks, mentions};

async fn two_suites() -> World {
    World::with().files(suite("parser", SUITE)).start().await
}

#[tokio::test]
async fn named_suites_run_in_place_of_the_default_whatever_the_case_and_spacing() {
    let mut world = two_suites().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "Let's see.\r\n\r\n  /BENCH   Parser \r\n").await;
    world.comment(pr, "will", "/bench").await;
    let suites: Vec<_> = world.jobs(pr).await.into_iter().map(|job| job.suite).collect();
    assert_eq!(suites, ["parser", "default"]);
    assert_eq!(world.results(pr).len(), 2);
    world.finish().await;
}

#[tokio::test]
async fn the_only_suite_is_the_default_whatever_its_name() {
    let renamed = suite("speed", SUITE).remove(".benchbot/suites/default.toml");
    let mut world = World::with().files(renamed).start().await;
    let pr = world.ask("will", slower()).await;
    assert_eq!(world.check(pr).name, "benchbot / speed");
    world.finish().await;
}

#[tokio::test]
async fn filter_and_rounds_narrow_the_run_and_give_its_check_another_name() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench filter=*Render* rounds=5").await;
    let run = world.run_file(pr).await;
    let [row] = &run["rows"].as_array().unwrap()[..] else { panic!("{run:#}") };
    has(row["benchmark"].as_str().unwrap(), "Render");
    assert_eq!(row["rounds"], 5);
    assert_eq!(world.check(pr).name, "benchbot / default (custom)");
    world.finish().await;
}

#[tokio::test]
async fn quotes_code_edits_and_the_bots_own_words_start_nothing() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    for body in ["> /bench", "```\n/bench\n```", "<!--\n/bench\n-->", "/benchmark", "try /bench"] {
        world.comment(pr, "will", body).await;
    }
    let old = world.comment(pr, "will", "Looks fine").await;
    world.github.edit_comment(pr, old, "will", "/bench").await;
    world.github.delete_comment(pr, old, "will").await;
    world.comment(pr, BOT, "/bench").await;
    assert!(world.jobs(pr).await.is_empty());
    assert_eq!(world.github.bot_comments(pr).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn a_mistake_gets_the_right_form_or_the_nearest_name() {
    let mut world = two_suites().await;
    let pr = world.open("will", slower()).await;
    for (mistake, help) in [
        ("/bench prser", "Did you mean `/bench parser`?"),
        ("/bench cancle", "Did you mean `/bench cancel`?"),
        ("/bench rounds=lots", "[rounds=N]"),
        ("/bench @mara", "`default`, `parser`"),
    ] {
        let reply = world.answer_to(pr, "will", mistake).await;
        has(&reply, help);
        assert_eq!(mentions(&reply), [""; 0]);
    }
    assert!(world.jobs(pr).await.is_empty());
    world.finish().await;
}

#[tokio::test]
async fn help_lists_every_command() {
    let mut world = World::new().await;
    let pr = world.open("nico", slower()).await;
    let help = world.answer_to(pr, "nico", "/bench help").await;
    for verb in benchbot::internals::config::VERBS {
        has(&help, format!("/bench {verb}"));
    }
    assert!(world.jobs(pr).await.is_empty());
    world.finish().await;
}

#[tokio::test]
async fn status_tells_who_asked_who_approved_which_commit_and_under_which_rule() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    has(&world.answer_to(pr, "sam", "/bench status").await, "awaiting approval");
    world.comment(pr, "mara", "approved").await;
    let approved = world.github.head(pr);
    world.comment(pr, "nico", "/bench").await;
    world.advance(crate::world::BAKE).await;
    world.restart().await;

    let status = world.answer_to(pr, "nico", "/bench status").await;
    has(&status, format!("Asked by `nico`; approved by `mara` for `{approved}`"));
    has(&status, "returning contributor");
    world.finish().await;
}

#[tokio::test]
async fn asking_twice_makes_one_job() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("will", slower()).await;
    has(&world.answer_to(pr, "will", "/bench").await, "already");
    world.release_rig().await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn cancelling_one_suite_frees_the_rig_for_the_other() {
    let mut world = two_suites().await;
    world.hold_rig();
    let pr = world.ask("will", slower()).await;
    world.comment(pr, "will", "/bench parser").await;
    world.until_states(pr, &["running", "queued"]).await;
    world.comment(pr, "will", "/bench cancel default").await;
    world.until_states(pr, &["cancelled", "running"]).await;
    world.release_rig().await;
    let checks = world.checks_on(&world.github.head(pr));
    assert_eq!([checks[0].state(), checks[1].state()], ["cancelled", "neutral"]);
    assert_eq!(world.results(pr).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn the_author_the_requester_and_approvers_may_cancel_and_nobody_else() {
    let mut world = World::with().policy("allow = ['rita']").start().await;
    for login in ["nico", "rita", "mara"] {
        let pr = world.open("nico", tweak(login)).await;
        world.comment(pr, "rita", "/bench").await;
        for outsider in ["sam", "will"] {
            has(&world.answer_to(pr, outsider, "/bench cancel").await, "author");
        }
        assert_eq!(world.states(pr).await, ["awaiting_approval"]);
        world.comment(pr, login, "Cancel").await;
        assert_eq!(world.states(pr).await, ["cancelled"]);
        assert_eq!(world.check(pr).state(), "cancelled");
    }
    world.finish().await;
}

#[tokio::test]
async fn bare_words_with_no_job_open_get_no_reply() {
    let mut world = World::new().await;
    let pr = world.open("nico", slower()).await;
    for (login, word) in [("mara", "approved"), ("sam", "Approved"), ("nico", "cancel")] {
        world.comment(pr, login, word).await;
    }
    assert!(world.github.bot_comments(pr).is_empty());
    has(&world.answer_to(pr, "nico", "/bench cancel").await, "nothing to cancel");
    world.finish().await;
}

#[tokio::test]
async fn a_bystander_is_told_who_may_ask() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    for login in ["sam", "tina"] {
        has(&world.answer_to(pr, login, "/bench").await, "write access");
    }
    assert!(world.jobs(pr).await.is_empty());
    world.finish().await;
}

#[tokio::test]
async fn a_broken_config_is_reported_and_nothing_runs_on_defaults() {
    let mut world = World::with().policy("gaet = true").start().await;
    let pr = world.open("mara", slower()).await;
    let reply = world.answer_to(pr, "mara", "/bench").await;
    has(&reply, ".benchbot/config.toml:2");
    has(&reply, "gate");
    assert!(world.jobs(pr).await.is_empty());

    world.commit_to("main", Edit::file(CONFIG, "\u{feff}[policy]\r\ngate = true\r\n")).await;
    world.comment(pr, "mara", "/bench").await;
    assert_eq!(world.check(pr).state(), "failure");
    lacks(&world.result(pr), "gaet");
    world.finish().await;
}

#[tokio::test]
async fn a_pull_request_that_changes_the_setup_gets_its_mistakes_annotated() {
    let mut world = World::new().await;
    world.open("nico", slower()).await;
    let pr = world.open("nico", suite("new", &format!("\nbiuld = 'make'\n{SUITE}"))).await;
    let [check] = &world.github.checks()[..] else { panic!("expected one check") };
    let note = &check.output.annotations[0];
    assert_eq!((check.state(), note["start_line"].as_u64()), ("failure", Some(2)));
    assert_eq!(note["path"], ".benchbot/suites/new.toml");

    world.push(pr, "nico", suite("new", SUITE)).await;
    assert_eq!(world.github.checks()[1].state(), "success");
    world.finish().await;
}

#[tokio::test]
async fn a_comment_gets_a_reaction_while_the_first_clone_takes_its_time() {
    let mut world = World::new().await;
    world.github.hold_webhooks();
    let pr = world.open("will", slower()).await;
    world.github.take_webhooks();
    world.stop_bot().await;
    _ = std::fs::remove_dir_all(world.dir.path().join("data/mirrors"));
    world.start_bot().await;
    world.github.inject("GET */info/refs", crate::github::Fault::ApplyThenHang, 1);
    let comment = world.github.comment(pr, "will", "/bench").await;
    world.until("it reacts", async |world| world.github.reactions(pr, comment) == ["eyes"]).await;
    world.restart().await;
    has(&world.result(pr), "1 regressed");
    world.finish().await;
}
