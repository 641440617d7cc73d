//! GitHub: one client on octocrab, for the App and for a workflow's token, and the App's webhooks.

mod app;
mod client;
mod error;
pub mod manifest;
mod model;
pub mod oauth;
pub mod probe;
mod quota;
mod repo;
pub mod settings;
pub mod signature;
mod tokens;
mod transport;
pub mod webhook;

pub use self::app::{Attempt, Location};
pub use self::client::GitHub;
pub use self::error::Error;
pub use self::model::{Account, Comment, PullRequest, Repository};
pub use self::repo::{Notice, RepoApi};
