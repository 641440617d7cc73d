//! The few fields that benchbot reads, so that a null or a new value elsewhere breaks nothing.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::bot::facts::{Origin, PullInfo};
use crate::bot::ids::{Repo, RepoId, User, UserId};
use crate::model::Sha;

/// Stands in for every deleted account.
const GHOST: &str = "ghost";

#[derive(Clone, Deserialize)]
pub struct Account {
    pub id: UserId,
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

impl Account {
    pub fn user(self) -> Option<User> {
        let bot = self.kind == "Bot" || self.login.ends_with("[bot]");
        (self.login != GHOST).then_some(User { id: self.id, login: self.login, bot })
    }
}

#[derive(Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Deserialize)]
pub struct Repository {
    pub id: RepoId,
    pub full_name: String,
    pub default_branch: Option<String>,
    private: Option<bool>,
    pub owner: Option<Account>,
    /// Text in the API, but a number in some webhooks.
    #[serde(default)]
    pushed_at: Value,
}

impl Repository {
    pub fn is_private(&self) -> bool {
        self.private != Some(false)
    }

    pub fn pushed_at(&self) -> Option<Timestamp> {
        self.pushed_at.as_str()?.parse().ok()
    }

    pub fn through(self, installation: u64) -> Repo {
        Repo {
            id: self.id,
            installation,
            name: self.full_name,
            default_branch: self.default_branch.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub user: Option<Account>,
    pub body: Option<String>,
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    state: String,
    draft: Option<bool>,
    pub user: Option<Account>,
    pub head: Tip,
    pub base: Tip,
    #[serde(default)]
    labels: Vec<Label>,
}

#[derive(Deserialize)]
pub struct Tip {
    pub sha: Sha,
    #[serde(rename = "ref")]
    pub branch: String,
    user: Option<Account>,
    /// None for a deleted fork.
    pub repo: Option<Repository>,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_from_fork(&self) -> bool {
        let repos = self.head.repo.as_ref().zip(self.base.repo.as_ref());
        repos.is_none_or(|(head, base)| head.id != base.id)
    }

    pub fn info(self) -> PullInfo {
        let (open, is_from_fork) = (self.is_open(), self.is_from_fork());
        let origin = match self.head.repo.and_then(|fork| fork.owner).or(self.head.user) {
            _ if !is_from_fork => Origin::SameRepository,
            Some(owner) if owner.kind == "Organization" => Origin::OrganizationFork,
            owner => owner.and_then(Account::user).map_or(Origin::Lost, Origin::UserFork),
        };
        PullInfo {
            open,
            draft: self.draft.unwrap_or(false),
            author: self.user.and_then(Account::user),
            head: self.head.sha,
            origin,
            base_branch: self.base.branch,
            labels: self.labels.into_iter().map(|label| label.name).collect(),
        }
    }
}
