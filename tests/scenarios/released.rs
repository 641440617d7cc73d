//! Data that a release stored opens whole, and its open work finishes. See fixtures/format-*.

use std::collections::HashSet;
use std::fs;
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use benchbot::internals::bot::ids::RepoId;
use benchbot::internals::fake_github::Pr;
use benchbot::internals::history;
use benchbot::internals::server::migration;
use benchbot::internals::store::Store;
use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::clock::ManualClock;
use crate::github::{Snapshot, TestGitHub};
use crate::program::{benchbot, fails, succeeds};
use crate::sample::tweak;
use crate::world::{BAKE, World, grant_roles, has};

fn fixture(format: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/format-{format}/{name}"))
}

fn unzipped(format: u32, name: &str) -> GzDecoder<File> {
    GzDecoder::new(File::open(fixture(format, name)).unwrap())
}

fn recorded(format: u32, name: &str) -> Value {
    serde_json::from_str(&std::io::read_to_string(unzipped(format, name)).unwrap()).unwrap()
}

/// GitHub and the clock as they were, and a bot that has no data and has not started.
async fn world_then(format: u32) -> World {
    let then: Snapshot = serde_json::from_value(recorded(format, "github.json.gz")).unwrap();
    let clock = Arc::new(ManualClock::at(then.time));
    let github = TestGitHub::start(clock.clone()).await.unwrap();
    let repo = github.restore(then, &fixture(format, "widget.bundle")).await;
    grant_roles(&github, repo);
    World::with().around(github, clock, repo)
}

fn unpack_data(world: &World, format: u32) {
    tar::Archive::new(unzipped(format, "data.tar.gz"))
        .unpack(world.dir.path().join("data"))
        .unwrap();
}

/// A job's `audit` is put into words when it is asked for. These parts of it now read otherwise.
const REWORDED: [(&str, &str); 4] = [
    ("for an earlier push", "for an earlier commit, and repeated after a push"),
    ("by a step in the history", "to confirm a change in the branch's history"),
    ("as the repository's own commits", "because both commits are the repository's own"),
    ("as the code of someone", "because the code is from someone"),
];

