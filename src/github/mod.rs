//! GitHub, as an App. octocrab stays inside this module.

mod app;
mod client;
mod error;
mod installations;
mod model;
pub mod oauth;
mod repo;
pub mod settings;
pub mod signature;
pub mod webhook;

pub use app::{Attempt, Whereabouts};
pub use client::GitHub;
pub use error::Error;
pub use repo::RepoApi;
