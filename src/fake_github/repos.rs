//! Making a repository, and pushing to its branches.

use anyhow::Result;
use serde_json::json;

use super::FakeGitHub;
use super::history::{Edit, History};
use super::model::{CheckRun, Kind, Repo, RepoId};
use crate::model::Sha;

impl FakeGitHub {
    /// A public repository of an organisation, with one commit on `main`.
    pub async fn create_repo(&self, org: &str, name: &str, files: &Edit) -> Result<RepoId> {
        let id = self.hub.state().next_id();
        let history = History::create(self.hub.repositories.path().join(id.to_string())).await?;
        let first = history.commit(None, files, id).await?;
        history.set_ref("refs/heads/main", &first).await?;
        let mut state = self.hub.state();
        let repo = Repo::new(state.account(org, Kind::Organization), name, history);
        state.repos.insert(RepoId(id), repo);
        Ok(RepoId(id))
    }

    pub fn history(&self, repo: RepoId) -> History {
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

    pub async fn commit_to(&self, repo: RepoId, branch: &str, edit: &Edit) -> Result<Sha> {
        let commit = self.commit(repo, &self.resolve(repo, branch).await?, edit).await?;
        self.set_branch(repo, branch, &commit).await?;
        Ok(commit)
    }

    pub async fn set_branch(&self, repo: RepoId, branch: &str, commit: &Sha) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        self.move_ref(repo, &name, &["update-ref", &name, commit.as_str()]).await
    }

    /// Runs the `git` command that moves the ref `name`, and announces the push.
    pub async fn move_ref(&self, repo: RepoId, name: &str, command: &[&str]) -> Result<()> {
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

    /// This App's check runs in every repository, oldest first.
    pub fn checks(&self) -> Vec<CheckRun> {
        let state = self.hub.state();
        let checks = state.repos.values().flat_map(|repo| &repo.checks);
        let mut checks: Vec<_> = checks.filter(|check| check.ours).cloned().collect();
        checks.sort_by_key(|check| check.id);
        checks
    }
}
