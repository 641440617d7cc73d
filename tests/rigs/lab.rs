//! An operator's machine in a temporary folder, with a repository and one rig.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use benchbot::internals::clock::SystemClock;
use benchbot::internals::config;
use benchbot::internals::config::{Rig, Suite};
use benchbot::internals::git::{Git, Source};
use benchbot::internals::measure::{
    self, Inputs, Plan, Progress, compare, prepare_base, prepare_rest,
};
use benchbot::internals::model::{Failure, Request, Sha, Side, Sides};
use benchbot::internals::rig::{Agent, Capture, Claim, Lease, Outcome, Rigs, Setup, Task};
use tempfile::TempDir;

pub use crate::exe::EXE;
pub const LONG: Duration = Duration::from_secs(120);
const BENCHMARK: &str = "[[benchmark]]\nname = 'side'\nrun = 'cat side'\n";
pub const APP_ID: u64 = 4242;

/// What a report would say of getting both sides ready.
pub struct Prepared {
    pub failure: Option<Failure>,
    pub notes: Vec<String>,
}

pub struct Lab {
    dir: TempDir,
    pub sources: Sides<Source>,
    pub setup: Setup,
}

impl Lab {
    /// The file `side` holds `base` in one commit and `head` in the next.
    pub fn new() -> Lab {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let repo = root.join("repo");
        git(&root, "init -q repo");
        let sources = Sides::from_fn(|side| Source {
            git: Git::new(&repo),
            sha: commit(&repo, &format!("printf {side} >side")),
            origin: None,
        });
        let setup = Setup {
            rigs: [("default".to_owned(), Rig::local())].into(),
            data_dir: root.join("data"),
            secrets: Vec::new(),
            agent_exe: EXE.into(),
            app_id: APP_ID,
            sandbox: true,
            #[cfg(feature = "ec2")]
            launches: Some(Arc::new(
                benchbot::internals::store::Store::open(&root.join("data")).unwrap(),
            )),
            clock: Arc::new(SystemClock),
        };
        Lab { dir, sources, setup }
    }

    /// Root and an ordinary user get their sandboxes in different ways, so root tries both.
    pub fn for_each_account() -> Vec<Lab> {
        let mut labs = vec![Lab::new()];
        if nix::unistd::geteuid().is_root() {
            let mut lab = Lab::new();
            lab.sh(&format!("cp {EXE} benchbot && mkdir -p data/work && chown -R 4711 ."));
            lab.sh("chown -R 0 repo");
            let exe = lab.path("benchbot");
            let as_user = "exec setpriv --reuid=4711 --regid=4711 --clear-groups env HOME=/";
            lab.start_agents_with(&format!("{as_user} {} \"$@\"", exe.display()));
            labs.push(lab);
        }
        labs
    }

    pub fn start_agents_with(&mut self, script: &str) {
        // Written by another process: a file that this one held open could not yet be run.
        fs::write(self.path("start-agent.txt"), format!("#!/bin/sh\n{script}\n")).unwrap();
        self.sh("install start-agent.txt start-agent");
        self.setup.agent_exe = self.path("start-agent");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        path
    }

    pub fn sh(&self, script: &str) -> String {
        sh(self.dir.path(), script)
    }

    /// Makes a new head by running `change` in the repository.
    pub fn push(&mut self, change: &str) {
        self.sources.head.sha = commit(&self.path("repo"), change);
    }

    /// Sets the table of the rig `default`.
    pub fn configure(&mut self, table: &str) {
        let mut rig: Rig = config::parse("rig.toml", table.as_bytes()).unwrap();
        rig.anchor(&self.path(""));
        self.setup.rigs.insert("default".to_owned(), rig);
    }

    pub async fn rigs(&self) -> Rigs {
        Rigs::open(self.setup.clone()).await.unwrap()
    }

    pub async fn lease(&self) -> Lease {
        self.rigs().await.acquire("default", &claim(1)).await.unwrap()
    }

    /// A lease with both sides checked out.
    pub async fn ready(&self) -> Lease {
        let mut lease = self.lease().await;
        let (prepared, log) = self.prepare(lease.agent(), "").await;
        assert_eq!(prepared.failure, None, "{log}");
        lease
    }

