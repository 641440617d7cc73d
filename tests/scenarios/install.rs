//! `demo`, `setup`, `doctor` and completions, through the real binary.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use benchbot::internals::clock::SystemClock;
use tokio::io::{AsyncReadExt, BufReader};

use crate::github::TestGitHub;
use crate::program::{benchbot, fails, outcome, read_until, succeeds, terminate};
use crate::sample::slower;
use crate::world::{World, has, lacks};

/// A folder for the PATH that has every program on it but bubblewrap.
fn path_without_sandbox() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let path = std::env::var_os("PATH").unwrap();
    for program in std::env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten() {
        let link = dir.path().join(program.file_name());
        if program.file_name() != "bwrap" && !link.is_symlink() {
            symlink(program.path(), link).unwrap();
        }
    }
    dir
}

#[tokio::test]
async fn the_demo_plays_a_newcomers_approval_in_the_sandbox_and_leaves_nothing_behind() {
    let dir = tempfile::tempdir().unwrap();
    let printed = succeeds(benchbot(dir.path(), "demo").env("TMPDIR", dir.path())).await;
    for part in ["in the sandbox", "needs to approve", "`distinct`", "benchbot: regressed"] {
        has(&printed, part);
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[tokio::test]
async fn the_kept_demo_measures_a_history_and_cleans_up_when_told_to_stop() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = benchbot(dir.path(), "demo --keep");
    let mut demo = command.env("TMPDIR", dir.path()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut printed) = (BufReader::new(demo.stdout.take().unwrap()), String::new());
    read_until(&mut stdout, &mut printed, "Add a note").await;
    let url = printed.split("Dashboard: ").nth(1).unwrap().lines().next().unwrap();
    let listed = succeeds(
        benchbot(dir.path(), &format!("jobs --repo acme/words --json --server {url}"))
            .env_remove("GH_TOKEN"),
    )
    .await;
    let listed: serde_json::Value = serde_json::from_str(&listed).unwrap();
    let mut jobs = listed["jobs"].as_array().unwrap().iter();
    assert!(jobs.any(|job| job["branch"] == "main" && job["state"] == "succeeded"), "{listed:#}");

    terminate(&mut demo).await;
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[tokio::test]
async fn without_bubblewrap_the_demo_says_so_and_serve_and_doctor_name_the_package() {
    let (mut world, path) = (World::new().await, path_without_sandbox());
    world.stop_bot().await;
    let run = |words| {
        let mut command = benchbot(world.dir.path(), words);
        command.env("PATH", path.path());
        command
    };
    has(&succeeds(&mut run("demo")).await, "without the sandbox");
    has(&fails(&mut run("serve --config benchbot.toml")).await, "`bubblewrap`");
    has(&fails(&mut run("doctor")).await, "`bubblewrap`");
}

#[tokio::test]
async fn setup_registers_the_app_and_writes_private_files_that_doctor_accepts() {
    let github = TestGitHub::start(Arc::new(SystemClock)).await.unwrap();
    let dir = tempfile::tempdir().unwrap();
    let words = format!(
        "setup --org acme --any-account --public-url https://bench.example.org --web-url {}",
        github.web_url()
    );
    let mut setup = benchbot(dir.path(), &words).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(setup.stdout.take().unwrap());
    let mut printed = String::new();
    read_until(&mut stdout, &mut printed, "http://").await;
    let start: url::Url = printed.split_whitespace().last().unwrap().parse().unwrap();

    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    let unasked = start.join("/registered?code=theirs&state=guessed").unwrap();
    assert_eq!(browser.get(unasked).send().await.unwrap().status(), 403);
    let page = browser.get(start).send().await.unwrap().text().await.unwrap();
    let attribute = |name: &str| {
        let value = page.split(&format!("{name}=\"")).nth(1).unwrap().split('"').next();
        value.unwrap().replace("&quot;", "\"").replace("&amp;", "&")
    };
    has(&attribute("value"), "https://bench.example.org/webhook");
    has(&attribute("value"), "\"public\":true");
    let form = serde_urlencoded::to_string([("manifest", attribute("value"))]).unwrap();
    let submit = browser
        .post(attribute("action"))
        .header("content-type", "application/x-www-form-urlencoded");
    has(&submit.body(form).send().await.unwrap().text().await.unwrap(), "is registered");
    stdout.read_to_string(&mut printed).await.unwrap();
    assert!(setup.wait().await.unwrap().success());
    has(&printed, "/installations/new");
    lacks(&printed, github.webhook_secret());

    for name in ["benchbot.toml", "app.pem", "webhook-secret", "client-secret"] {
        let mode = dir.path().join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
    has(&fails(&mut benchbot(dir.path(), "doctor")).await, "FAIL  account acme");
    github.install("acme").await;
    lacks(&succeeds(&mut benchbot(dir.path(), "doctor")).await, "FAIL");
    has(&fails(&mut benchbot(dir.path(), &words)).await, "benchbot.toml exists");
}

#[tokio::test]
async fn doctor_offers_the_line_for_a_toolchain_that_builds_do_not_see() {
    let world = World::new().await;
    let go = tempfile::TempDir::new().unwrap();
    std::fs::create_dir(go.path().join("bin")).unwrap();
    crate::script::install_script(
        &go.path().join("bin/go"),
        &format!("#!/bin/sh\necho {}", go.path().display()),
    );
    let path = format!("{}/bin:/usr/bin:/bin", go.path().display());
    let printed = outcome(benchbot(world.dir.path(), "doctor").env("PATH", path)).await.1;
    has(&printed, "builds do not see your go");
    has(&printed, format!("{:?}]", go.path()));
    world.finish().await;
}

#[tokio::test]
async fn setup_refuses_an_address_that_github_cannot_deliver_to() {
    let dir = tempfile::tempdir().unwrap();
    for (url, why) in
        [("http://localhost:8080", "cannot deliver"), ("bench.example.org", "https://")]
    {
        has(&fails(&mut benchbot(dir.path(), &format!("setup --public-url {url}"))).await, why);
    }
}

#[tokio::test]
async fn doctor_works_beside_the_server_and_gives_each_failure_its_fix() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    let dir = world.dir.path().to_owned();
    has(&outcome(&mut benchbot(&dir, "doctor")).await.1, "ok    deliveries");

    fs::write(dir.join("webhook-secret"), "mistyped").unwrap();
    fs::set_permissions(dir.join("app.pem"), fs::Permissions::from_mode(0o644)).unwrap();
    world.restart().await;
    world.comment(pr, "will", "Hello?").await;
    world.github.withdraw("members");
    world.github.withdraw("pull_request_review");
    world.github.set_suspended("acme", true).await;
    let printed = fails(&mut benchbot(&dir, "doctor")).await;
    for part in [
        "fix: chmod 600",
        "lacks members: read",
        "not sent pull_request_review",
        "fix: unsuspend",
        "to https://bench.example.org/webhook",
        "fix: make `webhook_secret_file`",
        "ok    clock",
        "ok    rig default",
    ] {
        has(&printed, part);
    }

    let config = fs::read_to_string(dir.join("benchbot.toml")).unwrap();
    fs::write(dir.join("benchbot.toml"), config.replace("[\"acme\"]", "['acme', 'second']"))
        .unwrap();
    has(&fails(&mut benchbot(&dir, "doctor")).await, "first make it public");
    fs::write(dir.join("benchbot.toml"), config.replace("app_id = ", "app_id = 1")).unwrap();
    has(&fails(&mut benchbot(&dir, "doctor")).await, "fix: check `app_id`");
    fs::write(dir.join("app.pem"), "not a key").unwrap();
    has(&fails(&mut benchbot(&dir, "doctor --json")).await, "\"fix\": \"generate a private key");
}

#[tokio::test]
async fn github_is_reached_through_the_proxy_that_the_environment_names() {
    let mut world = World::new().await;
    world.stop_bot().await;
    let (dir, proxy) = (world.dir.path(), world.github.web_url());
    let config = fs::read_to_string(dir.join("benchbot.toml")).unwrap();
    let doctor = async |scheme: &str| {
        fs::write(
            dir.join("benchbot.toml"),
            config.replace(&proxy, &format!("{scheme}://github.invalid")),
        )
        .unwrap();
        let mut doctor = benchbot(dir, "doctor");
        fails(doctor.env(format!("{}_PROXY", scheme.to_uppercase()), &proxy)).await
    };
    // The stand-in answers whatever the host, but makes no tunnels.
    has(&doctor("http").await, "ok    account acme");
    has(&doctor("https").await, "tunnel");
    assert!(world.github.calls().iter().any(|call| call.line.starts_with("CONNECT")));
}

#[tokio::test]
async fn an_unknown_certificate_is_named_as_the_trouble_and_stops_setup_before_it_makes_an_app() {
    let mut world = World::new().await;
    world.stop_bot().await;
    let dir = world.dir.path();
    let mut server = tokio::process::Command::new("sh");
    server.current_dir(dir).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).args(["-c",
"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=github -keyout tls.key -out tls.pem && \
         exec openssl s_server -www -key tls.key -cert tls.pem -accept 127.0.0.1:0"]);
    let (mut server, mut printed) = (server.spawn().unwrap(), String::new());
    let mut stdout = BufReader::new(server.stdout.take().unwrap());
    read_until(&mut stdout, &mut printed, "ACCEPT").await;
    let url = format!("https://{}", printed.split_whitespace().last().unwrap());
    let config = fs::read_to_string(dir.join("benchbot.toml")).unwrap();
    fs::write(dir.join("benchbot.toml"), config.replace(&world.github.web_url(), &url)).unwrap();
    let setup = format!("setup --dir new --public-url https://bench.example.org --web-url {url}");
    for words in ["doctor", &setup] {
        let printed = fails(&mut benchbot(dir, words)).await;
        has(&printed, "invalid peer certificate");
        has(&printed, "update-ca-certificates");
        lacks(&printed, "private key");
    }
}

#[tokio::test]
async fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = succeeds(&mut benchbot(Path::new("/"), &format!("completions {shell}"))).await;
        has(&script, "public-url");
    }
}
