//! What the routes share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::FromRef;
use axum::http::StatusCode;

use super::sessions::Sessions;
use crate::bot::ids::UserId;
use crate::bot::records::Allowance;
use crate::github::signature::Secret;
use crate::server::App;

#[derive(Clone)]
pub struct Site {
    pub app: Arc<App>,
    pub webhook_secret: Secret,
    pub sessions: Arc<Sessions>,
    /// Held while GitHub is asked whether a repository is public, so that many visitors ask once.
    pub privacy_check: Arc<tokio::sync::Mutex<()>>,
    /// Each status has its own count, so that mistyped names do not block what a user may do.
    pub refusals: Arc<Mutex<HashMap<(UserId, StatusCode), Allowance>>>,
}

impl FromRef<Site> for Arc<App> {
    fn from_ref(site: &Site) -> Arc<App> {
        site.app.clone()
    }
}
