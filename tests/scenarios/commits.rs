//! Which commits a job builds, and what reaches the rig with them.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use benchbot::internals::fake_github::{Edit, NewPr};

use crate::sample::{SUITE, faster, parse_takes, slower, suite, tweak};
use crate::world::{World, add_repo, has, lacks};

fn built_by(command: &str) -> Edit {
    suite("default", &format!("build = '''{command}'''\n{SUITE}"))
}

#[tokio::test]
async fn the_base_is_the_merge_base_and_not_the_branchs_tip() {
    let mut world = World::new().await;
    let fork_point = world.branch("start").await;
    let pr = world.open("will", tweak("a")).await;
    world.commit_to("main", faster()).await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.last_job(pr).await.base_sha, fork_point);
    assert_eq!(world.run_file(pr).await["verdict"], "unchanged");
    world.finish().await;
}

#[tokio::test]
async fn after_a_rebase_the_merge_base_is_the_newer_one() {
    let mut world = World::new().await;
    let pr = world.open("will", tweak("a")).await;
    let tip = world.commit_to("main", faster()).await;
    let rebased = world.github.commit(world.repo, &tip, &tweak("a")).await.unwrap();
    world.github.force_push(pr, "will", &rebased).await.unwrap();
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.last_job(pr).await.base_sha, tip);
    world.finish().await;
}

#[tokio::test]
async fn both_commits_are_fixed_when_the_job_is_made() {
    let mut world = World::new().await;
    let base = world.branch("stable").await;
    world.hold_rig();
    world.ask("mara", tweak("ahead in the queue")).await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench base=stable").await;
    world.commit_to("stable", parse_takes(9000)).await;
    world.release_rig().await;
    let run = world.run_file(pr).await;
    assert_eq!(run["base"]["sha"], base.as_str());
    assert_eq!(run["head"]["sha"], world.github.head(pr).as_str());
    assert_eq!(run["verdict"], "regressed");
    world.finish().await;
}

#[tokio::test]
async fn base_takes_a_branch_a_tag_a_sha_or_the_last_release() {
    let mut world = World::new().await;
    let mut commits = Vec::new();
    for tag in ["v1.9.0", "v1.10.0", "v2.0.0-rc.1"] {
        let commit = world.commit_to("main", tweak(tag)).await;
        world.github.tag(world.repo, tag, &commit).await.unwrap();
        commits.push(commit);
    }
    world.branch("release/2.x").await;
    let release = world.commit_to("release/2.x", tweak("fix")).await;
    let pr = world.open("will", slower()).await;
    for (name, expected) in [
        ("release/2.x", &release),
        ("v1.9.0", &commits[0]),
        (commits[2].short(), &commits[2]),
        ("last-release", &commits[1]),
    ] {
        world.comment(pr, "will", &format!("/bench base={name} rounds=3")).await;
        assert_eq!(world.run_file(pr).await["base"]["sha"], expected.as_str(), "{name}");
    }
    world.finish().await;
}

#[tokio::test]
async fn a_strangers_commit_cannot_be_smuggled_in_as_the_base() {
    let mut world = World::new().await;
    let theirs = world.ask("nico", tweak("payload")).await;
    let commit = world.github.head(theirs);
    let pr = world.open("mara", slower()).await;
    for base in [commit.as_str(), commit.short(), "refs/pull/1/head", "pull/1/head", "FETCH_HEAD"] {
        let reply = world.answer_to(pr, "mara", &format!("/bench base={base}")).await;
        has(&reply, "branches or tags");
    }
    has(&world.answer_to(pr, "mara", "/bench base=last-release").await, "has none");
    assert!(world.jobs(pr).await.is_empty());
    world.finish().await;
}

