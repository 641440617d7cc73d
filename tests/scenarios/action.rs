//! The two workflows of GitHub Actions: `action.yml`'s own script, with the stand-in's events.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use benchbot::internals::fake_github::{Edit, NewPr, Pr, RepoId};
use benchbot::internals::github::manifest::Level;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::clock::ManualClock;
use crate::github::TestGitHub;
use crate::program::outcome;
use crate::sample::{CONFIG, faster, slower, suite};
use crate::world::{SETTLE, add_repo, has, lacks, mentions};

struct Actions {
    github: TestGitHub,
    clock: Arc<ManualClock>,
    repo: RepoId,
}

/// A run of the measuring workflow that has ended.
struct Run {
    code: i32,
    log: String,
    temp: TempDir,
    /// As the event `workflow_run` describes it.
    described: Value,
}

impl Run {
    fn result(&self) -> PathBuf {
        self.temp.path().join("benchbot-result/result.json")
    }

    fn tamper(&self, change: impl FnOnce(&mut Value)) {
        let mut result = serde_json::from_slice(&fs::read(self.result()).unwrap()).unwrap();
        change(&mut result);
        fs::write(self.result(), result.to_string()).unwrap();
    }
}

impl Actions {
    async fn with(files: Edit) -> Actions {
        let clock = Arc::new(ManualClock::default());
        let github = TestGitHub::start(clock.clone()).await.unwrap();
        github.install("acme").await;
        let repo = add_repo(&github, "acme", "widget", files).await;
        github.hold_webhooks();
        Actions { github, clock, repo }
    }

    async fn open(&self, author: &str, is_fork: bool, edit: Edit) -> Pr {
        let new = NewPr { fork: is_fork.then_some(author), ..NewPr::by(author, edit) };
        self.github.open_pr(self.repo, new).await.unwrap()
    }

    async fn step(
        &self,
        name: &str,
        event: &Value,
        level: Level,
        temp: &Path,
        fails: bool,
    ) -> (i32, String) {
        let action = include_str!("../../action.yml");
        let script = action.rsplit("run: |\n").next().unwrap().split("    - name:").next().unwrap();
        fs::write(temp.join("event.json"), event.to_string()).unwrap();
        let programs = Path::new(env!("CARGO_BIN_EXE_benchbot")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script]).current_dir(temp).env_clear().envs([
            ("PATH", format!("{}:/usr/bin:/bin", programs.display())),
            ("GITHUB_EVENT_NAME", name.to_owned()),
            ("GITHUB_EVENT_PATH", "event.json".to_owned()),
            ("GITHUB_STEP_SUMMARY", "summary.md".to_owned()),
            ("GITHUB_API_URL", self.github.api_url()),
            ("GITHUB_SERVER_URL", self.github.web_url()),
            ("GITHUB_TOKEN", self.github.workflow_token(self.repo, level)),
            ("RUNNER_TEMP", temp.display().to_string()),
            ("FAIL", fails.to_string()),
        ]);
        outcome(&mut bash).await
    }

    /// For the latest event on a pull request.
    async fn measure_with(&self, level: Level, fails: bool) -> Run {
        let webhook =
            self.github.take_webhooks().into_iter().rfind(|it| it.event != "push").unwrap();
        self.github.hold_webhooks();
        let (temp, event) = (TempDir::new().unwrap(), &webhook.payload);
        let (code, log) = self.step(webhook.event, event, level, temp.path(), fails).await;
        let (head, number) = (
            &event["pull_request"]["head"],
            event.get("number").unwrap_or(&event["issue"]["number"]),
        );
        let described = json!({
            "event": webhook.event, "display_title": format!("benchbot #{number}"),
            "head_sha": head["sha"], "head_branch": head["ref"], "head_repository": head["repo"],
        });
        Run { code, log, temp, described }
    }

    async fn measure(&self) -> Run {
        self.measure_with(Level::Read, false).await
    }

    async fn post(&self, run: &Run) -> (i32, String) {
        let event = json!({"action": "completed", "workflow_run": run.described, "repository": {"full_name": "acme/widget"}});
        self.step("workflow_run", &event, Level::Write, run.temp.path(), false).await
    }

    /// Both workflows.
    async fn play(&self) -> Run {
        let run = self.measure().await;
        let (code, log) = self.post(&run).await;
        assert_eq!(code, 0, "{log}");
        run
    }

    fn comment(&self, pr: Pr) -> String {
        let [only] = &self.github.bot_comments(pr)[..] else { panic!("not one comment") };
        only.body.clone()
    }
}

#[tokio::test]
async fn a_branch_and_a_fork_each_get_one_comment_that_follows_their_pushes() {
    let actions = Actions::with(Edit::default()).await;
    for (author, is_fork) in [("will", false), ("nina", true)] {
        let pr = actions.open(author, is_fork, slower()).await;
        let run = actions.measure_with(Level::Read, true).await;
        assert_eq!(run.code, 1, "{}", run.log);
        has(&fs::read_to_string(run.temp.path().join("summary.md")).unwrap(), "1 regressed");
        assert!(actions.github.bot_comments(pr).is_empty());
        actions.post(&run).await;
        has(&actions.comment(pr), "1 regressed");

        actions.github.push(pr, author, &faster()).await.unwrap();
        assert_eq!(actions.play().await.code, 0);
        actions.post(&run).await;
        has(&actions.comment(pr), "1 improved");
    }
}

