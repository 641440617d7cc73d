//! A stand-in for GitHub Actions: it starts the repository's workflows, and runs `action.yml`'s steps.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use benchbot::internals::fake_github::{Edit, NewPr, Pr, RepoId};
use benchbot::internals::github::manifest::{Level, Permissions};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::expression::{filled, holds};
use crate::clock::ManualClock;
use crate::exe::EXE;
use crate::github::TestGitHub;
use crate::program::{benchbot, outcome, succeeds};
use crate::world::add_repo;

pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
pub const WORKFLOWS: &str = ".github/workflows";
/// Pinned, and not to a release's tag.
pub const USES: &str = "tools/benchbot@0123456789abcdef0123456789abcdef01234567";

pub struct Actions {
    pub github: TestGitHub,
    pub clock: Arc<ManualClock>,
    pub repo: RepoId,
    /// The runner's whole `PATH`.
    pub programs: TempDir,
    pub is_hosted: bool,
    pub is_enterprise_server: bool,
    /// What workflows know as `secrets.TOKEN`.
    pub secret: String,
}

/// A job that an event starts.
pub struct Job {
    pub name: String,
    /// Jobs of one group cancel each other.
    pub group: Option<String>,
    workflow: Value,
    definition: Value,
    contexts: Value,
}

/// A job that has ended.
pub struct Run {
    pub job: Job,
    pub code: i32,
    pub log: String,
    pub temp: TempDir,
    /// With what its steps have added.
    pub path: String,
}

pub fn yaml(text: &str) -> Value {
    serde_norway::from_str(text).unwrap()
}

pub fn own_file(path: &str) -> String {
    fs::read_to_string(Path::new(SOURCE).join(path)).unwrap()
}

/// What `init --actions` writes in a project with these files, by name.
pub async fn initialised(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    let project = project(files);
    succeeds(&mut benchbot(project.path(), &format!("init --no-try --actions --uses {USES}")))
        .await;
    workflows_in(&project.path().join(WORKFLOWS))
}

