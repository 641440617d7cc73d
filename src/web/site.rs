//! What the routes share.

use std::sync::Arc;

use axum::extract::FromRef;

use super::sessions::Sessions;
use crate::github::signature::Secret;
use crate::server::App;

#[derive(Clone)]
pub struct Site {
    pub app: Arc<App>,
    pub webhook_secret: Secret,
    pub sessions: Arc<Sessions>,
    /// Held while GitHub is asked whether a repository is public, so that many visitors ask once.
    pub privacy_check: Arc<tokio::sync::Mutex<()>>,
}

impl FromRef<Site> for Arc<App> {
    fn from_ref(site: &Site) -> Arc<App> {
        site.app.clone()
    }
}
