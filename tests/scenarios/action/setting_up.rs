//! What comes before a run: writing the workflows, installing benchbot and preparing the runner.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use benchbot::internals::fake_github::Edit;
use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::runner::{
    Actions, Run, SOURCE, USES, WORKFLOWS, initialised, own_file, project, workflows_in, yaml,
};
use crate::exe::EXE;
use crate::program::{benchbot, fails, succeeds};
use crate::sample::slower;
use crate::script::install_script;
use crate::world::{has, lacks};

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const CRATE: &str = "[package]\nname = 'a'\nversion = '1.0.0'\n";
const BENCH: &str = "#[bench] fn a() {}";

/// A project with a package in each language that needs a step.
const MANY_LANGUAGES: [(&str, &str); 12] = [
    ("core/Cargo.toml", CRATE),
    ("core/benches/a.rs", BENCH),
    ("core/rust-toolchain.toml", ""),
    ("cli/go.mod", "module a"),
    ("cli/a_test.go", "func BenchmarkA() {}"),
    ("jvm/build.gradle", "jmh"),
    ("py/pyproject.toml", ""),
    ("py/test_a.py", "def test_a(benchmark): pass"),
    ("web/package.json", "{}"),
    ("web/bench.js", "require('tinybench')"),
    ("web/pnpm-lock.yaml", "lockfileVersion: 9"),
    (".nvmrc", "24"),
];

