//! What people do to repositories: branches, tags, releases, settings and other Apps' checks.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::FakeGitHub;
use super::history::{Edit, History, feed};
use super::model::{CheckRun, Issue, Kind, Output, Repo, RepoId};
use super::shapes::release_json;
use crate::model::Sha;

impl FakeGitHub {
    /// A public repository of an organisation, with one commit on `main`.
    pub async fn create_repo(&self, org: &str, name: &str, files: &Edit) -> Result<RepoId> {
        let id = self.hub.state().next_id();
        let history = History::create(self.hub.repositories.path().join(id.to_string())).await?;
        let first = history.commit(None, files, id).await?;
        history.set_ref("refs/heads/main", &first).await?;
        let mut state = self.hub.state();
        let repo = Repo {
            owner: state.account(org, Kind::Organization),
            name: name.into(),
            former_names: Vec::new(),
            private: false,
            history,
            roles: BTreeMap::new(),
            pulls: BTreeMap::new(),
            issues: Vec::new(),
            comments: Vec::new(),
            checks: Vec::new(),
            releases: Vec::new(),
        };
        state.repos.insert(RepoId(id), repo);
        Ok(RepoId(id))
    }

    pub fn make_private(&self, repo: RepoId) {
        self.hub.state().repo_mut(repo).private = true;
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

    pub(super) fn history(&self, repo: RepoId) -> History {
        self.hub.state().repos[&repo].history.clone()
    }

    pub async fn resolve(&self, repo: RepoId, name: &str) -> Result<Sha> {
        self.history(repo).resolve(name).await
    }

    /// A commit on no branch. Like one in a fork, it can still be fetched by its SHA.
    pub async fn commit(&self, repo: RepoId, parent: &Sha, edit: &Edit) -> Result<Sha> {
        let serial = self.hub.state().next_id();
        self.history(repo).commit(Some(parent), edit, serial).await
    }

    /// Stores a commit object as it is written.
    pub async fn store_commit(&self, repo: RepoId, object: &str) -> Result<Sha> {
        let command = self.history(repo).command(&["hash-object", "-t", "commit", "-w", "--stdin"]);
        Ok(String::from_utf8(feed(command, object.as_bytes()).await?)?.trim().parse()?)
    }

    pub async fn commit_to(&self, repo: RepoId, branch: &str, edit: &Edit) -> Result<Sha> {
        let commit = self.commit(repo, &self.resolve(repo, branch).await?, edit).await?;
        self.set_branch(repo, branch, &commit).await?;
        Ok(commit)
    }

    pub async fn set_branch(&self, repo: RepoId, branch: &str, commit: &Sha) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.move_ref(repo, &name, &["update-ref", &name, commit.as_str()]).await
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

    /// Runs the `git` command that moves the ref `name`, and announces the push.
    async fn move_ref(&self, repo: RepoId, name: &str, command: &[&str]) -> Result<()> {
        let history = self.history(repo);
        let before = history.0.resolve(name).await?;
        history.run(command).await?;
        let after = history.0.resolve(name).await?;
        let forced = match (&before, &after) {
            (Some(old), Some(new)) => history.0.merge_base(old, new).await? != before,
            _ => false,
        };
        let sha = |commit: &Option<Sha>| commit.as_ref().map_or("0".repeat(40), Sha::to_string);
        let payload = json!({
            "ref": name, "before": sha(&before), "after": sha(&after), "commits": [],
            "created": before.is_none(), "deleted": after.is_none(), "forced": forced,
            "head_commit": after.map(|id| json!({"id": id})),
        });
        self.act(|state| state.emit("push", repo, state.repos[&repo].owner, payload)).await;
        Ok(())
    }

    pub async fn release(&self, repo: RepoId, tag: &str, commit: &Sha) -> Result<()> {
        self.tag(repo, tag, commit).await?;
        self.act(|state| {
            state.repo_mut(repo).releases.push(tag.into());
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

    /// This App's check runs in every repository, oldest first.
    pub fn checks(&self) -> Vec<CheckRun> {
        let state = self.hub.state();
        let checks = state.repos.values().flat_map(|repo| &repo.checks);
        let mut checks: Vec<_> = checks.filter(|check| check.ours).cloned().collect();
        checks.sort_by_key(|check| check.id);
        checks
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
