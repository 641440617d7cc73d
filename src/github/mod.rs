//! GitHub, as an App.

mod app;
mod client;
mod error;
mod installations;
pub mod key;
pub mod manifest;
mod model;
pub mod oauth;
pub mod probe;
mod repo;
pub mod settings;
pub mod signature;
mod tokens;
pub mod webhook;

pub use self::app::{Attempt, Location};
pub use self::client::GitHub;
pub use self::error::Error;
pub use self::repo::{Notice, RepoApi};
