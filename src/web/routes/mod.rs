//! The dashboard's routes. Each finds what its visitor may read, and `crate::web::pages` draws it.

mod history;
mod jobs;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::error::Failure;
use super::pages::{
    Page, Place, Viewer, {self},
};
use super::sign_in;
use super::visitor::Visitor;
use crate::bot::ids::Repo;
use crate::server::app::App;

/// Even if a name or a log did get into a page as markup, it could load and run nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; \
                      img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// How many pages are drawn at once. Each may hold a whole run file in memory.
static DRAWING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);

pub fn routes() -> Router<Arc<App>> {
    let script = async || ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], pages::SCRIPT);
    Router::new()
        .route("/", get(jobs::front))
        .route(pages::SCRIPT_PATH, get(script))
        .route("/jobs/{id}", get(jobs::one))
        .route("/jobs/{id}/cancel", post(jobs::cancel))
        .route("/compare", get(jobs::compare))
        .route("/repos/{owner}/{name}", get(jobs::runs).post(jobs::submit))
        .route("/repos/{owner}/{name}/timeline", get(history::timeline))
        .route("/repos/{owner}/{name}/stress", get(history::stress))
        .route("/repos/{owner}/{name}/results", get(history::results))
}

/// One request for a page.
struct Visit {
    app: Arc<App>,
    visitor: Visitor,
    path: String,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        app: &Arc<App>,
    ) -> Result<Self, Self::Rejection> {
        // Signing in must not lead back to an address that takes only a POST.
        let path = parts.uri.path_and_query().filter(|_| parts.method.is_safe());
        let path = path.map_or("/", |path| path.as_str()).to_owned();
        Ok(Visit {
            app: app.clone(),
            visitor: Visitor::from_request_parts(parts, app).await?,
            path,
        })
    }
}

impl Visit {
    fn signed_in(&self) -> bool {
        self.visitor.user().is_some()
    }

    async fn repo(&self, (owner, name): (String, String)) -> Result<Repo, Failure> {
        self.visitor.repo(&format!("{owner}/{name}")).await
    }

    /// Reads and draws away from the threads that answer webhooks.
    async fn draw(
        &self,
        draw: impl FnOnce(&App) -> anyhow::Result<Page> + Send + 'static,
    ) -> Result<Page, Failure> {
        let (app, turn) = (self.app.clone(), DRAWING.acquire().await);
        let drawn = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            draw(&app)
        });
        Ok(drawn.await.map_err(anyhow::Error::from)??)
    }

    fn answer(&self, page: Result<Page, Failure>) -> Response {
        let (status, page) = match page {
            Ok(page) => (StatusCode::OK, page),
            Err(Failure(status, message)) => {
                (status, Page::error(status.canonical_reason().unwrap_or_default(), &message))
            }
        };
        let login = self.visitor.user().map(|user| user.login.as_str());
        let viewer = Viewer { login, can_sign_in: sign_in::offered(&self.app), path: &self.path };
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "private, no-store"),
        ];
        (status, headers, Html(page.served(&viewer))).into_response()
    }
}

fn place<'a>(app: &'a App, repo: &'a Repo) -> Place<'a> {
    Place { repo: &repo.name, web_url: &app.config.github.web_url }
}
