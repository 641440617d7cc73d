//! How the App is set up on GitHub, for `doctor`.

use serde::Deserialize;

use super::app::Attempt;
use super::client::{As, GitHub};
use super::error::Error;
use super::manifest::Permissions;
use super::model::Account;

/// What the App asks for, or what one installation has agreed to.
#[derive(Deserialize)]
pub struct Grant {
    pub html_url: String,
    pub permissions: Permissions,
    pub events: Vec<String>,
    #[serde(default)]
    owner: serde_json::Value,
}

impl Grant {
    /// Of the App. None for an enterprise.
    pub fn owner(&self) -> Option<&str> {
        self.owner["login"].as_str()
    }
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
    account: Option<serde_json::Value>,
    pub suspended_at: Option<String>,
    #[serde(flatten)]
    pub grant: Grant,
}

impl Installation {
    /// None for an enterprise, which has no login.
    pub fn account(&self) -> Option<Account> {
        serde_json::from_value(self.account.clone()?).ok()
    }
}

#[derive(Deserialize)]
pub struct Hook {
    pub url: Option<String>,
    pub content_type: Option<String>,
}

impl GitHub {
    pub async fn grant(&self) -> Result<Grant, Error> {
        self.get(As::App, "/app").await
    }

    pub async fn hook(&self) -> Result<Hook, Error> {
        self.get(As::App, "/app/hook/config").await
    }

    pub async fn installations(&self) -> Result<Vec<Installation>, Error> {
        self.list(As::App, "/app/installations", "").await
    }

    /// Newest first.
    pub async fn recent_deliveries(&self) -> Result<Vec<Attempt>, Error> {
        self.get(As::App, "/app/hook/deliveries").await
    }
}
