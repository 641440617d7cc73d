//! Comments and labels, whether a person or the App makes them.

use serde_json::{Value, json};

use super::model::{Comment, Pr, RepoId, State};
use super::shapes::label_json;
use super::{BOT, FakeGitHub};

impl FakeGitHub {
    /// Returns the comment's id.
    pub async fn comment(&self, pr: Pr, login: &str, body: &str) -> u64 {
        self.act(|state| state.add_comment(pr, login, body).id).await
    }

    /// Every comment that the App has made on a pull request, deleted ones too, oldest first.
    pub fn bot_comments(&self, pr: Pr) -> Vec<Comment> {
        let mut state = self.hub.state();
        let bot = state.user(BOT);
        let comments = state.repos[&pr.repo].comments.iter();
        comments.filter(|c| c.number == pr.number && c.author == bot).cloned().collect()
    }

    pub fn labels(&self, pr: Pr) -> Vec<String> {
        self.hub.state().pull(pr).labels.iter().cloned().collect()
    }
}

impl State {
    pub fn add_comment(&mut self, pr: Pr, login: &str, body: &str) -> Comment {
        let comment = Comment {
            id: self.next_id(),
            number: pr.number,
            author: self.user(login),
            body: body.into(),
            earlier: Vec::new(),
            deleted: false,
            reactions: Default::default(),
            created_at: self.now(),
            updated_at: self.now(),
        };
        self.repo_mut(pr.repo).comments.push(comment.clone());
        self.comment_event(pr.repo, &comment, login, json!({"action": "created"}));
        comment
    }

    pub fn comment_mut(&mut self, repo: RepoId, id: u64) -> Option<&mut Comment> {
        let mut comments = self.repo_mut(repo).comments.iter_mut();
        comments.find(|comment| comment.id == id && !comment.deleted)
    }

    pub fn edit_comment(
        &mut self,
        repo: RepoId,
        id: u64,
        login: &str,
        body: &str,
    ) -> Option<Comment> {
        let now = self.now();
        let comment = self.comment_mut(repo, id)?;
        let payload = json!({"action": "edited", "changes": {"body": {"from": comment.body}}});
        comment.earlier.push(std::mem::replace(&mut comment.body, body.into()));
        comment.updated_at = now;
        let comment = comment.clone();
        self.comment_event(repo, &comment, login, payload);
        Some(comment)
    }

    pub fn delete_comment(&mut self, repo: RepoId, id: u64, login: &str) -> Option<()> {
        let comment = self.comment_mut(repo, id)?;
        comment.deleted = true;
        let comment = comment.clone();
        self.comment_event(repo, &comment, login, json!({"action": "deleted"}));
        Some(())
    }

    fn comment_event(&mut self, repo: RepoId, comment: &Comment, login: &str, mut payload: Value) {
        payload["issue"] = self.issue_json(Pr { repo, number: comment.number });
        payload["comment"] = self.comment_json(repo, comment);
        let sender = self.user(login);
        self.emit("issue_comment", repo, sender, payload);
    }

    pub fn add_label(&mut self, pr: Pr, login: &str, name: &str) {
        if self.pull_mut(pr).labels.insert(name.into()) {
            self.pull_event(pr, login, json!({"action": "labeled", "label": label_json(name)}));
        }
    }

    pub fn remove_label(&mut self, pr: Pr, login: &str, name: &str) -> Option<()> {
        self.pull_mut(pr).labels.take(name)?;
        self.pull_event(pr, login, json!({"action": "unlabeled", "label": label_json(name)}));
        Some(())
    }
}