/// Answers may gain fields, but those that they had keep their values.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, at: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, value) in fields {
                assert_keeps(&now[key], value, &format!("{at}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(old)) if items.len() == old.len() => {
            items.iter().zip(old).for_each(|(now, then)| assert_keeps(now, then, at));
        }
        (Value::String(now), Value::String(then)) if at.ends_with(".audit") => {
            let reworded =
                REWORDED.iter().fold(then.clone(), |text, (old, new)| text.replace(old, new));
            assert_eq!(*now, reworded, "{at}");
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

async fn assert_history_is_whole(world: &World, format: u32) {
    let data = world.dir.path().join("data");
    let store = Store::open(&data).unwrap();
    migration::finish(&store, &data).await.unwrap();
    let timelines = history::timelines(&store, RepoId(world.repo.0)).unwrap();
    let timelines = timelines.iter().map(|timeline| {
        let commits = history::commits(&store, timeline).unwrap();
        let series = history::series(&store, timeline).unwrap().into_iter().map(|series| {
            let points = history::points(&store, timeline, &series, &commits).unwrap();
            let medians: Vec<_> = points.iter().map(|point| point.map(|it| it.median as f32)).collect();
            let steps: Vec<_> = series.steps.iter().map(|step| &step.at).collect();
            let levels = history::levels(&series, &history::track(&commits, &points));
            let levels: Vec<_> = levels.iter().map(|level| level.value.round()).collect();
            json!({"id": series.id, "benchmark": series.key.benchmark, "steps": steps, "medians": medians, "levels": levels})
        });
        let series: Vec<_> = series.collect();
        let commits: Vec<_> = commits.iter().map(|commit| &commit.sha).collect();
        json!({"branch": timeline.branch, "suite": timeline.suite, "commits": commits, "series": series})
    });
    assert_keeps(&timelines.collect(), &recorded(format, "history.json.gz"), "history");
}

async fn assert_api_answers_as_it_did(world: &World, format: u32) {
    for (path, then) in recorded(format, "api.json.gz").as_object().unwrap() {
        let (status, now) = world.call("ada", &format!("GET {path}"), Value::Null).await;
        assert_eq!(status, 200, "{path}");
        if path.starts_with("/export.csv") {
            let lines: HashSet<_> = now.as_str().unwrap().lines().collect();
            let lost = then.as_str().unwrap().lines().find(|line| !lines.contains(line));
            assert_eq!(lost, None);
        } else if path.starts_with("/jobs?") {
            let listed = now["jobs"].as_array().unwrap().iter().rev();
            for (now, then) in listed.zip(then["jobs"].as_array().unwrap().iter().rev()) {
                for key in ["id", "suite", "pr", "branch", "base_sha", "head_sha", "created_at"] {
                    assert_eq!(now[key], then[key], "{path}");
                }
            }
        } else {
            assert_keeps(&now, then, path);
        }
    }
}

async fn assert_work_of_format_1_finishes(mut world: World) {
    let pr = |number| Pr { repo: world.repo, number };
    let [accepted, gated, custom, newcomers, trusteds, unanswered] = [2, 3, 4, 7, 8, 9].map(pr);
    let slowed = world.github.resolve(world.repo, "old~2").await.unwrap();
    let bisected = format!("found the commit**: {slowed} changed `Parse`");
    assert!(world.results(custom).iter().any(|result| result.contains(&bisected)));
    assert_eq!(world.last_job(custom).await.suite, "matrix");
    has(&world.result(unanswered), "1 improved");
    has(&world.reply(unanswered), "/bench cancel");

    assert_eq!(world.states(gated).await, ["succeeded", "succeeded"]);
    has(&world.result(gated), "Job 12 found a regression");
    world.comment(accepted, "will", "/bench").await;
    has(&world.result(accepted), "accepted by `mara`: `safety first`");
    has(&world.results(accepted)[0], "Earlier result");

    let own = world.own_jobs().await;
    assert_eq!(own.iter().filter(|job| job.1 == own[own.len() - 1].1).count(), 2, "paired again");
    let slowed = world.github.resolve(world.repo, "main~2").await.unwrap();
    let [_, issue] = &world.github.issues(world.repo)[..] else { panic!("not one new issue") };
    has(&issue.title, slowed.short());

    world
        .comment(newcomers, "mara", &format!("/bench approve {}", world.github.head(newcomers)))
        .await;
    world.advance(BAKE).await;
    for pr in [newcomers, trusteds] {
        assert_eq!(world.states(pr).await, ["succeeded"]);
        assert!(world.statuses(pr).is_empty());
    }
    // The job goes on in the check that it had, and the gate then shows its own.
    let checks = world.checks_on(&world.github.head(trusteds));
    let checks = checks.iter().map(|check| (check.external_id.starts_with("gate"), check.state()));
    assert_eq!(checks.collect::<Vec<_>>(), [(false, "success"), (true, "success")]);
    let next = world.ask("nico", tweak("next")).await;
    assert_eq!(world.states(next).await, ["baking"]);
    world.advance(BAKE).await;

    // The matrix's step was bisected before, and is not again.
    let before = world.own_jobs().await.len();
    world.commit_to("stable", tweak("later")).await;
    assert_eq!(world.own_jobs().await.len(), before + 1);
    let page = world.get("/repos/acme/widget/timeline?branch=stable").await.text().await.unwrap();
    has(&page, "<svg");
    assert!(!page.contains("method changed, at"), "the upgrade cut a series");
    world.finish().await;
}

async fn assert_work_of_format_2_finishes(world: World) {
    let pr = |number| Pr { repo: world.repo, number };
    let [accepted, gated, ahead, behind, newcomers] = [4, 5, 6, 7, 8].map(pr);
    for pr in [ahead, behind] {
        assert_eq!(world.states(pr).await, ["succeeded", "succeeded"]);
        let group = world.last_job(pr).await.head_sha;
        assert_eq!(world.checks_on(&group).last().unwrap().state(), "success");
    }
    for (pr, state) in [(accepted, "neutral"), (gated, "failure")] {
        let group = world.github.enqueue(pr, "mara", None).await.unwrap();
        world.settle().await;
        assert_eq!(world.checks_on(&group).last().unwrap().state(), state);
    }
    let approval = format!("/bench approve {}", world.github.head(newcomers));
    world.comment(newcomers, "mara", &approval).await;
    assert_eq!(world.states(newcomers).await, ["succeeded"]);

    // No step is bisected or posted again, and each keeps what was found of it.
    let before = world.own_jobs().await.len();
    for branch in ["main", "native"] {
        world.commit_to(branch, tweak("later")).await;
    }
    assert_eq!(world.own_jobs().await.len(), before + 2);
    assert_eq!(world.github.issues(world.repo).len(), 3);
    let overview = world.get("/repos/acme/widget").await.text().await.unwrap();
    for part in ["+80.0% still stands", "fixed", "found by bisection", "<code>guilty</code>"] {
        has(&overview, part);
    }
    has(&overview, "ingest/nodes=3");
    world.finish().await;
}

async fn assert_opens_whole(mut world: World, format: u32) {
    assert_history_is_whole(&world, format).await;
    world.start_bot().await;
    let overview = world.get("/repos/acme/widget").await.text().await.unwrap();
    has(&overview, "still stands");
    let is_drawn = async |world: &World| {
        let page = world.get("/repos/acme/widget/timeline?suite=inserted+results").await;
        page.text().await.unwrap().contains("(unpaired)")
    };
    world.until("its inserted results are drawn", is_drawn).await;
    assert_api_answers_as_it_did(&world, format).await;
    match format {
        1 => assert_work_of_format_1_finishes(world).await,
        _ => assert_work_of_format_2_finishes(world).await,
    }
}

#[tokio::test]
async fn a_data_folder_of_each_format_opens_whole() {
    for format in [1, 2] {
        let world = world_then(format).await;
        unpack_data(&world, format);
        assert_opens_whole(world, format).await;
    }
}

#[tokio::test]
async fn a_backup_of_each_format_restores_whole() {
    for format in [1, 2] {
        let world = world_then(format).await;
        fs::copy(fixture(format, "backup.tar.gz"), world.dir.path().join("old.tgz")).unwrap();
        succeeds(&mut benchbot(world.dir.path(), "restore old.tgz --config benchbot.toml")).await;
        assert_opens_whole(world, format).await;
    }
}

/// A server that opens the store and then stops, since its port is taken.
fn only_migrate(world: &World, taken: &TcpListener) -> Command {
    let config = fs::read_to_string(world.dir.path().join("benchbot.toml")).unwrap();
    let config = config.replacen("127.0.0.1:0", &taken.local_addr().unwrap().to_string(), 1);
    fs::write(world.dir.path().join("migrate.toml"), config).unwrap();
    benchbot(world.dir.path(), "serve --config migrate.toml")
}

#[tokio::test]
async fn a_migration_that_is_killed_again_and_again_loses_nothing() {
    let (world, taken) = (world_then(1).await, TcpListener::bind("127.0.0.1:0").unwrap());
    unpack_data(&world, 1);
    let store = world.dir.path().join("data/store");
    let written = || fs::metadata(store.join("records/db")).map_or(0, |file| file.len());
    let moments: [&dyn Fn() -> bool; 4] = [
        &|| store.join("records").exists(),
        &|| written() > 0,
        &|| fs::read_to_string(store.join("format")).unwrap().trim() != "1",
        &|| !store.join("archive").exists(),
    ];
    for has_come in moments {
        let mut server = only_migrate(&world, &taken).stderr(Stdio::null()).spawn().unwrap();
        while !has_come() && server.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        _ = server.kill().await;
    }
    assert_opens_whole(world, 1).await;
}

#[tokio::test]
async fn a_damaged_archive_stops_the_migration_and_nothing_is_removed() {
    let (world, taken) = (world_then(1).await, TcpListener::bind("127.0.0.1:0").unwrap());
    unpack_data(&world, 1);
    let archive = world.dir.path().join("data/store/archive");
    let whole = fs::read(&archive).unwrap();
    fs::write(&archive, &whole[..whole.len() / 2]).unwrap();
    has(&fails(&mut only_migrate(&world, &taken)).await, "archive is damaged");
    fs::write(&archive, whole).unwrap();
    assert_opens_whole(world, 1).await;
}

#[tokio::test]
async fn a_migration_to_format_3_can_be_repeated_and_takes_format_1s_titles_from_the_mirror() {
    let mut world = world_then(1).await;
    unpack_data(&world, 1);
    let data = world.dir.path().join("data");
    let mirror = data.join(format!("mirrors/{}.git", world.repo.0));
    let mut clone = Command::new("git");
    succeeds(clone.args(["clone", "--mirror"]).arg(fixture(1, "widget.bundle")).arg(mirror)).await;
    // As if it had been killed just before it wrote the new number.
    drop(Store::open(&data).unwrap());
    fs::write(data.join("store/format"), "2\n").unwrap();
    world.start_bot().await;
    world.commit_to("stable", tweak("later")).await;
    world.stop_bot().await;

    let store = Store::open(&data).unwrap();
    let timelines = history::timelines(&store, RepoId(world.repo.0)).unwrap();
    let stable = timelines.iter().find(|timeline| timeline.branch == "stable").unwrap();
    let commits = history::commits(&store, stable).unwrap();
    assert!(commits.len() > 1 && !commits[0].setups.is_empty());
    for commit in &commits {
        assert!(!commit.about.title.is_empty() && commit.base.is_some(), "{commit:?}");
        assert_eq!(commit.setups, commits[0].setups);
    }
    assert!(history::series(&store, stable).unwrap().iter().any(|series| !series.steps.is_empty()));
}

#[cfg(feature = "ec2")]
#[tokio::test]
async fn the_record_of_an_instance_in_format_1_still_reads() {
    let world = world_then(1).await;
    unpack_data(&world, 1);
    let store = Store::open(&world.dir.path().join("data")).unwrap();
    assert_eq!(store.values(&benchbot::internals::store::tables::LAUNCHES, "").unwrap().len(), 1);
}
