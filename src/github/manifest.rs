//! What the App asks of GitHub, from `app-manifest.yml`, and the App that GitHub makes of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use octocrab::AuthState;
use serde::{Deserialize, Serialize};
use url::Url;

use super::error::Error;
use super::model::Account;
use super::transport::{connect, part};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub description: String,
    pub public: bool,
    pub default_permissions: Permissions,
    pub default_events: Vec<String>,
}

impl Manifest {
    pub fn built_in() -> Self {
        serde_norway::from_str(include_str!("../../app-manifest.yml"))
            .expect("app-manifest.yml is valid")
    }
}

/// A newly registered App. GitHub shows its key and its secrets only this once.
#[derive(Deserialize)]
pub struct App {
    pub id: u64,
    pub html_url: Url,
    pub owner: Account,
    pub pem: String,
    pub client_id: String,
    pub client_secret: String,
    pub webhook_secret: Option<String>,
}

impl App {
    /// `code` is what the operator's browser brought back from GitHub.
    pub async fn fetch(api_url: &str, code: &str) -> anyhow::Result<App> {
        let route = format!("/app-manifests/{}/conversions", part(code));
        let app = connect(api_url, AuthState::None)?.post(route, None::<&()>).await;
        Ok(app.map_err(|error| Error::of(error, Timestamp::now()))?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
    Admin,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Permissions(pub BTreeMap<String, Level>);

impl Permissions {
    pub fn allow(&self, name: &str, level: Level) -> bool {
        self.0.get(name).is_some_and(|held| *held >= level)
    }

    /// Those of `wanted` that these do not cover.
    pub fn lacking<'a>(&self, wanted: &'a Permissions) -> Vec<(&'a str, Level)> {
        let wanted = wanted.0.iter().map(|(name, level)| (name.as_str(), *level));
        wanted.filter(|(name, level)| !self.allow(name, *level)).collect()
    }
}
