//! The App itself: its settings, deliveries, installations and tokens.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::page::Page;
use super::{Params, created, found, ok, parse, repo_in};
use crate::clock::{after, between};
use crate::fake_github::auth::{AsApp, AsUser, Token, suspended};
use crate::fake_github::model::RepoId;
use crate::fake_github::refusal::{Answer, require};
use crate::fake_github::shapes::delivery_json;
use crate::fake_github::webhooks::Delivery;
use crate::fake_github::{APP_ID, Hub, model};
use crate::github::manifest::Permissions;
use crate::random::random_secret;

const TOKEN_LIFE: Duration = Duration::from_hours(1);
const DELIVERIES_KEPT: Duration = Duration::from_hours(3 * 24);

pub async fn app(_: AsApp, State(hub): State<Arc<Hub>>) -> Answer {
    ok(hub.state().app_json())
}

pub async fn hook_config(_: AsApp, State(hub): State<Arc<Hub>>) -> Answer {
    let app = &hub.state().app;
    let url = app.registered_url.as_ref().or(app.hook_url.as_ref());
    ok(json!({"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}))
}

/// Newest first.
fn recent(state: &model::State) -> impl Iterator<Item = &Delivery> {
    let log = state.deliveries.log.iter().rev();
    log.filter(|delivery| between(delivery.at, state.now()) < DELIVERIES_KEPT)
}

pub async fn deliveries(_: AsApp, State(hub): State<Arc<Hub>>, page: Page) -> Answer {
    page.by_cursor(recent(&hub.state()).map(delivery_json))
}

pub async fn delivery(_: AsApp, State(hub): State<Arc<Hub>>, Path(id): Path<u64>) -> Answer {
    let state = hub.state();
    let delivery = found(recent(&state).find(|delivery| delivery.id == id))?;
    let webhook = &delivery.webhook;
    let headers = json!({"X-GitHub-Event": webhook.event, "X-GitHub-Delivery": webhook.guid});
    let mut json = delivery_json(delivery);
    json["request"] = json!({"headers": headers, "payload": webhook.payload});
    json["response"] = json!({"headers": null, "payload": null});
    ok(json)
}

pub async fn installations(_: AsApp, State(hub): State<Arc<Hub>>, page: Page) -> Answer {
    let state = hub.state();
    page.of(state.installations.keys().map(|id| state.installation_json(*id)))
}

pub async fn installation_of(
    _: AsApp,
    State(hub): State<Arc<Hub>>,
    Path(params): Path<Params>,
) -> Answer {
    let state = hub.state();
    let owner = state.repos[&found(repo_in(&state, &params))?].owner;
    ok(state.installation_json(found(state.installation_on(owner))?))
}

pub async fn repositories(token: Token, State(hub): State<Arc<Hub>>, page: Page) -> Answer {
    let state = hub.state();
    let covered = || state.repos.keys().filter(|id| token.covers(&state, **id));
    let wrap = |repos| json!({"total_count": covered().count(), "repositories": repos});
    page.wrapped(covered().map(|id| state.repo_json(*id)), wrap)
}

pub async fn repositories_of_user(
    AsUser(user): AsUser,
    State(hub): State<Arc<Hub>>,
    Path(id): Path<u64>,
    page: Page,
) -> Answer {
    let state = hub.state();
    let account = found(state.installations.get(&id))?.account;
    let theirs = state
        .repos
        .iter()
        .filter(|(id, repo)| repo.owner == account && state.role(**id, user).is_some());
    page.wrapped(theirs.map(|(id, _)| state.repo_json(*id)), |repos| json!({"repositories": repos}))
}

#[derive(Deserialize)]
struct Narrowing {
    repository_ids: Option<Vec<u64>>,
    permissions: Option<Permissions>,
}

pub async fn issue_token(
    _: AsApp,
    State(hub): State<Arc<Hub>>,
    Path(id): Path<u64>,
    body: String,
) -> Answer {
    let wanted: Narrowing = parse(&body)?;
    let mut state = hub.state();
    if found(state.installations.get(&id))?.suspended_at.is_some() {
        return Err(suspended());
    }
    let granted = &state.app.manifest.default_permissions;
    let token = Token {
        secret: format!(
            "ghs_{APP_ID}_{}",
            ["a-", "b_", "c"].map(|s| random_secret().repeat(4) + s).join(".")
        ),
        installation: id,
        permissions: wanted.permissions.unwrap_or_else(|| granted.clone()),
        repos: wanted.repository_ids,
        expires_at: after(state.now(), TOKEN_LIFE),
        revoked: false,
    };
    let held = granted.lacking(&token.permissions).is_empty();
    require(held, "The permissions requested are not granted to this installation")?;
    let mut repos = token.repos.iter().flatten().map(|id| RepoId(*id));
    let reachable = repos.all(|id| state.repos.contains_key(&id) && token.covers(&state, id));
    require(reachable, "A repository does not exist or is not accessible to the installation")?;
    let answer = json!({
        "token": token.secret, "expires_at": token.expires_at, "permissions": token.permissions,
        "repository_selection": if token.repos.is_some() { "selected" } else { "all" },
        "repositories": Vec::from_iter(token.repos.iter().flatten().map(|id| state.repo_json(RepoId(*id)))),
    });
    state.tokens.insert(token.secret.clone(), token);
    Ok(created(answer))
}

pub async fn revoke_token(token: Token, State(hub): State<Arc<Hub>>) -> StatusCode {
    hub.state().tokens.entry(token.secret).and_modify(|token| token.revoked = true);
    StatusCode::NO_CONTENT
}
