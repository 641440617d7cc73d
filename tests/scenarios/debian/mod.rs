//! A real Debian 13, as an EC2 instance and as the server's machine. `tests/boot-debian` runs these.

mod machine;

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use benchbot::internals::clock::SystemClock;
use benchbot::internals::fake_github::NewPr;

use self::machine::{Machine, free_port, until};
use crate::cloud::Cloud;
use crate::github::TestGitHub;
use crate::sample::{SUITE, slower, suite};
use crate::world::{World, add_repo, has, lacks};

/// No file has this name, so only the machine's own resolver can give it.
const BUILD: &str = "build = 'getent ahosts probe.localhost && test $(id -u) = 1000'";

#[tokio::test]
#[ignore = "boots a machine"]
async fn an_instance_boots_from_the_user_data_runs_a_job_and_shuts_itself_down() {
    let (cloud, mut machine) = (Cloud::start().await, Machine::new().await);
    cloud.records().console = Some(machine.path("console"));
    let rig = cloud.rig();
    let operator = format!(
        "[rigs.cloud]\n{}ssh_port = {}\nagent = {:?}\nsetup = {:?}\n[repos.'acme/widget']\nrigs = ['cloud']",
        &rig[..rig.find("ssh_port").unwrap()],
        machine.ssh_port,
        machine.path("benchbot"),
        machine.login_script,
    );
    let files = suite("default", &format!("rig = 'cloud'\n{BUILD}\n{SUITE}"));
    let mut world = World::with().operator(&operator).files(files).real_binary().start().await;
    let pr = world.ask("will", slower()).await;
    until("the bot launches an instance", async || !cloud.calls("RunInstances").is_empty()).await;
    let user_data = BASE64_STANDARD.decode(&cloud.calls("RunInstances")[0]["UserData"]).unwrap();
    machine.boot(&user_data, machine.ssh_port).await;
    let has_ended = async || !world.results(pr).is_empty() || cloud.calls("RunInstances").len() > 1;
    until("the job ends", has_ended).await;
    eprintln!("{}", std::fs::read_to_string(world.dir.path().join("serve.log")).unwrap());
    has(&world.result(pr), "+20");
    assert_eq!(world.run_file(pr).await["rig"]["sandboxed"], true);

    has(&machine.run("findmnt -no FSTYPE,PROPAGATION /tmp").await, "shared");
    assert_eq!(machine.run("findmnt -Rn /tmp | wc -l").await, "1\n");
    lacks(&machine.run("systemctl list-timers --no-pager").await, "apt-daily");
    machine.run("date -s '+59 minutes'").await;
    until("the timer shuts it down", async || machine.is_off()).await;
    world.stop_bot().await;
}

#[tokio::test]
#[ignore = "boots a machine"]
async fn the_unit_runs_a_job_as_installed_and_loses_no_delivery_to_a_power_cut() {
    let (github, mut machine) =
        (TestGitHub::start(Arc::new(SystemClock)).await.unwrap(), Machine::new().await);
    github.install("acme").await;
    let repo =
        add_repo(&github, "acme", "widget", suite("default", &format!("{BUILD}\n{SUITE}"))).await;
    let user_data = format!("#!/bin/sh\n{}", machine.login_script);
    machine.boot(user_data.as_bytes(), 22).await;
    machine.until_it_runs("true").await;
    install(&machine, &github).await;

    let port = free_port();
    github.send_webhooks_to(&format!("http://127.0.0.1:{port}/webhook"));
    let tunnel =
        |machine: &Machine, options: &str| machine.ssh(&format!("-N {options}")).spawn().unwrap();
    let address = github.web_url().replace("http://", "");
    let (to_github, healthy) =
        (format!("-R {address}:{address}"), "curl -f 127.0.0.1:8080/healthz");
    let _webhooks = tunnel(&machine, &format!("-L 127.0.0.1:{port}:127.0.0.1:8080"));
    let api = tunnel(&machine, &to_github);
    machine.until_it_runs(&format!("{healthy} && curl {address}")).await;
    let doctor = "sudo -u benchbot benchbot doctor --config /var/lib/benchbot/benchbot.toml";
    lacks(&machine.run(doctor).await, "FAIL");
    let pr = github.open_pr(repo, NewPr::by("will", slower())).await.unwrap();
    github.comment(pr, "will", "/bench").await;
    until("the job ends", async || github.checks().iter().any(|check| !check.is_open())).await;
    has(&github.checks()[0].output.summary, "+20");

    // With GitHub out of reach, nothing but the store has these when the power goes.
    drop(api);
    for _ in 0..50 {
        github.comment(pr, "will", "/bench status").await;
    }
    machine.cut_power().await;
    let deliveries = github.deliveries();
    assert!(deliveries[deliveries.len() - 50..].iter().all(|delivery| delivery.status == 202));
    let replies =
        || github.bot_comments(pr).iter().filter(|it| it.body.contains("benchbot:reply")).count();
    assert_eq!(replies(), 0);
    machine.boot(user_data.as_bytes(), 22).await;
    machine.until_it_runs(healthy).await;
    let _api = tunnel(&machine, &to_github);
    until("each has its reply", async || replies() == 50).await;
}

/// As docs/install.md says, but with the stand-in's files in place of `benchbot setup`'s.
async fn install(machine: &Machine, github: &TestGitHub) {
    let credentials = github.credentials(&machine.path(""), &["acme"]).unwrap();
    std::fs::write(machine.path("benchbot.toml"), credentials).unwrap();
    machine.run("mkdir /root/files").await;
    for name in ["benchbot", "benchbot.toml", "app.pem", "webhook-secret", "client-secret"] {
        machine.upload(&machine.path(name), &format!("files/{name}")).await;
    }
    machine
        .upload(Path::new("packaging/benchbot.service"), "/etc/systemd/system/benchbot.service")
        .await;
    machine.upload(Path::new("rig/prepare-host.sh"), "prepare-host.sh").await;
    // Debian lacks Ubuntu's restriction, but can load and attach the profile that lifts it.
    machine.run(
        "sed /apparmor_restrict/d prepare-host.sh | bash -s -- --no-tuning
         /usr/local/libexec/benchbot/bwrap --bind / / cat /proc/self/attr/current | grep benchbot-bwrap
         install files/benchbot /usr/local/bin/
         useradd --system --create-home --home-dir /var/lib/benchbot benchbot
         install -o benchbot -m 600 files/*.* files/*-secret /var/lib/benchbot
         systemctl enable --now benchbot
         sync",
    ).await;
}
