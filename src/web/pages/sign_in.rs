//! Signing in with GitHub, by the App's web flow.

use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::links;
use super::page::{Page, name};
use super::visit::Visit;
use crate::github::oauth::OAuth;
use crate::random::random_secret;
use crate::server::App;
use crate::web::cookies::{SESSION, cookie, from_our_page, redirect};
use crate::web::error::HttpError;
use crate::web::sessions::SESSION_LIFE;
use crate::web::site::Site;

/// Ties GitHub's answer to the browser that asked, and holds the page to return to.
const ATTEMPT: &str = "benchbot-sign-in";
const ATTEMPT_LIFE: Duration = Duration::from_mins(10);
const SPENT: (&str, &str, Duration) = (ATTEMPT, "", Duration::ZERO);

/// For a form that came with no session. `outcome` starts the sentence.
///
/// It has a link, since the policy lets no form lead to GitHub, not even by a redirect.
pub fn needed(visit: &Visit, outcome: &str) -> Markup {
    html! {
        p.notice role="alert" {
            (outcome) ", because you are not signed in. A session ends after "
            (SESSION_LIFE.as_secs() / 3600) " hours, or when the server restarts. "
            a href=(links::sign_in(&visit.path)) { "Sign in and come back here" } "."
        }
    }
}

fn oauth(app: &App) -> Result<OAuth<'_>, HttpError> {
    let needs = "Signing in needs `public_url`, `client_id` and `client_secret_file` in the operator's file.";
    OAuth::of(&app.config).ok_or_else(|| HttpError::not_found(needs))
}

#[derive(Deserialize)]
pub struct Begin {
    #[serde(default)]
    next: String,
}

pub async fn begin(visit: Visit, Query(asked): Query<Begin>) -> Response {
    let state = random_secret();
    let attempt = format!("{state}.{}", hex::encode(own_path(&asked.next)));
    match oauth(&visit.app).and_then(|oauth| Ok(oauth.authorize_url(&state)?)) {
        Ok(to) => redirect(&visit.app, to.as_str(), &[(ATTEMPT, &attempt, ATTEMPT_LIFE)]),
        Err(failure) => visit.answer(Err(failure)),
    }
}

/// Anything that a browser could take for another site becomes the front page.
fn own_path(next: &str) -> &str {
    let plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let own = plain && next.len() < 1500 && next.starts_with('/') && !next.starts_with("//");
    if own { next } else { "/" }
}

#[derive(Deserialize)]
pub struct Answer {
    code: Option<String>,
    /// In place of a `code`.
    error: Option<String>,
    state: Option<String>,
}

pub async fn finish(
    State(site): State<Site>,
    visit: Visit,
    Query(answer): Query<Answer>,
    request: Parts,
) -> Response {
    let attempt = cookie(&site.app, &request, ATTEMPT).unwrap_or_default();
    let attempt =
        attempt.split_once('.').filter(|(state, _)| Some(*state) == answer.state.as_deref());
    let next = attempt.and_then(|(_, next)| String::from_utf8(hex::decode(next).ok()?).ok());
    let visit = visit.returning_to(own_path(&next.unwrap_or_default()).to_owned());
    let session = match (attempt, answer.code, answer.error.as_deref()) {
        // The page was reloaded, or another tab has signed in meanwhile.
        (None, ..) if visit.signed_in() => return redirect(&site.app, "/", &[]),
        (None, ..) => Err(refused(
            "This sign-in took too long, or this browser has started another one since.",
        )),
        (_, Some(code), _) => open_session(&site, &code).await,
        // The user declined.
        (_, None, None | Some("access_denied")) => {
            return redirect(&site.app, &visit.path, &[SPENT]);
        }
        (_, None, Some(error)) => Err(refused(&format!(
            "GitHub refused with {}. The server's operator should check the App's settings.",
            name(error)
        ))),
    };
    match session {
        Ok(session) => {
            redirect(&site.app, &visit.path, &[SPENT, (SESSION, &session, SESSION_LIFE)])
        }
        Err(HttpError(status, why)) => {
            let title = "Signing in failed";
            let again = links::sign_in(&visit.path);
            let body = html! { h1 { (title) } p { (why) } p { a href=(again) { "Try again" } } };
            visit.send(status, Page::new(title, body))
        }
    }
}

fn refused(why: &str) -> HttpError {
    HttpError(StatusCode::FORBIDDEN, why.to_owned())
}

/// Returns the cookie's value.
async fn open_session(Site { app, sessions, .. }: &Site, code: &str) -> Result<String, HttpError> {
    let token = oauth(app)?.exchange(code).await.map_err(|error| {
        tracing::warn!(error = format!("{error:#}"), "a sign-in failed");
        refused(
            "GitHub did not confirm the sign-in. If that happens again, the server's log says why.",
        )
    })?;
    let user = app.repos.github.holder_of(&token).await?;
    let user = user.ok_or_else(|| refused("GitHub did not say who you are."))?;
    Ok(sessions.open(user, token, app.now()))
}

pub async fn sign_out(State(Site { app, sessions, .. }): State<Site>, request: Parts) -> Response {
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
