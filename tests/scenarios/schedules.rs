//! Runs on a repository's own branches: on pushes, releases, the clock and idle rigs.

use std::time::Duration;

use benchbot::internals::fake_github::Edit;
use benchbot::internals::model::Sha;

use crate::sample::{parse_takes, slower, tweak};
use crate::world::{World, has, lacks};

pub fn on(when: &str) -> String {
    format!("[[schedule]]\nsuite = 'default'\nbranches = ['main', 'release/*']\non = '{when}'\n")
}

impl World {
    /// The base, head and state of each job that has no pull request, oldest first.
    pub async fn own_jobs(&self) -> Vec<(Sha, Sha, String)> {
        let path = format!("/api/v1/jobs?repo={}", self.github.full_name(self.repo));
        let page: serde_json::Value = self.get(&path).await.json().await.unwrap();
        let jobs = page["jobs"].as_array().unwrap().iter().rev().filter(|job| job["pr"].is_null());
        let fields = |job: &serde_json::Value| {
            serde_json::json!([job["base_sha"], job["head_sha"], job["state"]])
        };
        jobs.map(|job| serde_json::from_value(fields(job)).unwrap()).collect()
    }

    pub async fn tip(&self) -> Sha {
        self.github.resolve(self.repo, "main").await.unwrap()
    }

    /// The commits in each of the repository's timelines, as they are stored.
    async fn histories(&mut self) -> Vec<(String, Vec<Sha>)> {
        use benchbot::internals::history::{commits, timelines};
        self.stop_bot().await;
        let store = benchbot::internals::store::Store::open(&self.dir.path().join("data")).unwrap();
        let shas =
            |line| commits(&store, line).unwrap().into_iter().map(|commit| commit.sha).collect();
        let timelines =
            timelines(&store, benchbot::internals::bot::ids::RepoId(self.repo.0)).unwrap();
        let histories = timelines.iter().map(|line| (line.branch.clone(), shas(line))).collect();
        drop(store);
        self.start_bot().await;
        histories
    }
}

fn job(base: &Sha, head: &Sha, state: &str) -> (Sha, Sha, String) {
    (base.clone(), head.clone(), state.to_owned())
}

#[tokio::test]
async fn each_push_is_paired_with_the_last_measured_commit_and_only_that_enters_the_history() {
    let mut world = World::with().config(&on("push")).start().await;
    let start = world.tip().await;
    let first = world.commit_to("main", tweak("a")).await;
    world.github.hold_webhooks();
    world.commit_to("main", tweak("b")).await;
    let third = world.commit_to("main", tweak("c")).await;
    world.github.deliver(&world.github.take_webhooks()[1]).await;
    world.branch("feature").await;
    world.commit_to("feature", tweak("d")).await;
    let pr = world.ask("will", slower()).await;
    assert_eq!(world.states(pr).await, ["succeeded"]);

    assert_eq!(
        world.own_jobs().await,
        [job(&start, &first, "succeeded"), job(&first, &third, "succeeded")]
    );
    assert_eq!(world.checks_on(&third)[0].state(), "success");
    assert_eq!(world.histories().await, [("main".to_owned(), vec![first, third])]);
    world.finish().await;
}

