//! The REST API: its routes, and what all of them share.

mod app;
mod checks;
mod contents;
mod issues;
mod page;
mod people;
mod tracker;

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, MutexGuard};

use axum::extract::{FromRequestParts, OriginalUri, Path};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, patch, post};
use axum::{Json, RequestPartsExt, Router};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::auth::Token;
use super::model::{Pr, RepoId, State};
use super::refusal::{Answer, Refusal};
use super::{API, Hub};
use crate::github::manifest::Level;

pub fn routes() -> Router<Arc<Hub>> {
    let comment = patch(issues::edit_comment).delete(issues::delete_comment);
    let repo = Router::new()
        .route("/", get(contents::repo))
        .route("/check-runs", post(checks::create))
        .route("/check-runs/{check}", patch(checks::update))
        .route("/collaborators/{login}/permission", get(people::permission))
        .route("/commits/{ref}/check-runs", get(checks::list))
        .route(
            "/commits/{ref}/comments",
            get(tracker::commit_comments).post(tracker::comment_on_commit),
        )
        .route("/commits/{ref}/status", get(checks::statuses))
        .route("/commits/{ref}/pulls", get(tracker::pulls_of_commit))
        .route("/issues", get(tracker::issues).post(tracker::open_issue))
        .route("/contents/{*path}", get(contents::contents))
        .route("/installation", get(app::installation_of))
        .route("/issues/comments/{comment}", comment)
        .route("/issues/comments/{comment}/reactions", post(issues::react))
        .route("/issues/{number}/comments", get(issues::comments).post(issues::add_comment))
        .route("/issues/{number}/labels", post(issues::add_labels))
        .route("/issues/{number}/labels/{label}", delete(issues::remove_label))
        .route("/pulls/{number}", get(issues::pull))
        .route("/pulls/{number}/files", get(issues::files));
    Router::new()
        .route("/app", get(app::app))
        .route("/app/hook/config", get(app::hook_config))
        .route("/app/hook/deliveries", get(app::deliveries))
        .route("/app/hook/deliveries/{id}", get(app::delivery))
        .route("/app/installations", get(app::installations))
        .route("/app/installations/{id}/access_tokens", post(app::issue_token))
        .route("/installation/repositories", get(app::repositories))
        .route("/installation/token", delete(app::revoke_token))
        .route("/orgs/{org}/teams/{slug}", get(people::one_team))
        .route("/orgs/{org}/teams/{slug}/memberships/{login}", get(people::membership))
        .route("/user", get(people::me))
        .route("/user/installations/{id}/repositories", get(app::repositories_of_user))
        .route("/user/{id}", get(people::by_id))
        .route("/users/{login}", get(people::by_login))
        .nest("/repos/{owner}/{repo}", repo.clone())
        .nest("/repositories/{repo_id}", repo)
}

type Params = HashMap<String, String>;

/// A call about a repository that the caller's token covers.
struct RepoCall {
    hub: Arc<Hub>,
    token: Token,
    repo: RepoId,
    params: Params,
}

impl RepoCall {
    /// The state, if the token has this permission.
    fn state(&self, permission: &str, level: Level) -> Answer<MutexGuard<'_, State>> {
        self.token.need(permission, level)?;
        Ok(self.hub.state())
    }

    fn param<T: FromStr>(&self, name: &str) -> Answer<T> {
        self.params[name].parse().map_err(|_| Refusal::not_found())
    }

    /// The pull request in the path, and the state.
    fn pr(&self, level: Level) -> Answer<(Pr, MutexGuard<'_, State>)> {
        let (repo, number) = (self.repo, self.param("number")?);
        let state = self.state("pull_requests", level)?;
        found(state.repos[&repo].pulls.get(&number))?;
        Ok((Pr { repo, number }, state))
    }
}

impl FromRequestParts<Arc<Hub>> for RepoCall {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Response> {
        let token = Token::from_request_parts(parts, hub).await;
        let token = token.map_err(IntoResponse::into_response)?;
        let params = parts.extract::<Path<Params>>().await;
        let Path(params) = params.map_err(IntoResponse::into_response)?;

        let state = hub.state();
        let name = name_in(&params);
        let repo = repo_in(&state, &params).filter(|id| token.covers(&state, *id));
        let repo = found(repo).map_err(IntoResponse::into_response)?;
        if let Some(name) = name.filter(|name| !name.eq_ignore_ascii_case(&state.full_name(repo))) {
            let path = original_uri(parts).replacen(
                &format!("{API}/repos/{name}"),
                &format!("{API}/repositories/{}", repo.0),
                1,
            );
            return Err(moved(&parts.method, state.url.clone() + &path));
        }
        Ok(RepoCall { hub: hub.clone(), token, repo, params })
    }
}

fn name_in(params: &Params) -> Option<String> {
    Some(format!("{}/{}", params.get("owner")?, params["repo"]))
}

fn repo_in(state: &State, params: &Params) -> Option<RepoId> {
    match name_in(params) {
        Some(name) => state.find_repo(&name),
        None => {
            Some(RepoId(params["repo_id"].parse().ok()?)).filter(|id| state.repos.contains_key(id))
        }
    }
}

fn original_uri(parts: &Parts) -> String {
    let original = parts.extensions.get::<OriginalUri>();
    original
        .map_or(&parts.uri, |uri| &uri.0)
        .path_and_query()
        .map(ToString::to_string)
        .unwrap_or_default()
}

fn moved(method: &Method, to: String) -> Response {
    let status = match *method {
        Method::GET => StatusCode::MOVED_PERMANENTLY,
        _ => StatusCode::TEMPORARY_REDIRECT,
    };
    ([(header::LOCATION, to)], Refusal(status, "Moved Permanently".into())).into_response()
}

fn found<T>(thing: Option<T>) -> Answer<T> {
    thing.ok_or_else(Refusal::not_found)
}

/// GitHub reads a body as JSON whatever its `Content-Type`.
fn parse<T: DeserializeOwned>(body: &str) -> Answer<T> {
    serde_json::from_str(if body.is_empty() { "{}" } else { body }).map_err(Refusal::invalid)
}

fn ok(body: Value) -> Answer {
    Ok(Json(body).into_response())
}

pub fn created(body: Value) -> Response {
    (StatusCode::CREATED, Json(body)).into_response()
}
