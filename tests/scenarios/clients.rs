//! `submit`, `jobs`, `logs`, `cancel` and `export`, through the real binary.

use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::program::{benchbot, fails, outcome, read_until, succeeds};
use crate::sample::{SUITE, slower, suite, tweak};
use crate::world::{World, has, lacks};

fn client(world: &World, login: &str, words: &str) -> Command {
    let mut command = benchbot(world.dir.path(), words);
    command.env("BENCHBOT_URL", world.url("/")).env("GH_TOKEN", world.github.user_token(login));
    command
}

#[tokio::test]
async fn submit_waits_for_the_table_and_export_has_its_samples() {
    let world = World::with().private().start().await;
    world.commit_to("main", slower()).await;
    let submit = "submit --repo acme/widget --head main --wait --fail-on-regression";
    let (code, printed) = outcome(&mut client(&world, "will", submit)).await;
    assert_eq!(code, 1, "{printed}");
    has(&printed, "+20");
    has(&fails(client(&world, "will", submit).env_remove("GH_TOKEN")).await, "set GH_TOKEN");
    has(&fails(&mut client(&world, "will", &format!("{submit} defualt"))).await, "`default`");

    has(&succeeds(&mut client(&world, "will", "export --repo acme/widget")).await, ",1200,,1");
    has(
        &fails(&mut client(&world, "sam", "export --repo acme/widget")).await,
        "no such repository",
    );
    world.finish().await;
}

#[tokio::test]
async fn jobs_pages_through_the_repository_of_the_checkout_and_cancel_ends_one() {
    let mut world = World::with().policy("max_open_jobs = 200").start().await;
    let names: Vec<_> = (0..51).map(|n| format!("s{n}")).collect();
    let suites = names.iter().fold(tweak("a"), |edit, name| edit.then(suite(name, SUITE)));
    world.commit_to("main", suites).await;
    for login in ["nico", "noor"] {
        let pr = world.open(login, tweak(login)).await;
        world.comment(pr, login, &format!("/bench {}", names.join(" "))).await;
    }
    let git = benchbot::internals::git::Git::new(world.dir.path());
    git.run(["init"]).await.unwrap();
    git.run(["remote", "add", "origin", "git@git.example.org:acme/widget.git"]).await.unwrap();

    has(&succeeds(&mut client(&world, "noor", "cancel 102")).await, "Job 102 is cancelled");
    has(&fails(&mut client(&world, "noor", "cancel 1")).await, "author");
    let listed = succeeds(&mut client(&world, "sam", "jobs --limit 500 --json")).await;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    let ids = listed["jobs"].as_array().unwrap().iter().map(|job| job["id"].as_u64().unwrap());
    assert!(ids.eq((1..=102).rev()));
    let table = succeeds(&mut client(&world, "sam", "jobs --pr 2 --limit 2")).await;
    assert_eq!(table.lines().count(), 3, "{table}");
    has(table.lines().nth(1).unwrap(), "cancelled");
    world.finish().await;
}

#[tokio::test]
async fn logs_follows_a_job_to_its_end_and_keeps_its_escapes_from_the_terminal() {
    let build = r#"build = '''printf '\033]0;title\007\033[31mbegun\n'
        while [ -e "$SIGNALS/hold" ]; do sleep 0.05; done; echo ended'''"#;
    let mut world =
        World::with().files(suite("default", &format!("{build}\n{SUITE}"))).start().await;
    world.hold_rig();
    world.ask("will", slower()).await;
    let mut follow =
        client(&world, "sam", "logs 1 --follow").stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut printed) = (BufReader::new(follow.stdout.take().unwrap()), String::new());
    read_until(&mut stdout, &mut printed, "begun\n").await;
    world.release_rig().await;
    stdout.read_to_string(&mut printed).await.unwrap();
    assert!(follow.wait().await.unwrap().success());
    has(&printed, "\nended\n");
    lacks(&printed, "\x1b");
    assert_eq!(succeeds(&mut client(&world, "sam", "logs 1")).await, printed);
    world.finish().await;
}

#[test]
fn a_token_is_not_sent_in_the_clear() {
    let to = |url: &str| {
        benchbot::internals::cli::remote::client::Client::new(
            url.parse().unwrap(),
            Some("token".into()),
        )
    };
    assert!(to("http://bench.example.org").is_err());
    assert!(to("https://bench.example.org").is_ok());
}
