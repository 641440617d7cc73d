//! Who is an approver, and whom the call for approval mentions.

use std::time::Duration;

use benchbot::internals::fake_github::{Edit, NewPr, Pr, Role};

use crate::github::Fault;
use crate::sample::{CODEOWNERS, CONFIG, SUITE, slower, suite, tweak};
use crate::world::{World, has, lacks, mentions};

/// Each of `refused` is told who can approve, and then `approver` does.
async fn only_the_last_approves(mut world: World, pr: Pr, refused: &[&str], approver: &str) {
    for login in refused {
        has(&world.answer_to(pr, login, "/bench approve").await, "code owner");
        assert_eq!(world.states(pr).await, ["awaiting_approval"], "{login}");
    }
    world.comment(pr, approver, "/bench approve").await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn an_approver_needs_both_a_line_in_any_letter_case_and_write_access() {
    let mut world = World::with().codeowners("\u{feff}/docs/ @MARA @tina @sam\r\n").start().await;
    let pr = world.ask("nico", slower()).await;
    only_the_last_approves(world, pr, &["nico", "sam", "tina", "will"], "mara").await;
}

#[tokio::test]
async fn an_admin_approves_without_being_named() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    only_the_last_approves(world, pr, &[], "ada").await;
}

#[tokio::test]
async fn write_access_is_enough_where_there_is_no_codeowners_file() {
    let mut world = World::with().files(Edit::default().remove(CODEOWNERS)).start().await;
    let pr = world.ask("nico", slower()).await;
    only_the_last_approves(world, pr, &["tina"], "will").await;
}

#[tokio::test]
async fn write_access_is_enough_where_no_owner_can_be_resolved() {
    let nobody = "* @long-gone @acme/disbanded someone@example.org\n*.c not-an-owner @mara\n";
    let mut world = World::with().codeowners(nobody).start().await;
    let pr = world.ask("nico", slower()).await;
    only_the_last_approves(world, pr, &["sam"], "will").await;
}

#[tokio::test]
async fn a_team_approves_through_its_active_members_only() {
    let mut world = World::with().codeowners("* @Acme/Perf\n").start().await;
    world.github.team(world.repo, "perf", Role::Write, &["petra"], &["will"]);
    let pr = world.ask("nico", slower()).await;
    assert_eq!(mentions(&world.status(pr)), ["@acme/perf"]);
    only_the_last_approves(world, pr, &["will", "mara"], "petra").await;
}

#[tokio::test]
async fn a_teams_member_still_needs_write_access() {
    let mut world = World::with().codeowners("* @acme/fans @mara\n").start().await;
    world.github.team(world.repo, "fans", Role::Read, &["sam"], &[]);
    let pr = world.ask("nico", slower()).await;
    only_the_last_approves(world, pr, &["sam"], "mara").await;
}

#[tokio::test]
async fn only_the_first_of_the_three_locations_is_read() {
    let others = Edit::file("CODEOWNERS", "* @will\n").and("docs/CODEOWNERS", "* @ada\n");
    let mut world = World::with().files(others).start().await;
    for (owner, file) in
        [("@mara", CODEOWNERS), ("@will", "CODEOWNERS"), ("@ada", "docs/CODEOWNERS")]
    {
        let pr = world.ask("nico", slower()).await;
        assert_eq!(mentions(&world.status(pr)), [owner]);
        world.commit_to("main", Edit::default().remove(file)).await;
    }
    world.finish().await;
}

#[tokio::test]
async fn a_pull_request_cannot_rewrite_the_rules_that_it_is_judged_by() {
    let mut world = World::new().await;
    let lax = Edit::file(CONFIG, "[policy]\nallow = ['nico']\nbake_time = '0s'\n");
    let pr = world.ask("nico", lax.and(CODEOWNERS, "* @nico @will\n")).await;
    only_the_last_approves(world, pr, &["nico", "will"], "mara").await;
}

#[tokio::test]
async fn owners_come_from_the_base_branch_and_the_config_from_the_default_branch() {
    let mut world = World::new().await;
    world.branch("old").await;
    let lax = Edit::file(CONFIG, "[policy]\nallow = ['nico']\nbake_time = '0s'\n");
    world.commit_to("old", lax.and(CODEOWNERS, "* @will\n")).await;
    let pr = world.open_in(world.repo, NewPr { base: "old", ..NewPr::by("nico", slower()) }).await;
    world.comment(pr, "nico", "/bench").await;
    world.advance(crate::world::SETTLE).await;
    only_the_last_approves(world, pr, &["mara"], "will").await;
}

#[tokio::test]
async fn the_call_mentions_the_owners_of_changed_and_renamed_files_and_no_other_approver() {
    let owners = "* @ada\n/a/ @mara\n/a/generated/\n/z/ @will\n/old/ @olga\n/idle/ @ivy\n";
    let files = Edit::file("old/table", "a table\nof some length\n");
    let mut world = World::with().codeowners(owners).files(files).start().await;
    for login in ["olga", "ivy"] {
        world.github.grant(world.repo, login, Role::Write);
    }
    let many = (0..320).fold(Edit::default(), |edit, n| edit.and(&format!("a/generated/{n}"), "x"));
    let pr = world.ask("nico", many.rename("old/table", "a/table").and("z/last", "y")).await;
    let call = world.status(pr);
    assert_eq!(mentions(&call), ["@mara", "@olga", "@will"]);
    has(&call, world.github.head(pr));
    lacks(&call, "build scripts");
    world.finish().await;
}

#[tokio::test]
async fn the_call_points_out_build_scripts_and_benchbots_own_files() {
    let mut world = World::new().await;
    let edit =
        suite("new", SUITE).and("core/build.rs", "").and("Makefile", "").and("@ada/Makefile", "");
    let pr = world.ask("nico", edit.then(tweak("plain"))).await;
    let call = world.status(pr);
    for path in [".benchbot/suites/new.toml", "core/build.rs", "`Makefile`"] {
        has(&call, path);
    }
    lacks(&call, "plain.c");
    assert_eq!(mentions(&call), ["@mara"]);
    world.finish().await;
}

#[tokio::test]
async fn while_github_cannot_say_who_someone_is_nothing_runs_and_nobody_is_refused() {
    for lookup in ["GET */permission", "GET */memberships/*"] {
        let mut world = World::with().codeowners("* @acme/perf\n").start().await;
        world.github.team(world.repo, "perf", Role::Write, &["petra"], &[]);
        let pr = world.ask("nico", slower()).await;
        world.github.inject(lookup, Fault::Fail(500), usize::MAX);
        world.comment(pr, "petra", "approved").await;
        for _ in 0..30 {
            world.advance(Duration::from_mins(10)).await;
        }
        assert_eq!(world.states(pr).await, ["awaiting_approval"]);
        world.github.heal();
        world.advance(Duration::from_hours(1)).await;
        assert_eq!(world.states(pr).await, ["succeeded"], "{lookup}");
        world.finish().await;
    }
}