#[tokio::test]
async fn sides_that_would_run_one_installed_copy_fail_and_the_comment_names_it() {
    let outside = TempDir::new().unwrap();
    let installed = outside.path().join("numbers").display().to_string();
    let installs = format!(
        "build = 'cp src/numbers {installed}'\n[[benchmark]]\nname = 'a'\nformat = 'go'\n\
         run = 'sed -E \"s|(.*) (.*)|Benchmark\\1 1 \\2 ns/op|\" {installed}'"
    );
    let actions = Actions::with(suite("default", &installs)).await;
    let pr = actions.open("will", false, slower()).await;
    assert_eq!(actions.play().await.code, 2);
    has(&actions.comment(pr), "numbers`, which a build or a benchmark wrote outside its checkout");
}

#[tokio::test]
async fn the_suite_is_the_base_branchs_and_sees_no_token() {
    let prints = "[[benchmark]]\nname = 'a'\nrun = '(env; git config --list) >&2; exit 1'";
    let actions = Actions::with(suite("default", prints)).await;
    let pr = actions
        .open("nina", true, suite("default", "[[benchmark]]\nname = 'mine'\nrun = 'true'"))
        .await;
    let run = actions.play().await;
    assert_eq!(run.code, 2);
    has(&actions.comment(pr), "failed to run");
    let result = fs::read_to_string(run.result()).unwrap();
    has(&result, "GITHUB_API_URL");
    lacks(&result, "ghs_");
}

#[tokio::test]
async fn only_the_repositorys_own_code_runs_beside_a_token_that_can_write() {
    let actions = Actions::with(Edit::default()).await;
    let own = actions.open("will", false, slower()).await;
    actions.measure_with(Level::Write, false).await;
    has(&actions.comment(own), "1 regressed");

    actions.open("nina", true, slower()).await;
    let run = actions.measure_with(Level::Write, false).await;
    has(&run.log, "token can write");
    lacks(&run.log, "Measuring");
    let event = json!({"repository": {"full_name": "acme/widget"}});
    has(
        &actions.step("pull_request_target", &event, Level::Write, run.temp.path(), false).await.1,
        "beside secrets",
    );
}

#[tokio::test]
async fn a_comment_or_label_needs_the_right_to_ask_and_covers_one_commit() {
    let actions = Actions::with(Edit::file(CONFIG, "[policy]\nallow = ['rita']")).await;
    let pr = actions.open("nina", true, slower()).await;
    actions.clock.advance(SETTLE);
    for stranger in ["nina", "rita"] {
        actions.github.comment(pr, stranger, "/bench").await;
        has(&actions.play().await.log, "only those with write access");
    }
    actions.github.label(pr, "tina", "bench").await;
    actions.play().await;
    assert!(actions.github.bot_comments(pr).is_empty());
    actions.github.comment(pr, "will", "/bench filter=Parse").await;
    actions.play().await;
    has(&actions.comment(pr), "1 regressed");
    lacks(&actions.comment(pr), "Render");

    let head = actions.github.push(pr, "nina", &faster()).await.unwrap();
    for words in ["/bench", &format!("/bench approve {}", head.short())] {
        actions.github.comment(pr, "will", words).await;
        actions.play().await;
        has(&actions.comment(pr), format!("/bench approve {head}"));
        has(&actions.comment(pr), "1 regressed");
    }
    actions.github.comment(pr, "will", &format!("/bench approve {head}")).await;
    actions.play().await;
    has(&actions.comment(pr), "1 improved");
    lacks(&actions.comment(pr), "Nothing ran");

    actions.github.label(pr, "will", "bench:typo").await;
    assert_eq!(actions.play().await.code, 2);
    has(&actions.comment(pr), "`typo`");
}

#[tokio::test]
async fn a_result_that_a_fork_has_written_stays_text_on_its_own_pull_request() {
    let actions = Actions::with(Edit::default()).await;
    let other = actions.open("will", false, slower()).await;
    let pr = actions.open("nina", true, slower()).await;
    let run = actions.measure().await;
    let markup = "@mara [a](https://example.org) <img src=x>";
    run.tamper(|result| {
        result["problem"] = json!(markup);
        let run = &mut result["runs"][0];
        for key in ["suite", "repeat", "source_url", "filter"] {
            run[key] = json!(markup);
        }
        (run["notes"], run["rows"][0]["unit"], run["rows"][0]["metric"]) =
            (json!([markup]), json!(markup), json!(markup));
    });
    actions.post(&run).await;
    assert_eq!(mentions(&actions.comment(pr)), Vec::<String>::new());

    run.tamper(|result| result["pull"] = json!(other.number));
    has(&actions.post(&run).await.1, "another pull request");
    assert!(actions.github.bot_comments(other).is_empty());
}
