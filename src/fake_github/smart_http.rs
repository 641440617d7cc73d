//! Fetching over Git's smart HTTP protocol, by `git http-backend`.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::history::{History, feed};
use super::refusal::{Answer, Refusal};
use super::{Hub, model};
use crate::github::manifest::Level;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/{owner}/{repo}/info/refs", get(fetch))
        .route("/{owner}/{repo}/git-upload-pack", post(fetch))
}

async fn fetch(
    State(hub): State<Arc<Hub>>,
    Path((owner, repo)): Path<(String, String)>,
    request: Parts,
    body: Bytes,
) -> Answer {
    let name = format!("{owner}/{}", repo.trim_end_matches(".git"));
    let admitted = admit(&hub.state(), &name, &request.headers);
    match admitted {
        Ok(history) => Ok(backend(&history, &request, &body).await?),
        Err(refusal) if refusal.0 == StatusCode::UNAUTHORIZED => {
            Ok(([(WWW_AUTHENTICATE, "Basic realm=\"GitHub\"")], refusal).into_response())
        }
        Err(refusal) => Err(refusal),
    }
}

pub fn admit(state: &model::State, name: &str, headers: &HeaderMap) -> Answer<History> {
    let token = headers.get(AUTHORIZATION).map(|header| {
        let secret = password(header.as_bytes()).unwrap_or_default();
        state.token(&secret)
    });
    let repo = state.find_repo(name).map(|id| (id, &state.repos[&id]));
    match (repo, token.transpose()?) {
        (Some((_, repo)), _) if !repo.private => Ok(repo.history.clone()),
        (Some((id, repo)), Some(token)) if token.covers(state, id) => {
            token.need("contents", Level::Read)?;
            Ok(repo.history.clone())
        }
        (_, Some(_)) => Err(Refusal::not_found()),
        (_, None) => Err(Refusal::unauthorized("Requires authentication")),
    }
}

fn password(header: &[u8]) -> Option<String> {
    let (scheme, encoded) = str::from_utf8(header).ok()?.split_once(' ')?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let password = pair.strip_prefix("x-access-token:")?;
    scheme.eq_ignore_ascii_case("basic").then(|| password.into())
}

async fn backend(history: &History, request: &Parts, body: &[u8]) -> Result<Response> {
    let service = request.uri.path().splitn(4, '/').last().unwrap_or_default();
    let mut command = history.command(&["http-backend"]);
    command
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("GIT_PROJECT_ROOT", &history.0.dir)
        .env("PATH_INFO", format!("/{service}"))
        .env("REQUEST_METHOD", request.method.as_str())
        .env("QUERY_STRING", request.uri.query().unwrap_or_default());
    for (header, variable) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ] {
        if let Some(value) = request.headers.get(header) {
            command.env(variable, value.to_str()?);
        }
    }
    let mut head = feed(command, body).await?;
    let end = head.windows(4).position(|bytes| bytes == b"\r\n\r\n");
    let body = head.split_off(end.context("git sent no headers")? + 4);
    let mut response = Response::builder();
    for (name, value) in str::from_utf8(&head)?.lines().filter_map(|l| l.split_once(": ")) {
        response = match name {
            "Status" => response.status(&value[..3]),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(Body::from(body))?)
}
