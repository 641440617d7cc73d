//! What a decision may ask about the world.

use std::time::Duration;

use super::codeowners::CodeOwners;
use super::ids::{JobId, User, UserId};
use super::records::{Ledger, Person, Regression};
use crate::commit::Sha;
use crate::config::Project;

/// The answer is not at hand. The decision is dropped whole, and made again once it is, so a failed
/// look-up can never read as a yes or a no.
#[derive(Debug)]
pub struct Unknown;

pub type Known<T> = Result<T, Unknown>;

/// The world as seen from one pull request.
pub trait Facts {
    /// The pull request as it is now.
    fn pull(&self) -> Known<&PullInfo>;
    fn access(&self, user: &User) -> Known<&Access>;
    fn login_can_write(&self, login: &str) -> Known<bool>;
    fn user_named(&self, login: &str) -> Known<Option<&User>>;
    fn team_exists(&self, org: &str, team: &str) -> Known<bool>;
    /// True for active members only.
    fn team_has(&self, org: &str, team: &str, login: &str) -> Known<bool>;
    /// The names of the checks that have passed on a commit.
    fn passed_checks(&self, head: &Sha) -> Known<&[String]>;

    /// Whether there is a `.benchbot/` to act on; if not, the repository is never fetched unasked.
    fn has_setup(&self, head: &Sha) -> Known<bool>;
    /// `.benchbot/` at the tip of the default branch.
    fn default_branch(&self) -> Known<&Project>;
    /// None if there is no such branch.
    fn branch(&self, name: &str) -> Known<Option<&Branch>>;
    fn project_at(&self, head: &Sha) -> Known<&Project>;
    /// None if the branch is gone, or shares no history with the head.
    fn change(&self, branch: &str, head: &Sha) -> Known<Option<&Change>>;
    /// The commit that `base=NAME` means, if the repository's own branches or tags reach it.
    fn base_named(&self, branch: &str, name: &str) -> Known<Option<&NamedBase>>;

    fn grant(&self) -> &Grant;
    fn person(&self, user: UserId) -> Known<Person>;
    fn ledger(&self) -> Known<Ledger>;
    fn regression(&self, key: &str) -> Known<Option<Regression>>;
    /// Jobs that a person has open on the repository's other pull requests.
    fn open_elsewhere(&self, user: UserId, unasked_too: bool) -> usize;
    fn next_job(&self) -> Known<JobId>;
}

#[derive(Clone, Debug)]
pub struct PullInfo {
    pub open: bool,
    pub draft: bool,
    /// None for a deleted account.
    pub author: Option<User>,
    pub head: Sha,
    pub origin: Origin,
    pub base_branch: String,
    pub labels: Vec<String>,
}

/// Where a pull request's branch lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    SameRepository,
    UserFork(User),
    OrganizationFork,
    /// A deleted fork whose owner GitHub no longer gives.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    None,
    Write,
    Admin,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub permission: Permission,
    /// The login that the id has now.
    pub login: String,
}

pub struct Branch {
    pub tip: Sha,
    pub project: Project,
    pub owners: Option<CodeOwners>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub merge_base: Sha,
    pub head_tree: Sha,
    /// Both names of a renamed file are here.
    pub files: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct NamedBase {
    pub sha: Sha,
    /// What the name turned out to mean, such as the tag of `last-release`.
    pub name: String,
}

/// What the operator has given this repository.
#[derive(Clone, Debug)]
pub struct Grant {
    pub rigs: Vec<String>,
    pub max_timeout: Duration,
}
