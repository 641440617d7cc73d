//! Backups, stores from the future, and what expires.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Output;

use benchbot::internals::git::Git;
use benchbot::internals::store::Store;
use benchbot::internals::store::tables::SEEN;

use super::DAY;
use crate::sample::{SUITE, slower, suite, tweak};
use crate::world::{World, has};

#[track_caller]
fn refusal(output: Output) -> String {
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

async fn succeeds(world: &World, command: &[&str]) {
    let output = world.operate(command).await;
    assert!(output.status.success(), "{output:?}");
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(contents(&path));
        } else if path.is_file() {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

async fn talkative_world() -> World {
    let text = format!("build = 'yes compiling | head -n 2000'\n{SUITE}");
    World::with().files(suite("default", &text)).start().await
}

#[tokio::test]
async fn a_backup_of_a_running_server_brings_back_jobs_samples_logs_and_trust() {
    let mut world = talkative_world().await;
    let finished = world.ask("will", slower()).await;
    world.github.user("nico");
    world.answer_to(finished, "mara", "/bench trust @nico").await;
    let run = world.run_file(finished).await;
    let running = world.held_job().await;
    let unapproved = world.ask("olga", tweak("olga")).await;
    succeeds(&world, &["backup", "copy.tgz"]).await;

    has(&refusal(world.operate(&["restore", "copy.tgz"]).await), "already holds data");
    world.stop_bot().await;
    fs::remove_dir_all(world.data("")).unwrap();
    succeeds(&world, &["restore", "copy.tgz"]).await;
    world.start_bot().await;
    world.release_rig().await;

    assert_eq!(world.run_file(finished).await, run);
    has(&world.get("/api/v1/jobs/1/log").await.text().await.unwrap(), "compiling");
    world.assert_one_ending(running);
    assert_eq!(world.states(unapproved).await, ["awaiting_approval"]);
    let trusted = world.ask("nico", tweak("nico")).await;
    assert_eq!(world.states(trusted).await, ["baking"]);
    // Not the number of a job that was made after the backup, which a comment links to.
    assert!(world.last_job(trusted).await.id > 1000);
    world.advance(DAY).await;
    world.finish().await;
}

#[tokio::test]
async fn other_users_can_read_nothing_even_in_a_data_folder_that_is_open_to_them() {
    let mut world = World::with().private().start().await;
    world.stop_bot().await;
    fs::remove_dir_all(world.data("")).unwrap();
    fs::create_dir(world.data("")).unwrap();
    world.start_bot().await;
    world.ask("will", slower()).await;
    succeeds(&world, &["backup", "copy.tgz"]).await;
    for part in ["store", "runs", "logs", "mirrors", "control.sock", "../copy.tgz"] {
        let mode = world.data(part).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{part}");
    }
    world.finish().await;
}

#[tokio::test]
async fn a_damaged_backup_is_refused_and_leaves_nothing_behind() {
    let mut world = World::new().await;
    let pr = world.ask("will", slower()).await;
    world.stop_bot().await;
    succeeds(&world, &["backup", "copy.tgz"]).await;
    fs::remove_dir_all(world.data("")).unwrap();

    let whole = fs::read(world.dir.path().join("copy.tgz")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 200] ^= 1;
    for damaged in [&whole[..whole.len() / 2], &whole[..whole.len() - 1], &flipped, b"text"] {
        fs::write(world.dir.path().join("bad.tgz"), damaged).unwrap();
        has(&refusal(world.operate(&["restore", "bad.tgz"]).await), "cannot restore");
        assert!(contents(&world.data("")).is_empty());
    }
    succeeds(&world, &["restore", "copy.tgz"]).await;
    world.start_bot().await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_store_from_a_newer_version_is_refused_untouched() {
    let mut world = World::new().await;
    world.ask("nico", slower()).await;
    world.stop_bot().await;
    fs::write(world.data("store/format"), "999\n").unwrap();
    let before = contents(&world.data(""));
    for command in [&["serve"][..], &["backup", "copy.tgz"]] {
        has(&refusal(world.operate(command).await), "newer benchbot");
    }
    assert!(contents(&world.data("")) == before);
}

#[tokio::test]
async fn logs_are_compressed_and_expire_by_the_setting_while_results_stay() {
    let mut world = talkative_world().await;
    let file = world.dir.path().join("benchbot.toml");
    let text = fs::read_to_string(&file).unwrap();
    fs::write(file, format!("log_retention = \"3d\"\n{text}")).unwrap();
    world.restart().await;
    let pr = world.ask("will", slower()).await;
    let run = world.run_file(pr).await;

    world.advance(2 * DAY).await;
    let log = world.get("/api/v1/jobs/1/log").await.text().await.unwrap();
    let stored: usize = contents(&world.data("logs")).values().map(Vec::len).sum();
    assert!(stored > 0 && stored < log.len() / 10, "{stored} for {log}");

    world.advance(2 * DAY).await;
    assert_eq!(world.get("/api/v1/jobs/1/log").await.status(), 404);
    assert!(contents(&world.data("logs")).is_empty());
    assert_eq!(world.run_file(pr).await, run);
    world.finish().await;
}

#[tokio::test]
async fn deliveries_are_forgotten_once_github_can_no_longer_repeat_them() {
    let mut world = World::new().await;
    world.ask("will", slower()).await;
    for (days, remembered) in [(7, true), (8, false)] {
        world.advance(days * DAY).await;
        world.stop_bot().await;
        let seen = Store::open(&world.data("")).unwrap().scan(&SEEN, "").count();
        assert_eq!(seen > 0, remembered);
        world.start_bot().await;
    }
    world.finish().await;
}

#[tokio::test]
async fn a_mirror_drops_old_pull_requests_and_goes_when_it_is_unused() {
    let mut world = World::new().await;
    let pr = world.ask("will", slower()).await;
    let mirror = Git::new(world.data(&format!("mirrors/{}.git", world.repo.0)));
    let refs = async || mirror.run(["for-each-ref", "--format=%(refname)"]).await.unwrap();
    has(&refs().await, "refs/pull/1/head");
    world.advance(2 * DAY).await;
    assert_eq!(refs().await, "refs/heads/main");
    world.github.uninstall("acme").await;
    world.advance(14 * DAY).await;
    assert!(!mirror.dir.exists());

    world.github.install("acme").await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.states(pr).await, ["succeeded", "succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_damaged_mirror_is_fetched_afresh() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    // As after a loss of power.
    let objects = world.data(&format!("mirrors/{}.git/objects", world.repo.0));
    for path in contents(&objects).keys() {
        fs::remove_file(path).unwrap();
        fs::write(path, "").unwrap();
    }
    world.comment(pr, "will", "/bench").await;
    world.retry(2).await;
    world.assert_one_ending(pr);
    world.finish().await;
}

#[tokio::test]
async fn whoever_backs_up_and_restores_the_files_stay_the_servers_own() {
    let mut world = World::new().await;
    world.ask("will", slower()).await;
    world.stop_bot().await;
    let me = nix::unistd::geteuid();
    let owner = if me.is_root() { 65534 } else { me.as_raw() };
    let all = || walkdir::WalkDir::new(world.dir.path()).into_iter().map(Result::unwrap);
    all().for_each(|entry| std::os::unix::fs::chown(entry.path(), Some(owner), None).unwrap());
    let owners = || {
        let data = all().filter(|entry| entry.path().starts_with(world.data("")));
        data.map(|entry| entry.path().metadata().unwrap().uid()).collect::<BTreeSet<_>>()
    };
    succeeds(&world, &["backup", "copy.tgz"]).await;
    assert_eq!(owners(), [owner].into());
    fs::remove_dir_all(world.data("")).unwrap();
    succeeds(&world, &["restore", "copy.tgz"]).await;
    assert_eq!(owners(), [owner].into());
    if me.is_root() {
        has(&refusal(world.operate(&["serve"]).await), "run as that user");
    }
}

#[tokio::test]
async fn what_a_killed_command_left_goes_with_the_next_and_a_living_ones_files_stay() {
    let mut world = World::new().await;
    world.stop_bot().await;
    let dir = world.dir.path().to_owned();
    let leave = |path: &str| {
        fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        fs::write(dir.join(path), "half").unwrap();
        dir.join(path)
    };
    let mut left = vec![leave(".benchbot-draft-a")];
    let in_use = fs::File::open(leave(".benchbot-draft-b")).unwrap();
    in_use.lock().unwrap();
    succeeds(&world, &["backup", "copy.tgz"]).await;
    fs::remove_dir_all(world.data("")).unwrap();
    left.push(leave("data/benchbot-scratch-c/store/format"));
    succeeds(&world, &["restore", "copy.tgz"]).await;
    left.push(leave("data/runs/.benchbot-draft-d"));
    world.start_bot().await;
    left.retain(|path| path.exists());
    assert_eq!((left, dir.join(".benchbot-draft-b").exists()), (vec![], true));
    world.finish().await;
}
