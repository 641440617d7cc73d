//! Everything that the stand-in remembers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::auth::Token;
use super::history::{ChangedFile, History};
use super::webhooks::Deliveries;
use crate::clock::Clock;
use crate::github::manifest::Manifest;
use crate::model::Sha;
use crate::random::random_secret;

pub struct State {
    pub url: String,
    pub clock: Arc<dyn Clock>,
    pub app: App,
    pub users: BTreeMap<UserId, User>,
    /// By organisation and slug, in lower case.
    pub teams: BTreeMap<(String, String), Team>,
    pub installations: BTreeMap<u64, Installation>,
    pub tokens: BTreeMap<String, Token>,
    pub user_tokens: BTreeMap<String, UserId>,
    pub repos: BTreeMap<RepoId, Repo>,
    pub deliveries: Deliveries,

    pub last_id: u64,
}

pub struct App {
    pub manifest: Manifest,
    pub secret: String,
    pub client_secret: String,
    /// Who is signed in to the browser that visits.
    pub browser: Option<UserId>,
    /// Codes that are yet to be exchanged for a user's token.
    pub sign_ins: BTreeMap<String, UserId>,
    /// Where webhooks really go.
    pub hook_url: Option<String>,
    /// The public URL that the App was registered with.
    pub registered_url: Option<String>,
}

pub type UserId = u64;

pub struct User {
    pub login: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Kind {
    User,
    Bot,
    Organization,
}

#[derive(Default)]
pub struct Team {
    /// Whether each has accepted the invitation.
    pub members: BTreeMap<UserId, bool>,
    pub roles: BTreeMap<RepoId, Role>,
}

pub struct Installation {
    pub account: UserId,
    pub suspended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RepoId(pub u64);

pub struct Repo {
    pub owner: UserId,
    pub name: String,
    /// Earlier `owner/name`s, which redirect.
    pub former_names: Vec<String>,
    pub private: bool,
    pub history: History,
    pub roles: BTreeMap<UserId, Role>,
    pub pulls: BTreeMap<u64, Pull>,
    pub has_issues: bool,
    pub issues: Vec<Issue>,
    pub commit_comments: Vec<(Sha, String)>,
    /// The latest state, by commit and context.
    pub statuses: BTreeMap<(Sha, String), String>,
    pub comments: Vec<Comment>,
    pub checks: Vec<CheckRun>,
}

impl Repo {
    pub fn new(owner: UserId, name: &str, history: History) -> Repo {
        Repo {
            owner,
            name: name.into(),
            former_names: Vec::new(),
            private: false,
            history,
            roles: BTreeMap::new(),
            pulls: BTreeMap::new(),
            has_issues: true,
            issues: Vec::new(),
            commit_comments: Vec::new(),
            statuses: BTreeMap::new(),
            comments: Vec::new(),
            checks: Vec::new(),
        }
    }

    /// Issues and pull requests share their numbers.
    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len()) as u64 + 1
    }
}

/// One that the App opened.
#[derive(Clone, Debug)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
}

/// Names a pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pr {
    pub repo: RepoId,
    pub number: u64,
}

pub struct Pull {
    pub id: u64,
    pub author: UserId,
    pub title: String,
    pub origin: Origin,
    pub head: Sha,
    pub base_ref: String,
    /// As on GitHub, this does not follow the branch.
    pub base_sha: Sha,
    pub files: Vec<ChangedFile>,
    pub labels: BTreeSet<String>,
    pub draft: bool,
    pub locked: bool,
    pub merged_as: Option<Sha>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub pushed_at: Timestamp,
    pub closed_at: Option<Timestamp>,
}

