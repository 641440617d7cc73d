//! Signing in with GitHub, by the App's web flow.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use cookie::{Cookie, SameSite};
use serde::Deserialize;

use super::error::HttpError;
use super::sessions::{SESSION_LIFE, Session};
use super::site::Site;
use crate::github::oauth::{CALLBACK, OAuth};
use crate::random::random_secret;
use crate::server::App;

const SESSION: &str = "benchbot-session";
/// Ties GitHub's answer to the browser that asked, and holds the page to return to.
const ATTEMPT: &str = "benchbot-sign-in";
const ATTEMPT_LIFE: Duration = Duration::from_mins(10);

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/login", get(begin))
        .route(&format!("/{CALLBACK}"), get(finish))
        .route("/logout", post(sign_out))
}

/// Whether the operator has set signing in up.
pub fn offered(app: &App) -> bool {
    OAuth::of(&app.config).is_some()
}

/// A browser sends its cookie with any site's form, so a change counts only from our own pages.
pub fn session(Site { app, sessions, .. }: &Site, request: &Parts) -> Option<Arc<Session>> {
    let cookie = cookie(app, request, SESSION)?;
    let meant = request.method.is_safe() || from_our_page(app, request);
    sessions.find(&cookie, app.now()).filter(|_| meant)
}

fn from_our_page(app: &App, request: &Parts) -> bool {
    let header = |name: &str| request.headers.get(name)?.to_str().ok();
    match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            let host = origin.split_once("://").map(|(_, host)| host);
            app.config.public_url.as_deref() == Some(origin)
                || host.is_some() && host == header(HOST.as_str())
        }
        (None, None) => false,
    }
}

/// Under HTTPS the prefix keeps a neighbouring host from planting a cookie of that name.
fn prefix(app: &App) -> &'static str {
    let url = app.config.public_url.as_deref().unwrap_or_default();
    if url.starts_with("https:") { "__Host-" } else { "" }
}

fn cookie(app: &App, request: &Parts, name: &str) -> Option<String> {
    let name = format!("{}{name}", prefix(app));
    let lines = request.headers.get_all(COOKIE).iter();
    let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
    let found =
        lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
    Some(found.value().to_owned())
}

fn redirect(app: &App, to: &str, cookies: &[(&str, &str, Duration)]) -> Response {
    let prefix = prefix(app);
    let cookies = cookies.iter().map(|(name, value, life)| {
        let cookie = Cookie::build((format!("{prefix}{name}"), *value))
            .max_age(cookie::time::Duration::ZERO + *life)
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(!prefix.is_empty());
        (SET_COOKIE, cookie.to_string())
    });
    (AppendHeaders(cookies), [(CACHE_CONTROL, "no-store")], Redirect::to(to)).into_response()
}

fn oauth(app: &App) -> Result<OAuth<'_>, HttpError> {
    let needs = "signing in needs `public_url`, `client_id` and `client_secret_file` in the operator's file";
    OAuth::of(&app.config).ok_or_else(|| HttpError::not_found(needs))
}

#[derive(Deserialize)]
struct Begin {
    #[serde(default)]
    next: String,
}

async fn begin(
    State(app): State<Arc<App>>,
    Query(asked): Query<Begin>,
) -> Result<Response, HttpError> {
    let state = random_secret();
    let attempt = format!("{state}.{}", hex::encode(own_path(&asked.next)));
    let to = oauth(&app)?.authorize_url(&state)?;
    Ok(redirect(&app, to.as_str(), &[(ATTEMPT, &attempt, ATTEMPT_LIFE)]))
}

/// Anything that a browser could take for another site becomes the front page.
fn own_path(next: &str) -> &str {
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let own = plain && next.len() < 1500 && next.starts_with('/') && !next.starts_with("//");
    if own { next } else { "/" }
}

#[derive(Deserialize)]
struct Answer {
    /// Absent when the user declined.
    code: Option<String>,
    state: Option<String>,
}

async fn finish(
    State(Site { app, sessions, .. }): State<Site>,
    Query(answer): Query<Answer>,
    request: Parts,
) -> Result<Response, HttpError> {
    let refused =
        |why: &str| HttpError(StatusCode::FORBIDDEN, format!("{why}; try again at /login"));
    let attempt = cookie(&app, &request, ATTEMPT).unwrap_or_default();
    let attempt =
        attempt.split_once('.').filter(|(state, _)| Some(*state) == answer.state.as_deref());
    let (_, next) = attempt.ok_or_else(|| refused("this browser did not start that sign-in"))?;
    let next = String::from_utf8(hex::decode(next).unwrap_or_default()).unwrap_or_default();
    let spent = (ATTEMPT, "", Duration::ZERO);
    let Some(code) = answer.code else {
        return Ok(redirect(&app, own_path(&next), &[spent]));
    };
    let token = oauth(&app)?.exchange(&code).await.map_err(|error| {
        tracing::warn!(error = format!("{error:#}"), "a sign-in failed");
        refused("GitHub did not confirm the sign-in")
    })?;
    let user = app.repos.github.holder_of(&token).await?;
    let user = user.ok_or_else(|| refused("GitHub did not say who you are"))?;
    let session = sessions.open(user, token, app.now());
    Ok(redirect(&app, own_path(&next), &[spent, (SESSION, &session, SESSION_LIFE)]))
}

async fn sign_out(State(Site { app, sessions, .. }): State<Site>, request: Parts) -> Response {
    match cookie(&app, &request, SESSION).filter(|_| from_our_page(&app, &request)) {
        Some(cookie) => {
            sessions.close(&cookie);
            redirect(&app, "/", &[(SESSION, "", Duration::ZERO)])
        }
        None => redirect(&app, "/", &[]),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn signing_in_never_leads_to_another_site() {
        assert_eq!(super::own_path("/jobs/7?row=a%20b"), "/jobs/7?row=a%20b");
        for next in
            ["", "https://example.org", "//example.org", "/\\example.org", "/\t/example.org"]
        {
            assert_eq!(super::own_path(next), "/");
        }
    }
}
