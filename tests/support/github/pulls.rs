//! What people do to pull requests: push, retarget, review, label, close.

use anyhow::Result;
use benchbot::internals::fake_github::history::{Edit, History};
use benchbot::internals::fake_github::model::{Origin, Pr};
use benchbot::internals::model::Sha;
use serde_json::json;

use super::TestGitHub;

impl TestGitHub {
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
        let merged = merge_commit(&self.history(pr.repo), &tip, &self.head(pr)).await?;
        self.edit_pull(pr, |pull| {
            (pull.merged_as, pull.closed_at) = (Some(merged.clone()), Some(pull.updated_at))
        });
        self.set_branch(pr.repo, &branch, &merged).await?;
        self.close(pr, login).await;
        Ok(())
    }

    /// Puts it in its base branch's merge queue, behind the group `ahead` if there is one.
    pub async fn enqueue(&self, pr: Pr, login: &str, ahead: Option<&Sha>) -> Result<Sha> {
        let branch = self.hub.state().pull(pr).base_ref.clone();
        let base = ahead.cloned().unwrap_or(self.resolve(pr.repo, &branch).await?);
        let head = merge_commit(&self.history(pr.repo), &base, &self.head(pr)).await?;
        let name = format!("gh-readonly-queue/{branch}/pr-{}-{base}", pr.number);
        self.set_branch(pr.repo, &name, &head).await?;
        let group = json!({
            "head_sha": head, "head_ref": format!("refs/heads/{name}"),
            "base_sha": base, "base_ref": format!("refs/heads/{branch}"),
        });
        self.act(|state| {
            let sender = state.user(login);
            state.emit(
                "merge_group",
                pr.repo,
                sender,
                json!({"action": "checks_requested", "merge_group": group}),
            );
        })
        .await;
        Ok(head)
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

    pub async fn edit_comment(&self, pr: Pr, id: u64, login: &str, body: &str) {
        let edited = self.act(|state| state.edit_comment(pr.repo, id, login, body));
        edited.await.expect("no such comment");
    }

    pub async fn delete_comment(&self, pr: Pr, id: u64, login: &str) {
        let deleted = self.act(|state| state.delete_comment(pr.repo, id, login));
        deleted.await.expect("no such comment");
    }

    /// The App's reactions to a comment.
    pub fn reactions(&self, pr: Pr, id: u64) -> Vec<String> {
        let mut state = self.hub.state();
        let comment = state.comment_mut(pr.repo, id).expect("no such comment");
        comment.reactions.iter().cloned().collect()
    }

    pub async fn label(&self, pr: Pr, login: &str, name: &str) {
        self.act(|state| state.add_label(pr, login, name)).await;
    }

    pub async fn unlabel(&self, pr: Pr, login: &str, name: &str) {
        let removed = self.act(|state| state.remove_label(pr, login, name));
        removed.await.expect("no such label");
    }
}
async fn merge_commit(history: &History, base: &Sha, head: &Sha) -> Result<Sha> {
    let (base, head) = (base.as_str(), head.as_str());
    let tree = history.run(&["merge-tree", "--write-tree", base, head]).await?;
    let commit = ["commit-tree", &tree, "-p", base, "-p", head, "-m", "Merge"];
    Ok(history.run(&commit).await?.parse()?)
}
