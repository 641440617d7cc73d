//! What people do to repositories: tags, releases, settings, buttons and other Apps' checks.

use anyhow::Result;
use benchbot::internals::fake_github::history::feed;
use benchbot::internals::fake_github::model::{CheckRun, Issue, Kind, Output, Repo, RepoId};
use benchbot::internals::model::Sha;
use serde_json::{Value, json};

use super::TestGitHub;

impl TestGitHub {
    pub fn make_private(&self, repo: RepoId) {
        self.hub.state().repo_mut(repo).private = true;
    }

    /// Another repository with the same people and commits, which is quick to make.
    pub fn add_twin(&self, of: RepoId, name: &str) -> RepoId {
        let mut state = self.hub.state();
        let (id, first) = (RepoId(state.next_id()), &state.repos[&of]);
        let twin = Repo {
            roles: first.roles.clone(),
            ..Repo::new(first.owner, name, first.history.clone())
        };
        state.repos.insert(id, twin);
        id
    }

    /// Renames or transfers a repository. Its old name redirects.
    pub fn move_repo(&self, id: RepoId, org: &str, name: &str) {
        let mut state = self.hub.state();
        let (former, owner) = (state.full_name(id), state.account(org, Kind::Organization));
        let repo = state.repo_mut(id);
        repo.former_names.push(former);
        (repo.owner, repo.name) = (owner, name.into());
    }

    pub fn full_name(&self, repo: RepoId) -> String {
        self.hub.state().full_name(repo)
    }

    /// Stores a commit object as it is written.
    pub async fn store_commit(&self, repo: RepoId, object: &str) -> Result<Sha> {
        let command = self.history(repo).command(&["hash-object", "-t", "commit", "-w", "--stdin"]);
        Ok(String::from_utf8(feed(command, object.as_bytes()).await?)?.trim().parse()?)
    }

    pub async fn delete_branch(&self, repo: RepoId, branch: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.move_ref(repo, &name, &["update-ref", "-d", &name]).await
    }

    /// An annotated tag, so its ref does not point straight at the commit.
    pub async fn tag(&self, repo: RepoId, tag: &str, commit: &Sha) -> Result<()> {
        let command = ["tag", "-m", tag, tag, commit.as_str()];
        self.move_ref(repo, &format!("refs/tags/{tag}"), &command).await
    }

    pub async fn release(&self, repo: RepoId, tag: &str, commit: &Sha) -> Result<()> {
        self.tag(repo, tag, commit).await?;
        self.act(|state| {
            let payload = json!({"action": "published", "release": release_json(tag)});
            state.emit("release", repo, state.repos[&repo].owner, payload);
        })
        .await;
        Ok(())
    }

    /// The issues that the App has opened, oldest first.
    pub fn issues(&self, repo: RepoId) -> Vec<Issue> {
        self.hub.state().repos[&repo].issues.clone()
    }

    /// Another App finishes a check. GitHub tells this App too.
    pub async fn report_check(&self, repo: RepoId, commit: &Sha, name: &str, conclusion: &str) {
        self.act(|state| {
            let check = CheckRun {
                id: state.next_id(),
                name: name.into(),
                head_sha: commit.clone(),
                ours: false,
                external_id: String::new(),
                details_url: None,
                states: vec![conclusion.into()],
                output: Output::default(),
                actions: Vec::new(),
                started_at: state.now(),
                completed_at: Some(state.now()),
            };
            let payload =
                json!({"action": "completed", "check_run": state.check_json(repo, &check)});
            state.repo_mut(repo).checks.push(check);
            let sender = state.user("other-ci[bot]");
            state.emit("check_run", repo, sender, payload);
        })
        .await;
    }

    pub async fn report_status(&self, repo: RepoId, commit: &Sha, context: &str, word: &str) {
        self.act(|state| {
            state.repo_mut(repo).statuses.insert((commit.clone(), context.into()), word.into());
            let sender = state.user("other-ci");
            state.emit(
                "status",
                repo,
                sender,
                json!({"sha": commit, "context": context, "state": word}),
            );
        })
        .await;
    }

    /// "Re-run failed checks", which names no check.
    pub async fn rerequest_suite(&self, repo: RepoId, login: &str, commit: &Sha) {
        let payload = json!({"action": "rerequested", "check_suite": {"head_sha": commit}});
        self.act(|state| {
            let sender = state.user(login);
            state.emit("check_suite", repo, sender, payload);
        })
        .await;
    }

    /// Presses the button that has this label on a check run.
    pub async fn click(&self, repo: RepoId, login: &str, check: &CheckRun, label: &str) {
        let button = check.actions.iter().find(|button| button.label == label);
        let button = button.unwrap_or_else(|| panic!("no button {label} on {check:?}"));
        let requested = json!({"identifier": button.identifier});
        let payload = json!({"action": "requested_action", "requested_action": requested});
        self.check_event(repo, login, check, payload).await;
    }

    /// Follows GitHub's own "Re-run" link on a check run.
    pub async fn rerequest(&self, repo: RepoId, login: &str, check: &CheckRun) {
        self.check_event(repo, login, check, json!({"action": "rerequested"})).await;
    }

    async fn check_event(
        &self,
        repo: RepoId,
        login: &str,
        check: &CheckRun,
        mut payload: serde_json::Value,
    ) {
        self.act(|state| {
            payload["check_run"] = state.check_json(repo, check);
            let sender = state.user(login);
            state.emit("check_run", repo, sender, payload);
        })
        .await;
    }
}
fn release_json(tag: &str) -> Value {
    json!({"id": 1, "tag_name": tag, "name": tag, "draft": false, "prerelease": false})
}
