//! What people do to pull requests: open, push, retarget, review, close.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::FakeGitHub;
use super::history::Edit;
use super::model::{Origin, Pr, Pull, RepoId, State};
use crate::model::Sha;

pub struct NewPr<'a> {
    pub author: &'a str,
    /// Whose fork holds the branch. None is the repository itself.
    pub fork: Option<&'a str>,
    pub base: &'a str,
    pub title: &'a str,
    pub draft: bool,
    pub edit: Edit,
}

impl<'a> NewPr<'a> {
    /// From the author's own fork into `main`.
    pub fn by(author: &'a str, edit: Edit) -> Self {
        NewPr { author, fork: Some(author), base: "main", title: "A change", draft: false, edit }
    }
}

impl FakeGitHub {
    pub async fn open_pr(&self, repo: RepoId, new: NewPr<'_>) -> Result<Pr> {
        let base = self.resolve(repo, new.base).await?;
        let head = self.commit(repo, &base, &new.edit).await?;
        let pr = self.hub.state().add_pull(repo, &new, base);
        self.move_head(pr, &head).await?;
        self.pull_event(pr, new.author, json!({"action": "opened"})).await;
        Ok(pr)
    }

    pub fn head(&self, pr: Pr) -> Sha {
        self.hub.state().pull(pr).head.clone()
    }

    pub async fn push(&self, pr: Pr, login: &str, edit: &Edit) -> Result<Sha> {
        let commit = self.commit(pr.repo, &self.head(pr), edit).await?;
        self.force_push(pr, login, &commit).await?;
        Ok(commit)
    }

    pub async fn force_push(&self, pr: Pr, login: &str, commit: &Sha) -> Result<()> {
        let payload = json!({"action": "synchronize", "before": self.head(pr), "after": commit});
        self.move_head(pr, commit).await?;
        self.pull_event(pr, login, payload).await;
        Ok(())
    }

    pub async fn change_base(&self, pr: Pr, login: &str, branch: &str) -> Result<()> {
        let tip = self.resolve(pr.repo, branch).await?;
        let files = self.history(pr.repo).changes(&tip, &self.head(pr)).await?;
        let from = self.edit_pull(pr, |pull| {
            let from = json!({"ref": {"from": pull.base_ref}, "sha": {"from": pull.base_sha}});
            (pull.base_ref, pull.base_sha, pull.files) = (branch.into(), tip, files);
            from
        });
        let payload = json!({"action": "edited", "changes": {"base": from}});
        self.pull_event(pr, login, payload).await;
        Ok(())
    }

    pub async fn mark_ready(&self, pr: Pr, login: &str) {
        self.edit_pull(pr, |pull| pull.draft = false);
        self.pull_event(pr, login, json!({"action": "ready_for_review"})).await;
    }

    pub async fn close(&self, pr: Pr, login: &str) {
        self.edit_pull(pr, |pull| pull.closed_at = Some(pull.updated_at));
        self.pull_event(pr, login, json!({"action": "closed"})).await;
    }

    pub async fn reopen(&self, pr: Pr, login: &str) {
        self.edit_pull(pr, |pull| pull.closed_at = None);
        self.pull_event(pr, login, json!({"action": "reopened"})).await;
    }

    pub async fn merge(&self, pr: Pr, login: &str) -> Result<()> {
        let branch = self.hub.state().pull(pr).base_ref.clone();
        let tip = self.resolve(pr.repo, &branch).await?;
        let merged = self.history(pr.repo).merge(&tip, &self.head(pr)).await?;
        self.edit_pull(pr, |pull| {
            (pull.merged_as, pull.closed_at) = (Some(merged.clone()), Some(pull.updated_at))
        });
        self.set_branch(pr.repo, &branch, &merged).await?;
        self.close(pr, login).await;
        Ok(())
    }

    /// While it is locked, the App cannot comment.
    pub async fn set_locked(&self, pr: Pr, login: &str, locked: bool) {
        self.edit_pull(pr, |pull| pull.locked = locked);
        let action = if locked { "locked" } else { "unlocked" };
        self.pull_event(pr, login, json!({"action": action})).await;
    }

    pub fn delete_fork(&self, pr: Pr) {
        self.edit_pull(pr, |pull| pull.origin = Origin::DeletedFork);
    }

    /// `verdict` is `approved`, `commented` or `changes_requested`.
    pub async fn review(&self, pr: Pr, login: &str, commit: &Sha, verdict: &str, body: &str) {
        self.act(|state| {
            let sender = state.user(login);
            let review = json!({
                "id": state.next_id(), "user": state.user_json(sender), "state": verdict,
                "body": (!body.is_empty()).then_some(body), "commit_id": commit,
                "submitted_at": state.now(), "author_association": "NONE",
            });
            // This event carries the short form of a pull request.
            let mut pull = state.pull_json(pr);
            if let Some(fields) = pull.as_object_mut() {
                fields
                    .retain(|name, _| !["merged", "mergeable", "changed_files"].contains(&&**name));
            }
            let payload = json!({"action": "submitted", "review": review, "pull_request": pull});
            state.emit("pull_request_review", pr.repo, sender, payload);
        })
        .await;
    }

    async fn move_head(&self, pr: Pr, commit: &Sha) -> Result<()> {
        let history = self.history(pr.repo);
        history.set_ref(&format!("refs/pull/{}/head", pr.number), commit).await?;
        let (origin, branch, base) =
            self.edit_pull(pr, |pull| (pull.origin, pull.head_ref(), pull.base_ref.clone()));
        if origin == Origin::SameRepo {
            self.set_branch(pr.repo, &branch, commit).await?;
        }
        let files = history.changes(&history.resolve(&base).await?, commit).await?;
        self.edit_pull(pr, |pull| (pull.head, pull.files) = (commit.clone(), files));
        Ok(())
    }

    fn edit_pull<T>(&self, pr: Pr, edit: impl FnOnce(&mut Pull) -> T) -> T {
        edit(self.hub.state().pull_mut(pr))
    }

    async fn pull_event(&self, pr: Pr, login: &str, payload: Value) {
        self.act(|state| state.pull_event(pr, login, payload)).await;
    }
}

impl State {
    fn add_pull(&mut self, repo: RepoId, new: &NewPr, base: Sha) -> Pr {
        let origin = new.fork.map_or(Origin::SameRepo, |login| Origin::Fork {
            id: RepoId(self.next_id()),
            owner: self.user(login),
        });
        let pull = Pull {
            id: self.next_id(),
            author: self.user(new.author),
            title: new.title.into(),
            origin,
            head: base.clone(),
            base_ref: new.base.into(),
            base_sha: base,
            files: Vec::new(),
            labels: BTreeSet::new(),
            draft: new.draft,
            locked: false,
            merged_as: None,
            created_at: self.now(),
            updated_at: self.now(),
            closed_at: None,
        };
        let number = self.repos[&repo].next_number();
        self.repo_mut(repo).pulls.insert(number, pull);
        Pr { repo, number }
    }

    pub fn pull_event(&mut self, pr: Pr, login: &str, mut payload: Value) {
        payload["number"] = json!(pr.number);
        payload["pull_request"] = self.pull_json(pr);
        let sender = self.user(login);
        self.emit("pull_request", pr.repo, sender, payload);
    }
}
