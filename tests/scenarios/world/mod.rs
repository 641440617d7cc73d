//! One bot, one GitHub, one clock and a repository, `acme/widget`.
//!
//! `ada` is its admin, `mara` its code owner, `will` has write access and `tina` may triage.
//! `rita` has an account, so `allow` can name her. Any other login is a stranger.
//! An action returns once the bot has done all that follows from it.

mod bot;
mod http;
mod look;

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use benchbot::internals::fake_github::{Edit, NewPr, Pr, RepoId, Role};
use benchbot::internals::model::Sha;
use bot::Bot;
pub use http::cookies_of;
pub use look::{has, lacks, mentions};
use tempfile::TempDir;

use crate::clock::ManualClock;
use crate::github::TestGitHub;
use crate::sample;

/// Just over the default `settle_time`, and the default `bake_time`.
pub const SETTLE: Duration = Duration::from_secs(31);
pub const BAKE: Duration = Duration::from_mins(10);

/// Appears in links, and is never connected to.
const PUBLIC_URL: &str = "https://bench.example.org";

/// Only a story that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct World {
    bot: Bot,
    pub github: TestGitHub,
    pub clock: Arc<ManualClock>,
    pub repo: RepoId,
    /// The operator's folder, with `benchbot.toml` and `data/`.
    pub dir: TempDir,
    /// Mounted on the rig as `$SIGNALS`.
    signals: TempDir,
    pulls: Vec<Pr>,
    replies_read: HashSet<u64>,
}

#[derive(Default)]
pub struct Builder {
    files: Edit,
    operator: String,
    private: bool,
    real_binary: bool,
}

impl Builder {
    pub fn files(mut self, edit: Edit) -> Self {
        self.files = self.files.then(edit);
        self
    }

    pub fn config(self, text: &str) -> Self {
        self.files(Edit::file(sample::CONFIG, text))
    }

    pub fn policy(self, keys: &str) -> Self {
        self.config(&format!("[policy]\n{keys}"))
    }

    pub fn codeowners(self, text: &str) -> Self {
        self.files(Edit::file(sample::CODEOWNERS, text))
    }

    /// Goes at the end of the operator's file, which is inside `[rigs.default]`.
    pub fn operator(mut self, text: &str) -> Self {
        self.operator += text;
        self
    }

    pub fn private(mut self) -> Self {
        self.private = true;
        self
    }

    /// Runs `benchbot serve`, on the real clock. Actions then return at once: use [`World::until`].
    pub fn real_binary(mut self) -> Self {
        self.real_binary = true;
        self
    }

    pub async fn start(self) -> World {
        let clock = Arc::new(ManualClock::default());
        let github = TestGitHub::start(clock.clone()).await.unwrap();
        github.install("acme").await;
        github.user("rita");
        let repo = add_repo(&github, "acme", "widget", self.files.clone()).await;
        if self.private {
            github.make_private(repo);
        }
        let mut world = self.around(github, clock, repo);
        world.start_bot().await;
        world
    }

    /// With a GitHub that is set up already, and a bot that has not started.
    pub fn around(self, github: TestGitHub, clock: Arc<ManualClock>, repo: RepoId) -> World {
        let (dir, signals) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        fs::set_permissions(&signals, fs::Permissions::from_mode(0o755)).unwrap();
        let (credentials, mount) =
            (github.credentials(dir.path(), &["acme"]).unwrap(), signals.path());
        let operator = format!(
            "listen = \"127.0.0.1:0\"\npublic_url = \"{PUBLIC_URL}\"\n{credentials}\n\
             [rigs.default]\nkind = \"local\"\nmounts = [{mount:?}]\nenv = {{ SIGNALS = {mount:?} }}\n{}",
            self.operator
        );
        fs::write(dir.path().join("benchbot.toml"), operator).unwrap();
        World {
            bot: Bot::new(self.real_binary),
            github,
            clock,
            repo,
            dir,
            signals,
            pulls: Vec::new(),
            replies_read: HashSet::new(),
        }
    }
}

/// Another copy of the sample project, with the same people.
pub async fn add_repo(github: &TestGitHub, org: &str, name: &str, files: Edit) -> RepoId {
    let repo = github.create_repo(org, name, &sample::project().then(files)).await.unwrap();
    grant_roles(github, repo);
    repo
}

pub fn grant_roles(github: &TestGitHub, repo: RepoId) {
    let roles = [
        ("ada", Role::Admin),
        ("mara", Role::Maintain),
        ("will", Role::Write),
        ("tina", Role::Triage),
    ];
    for (login, role) in roles {
        github.grant(repo, login, role);
    }
}

impl World {
    pub async fn new() -> World {
        World::with().start().await
    }

    pub fn with() -> Builder {
        Builder::default()
    }

    /// From the author's fork into `main`.
    pub async fn open(&mut self, author: &str, edit: Edit) -> Pr {
        self.open_in(self.repo, NewPr::by(author, edit)).await
    }