#[tokio::test]
async fn each_job_has_a_time_limit_and_those_that_measure_get_the_projects_toolchains() {
    let jobs = async |files| -> Vec<Value> {
        let workflows = initialised(files).await;
        let job = |text: &String| yaml(text)["jobs"].as_object().unwrap().values().next().cloned();
        workflows.values().filter_map(job).collect()
    };
    let [comment, request, push] = &jobs(&MANY_LANGUAGES).await[..] else { panic!("not three") };
    assert!([comment, request, push].iter().all(|job| job["timeout-minutes"].is_u64()));
    assert_eq!(comment["steps"], json!([{"uses": USES}]));
    let before_ours =
        |job: &Value| job["steps"].as_array().unwrap().split_last().unwrap().1.to_vec();
    assert_eq!(before_ours(request), before_ours(push));
    let steps = Vec::from_iter(before_ours(push).iter().map(Value::to_string)).join("\n");
    insta::assert_snapshot!(Regex::new("@[0-9a-f]{40}").unwrap().replace_all(&steps, ""), @r#"
    {"uses":"actions/checkout","with":{"persist-credentials":false,"sparse-checkout":"/core/rust-toolchain.toml\n/py/pyproject.toml\n/.nvmrc\n","sparse-checkout-cone-mode":false}}
    {"run":"rustup toolchain install --no-self-update","working-directory":"./core"}
    {"uses":"actions/setup-go","with":{"cache":false,"go-version":"stable"}}
    {"uses":"actions/setup-java","with":{"distribution":"temurin","java-version":"21"}}
    {"uses":"actions/setup-python","with":{"python-version-file":"py/pyproject.toml"}}
    {"uses":"actions/setup-node","with":{"node-version-file":".nvmrc","package-manager-cache":false}}
    {"run":"npm install --global --force corepack && corepack enable"}
    "#);

    let unpinned = jobs(&[("Cargo.toml", CRATE), ("benches/a.rs", BENCH)]).await;
    let stable = json!({"run": "rustup toolchain install stable --no-self-update"});
    assert_eq!(before_ours(&unpinned[2]), [stable]);
}

#[tokio::test]
async fn every_action_that_we_name_is_pinned_to_a_commit() {
    let mut files = Vec::from_iter(initialised(&MANY_LANGUAGES).await.into_values());
    files.extend(["action.yml", ".github/workflows/release.yml"].map(own_file));
    let pinned = Regex::new("@[0-9a-f]{40}$").unwrap();
    for file in files.iter().map(|text| yaml(text)) {
        let jobs = file["jobs"].as_object().into_iter().flat_map(|jobs| jobs.values());
        let steps = jobs.chain([&file["runs"]]).filter_map(|job| job["steps"].as_array()).flatten();
        let named = Vec::from_iter(steps.filter_map(|step| step["uses"].as_str()));
        assert!(!named.is_empty() && named.iter().all(|uses| pinned.is_match(uses)), "{named:?}");
    }
}

#[tokio::test]
async fn a_later_uses_fills_in_the_placeholder_and_keeps_the_users_edits() {
    let edited =
        own_file("src/cli/init/benchbot.yml").replace("regression: false", "regression: true");
    let project = project(&[(&format!("{WORKFLOWS}/benchbot.yml"), &edited)]);
    let mut init = benchbot(project.path(), &format!("init --no-try --actions --uses {USES}"));
    has(&succeeds(&mut init).await, format!("benchbot.yml now uses {USES}"));
    let written = workflows_in(&project.path().join(WORKFLOWS));
    assert_eq!(written["benchbot.yml"], edited.replace("YOUR_COPY_OF/benchbot@main", USES));
    has(&fails(&mut init).await, "already exists");
}

/// Puts a program on the runner that notes how it was called, and then does `script`.
fn stand_in(actions: &Actions, name: &str, script: &str) {
    let note = format!(r#"echo "{name} $*" >>"$RUNNER_TEMP/calls""#);
    install_script(&actions.programs.path().join(name), &format!("#!/bin/sh\n{note}\n{script}\n"));
}

fn calls(run: &Run) -> String {
    fs::read_to_string(run.temp.path().join("calls")).unwrap_or_default()
}

/// A runner with no benchbot, and a pull request that waits for it.
async fn bare_runner() -> Actions {
    let actions = Actions::with(Edit::default()).await;
    fs::remove_file(actions.programs.path().join("benchbot")).unwrap();
    actions
}

/// Runs the release workflow's steps that pack and publish `program`. Gives its archive's name.
async fn publish(actions: &Actions, repo: &str, program: &Path) -> String {
    let (folder, target) =
        (TempDir::new().unwrap(), format!("{}-unknown-linux-musl", std::env::consts::ARCH));
    let inside = |path: &str| folder.path().join(path);
    for name in ["packaging", "rig", "LICENSE", "README.md"] {
        symlink(Path::new(SOURCE).join(name), inside(name)).unwrap();
    }
    fs::create_dir_all(inside(&format!("target/{target}/release"))).unwrap();
    fs::copy(program, inside(&format!("target/{target}/release/benchbot"))).unwrap();
    fs::create_dir(inside("assets")).unwrap();
    let gh = r#"gh() { for word; do [ ! -f "$word" ] || cp "$word" assets; done; }"#;
    let jobs = &yaml(&own_file(".github/workflows/release.yml"))["jobs"];
    for (job, name) in [("build", "Pack"), ("publish", "Publish")] {
        let step = jobs[job]["steps"].as_array().unwrap().iter().find(|step| step["name"] == name);
        let script = format!("{gh}\n{}", step.unwrap()["run"].as_str().unwrap());
        let mut bash = Command::new("bash");
        succeeds(bash.args(["-ec", &script]).env("TARGET", &target).current_dir(&folder)).await;
    }
    for asset in fs::read_dir(inside("assets")).unwrap().flatten() {
        let name = asset.file_name().into_string().unwrap();
        actions.github.add_asset(repo, TAG, &name, fs::read(asset.path()).unwrap());
    }
    format!("benchbot-{target}.tar.gz")
}

async fn publish_script(actions: &Actions, repo: &str, script: &str) -> String {
    let file = actions.programs.path().join("released");
    install_script(&file, &format!("#!/bin/sh\n{script}\n"));
    publish(actions, repo, &file).await
}

#[tokio::test]
async fn an_action_pinned_by_sha_installs_the_release_of_its_version() {
    let actions = bare_runner().await;
    // A debug build takes long to compress.
    match EXE == env!("CARGO_BIN_EXE_benchbot") {
        true => publish_script(&actions, "tools/benchbot", &format!(r#"exec '{EXE}' "$@""#)).await,
        false => publish(&actions, "tools/benchbot", EXE.as_ref()).await,
    };
    let pr = actions.open("nina", true, slower()).await;
    let run = actions.play().await;
    assert_eq!(run.code, 0, "{}", run.log);
    has(&actions.comment(pr), "1 regressed");
}

#[tokio::test]
async fn a_release_with_another_version_or_checksum_is_refused() {
    let actions = bare_runner().await;
    let releases = format!("releases: {}/mirror/benchbot/releases", actions.github.web_url());
    actions.edit_workflow("benchbot.yml", "fail-on-regression: false", &releases).await;
    let archive = publish_script(&actions, "mirror/benchbot", "echo benchbot 0.0.1").await;
    let failure = async || {
        actions.open("will", false, slower()).await;
        let run = actions.measure().await;
        assert_eq!(run.code, 1);
        run.log
    };
    has(&failure().await, format!("The release {TAG} holds benchbot 0.0.1."));
    actions.github.add_asset("mirror/benchbot", TAG, &archive, b"damaged".into());
    has(&failure().await, "does not match the release's checksum");
}

#[tokio::test]
async fn a_version_with_no_release_is_built_with_a_rust_of_its_own() {
    let actions = bare_runner().await;
    let builds = format!(
        r#"case $RUSTUP_HOME in "$RUNNER_TEMP"/*) ;; *) exit 1 ;; esac
        for root; do :; done; [ "$1" != run ] || ln -s '{EXE}' "$root/bin/benchbot""#
    );
    stand_in(&actions, "rustup", &builds);
    actions.open("will", false, slower()).await;
    let run = actions.measure().await;
    has(&run.log, "so benchbot is built here");
    has(
        &calls(&run),
        format!("rustup run {} cargo install --locked", env!("CARGO_PKG_RUST_VERSION")),
    );
    has(&run.summary(), "1 regressed");
}

#[tokio::test]
async fn only_a_hosted_runner_is_prepared_and_a_refusal_there_fails_nothing() {
    let mut actions = Actions::with(Edit::default()).await;
    stand_in(&actions, "id", "echo 1001");
    stand_in(&actions, "sudo", "");
    for name in ["ld.lld-9", "ld.lld-18"] {
        stand_in(&actions, name, "");
    }
    let lld = |run: &Run| which::which_in("ld.lld", Some(&run.path), "/").map(fs::read_link);
    let pr = actions.open("will", false, slower()).await;
    let run = actions.measure().await;
    assert_eq!((calls(&run).as_str(), lld(&run).is_ok()), ("", false));

    actions.is_hosted = true;
    actions.github.reopen(pr, "will").await;
    let run = actions.measure().await;
    has(&calls(&run), "sudo -n sysctl -q -w kernel.perf_event_paranoid=2");
    has(&calls(&run), "install -y --no-install-recommends valgrind");
    assert!(lld(&run).unwrap().unwrap().ends_with("ld.lld-18"));
    lacks(&run.log, "::notice::");
    assert_eq!(calls(&actions.post(&run).await), "");

    stand_in(&actions, "sudo", "exit 1");
    actions.github.reopen(pr, "will").await;
    let run = actions.measure().await;
    has(&run.log, "Could not allow sampling");
    has(&run.log, "Could not install Valgrind");
    has(&run.summary(), "1 regressed");
}
