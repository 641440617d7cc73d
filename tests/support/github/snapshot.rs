//! Bringing back `acme/widget` as it was when a fixture was made, with the ids that it had then.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use benchbot::internals::fake_github::model::{
    CheckRun, Installation, Issue, Kind, Output, RepoId, User,
};
use benchbot::internals::fake_github::{BOT, Edit, NewPr, Pr};
use benchbot::internals::model::Sha;
use jiff::Timestamp;
use serde::Deserialize;

use super::TestGitHub;

#[derive(Deserialize)]
pub struct Snapshot {
    pub time: Timestamp,
    last_id: u64,
    repo: u64,
    installation: u64,
    accounts: BTreeMap<String, u64>,
    issues: Vec<OldIssue>,
    pulls: Vec<OldPull>,
    comments: Vec<OldComment>,
    checks: Vec<OldCheck>,
}

#[derive(Deserialize)]
struct OldIssue {
    number: u64,
    title: String,
    body: String,
}

/// From its author's fork into `main`. All are newer than the issues.
#[derive(Deserialize)]
struct OldPull {
    author: String,
    head: Sha,
    labels: BTreeSet<String>,
}

#[derive(Deserialize)]
struct OldComment {
    id: u64,
    pull: u64,
    author: String,
    body: String,
}

#[derive(Deserialize)]
struct OldCheck {
    id: u64,
    name: String,
    head: Sha,
    external_id: String,
    state: String,
}

impl TestGitHub {
    /// Call it first: no webhook may be sent meanwhile.
    pub async fn restore(&self, then: Snapshot, bundle: &Path) -> RepoId {
        {
            let mut state = self.hub.state();
            state.users.clear();
            for (login, id) in then.accounts {
                let kind = match login.as_str() {
                    "acme" => Kind::Organization,
                    BOT => Kind::Bot,
                    _ => Kind::User,
                };
                state.users.insert(id, User { login, kind });
            }
            let installation = Installation { account: state.user("acme"), suspended_at: None };
            state.installations.insert(then.installation, installation);
            state.last_id = then.repo - 1;
        }
        let repo = self.create_repo("acme", "widget", &Edit::default()).await.unwrap();
        let fetch = ["fetch", "--update-head-ok", bundle.to_str().unwrap(), "+refs/*:refs/*"];
        self.history(repo).run(&fetch).await.unwrap();
        let issues = then.issues.into_iter();
        let issues = issues.map(|OldIssue { number, title, body }| Issue { number, title, body });
        self.hub.state().repo_mut(repo).issues.extend(issues);
        for pull in then.pulls {
            let pr = self.open_pr(repo, NewPr::by(&pull.author, Edit::default())).await.unwrap();
            self.move_head(pr, &pull.head).await.unwrap();
            self.edit_pull(pr, |new| new.labels = pull.labels);
        }
        let mut state = self.hub.state();
        for comment in then.comments {
            state.last_id = comment.id - 1;
            state.add_comment(Pr { repo, number: comment.pull }, &comment.author, &comment.body);
        }
        for check in then.checks {
            let is_open = ["queued", "in_progress"].contains(&check.state.as_str());
            state.repo_mut(repo).checks.push(CheckRun {
                id: check.id,
                name: check.name,
                head_sha: check.head,
                ours: true,
                external_id: check.external_id,
                details_url: None,
                states: vec![check.state],
                output: Output::default(),
                actions: Vec::new(),
                started_at: then.time,
                completed_at: (!is_open).then_some(then.time),
            });
        }
        state.last_id = then.last_id;
        repo
    }
}