    pub async fn open_in(&mut self, repo: RepoId, new: NewPr<'_>) -> Pr {
        let pr = self.github.open_pr(repo, new).await.unwrap();
        self.pulls.push(pr);
        self.settle().await;
        pr
    }

    /// Opens a pull request whose author says `/bench`, and lets the settle time pass.
    pub async fn ask(&mut self, author: &str, edit: Edit) -> Pr {
        let pr = self.open(author, edit).await;
        self.comment(pr, author, "/bench").await;
        self.advance(SETTLE).await;
        pr
    }

    pub async fn comment(&self, pr: Pr, login: &str, body: &str) -> u64 {
        let id = self.github.comment(pr, login, body).await;
        self.settle().await;
        id
    }

    /// Comments, and returns the one reply.
    pub async fn answer_to(&mut self, pr: Pr, login: &str, body: &str) -> String {
        self.comment(pr, login, body).await;
        self.reply(pr)
    }

    pub async fn push(&self, pr: Pr, login: &str, edit: Edit) -> Sha {
        let commit = self.github.push(pr, login, &edit).await.unwrap();
        self.settle().await;
        commit
    }

    pub async fn commit_to(&self, branch: &str, edit: Edit) -> Sha {
        let commit = self.github.commit_to(self.repo, branch, &edit).await;
        self.settle().await;
        commit.unwrap()
    }

    /// Starts a branch at the tip of `main`, and returns that tip.
    pub async fn branch(&self, name: &str) -> Sha {
        let tip = self.github.resolve(self.repo, "main").await.unwrap();
        self.github.set_branch(self.repo, name, &tip).await.unwrap();
        tip
    }

    pub async fn label(&self, pr: Pr, login: &str, name: &str) {
        self.github.label(pr, login, name).await;
        self.settle().await;
    }

    /// Presses a button on the head's newest check.
    pub async fn click(&self, pr: Pr, login: &str, label: &str) {
        self.github.click(pr.repo, login, &self.check(pr), label).await;
        self.settle().await;
    }

    pub async fn advance(&self, span: Duration) {
        self.clock.advance(span);
        self.settle().await;
    }

    /// A path that benchmarks see as `$SIGNALS/name`.
    pub fn signal(&self, name: &str) -> std::path::PathBuf {
        self.signals.path().join(name)
    }

    /// Until [`Self::release_rig`], a job that starts to measure gets no further.
    pub fn hold_rig(&self) {
        fs::write(self.signal("hold"), "").unwrap();
    }

    pub async fn release_rig(&self) {
        fs::remove_file(self.signal("hold")).unwrap();
        self.settle().await;
    }

    /// Waits until the bot has nothing to do at this time, short of waiting for a held rig.
    pub async fn settle(&self) {
        let held = self.signal("hold").exists();
        let quiet = async {
            loop {
                self.github.flush().await;
                let delivered = self.github.deliveries().len();
                self.bot.settle(held).await;
                self.github.flush().await;
                if self.github.deliveries().len() == delivered {
                    return;
                }
            }
        };
        tokio::time::timeout(PATIENCE, quiet).await.expect("the bot never came to rest");
    }

    /// Waits for something that happens in real time, on a rig or in the real binary.
    pub async fn until(&self, what: &str, happened: impl AsyncFn(&World) -> bool) {
        self.watch(what, happened).await;
        self.settle().await;
    }

    /// The same for a bot that cannot come to rest, as a call of its hangs.
    pub async fn watch(&self, what: &str, happened: impl AsyncFn(&World) -> bool) {
        let poll = async {
            while !happened(self).await {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, poll).await;
        outcome.unwrap_or_else(|_| panic!("gave up waiting until {what}"));
    }

    pub async fn until_states(&self, pr: Pr, states: &[&str]) {
        let what = format!("the jobs are {states:?}");
        self.until(&what, async |world| world.states(pr).await == states).await;
    }

    pub async fn restart(&mut self) {
        self.stop_bot().await;
        self.start_bot().await;
    }

    /// Fails on an unread reply, a job or check left going, or a write that GitHub found invalid.
    pub async fn finish(mut self) {
        self.settle().await;
        for pr in self.pulls.clone() {
            assert_eq!(self.replies(pr), [""; 0], "unread replies");
            let at_rest = ["awaiting_approval", "succeeded", "failed", "cancelled", "superseded"];
            for job in self.jobs(pr).await {
                assert!(at_rest.contains(&job.state.as_str()), "left going: {job:?}");
            }
        }
        for check in self.github.checks() {
            assert!(!check.is_open(), "left open: {check:?}");
        }
        for call in self.github.calls() {
            let invalid = call.status == Some(422) && call.line.contains(" /repos");
            assert!(!invalid, "GitHub refused {call:?}");
        }
        self.stop_bot().await;
    }
}