#[tokio::test]
async fn a_pull_request_goes_ahead_of_scheduled_work() {
    let mut world = World::with().config(&on("push")).start().await;
    world.hold_rig();
    world.commit_to("main", tweak("a")).await;
    world.commit_to("main", tweak("b")).await;
    let pr = world.ask("will", slower()).await;
    crate::world::has(&world.status(pr), "Position 1");
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn a_commit_whose_base_is_broken_is_paired_with_one_that_works() {
    let world = World::with().config(&on("push")).start().await;
    let good = world.commit_to("main", tweak("a")).await;
    world.hold_rig();
    world.commit_to("main", tweak("b")).await;
    let broken = world.commit_to("main", Edit::default().rename("src/numbers", "src/lost")).await;
    let mended = world.commit_to("main", Edit::default().rename("src/lost", "src/numbers")).await;
    world.release_rig().await;
    let jobs = world.own_jobs().await;
    let between = &jobs[1].1;
    assert_eq!(jobs[1].0, good);
    let expected = [
        job(between, &broken, "failed"),
        job(&broken, &mended, "failed"),
        job(between, &mended, "succeeded"),
    ];
    assert_eq!(jobs[2..], expected);
    world.finish().await;
}

#[tokio::test]
async fn a_force_push_or_a_deleted_branch_ends_the_jobs_and_history_of_what_it_removed() {
    let mut world = World::with().config(&on("push")).start().await;
    let kept = world.commit_to("main", tweak("a")).await;
    let measured = world.commit_to("main", tweak("b")).await;
    world.hold_rig();
    let running = world.commit_to("main", tweak("c")).await;
    world.branch("release/1").await;
    world.settle().await;
    world.github.delete_branch(world.repo, "release/1").await.unwrap();
    let instead = world.github.commit(world.repo, &kept, &tweak("d")).await.unwrap();
    world.settle().await;
    world.github.set_branch(world.repo, "main", &instead).await.unwrap();
    world.settle().await;
    world.release_rig().await;

    let cancelled = job(&measured, &running, "cancelled");
    assert_eq!(
        world.own_jobs().await[2..],
        [cancelled.clone(), cancelled, job(&kept, &instead, "succeeded")]
    );
    assert_eq!(world.histories().await, [("main".to_owned(), vec![kept, instead])]);
    world.finish().await;
}

#[tokio::test]
async fn ticks_missed_while_the_server_was_down_run_once() {
    const DAY: Duration = Duration::from_hours(24);
    let mut world = World::with().config(&on("0 3 * * *")).start().await;
    world.settle().await;
    assert_eq!(world.own_jobs().await, []);
    world.advance(DAY).await;
    assert_eq!(world.own_jobs().await.len(), 1);

    world.stop_bot().await;
    world.advance(5 * DAY).await;
    world.start_bot().await;
    world.settle().await;
    assert_eq!(world.own_jobs().await.len(), 2);
    world.advance(DAY).await;
    assert_eq!(world.own_jobs().await.len(), 3);
    world.finish().await;
}

#[tokio::test]
async fn a_release_is_compared_with_the_one_before_and_other_tags_start_nothing() {
    let world = World::with().config(&on("release")).start().await;
    let first = world.tip().await;
    world.github.release(world.repo, "v1.0.0", &first).await.unwrap();
    let candidate = world.commit_to("main", tweak("a")).await;
    world.github.tag(world.repo, "v1.1.0-rc.1", &candidate).await.unwrap();
    let second = world.commit_to("main", tweak("b")).await;
    world.github.release(world.repo, "v1.1.0", &second).await.unwrap();
    world.settle().await;
    assert_eq!(
        world.own_jobs().await,
        [job(&first, &first, "succeeded"), job(&first, &second, "succeeded")]
    );
    world.finish().await;
}

#[tokio::test]
async fn releases_whose_tags_sent_no_event_are_measured_at_the_next_push() {
    let world = World::with().config(&on("release")).start().await;
    let first = world.tip().await;
    let second = world.commit_to("main", tweak("a")).await;
    world.github.hold_webhooks();
    for (tag, commit) in
        [("v1.9.0", &first), ("v1.10.0", &second), ("stable", &second), ("latest", &second)]
    {
        world.github.tag(world.repo, tag, commit).await.unwrap();
    }
    world.github.take_webhooks();
    for name in ["b", "c"] {
        world.commit_to("main", tweak(name)).await;
    }
    assert_eq!(
        world.own_jobs().await,
        [job(&first, &first, "succeeded"), job(&first, &second, "succeeded")]
    );
    world.finish().await;
}

#[tokio::test]
async fn idle_work_takes_the_newest_commit_first_and_gives_way_to_a_pull_request() {
    let mut world = World::new().await;
    let older = world.commit_to("main", tweak("a")).await;
    world.hold_rig();
    let newest = world
        .commit_to("main", Edit::file(crate::sample::CONFIG, on("idle") + "days = 30000"))
        .await;
    world.until("idle work runs", async |world| world.own_jobs().await[0].2 == "running").await;

    let pr = world.ask("will", slower()).await;
    world.until_states(pr, &["running"]).await;
    assert_eq!(world.own_jobs().await, [job(&older, &newest, "queued")]);
    world.release_rig().await;

    let jobs = world.own_jobs().await;
    assert_eq!([&jobs[0].1, &jobs[1].1], [&newest, &older]);
    assert!(jobs.iter().all(|job| job.2 == "succeeded"), "{jobs:?}");
    assert!(world.checks_on(&newest).is_empty());
    world.restart().await;
    assert_eq!(world.own_jobs().await, jobs);
    world.finish().await;
}

#[tokio::test]
async fn idle_work_leaves_commits_older_than_its_days_alone() {
    let world = World::new().await;
    let older = world.commit_to("main", tweak("a")).await;
    world.advance(Duration::from_hours(8 * 24)).await;
    let newest = world.commit_to("main", Edit::file(crate::sample::CONFIG, on("idle"))).await;
    assert_eq!(world.own_jobs().await, [job(&older, &newest, "succeeded")]);
    world.finish().await;
}

#[tokio::test]
async fn a_timeline_relative_to_a_tag_of_another_branch_takes_that_commits_value_or_none() {
    let config = "[[schedule]]\nsuite = 'default'\nbranches = ['main', 'release']\non = 'push'";
    let world = World::with().config(config).start().await;
    for name in ["release", "unmeasured"] {
        world.branch(name).await;
        let commit = world.commit_to(name, crate::sample::tweak(name)).await;
        world.github.tag(world.repo, &format!("{name}-1.0.1"), &commit).await.unwrap();
    }
    world.commit_to("main", parse_takes(1500)).await;
    let page = async |tag: &str| {
        let path = format!("/repos/acme/widget/timeline?branch=main&to={tag}");
        world.get(&path).await.text().await.unwrap()
    };
    has(&page("release-1.0.1").await, ": +50.0%, at ");
    has(&page("unmeasured-1.0.1").await, "not drawn: it was not measured there");
    world.finish().await;
}

#[tokio::test]
async fn a_release_in_the_middle_of_a_push_is_at_zero_on_a_chart_that_is_relative_to_it() {
    let world = World::with().config(&on("push")).start().await;
    let before = world.commit_to("main", tweak("a")).await;
    world.github.hold_webhooks();
    for (tag, edit) in [("v2.0.0", tweak("b")), ("v2.1.0", parse_takes(1300))] {
        let commit = world.commit_to("main", edit).await;
        world.github.tag(world.repo, tag, &commit).await.unwrap();
    }
    let after = world.commit_to("main", tweak("c")).await;
    crate::bisection::hear_of_the_last(&world).await;
    for (tag, at, other) in [("v2.0.0", &before, "(+30.0%)"), ("v2.1.0", &after, "(-23.1%)")] {
        let points = async |range: String| {
            let path = format!("/repos/acme/widget/timeline/points?to={tag}&{range}");
            world.get(&path).await.text().await.unwrap()
        };
        let own = points(format!("from={tag}&until={tag}")).await;
        has(&own, format!("data-commit=\"{}\"", at.short()));
        has(&own, "(0%)");
        has(&points(String::new()).await, other);
    }
    world.finish().await;
}

#[tokio::test]
async fn a_failure_stops_counting_once_its_branch_suite_or_schedule_is_gone() {
    use crate::sample::{CONFIG, SUITE, suite};
    let schedule = |name: &str| on("push").replace("default", name);
    let failing = |name| suite(name, &SUITE.replace("sh bench.sh", "false"));
    let world = World::with()
        .config(&[on("push"), schedule("removed"), schedule("dropped")].concat())
        .files(failing("removed").then(failing("dropped")))
        .start()
        .await;
    let page = async |path: &str| {
        world.get(&format!("/repos/acme/widget{path}")).await.text().await.unwrap()
    };
    world.commit_to("main", tweak("a")).await;
    world.branch("release/1").await;
    world.settle().await;
    has(&page("").await, "removed on release/1 failed");
    world.github.delete_branch(world.repo, "release/1").await.unwrap();
    world.settle().await;
    lacks(&page("").await, "on release/1 failed");
    lacks(&page("/badge.svg?branch=release/1").await, "failing");

    world.commit_to("main", suite("removed", "a mistake")).await;
    has(&page("").await, "removed on main failed");
    world.commit_to("main", Edit::default().rename(".benchbot/suites/removed.toml", "old")).await;
    lacks(&page("").await, "removed on main failed");
    has(&page("/badge.svg").await, "failing");
    world.commit_to("main", Edit::file(CONFIG, on("push"))).await;
    lacks(&page("").await, "The newest run of");
    has(&page("/badge.svg").await, "no regressions");
    world.finish().await;
}