/// Where a pull request's branch lives.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    SameRepo,
    Fork {
        id: RepoId,
        owner: UserId,
    },
    #[cfg_attr(not(feature = "internals"), expect(dead_code))]
    DeletedFork,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub number: u64,
    pub author: UserId,
    pub body: String,
    /// What it said before each edit, oldest first.
    pub earlier: Vec<String>,
    pub deleted: bool,
    /// The App's reactions to it.
    pub reactions: BTreeSet<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub head_sha: Sha,
    /// False for another App's check.
    pub ours: bool,
    pub external_id: String,
    pub details_url: Option<String>,
    /// Each status that it has had, with the conclusion in place of `completed`.
    pub states: Vec<String>,
    pub output: Output,
    pub actions: Vec<Button>,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Output {
    pub title: String,
    pub summary: String,
    pub text: Option<String>,
    #[serde(default)]
    pub annotations: Vec<serde_json::Value>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Button {
    pub label: String,
    pub description: String,
    pub identifier: String,
}

impl CheckRun {
    /// `queued`, `in_progress`, or the conclusion.
    pub fn state(&self) -> &str {
        self.states.last().map_or("queued", String::as_str)
    }

    pub fn is_open(&self) -> bool {
        self.completed_at.is_none()
    }
}

impl Pull {
    pub fn head_ref(&self) -> String {
        format!("topic-{}", self.id)
    }
}

impl State {
    pub fn new(url: String, clock: Arc<dyn Clock>) -> Self {
        let mut state = State {
            url,
            clock,
            app: App {
                manifest: Manifest::built_in(),
                secret: random_secret(),
                client_secret: random_secret(),
                browser: None,
                sign_ins: BTreeMap::new(),
                hook_url: None,
                registered_url: None,
            },
            users: BTreeMap::new(),
            teams: BTreeMap::new(),
            installations: BTreeMap::new(),
            tokens: BTreeMap::new(),
            user_tokens: BTreeMap::new(),
            repos: BTreeMap::new(),
            deliveries: Deliveries::default(),

            // GitHub's ids have outgrown 32 bits.
            last_id: 1 << 32,
        };
        state.user(super::BOT);
        state
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// GitHub gives times in whole seconds.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.clock.now().as_second()).expect("a clock's time is in range")
    }

    pub fn find_user(&self, login: &str) -> Option<UserId> {
        let mut users = self.users.iter();
        users.find_map(|(id, user)| user.login.eq_ignore_ascii_case(login).then_some(*id))
    }

    /// The account that has this login now. A free login is registered.
    pub fn user(&mut self, login: &str) -> UserId {
        let kind = if login.ends_with("[bot]") { Kind::Bot } else { Kind::User };
        self.account(login, kind)
    }

    pub fn account(&mut self, login: &str, kind: Kind) -> UserId {
        self.find_user(login).unwrap_or_else(|| {
            let (id, login) = (self.next_id(), login.to_owned());
            self.users.insert(id, User { login, kind });
            id
        })
    }

    pub fn full_name(&self, repo: RepoId) -> String {
        let repo = &self.repos[&repo];
        format!("{}/{}", self.users[&repo.owner].login, repo.name)
    }

    /// Finds a repository by its present name, or else by an earlier one.
    pub fn find_repo(&self, full_name: &str) -> Option<RepoId> {
        let same = |name: &String| name.eq_ignore_ascii_case(full_name);
        let ids = || self.repos.keys().copied();
        let present = ids().find(|id| same(&self.full_name(*id)));
        present.or_else(|| ids().find(|id| self.repos[id].former_names.iter().any(same)))
    }

    pub fn installation_on(&self, account: UserId) -> Option<u64> {
        let mut installations = self.installations.iter();
        installations.find_map(|(id, found)| (found.account == account).then_some(*id))
    }

    /// The best of a user's own role and those of their teams. Anyone can read a public repository.
    pub fn role(&self, id: RepoId, user: UserId) -> Option<Role> {
        let repo = &self.repos[&id];
        let teams = self.teams.values();
        teams
            .filter(|team| team.members.get(&user) == Some(&true))
            .filter_map(|team| team.roles.get(&id))
            .chain(repo.roles.get(&user))
            .copied()
            .chain((!repo.private).then_some(Role::Read))
            .max()
    }

    pub fn repo_mut(&mut self, repo: RepoId) -> &mut Repo {
        self.repos.get_mut(&repo).expect("no such repository")
    }

    pub fn pull(&self, pr: Pr) -> &Pull {
        &self.repos[&pr.repo].pulls[&pr.number]
    }

    /// The pull request, marked as updated now.
    pub fn pull_mut(&mut self, pr: Pr) -> &mut Pull {
        let now = self.now();
        let pulls = &mut self.repo_mut(pr.repo).pulls;
        let pull = pulls.get_mut(&pr.number).expect("no such pull request");
        pull.updated_at = now;
        pull
    }
}
