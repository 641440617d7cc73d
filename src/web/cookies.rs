//! The cookies of signing in, and when one counts.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{CACHE_CONTROL, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};

use super::sessions::Session;
use super::site::Site;
use crate::server::App;

pub const SESSION: &str = "benchbot-session";

/// A browser sends its cookie with any site's form, so a change counts only from our own pages.
pub fn session(Site { app, sessions, .. }: &Site, request: &Parts) -> Option<Arc<Session>> {
    let cookie = cookie(app, request, SESSION)?;
    let meant = request.method.is_safe() || from_our_page(app, request);
    sessions.find(&cookie, app.now()).filter(|_| meant)
}

pub fn from_our_page(app: &App, request: &Parts) -> bool {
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

pub fn cookie(app: &App, request: &Parts, name: &str) -> Option<String> {
    let name = format!("{}{name}", prefix(app));
    let lines = request.headers.get_all(COOKIE).iter();
    let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
    let found =
        lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
    Some(found.value().to_owned())
}

pub fn redirect(app: &App, to: &str, cookies: &[(&str, &str, Duration)]) -> Response {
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