#[tokio::test]
async fn a_commit_whose_branch_was_deleted_is_no_longer_a_base() {
    let mut world = World::new().await;
    world.branch("experiment").await;
    let commit = world.commit_to("experiment", faster()).await;
    let pr = world.ask("will", slower()).await;
    world.github.delete_branch(world.repo, "experiment").await.unwrap();
    has(&world.answer_to(pr, "will", &format!("/bench base={commit}")).await, "No base");
    world.finish().await;
}

#[tokio::test]
async fn a_branch_of_the_repository_itself_is_measured_like_a_fork() {
    let mut world = World::with().private().start().await;
    let pr = world.open_in(world.repo, NewPr { fork: None, ..NewPr::by("will", faster()) }).await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.run_file(pr).await["verdict"], "improved");
    world.finish().await;
}

fn files_under(dir: &Path) -> Vec<(String, String)> {
    let read = |path: &Path| match path.is_dir() {
        true => files_under(path),
        false => {
            let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
            vec![(path.display().to_string(), text)]
        }
    };
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.flat_map(|entry| read(&entry.path())).collect()
}

#[tokio::test]
async fn no_token_or_secret_reaches_disk_a_command_line_a_log_or_the_rig() {
    let mut world = World::with().private().real_binary().start().await;
    let dir = world.dir.path().display();
    let look_around = format!("env; cat .git/config {dir}/app.pem {dir}/webhook-secret; true");
    world.commit_to("main", built_by(&look_around)).await;
    let pr = world.ask("will", slower()).await;
    world
        .until("the check is complete", async |world| {
            world.results(pr).len() == 1
                && world.github.checks().iter().all(|check| !check.is_open())
        })
        .await;

    let log = world.get(&format!("/api/v1/jobs/{}/log", world.last_job(pr).await.id)).await;
    let log = log.text().await.unwrap();
    has(&log, "SIGNALS=");
    for secret in ["PRIVATE KEY", "from-the-servers-environment", &world.github.webhook_secret()] {
        lacks(&log, secret);
    }
    let mut places = files_under(world.dir.path());
    assert!(places.iter().any(|(name, text)| name.ends_with("git.log") && text.contains("fetch")));
    places.push(("the job's log".into(), log));
    for token in world.github.tokens() {
        let header = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        for (name, text) in &places {
            assert!(!text.contains(&token) && !text.contains(&header), "a token is in {name}");
        }
    }
    world.finish().await;
}

#[tokio::test]
async fn both_sides_build_at_one_path_in_a_checkout_that_has_its_git_folder() {
    let tell = r#"echo "built $(git rev-parse HEAD) in $PWD.""#;
    let mut world = World::with().files(built_by(tell)).start().await;
    let pr = world.ask("will", slower()).await;
    let job = world.last_job(pr).await;
    let log = world.get(&format!("/api/v1/jobs/{}/log", job.id)).await.text().await.unwrap();
    let path_of = |commit| {
        let (_, rest) = log.split_once(&format!("built {commit} in ")).expect(&log);
        rest.lines().next().unwrap()
    };
    assert_eq!(path_of(&job.base_sha), path_of(&job.head_sha));
    world.finish().await;
}

#[tokio::test]
async fn the_server_never_fetches_a_submodule_and_the_job_says_what_is_missing() {
    let mut world = World::new().await;
    let library = add_repo(&world.github, "acme", "library", Edit::default()).await;
    let commit = world.github.resolve(library, "main").await.unwrap();
    let modules = "[submodule \"lib\"]\npath = vendor/lib\nurl = ../library.git\n";
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 9\n", 1);
    let edit = Edit::file(".gitmodules", modules).submodule("vendor/lib", &commit);
    let edit = edit.and(".gitattributes", "*.bin filter=lfs -text\n").and("corpus.bin", pointer);
    let pr = world.ask("will", edit).await;

    // The stand-in is on the host's loopback, which a build cannot reach.
    assert!(!world.github.calls().iter().any(|call| call.line.contains("library")));
    has(&world.result(pr), "submodules");
    has(&world.result(pr), "LFS");
    world.finish().await;
}
