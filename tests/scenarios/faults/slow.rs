//! Look-ups that are slow or hang, and that they keep nobody else waiting.

use std::time::Duration;

use benchbot::internals::fake_github::{Edit, NewPr, Pr, RepoId};
use benchbot::internals::git::mirror::{Mirrors, Remote};

use super::DAY;
use crate::github::Fault;
use crate::sample::{slower, tweak};
use crate::world::{World, add_repo, has};

const FETCHES: &str = "GET /acme/widget.git/info/refs";
const HEAD_START: Duration = Duration::from_secs(5);
const FETCH: Duration = Duration::from_secs(25);

impl World {
    async fn ask_in(&mut self, repo: RepoId, name: &str) -> Pr {
        let pr = self.open_in(repo, NewPr::by("will", tweak(name))).await;
        self.comment(pr, "will", "/bench").await;
        pr
    }

    /// Lets the job on the rig end, and holds the next one. The slot's offer then waits for a fetch.
    async fn end_held_job(&self) {
        std::fs::remove_file(self.signal("hold")).unwrap();
        let is_waiting =
            async |world: &World| world.calls_to(FETCHES).iter().any(|it| it.status.is_none());
        self.watch("a fetch waits", is_waiting).await;
        self.hold_rig();
    }

    async fn watch_state(&self, pr: Pr, state: &str) {
        self.watch(state, async |world| world.states(pr).await == [state]).await;
    }
}

#[tokio::test]
async fn a_job_whose_fetches_take_25_s_starts_on_an_idle_rig() {
    let mut world = World::new().await;
    world.held_job().await;
    let slow = world.ask_in(world.repo, "slow").await;
    world.github.inject(FETCHES, Fault::Slow(FETCH), usize::MAX);
    world.end_held_job().await;
    world.advance(FETCH).await;
    world.release_rig().await;
    world.assert_one_ending(slow);
    world.finish().await;
}

#[tokio::test]
async fn a_job_whose_fetches_are_slow_is_overtaken_once_and_no_more() {
    let mut world = World::new().await;
    let other = add_repo(&world.github, "acme", "gadget", Edit::default()).await;
    world.hold_rig();
    world.ask_in(other, "first").await;
    let slow = world.ask_in(world.repo, "slow").await;
    let (second, third) = (world.ask_in(other, "second").await, world.ask_in(other, "third").await);
    world.github.inject(FETCHES, Fault::Slow(FETCH), usize::MAX);
    world.end_held_job().await;
    world.clock.advance(HEAD_START);
    world.watch_state(second, "running").await;
    world.advance(FETCH - HEAD_START).await;

    world.end_held_job().await;
    world.advance(FETCH).await;
    world.watch_state(slow, "running").await;
    assert_eq!(world.states(third).await, ["queued"]);
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn the_jobs_of_a_repository_that_hangs_keep_the_rig_idle_for_seconds_in_all() {
    let mut world = World::new().await;
    let other = add_repo(&world.github, "acme", "gadget", Edit::default()).await;
    world.hold_rig();
    world.ask_in(other, "first").await;
    for name in ["a", "b", "c", "d"] {
        world.ask_in(world.repo, name).await;
    }
    let healthy = [world.ask_in(other, "second").await, world.ask_in(other, "third").await];
    world.github.inject(FETCHES, Fault::Slow(DAY), usize::MAX);
    world.end_held_job().await;
    std::fs::remove_file(world.signal("hold")).unwrap();
    world.clock.advance(HEAD_START);
    for pr in healthy {
        world.watch_state(pr, "succeeded").await;
    }
    world.stop_bot().await;
}

#[tokio::test]
async fn a_command_does_not_wait_behind_pushes_to_other_pull_requests() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    for number in 2..14 {
        world.github.inject(&format!("GET */pulls/{number}"), Fault::Slow(DAY), 1);
        world.github.open_pr(world.repo, NewPr::by("will", slower())).await.unwrap();
    }
    world.github.comment(pr, "will", "/bench").await;
    world.watch_state(pr, "succeeded").await;
    assert_eq!(world.calls_to("/pulls/13").len(), 0);
    world.stop_bot().await;
}

#[tokio::test]
async fn those_who_ask_at_once_share_a_fetch_of_only_the_branches_that_they_name() {
    let world = World::new().await;
    for name in ["release/1", "topic"] {
        world.branch(name).await;
    }
    world.settle().await;
    let before = world.calls_to(FETCHES).len();
    let mirrors = Mirrors::new(&world.dir.path().join("ours"));
    let remote = Remote { url: format!("{}/acme/widget.git", world.github.web_url()), token: None };
    let wanted = [["main"], ["release"]];
    let fetches = wanted.iter().cycle().take(30).map(|it| mirrors.fetch_branches(1, &remote, it));
    futures::future::try_join_all(fetches).await.unwrap();
    assert_eq!(world.calls_to(FETCHES).len() - before, 2);
    let branches = mirrors.git(1).branches().await.unwrap();
    assert_eq!(Vec::from_iter(branches.keys()), ["main", "release/1"]);
    world.finish().await;
}

#[tokio::test]
async fn a_result_that_cannot_be_stored_holds_no_slot_and_in_the_end_fails_its_job() {
    let mut world = World::new().await;
    let stuck = world.held_job().await;
    let next = world.ask("will", tweak("next")).await;
    std::fs::create_dir(world.data("runs/1.json.gz")).unwrap();
    world.release_rig().await;
    world.assert_one_ending(next);
    let has_failed = async |world: &World| {
        world.clock.advance(Duration::from_secs(30));
        world.states(stuck).await == ["failed"]
    };
    world.until("it fails", has_failed).await;
    has(&world.result(stuck), "the server's log has the cause");
    world.finish().await;
}
