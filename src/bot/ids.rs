//! Who and what the bot talks about. Names change hands on GitHub, so identity is always a number.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($name:ident) => {
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(UserId);
id!(RepoId);
id!(JobId);

/// Where a job or an event belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OwnerId {
    pub repo: RepoId,
    /// None for the repository's own work.
    pub pull: Option<u64>,
}

impl OwnerId {
    pub fn of(repo: RepoId, pull: u64) -> OwnerId {
        OwnerId { repo, pull: Some(pull) }
    }

    pub fn repo_state(repo: RepoId) -> OwnerId {
        OwnerId { repo, pull: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub id: UserId,
    /// As it was when last seen; for showing and for look-ups, never for deciding.
    pub login: String,
    pub bot: bool,
}

impl User {
    /// Who asks for scheduled work. GitHub gives nobody the id 0.
    pub fn benchbot() -> User {
        User { id: UserId(0), login: "benchbot".to_owned(), bot: true }
    }
}

/// A repository and the installation through which it is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub id: RepoId,
    pub installation: u64,
    /// `OWNER/NAME`.
    pub name: String,
    pub default_branch: String,
}

impl Repo {
    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

/// The name by which GitHub finds the account that it shows as `login`, in lower case.
pub fn account_name(login: &str) -> String {
    match login.to_ascii_lowercase() {
        shown if shown == "copilot" => "copilot-swe-agent[bot]".to_owned(),
        login => login,
    }
}
