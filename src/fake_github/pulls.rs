//! Opening a pull request.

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

    pub async fn move_head(&self, pr: Pr, commit: &Sha) -> Result<()> {
        let history = self.history(pr.repo);
        history.set_ref(&format!("refs/pull/{}/head", pr.number), commit).await?;
        let (origin, branch, base) =
            self.edit_pull(pr, |pull| (pull.origin, pull.head_ref(), pull.base_ref.clone()));
        if origin == Origin::SameRepo {
            self.set_branch(pr.repo, &branch, commit).await?;
        }
        let files = history.changes(&history.resolve(&base).await?, commit).await?;
        let now = self.hub.state().now();
        self.edit_pull(pr, |pull| {
            (pull.head, pull.files, pull.pushed_at) = (commit.clone(), files, now)
        });
        Ok(())
    }

    pub fn edit_pull<T>(&self, pr: Pr, edit: impl FnOnce(&mut Pull) -> T) -> T {
        edit(self.hub.state().pull_mut(pr))
    }

    pub async fn pull_event(&self, pr: Pr, login: &str, payload: Value) {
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
            pushed_at: self.now(),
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
