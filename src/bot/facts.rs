//! What a decision may ask about the world.

use std::collections::BTreeMap;
use std::time::Duration;

use super::codeowners::CodeOwners;
use super::gate::Gate;
use super::ids::{JobId, User, UserId};
use super::job::Job;
use super::records::{Person, Regression, RepoRecord};
use crate::config::Project;
use crate::model::{OwnCommit, Sha};

/// The answer is not at hand. The decision is dropped whole, and made again once it is, so a failed
/// look-up can never read as a yes or a no.
#[derive(Debug)]
pub struct Unknown;

pub type Known<T> = Result<T, Unknown>;

/// The world as one decision sees it. The server answers each in `server/decide/facts.rs`.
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

    /// Whether the default branch has a config, or `head` a `.benchbot/`. If not, the repository is
    /// never fetched unasked.
    fn has_setup(&self, head: Option<&Sha>) -> Known<bool>;
    fn default_branch(&self) -> Known<&Branch>;
    /// None if there is no such branch.
    fn branch(&self, name: &str) -> Known<Option<&Branch>>;
    fn project_at(&self, head: &Sha) -> Known<&Project>;
    /// None if the branch is gone, or shares no history with the head.
    fn change(&self, branch: &str, head: &Sha) -> Known<Option<&Change>>;
    /// The commit that `base=NAME` means, if the repository's own branches or tags reach it.
    fn own_commit(&self, branch: &str, name: &str) -> Known<Option<&OwnCommit>>;

    /// Whether `commit` is `tip` or one of its ancestors.
    fn reaches(&self, tip: &Sha, commit: &Sha) -> Known<bool>;

    fn grant(&self) -> &Grant;
    fn person(&self, user: UserId) -> Known<Person>;
    fn record(&self) -> Known<RepoRecord>;
    fn regression(&self, key: &str) -> Known<Option<Regression>>;
    /// The base branch of each other open pull request that has this head.
    fn proposed_for(&self, head: &Sha) -> Known<Vec<String>>;
    /// Of another pull request.
    fn gates(&self, pull: u64) -> Known<Vec<Gate>>;
    /// Jobs that a person has open elsewhere in the repository.
    fn open_elsewhere(&self, user: UserId, unasked_too: bool) -> usize;
    fn next_job(&self) -> Known<JobId>;

    fn default_name(&self) -> &str;
    fn branches(&self) -> Known<&BTreeMap<String, Sha>>;

    /// `tip`, which must be the repository's own, and its recent first parents.
    fn first_parents(&self, tip: &Sha) -> Known<&[OwnCommit]>;
    /// The tags that are versions, lowest first.
    fn version_tags(&self) -> Known<&[String]>;
    /// The release with this tag and the one before it. Empty if the tag is no version.
    fn releases(&self, tag: &str) -> Known<&[OwnCommit]>;
    /// The stored jobs with this head.
    fn jobs_on(&self, head: &Sha) -> Known<Vec<Job>>;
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

/// What the operator has given this repository.
#[derive(Clone, Debug)]
pub struct Grant {
    pub rigs: Vec<String>,
    /// Those of `rigs` that cost nothing, or have a budget for idle work.
    pub idle_rigs: Vec<String>,
    pub max_timeout: Duration,
}