    /// Prepares a suite that starts with `keys`, and gives the job's log too.
    pub async fn prepare(&self, agent: &mut Agent, keys: &str) -> (Prepared, String) {
        let mut log = String::new();
        let mut progress = |progress| {
            if let Progress::Log(text) = progress {
                log += &text;
            }
        };
        let inputs = Inputs {
            suite: &suite(keys),
            sources: &self.sources,
            siblings: &[],
            afresh: false,
            own_paths: false,
        };
        let base = prepare_base(agent, inputs, &mut progress).await.unwrap();
        let prepared = prepare_rest(agent, inputs, base, &mut progress).await;
        let measure::Prepared { failure, notes, .. } = prepared.unwrap();
        let notes = notes.iter().map(ToString::to_string).collect();
        (Prepared { failure: failure.map(measure::in_words), notes }, log)
    }

    pub fn plan(&self, suite: &str, rounds: u32) -> Plan {
        let request = Request { rounds: Some(rounds), ..Request::of("default") };
        let suite = Suite::parse("suite.toml", suite.as_bytes()).unwrap();
        Plan { seed: 1, ..Plan::new(request, suite, self.sources.clone()).unwrap() }
    }

    /// Builds and measures both sides, and gives the run file.
    pub async fn compare(&self, agent: &mut Agent) -> serde_json::Value {
        let plan = self.plan(&format!("build = 'cp side built'\n{BENCHMARK}"), 3);
        let run = compare(agent, &plan, &mut |_| ()).await.unwrap();
        assert_eq!((&run.failures[..], run.rows[0].rounds), (&[][..], 3));
        serde_json::to_value(run).unwrap()
    }

    pub fn work_folders(&self) -> usize {
        fs::read_dir(self.path("data/work")).unwrap().count()
    }
}

pub fn suite(keys: &str) -> Suite {
    let text = format!("{keys}\n{BENCHMARK}");
    Suite::parse("suite.toml", text.as_bytes()).unwrap()
}

/// Some machines keep the device that a build's network needs for root.
pub fn can_have_network() -> bool {
    fs::File::options().write(true).open("/dev/net/tun").is_ok()
}

pub fn claim(job: u64) -> Claim {
    Claim { job, repo: 1, pr: Some(1), timeout: LONG, ..Claim::default() }
}

pub fn task(command: &str) -> Task {
    Task { capture: Capture::Stdout, ..Task::new(command, LONG) }
}

pub async fn attempt(agent: &mut Agent, side: Side, command: &str) -> Outcome {
    agent.sample(side, &task(command)).await.unwrap()
}

/// What a measured command prints. It must succeed.
pub async fn stdout(agent: &mut Agent, side: Side, command: &str) -> String {
    let outcome = attempt(agent, side, command).await;
    assert_eq!(outcome.fault, None, "{command}: {}", outcome.log);
    String::from_utf8(outcome.output).unwrap().trim().to_owned()
}

pub fn sh(dir: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.current_dir(dir).args(["-ec", script]).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test");
        command.env(format!("GIT_{role}_EMAIL"), "test@example.org");
    }
    let done = command.output().unwrap();
    assert!(done.status.success(), "{script}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap().trim().to_owned()
}

fn git(dir: &Path, arguments: &str) -> String {
    sh(dir, &format!("git {arguments}"))
}

fn commit(repo: &Path, change: &str) -> Sha {
    sh(repo, &format!("{change}\ngit add -A\ngit commit -q --allow-empty -m change"));
    git(repo, "rev-parse HEAD").parse().unwrap()
}

/// A `sleep` that no other test starts, so that it can be found among the machine's processes.
pub struct Sleeper(String);

impl Sleeper {
    pub fn new() -> Sleeper {
        Sleeper(format!("300.{}", rand::random::<u32>()))
    }

    /// Starts one in the background that has left its parent, group and session.
    pub fn detached(&self) -> String {
        format!("(setsid sleep {} >/dev/null 2>&1 &)", self.0)
    }

    /// Starts a detached one, and waits on another.
    pub fn and_wait(&self) -> String {
        format!("{}; sleep {}", self.detached(), self.0)
    }

    pub fn count(&self) -> usize {
        let wanted = format!("sleep\0{}\0", self.0);
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let commands = processes.flat_map(|process| fs::read(process.path().join("cmdline")));
        commands.filter(|command| *command == wanted.as_bytes()).count()
    }
}

/// Waits for something that another process brings about.
pub async fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let polling = async {
        while !happened() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(60), polling).await;
    assert!(waited.is_ok(), "never happened: {what}");
}
