//! One request for a page: who asks, and how they are answered.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::header::{
    ACCEPT, AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::Markup;

use super::page::{Page, Viewer};
use crate::bot::ids::{JobId, Repo};
use crate::github::oauth::OAuth;
use crate::server::App;
use crate::sync::blocking;
use crate::web::error::HttpError;
use crate::web::site::Site;
use crate::web::visitor::Visitor;

/// Even if a name or a log did get into a page as markup, it could load and run nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; \
                      img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// How many pages are drawn at once. Each may hold a whole run file in memory.
static DRAWING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);

pub struct Visit {
    pub app: Arc<App>,
    pub visitor: Visitor,
    /// Where signing in leads back to.
    pub path: String,
}

impl FromRequestParts<Site> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Infallible> {
        // Signing in must not lead back to an address that takes only a POST.
        let path = parts.uri.path_and_query().filter(|_| parts.method.is_safe());
        let path = path.map_or("/", |path| path.as_str()).to_owned();
        Ok(Visit {
            app: site.app.clone(),
            visitor: Visitor::from_request_parts(parts, site).await?,
            path,
        })
    }
}

impl Visit {
    pub fn returning_to(self, path: String) -> Visit {
        Visit { path, ..self }
    }

    pub fn signed_in(&self) -> bool {
        self.visitor.user().is_some()
    }

    pub async fn repo(&self, (owner, name): (String, String)) -> Result<Repo, HttpError> {
        self.visitor.repo(&format!("{owner}/{name}")).await
    }

    pub async fn turn(&self) -> Option<tokio::sync::SemaphorePermit<'static>> {
        DRAWING.acquire().await.ok()
    }

    /// Reads and draws away from the threads that answer webhooks.
    pub async fn draw<T: Send + 'static>(
        &self,
        draw: impl FnOnce(&App) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, HttpError> {
        let (app, turn) = (self.app.clone(), self.turn().await);
        let drawn = blocking(move || {
            let _turn = turn;
            draw(&app)
        });
        Ok(drawn.await?)
    }

    pub async fn repo_page(
        &self,
        name: (String, String),
        draw: impl FnOnce(&App, &Repo) -> anyhow::Result<Page> + Send + 'static,
    ) -> Response {
        let page = async {
            let repo = self.repo(name).await?;
            self.draw(move |app| draw(app, &repo)).await
        };
        self.answer(page.await)
    }

    pub fn answer(&self, page: Result<Page, HttpError>) -> Response {
        match page {
            Ok(page) => self.send(StatusCode::OK, page),
            Err(HttpError(status, message)) => self
                .send(status, Page::error(status.canonical_reason().unwrap_or_default(), &message)),
        }
    }

    /// For a README. GitHub's proxy would otherwise keep it for days.
    pub fn answer_image(&self, image: Result<Markup, HttpError>) -> Response {
        let headers = [
            (CONTENT_TYPE, "image/svg+xml"),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "private, no-cache"),
        ];
        match image {
            // XML cannot hold these two, even as text.
            Ok(image) => {
                (headers, image.0.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_response()
            }
            Err(failure) => self.answer(Err(failure)),
        }
    }

    pub fn send(&self, status: StatusCode, page: Page) -> Response {
        let login = self.visitor.user().map(|user| user.login.as_str());
        let viewer =
            Viewer { login, can_sign_in: OAuth::of(&self.app.config).is_some(), path: &self.path };
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "private, no-store"),
        ];
        (status, headers, Html(page.served(&viewer))).into_response()
    }
}

/// After a form has started or cancelled a job.
pub fn to_job(id: JobId) -> Response {
    Redirect::to(&format!("/jobs/{id}")).into_response()
}

/// Gives a page where the router itself has refused a request, and where a browser has followed a
/// link into the API, such as to a log that has expired.
pub async fn explain_refusal(visit: Visit, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let accepts = headers.get(ACCEPT).and_then(|types| types.to_str().ok()).unwrap_or_default();
    let is_browser = accepts.starts_with("text/html") && !headers.contains_key(AUTHORIZATION);
    let is_api = request.uri().path().starts_with("/api/v1");
    let response = next.run(request).await;
    let status = response.status();
    if is_api && !is_browser || response.headers().contains_key(CONTENT_SECURITY_POLICY) {
        return response;
    }
    let message = match (response.extensions().get(), status) {
        (Some(HttpError(_, message)), _) => message,
        (None, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) => {
            "There is no page at this address."
        }
        _ if status.is_client_error() => {
            "A part of this address is missing or mistyped. For example, a job's address ends in its number, as in /jobs/12."
        }
        _ => return response,
    };
    visit.answer(Err(HttpError(status, message.to_owned())))
}