pub fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files.iter().chain(&[(".git/HEAD", "")]) {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

pub fn workflows_in(folder: &Path) -> BTreeMap<String, String> {
    let read = |file: fs::DirEntry| {
        (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
    };
    fs::read_dir(folder).unwrap().flatten().map(read).collect()
}

/// This machine's, less those that could change it and those that a test gives or withholds.
fn programs() -> TempDir {
    let folder = TempDir::new().unwrap();
    let left_out =
        ["sudo", "ssh", "sysctl", "apt-get", "valgrind", "ld.lld", "cargo", "rustup", "benchbot"];
    for file in fs::read_dir("/usr/bin").unwrap().flatten() {
        if !left_out.iter().any(|name| file.file_name().to_string_lossy().starts_with(name)) {
            symlink(file.path(), folder.path().join(file.file_name())).unwrap();
        }
    }
    symlink(EXE, folder.path().join("benchbot")).unwrap();
    folder
}

impl Actions {
    /// A repository with these files, and the workflows that `init` writes.
    pub async fn with(files: Edit) -> Actions {
        Actions::with_workflows(initialised(&[]).await, files).await
    }

    pub async fn with_workflows(workflows: BTreeMap<String, String>, mut files: Edit) -> Actions {
        for (name, text) in workflows {
            files = files.and(&format!("{WORKFLOWS}/{name}"), text);
        }
        let clock = Arc::new(ManualClock::default());
        let github = TestGitHub::start(clock.clone()).await.unwrap();
        github.install("acme").await;
        let repo = add_repo(&github, "acme", "widget", files).await;
        github.hold_webhooks();
        let (programs, secret) = (programs(), String::new());
        Actions {
            github,
            clock,
            repo,
            programs,
            is_hosted: false,
            is_enterprise_server: false,
            secret,
        }
    }

    /// Commits a change to one workflow.
    pub async fn edit_workflow(&self, name: &str, old: &str, new: &str) {
        let path = format!("{WORKFLOWS}/{name}");
        let text = self.git(&["show", &format!("main:{path}")]).await;
        assert!(text.contains(old), "{text}");
        let edit = Edit::file(&path, text.replace(old, new));
        self.github.commit_to(self.repo, "main", &edit).await.unwrap();
    }

    async fn git(&self, args: &[&str]) -> String {
        self.github.history(self.repo).run(args).await.unwrap()
    }

    pub async fn open(&self, author: &str, is_fork: bool, edit: Edit) -> Pr {
        let new = NewPr { fork: is_fork.then_some(author), ..NewPr::by(author, edit) };
        self.github.open_pr(self.repo, new).await.unwrap()
    }

    /// The jobs that the latest event starts.
    pub async fn started(&self) -> Vec<Job> {
        let webhooks = self.github.take_webhooks();
        self.github.hold_webhooks();
        let latest = webhooks.into_iter().rfind(|webhook| webhook.event != "push").unwrap();
        self.jobs_for(latest.event, &latest.payload).await
    }

    pub async fn jobs_for(&self, name: &str, event: &Value) -> Vec<Job> {
        let mut jobs = Vec::new();
        for path in self.git(&["ls-tree", "-r", "--name-only", "main", WORKFLOWS]).await.lines() {
            let workflow = yaml(&self.git(&["show", &format!("main:{path}")]).await);
            if !listens(&workflow, name, event) {
                continue;
            }
            for (id, definition) in workflow["jobs"].as_object().unwrap() {
                let contexts = self.contexts(name, event, path, id).await;
                if holds(&definition["if"], &contexts) {
                    let group = definition.get("concurrency").or(workflow.get("concurrency"));
                    jobs.push(Job {
                        name: filled(definition.get("name").unwrap_or(&json!(id)), &contexts),
                        group: group
                            .map(|group| filled(group.get("group").unwrap_or(group), &contexts)),
                        workflow: workflow.clone(),
                        definition: definition.clone(),
                        contexts,
                    });
                }
            }
        }
        jobs
    }

    async fn contexts(&self, name: &str, event: &Value, workflow: &str, job: &str) -> Value {
        let git_ref = match name {
            "pull_request" => json!(format!("refs/pull/{}/merge", event["number"])),
            "merge_group" => event["merge_group"]["head_ref"].clone(),
            _ => json!("refs/heads/main"),
        };
        let api_url = match self.is_enterprise_server {
            true => self.github.api_url(),
            false => "https://api.github.com".to_owned(),
        };
        let run_id = self.github.hub.state().next_id();
        json!({
            "github": {
                "event_name": name, "event": event, "ref": git_ref, "job": job, "run_id": run_id,
                "repository": "acme/widget", "action_repository": "tools/benchbot", "api_url": api_url,
                "workflow_ref": format!("acme/widget/{workflow}@{}", git_ref.as_str().unwrap()),
                "workflow_sha": self.git(&["rev-parse", "main"]).await,
            },
            "runner": {"environment": if self.is_hosted { "github-hosted" } else { "self-hosted" }},
            "secrets": {"TOKEN": self.secret},
        })
    }

    /// Runs the one job that the latest event starts.
    pub async fn measure(&self) -> Run {
        let mut jobs = self.started().await;
        assert_eq!(jobs.len(), 1);
        self.run(jobs.remove(0)).await
    }

    pub async fn run(&self, mut job: Job) -> Run {
        let temp = TempDir::new().unwrap();
        job.contexts["runner"]["temp"] = json!(temp.path());
        job.contexts["github"]["token"] =
            json!(self.github.workflow_token(Some(self.repo), job.permissions()));
        fs::write(temp.path().join("event.json"), job.contexts["github"]["event"].to_string())
            .unwrap();
        let path = self.programs.path().display().to_string();
        let mut run = Run { job, code: 0, log: String::new(), temp, path };

        let action = yaml(&own_file("action.yml"));
        let steps = run.job.definition["steps"].as_array().unwrap();
        let given = steps.iter().find(|step| step["uses"] == USES).unwrap()["with"].clone();
        for (name, input) in action["inputs"].as_object().unwrap() {
            let value = filled(given.get(name).unwrap_or(&input["default"]), &run.job.contexts);
            run.job.contexts["inputs"][name] = json!(value);
        }
        for step in action["runs"]["steps"].as_array().unwrap() {
            let survives_failure =
                step["if"].as_str().is_some_and(|text| text.contains("cancelled()"));
            if !holds(&step["if"], &run.job.contexts) || run.code != 0 && !survives_failure {
                continue;
            }
            match step["uses"].as_str() {
                None => self.run_script(step, &mut run).await,
                Some(uses) => {
                    assert!(
                        uses.starts_with("actions/upload-artifact@") && !self.is_enterprise_server
                    );
                    self.upload(&run, filled(&step["with"]["path"], &run.job.contexts).as_ref())
                        .await;
                }
            }
        }
        run
    }

    async fn run_script(&self, step: &Value, run: &mut Run) {
        let (contexts, temp) = (&run.job.contexts, run.temp.path());
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", &filled(&step["run"], contexts)]);
        bash.current_dir(temp).env_clear();
        for key in ["event_name", "job", "repository", "workflow_ref", "workflow_sha"] {
            bash.env(
                format!("GITHUB_{}", key.to_uppercase()),
                filled(&contexts["github"][key], contexts),
            );
        }
        for (name, file) in
            [("EVENT_PATH", "event.json"), ("STEP_SUMMARY", "summary.md"), ("PATH", "path")]
        {
            bash.env(format!("GITHUB_{name}"), temp.join(file));
        }
        bash.env("PATH", &run.path).env("RUNNER_TEMP", temp).env("GITHUB_ACTION_PATH", SOURCE);
        bash.env("RUNNER_ENVIRONMENT", filled(&contexts["runner"]["environment"], contexts));
        bash.env("GITHUB_API_URL", self.github.api_url());
        bash.env("GITHUB_SERVER_URL", self.github.web_url());
        for (name, value) in step["env"].as_object().into_iter().flatten() {
            bash.env(name, filled(value, contexts));
        }
        fs::write(temp.join("path"), "").unwrap();
        let (code, printed) = outcome(&mut bash).await;
        for folder in fs::read_to_string(temp.join("path")).unwrap().lines() {
            run.path = format!("{folder}:{}", run.path);
        }
        run.code = code;
        run.log += &printed;
    }

    /// As `actions/upload-artifact` does.
    pub async fn upload(&self, run: &Run, file: &Path) {
        if file.exists() {
            let zip = Command::new("zip").args(["-qj", "-"]).arg(file).output().await.unwrap();
            let id = run.job.contexts["github"]["run_id"].as_u64().unwrap();
            self.github.add_artifact(id, zip.stdout);
        }
    }

    /// The jobs that the end of `run` starts.
    pub async fn following(&self, run: &Run) -> Vec<Job> {
        let Job { workflow, contexts, .. } = &run.job;
        let (github, event) = (&contexts["github"], &contexts["github"]["event"]);
        let head = &event["pull_request"]["head"];
        let described = json!({
            "id": github["run_id"], "event": github["event_name"],
            "display_title": filled(&workflow["run-name"], contexts),
            "conclusion": if run.code == 0 { "success" } else { "failure" },
            "head_sha": head["sha"], "head_branch": head["ref"], "head_repository": head["repo"],
        });
        let event = json!({
            "action": "completed", "workflow": {"name": workflow["name"]},
            "workflow_run": described, "repository": event["repository"],
        });
        self.jobs_for("workflow_run", &event).await
    }

    pub async fn post(&self, run: &Run) -> Run {
        self.run(self.following(run).await.pop().expect("no job posts it")).await
    }

    /// Measures and posts.
    pub async fn play(&self) -> Run {
        let run = self.measure().await;
        let posted = self.post(&run).await;
        assert_eq!(posted.code, 0, "{}", posted.log);
        run
    }

    pub fn comments(&self, pr: Pr) -> Vec<String> {
        let all = self.github.bot_comments(pr).into_iter();
        all.filter(|comment| !comment.deleted).map(|comment| comment.body).collect()
    }

    pub fn comment(&self, pr: Pr) -> String {
        let [only] = &self.comments(pr)[..] else { panic!("{:?}", self.comments(pr)) };
        only.clone()
    }
}

fn listens(workflow: &Value, name: &str, event: &Value) -> bool {
    let usual = json!(["opened", "reopened", "synchronize", "checks_requested"]);
    let lists = |list: &Value, item| list.as_array().is_none_or(|list| list.contains(item));
    workflow["on"].get(name).is_some_and(|filter| {
        lists(filter.get("types").unwrap_or(&usual), &event["action"])
            && lists(&filter["workflows"], &event["workflow"]["name"])
    })
}

impl Job {
    /// The workflow's, but a fork's own event gets to write nothing.
    fn permissions(&self) -> Permissions {
        let is_forks =
            self.contexts["github"]["event"]["pull_request"]["head"]["repo"]["fork"] == true;
        let granted =
            self.workflow["permissions"].as_object().unwrap().iter().map(|(scope, level)| {
                let level = if level == "write" && !is_forks { Level::Write } else { Level::Read };
                (scope.replace('-', "_"), level)
            });
        Permissions(granted.collect())
    }
}

impl Run {
    pub fn result(&self) -> PathBuf {
        self.temp.path().join("benchbot-result/result.json")
    }

    pub fn summary(&self) -> String {
        fs::read_to_string(self.temp.path().join("summary.md")).unwrap()
    }
}
