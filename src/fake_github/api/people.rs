//! Users, their roles and their teams.

use std::sync::Arc;

use axum::extract::{Path, State};
use serde_json::json;

use super::{RepoCall, found, ok};
use crate::fake_github::auth::{AsUser, Token};
use crate::fake_github::model::{Role, Team};
use crate::fake_github::refusal::Answer;
use crate::fake_github::{Hub, model};
use crate::github::manifest::Level;

pub async fn me(AsUser(user): AsUser, State(hub): State<Arc<Hub>>) -> Answer {
    ok(hub.state().user_json(user))
}

pub async fn by_login(_: Token, State(hub): State<Arc<Hub>>, Path(login): Path<String>) -> Answer {
    let state = hub.state();
    ok(state.user_json(found(state.find_user(&login))?))
}

pub async fn by_id(_: Token, State(hub): State<Arc<Hub>>, Path(id): Path<u64>) -> Answer {
    let state = hub.state();
    found(state.users.get(&id))?;
    ok(state.user_json(id))
}

pub async fn permission(call: RepoCall) -> Answer {
    let state = call.state("metadata", Level::Read)?;
    let user = found(state.find_user(&call.params["login"]))?;
    let role = state.role(call.repo, user);
    let permission = match role {
        None => "none",
        Some(Role::Read | Role::Triage) => "read",
        Some(Role::Write | Role::Maintain) => "write",
        Some(Role::Admin) => "admin",
    };
    let role = role.map_or(json!(""), |role| json!(role));
    ok(json!({"permission": permission, "role_name": role, "user": state.user_json(user)}))
}

/// An installation sees only its own organisation's teams.
fn team<'a>(state: &'a model::State, token: &Token, org: &str, slug: &str) -> Answer<&'a Team> {
    token.need("members", Level::Read)?;
    let installation = state.find_user(org).and_then(|id| state.installation_on(id));
    let team = state.teams.get(&(org.to_lowercase(), slug.to_lowercase()));
    found(team.filter(|_| installation == Some(token.installation)))
}

pub async fn membership(
    token: Token,
    State(hub): State<Arc<Hub>>,
    Path((org, slug, login)): Path<(String, String, String)>,
) -> Answer {
    let state = hub.state();
    let members = &team(&state, &token, &org, &slug)?.members;
    let active = found(state.find_user(&login).and_then(|user| members.get(&user)))?;
    ok(json!({"role": "member", "state": if *active { "active" } else { "pending" }}))
}

pub async fn one_team(
    token: Token,
    State(hub): State<Arc<Hub>>,
    Path((org, slug)): Path<(String, String)>,
) -> Answer {
    team(&hub.state(), &token, &org, &slug)?;
    ok(json!({"id": 1, "name": slug, "slug": slug.to_lowercase(), "privacy": "closed"}))
}
