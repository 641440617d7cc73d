//! GitHub, as an App. octocrab stays inside this module.

mod app;
mod client;
mod error;
mod installations;
pub mod manifest;
mod model;
pub mod oauth;
mod repo;
pub mod settings;
pub mod signature;
mod tokens;
pub mod webhook;

pub use self::app::{Attempt, Location};
pub use self::client::GitHub;
pub use self::error::Error;
pub use self::repo::RepoApi;
