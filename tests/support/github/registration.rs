//! The manifest flow, with a user who agrees to everything.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::post;
use axum::{Form, Router};
use benchbot::internals::fake_github::api::created;
use benchbot::internals::fake_github::model::Kind;
use benchbot::internals::fake_github::refusal::{Answer, Refusal, require};
use benchbot::internals::fake_github::{API, Hub, auth};
use benchbot::internals::github::manifest::{Level, Manifest};
use benchbot::internals::random::random_secret;
use serde::Deserialize;
use serde_json::json;
use url::Url;

/// The account that began each flow, by its random code.
static UNFINISHED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/settings/apps/new", post(register))
        .route("/organizations/{org}/settings/apps/new", post(register))
        .route(&format!("{API}/app-manifests/{{code}}/conversions"), post(convert))
}

#[derive(Deserialize)]
struct Submitted {
    manifest: String,
}

#[derive(Deserialize)]
struct Registration {
    name: String,
    url: Url,
    redirect_url: Url,
    hook_attributes: Hook,
    #[serde(flatten)]
    manifest: Manifest,
}

#[derive(Deserialize)]
struct Hook {
    url: Url,
}

async fn register(
    State(hub): State<Arc<Hub>>,
    org: Option<Path<String>>,
    Query(query): Query<HashMap<String, String>>,
    Form(form): Form<Submitted>,
) -> Answer {
    let mut new: Registration = serde_json::from_str(&form.manifest).map_err(Refusal::invalid)?;
    require(new.name.len() <= 34, "Name cannot be longer than 34 characters")?;
    require(new.url.has_host(), "Url must be a valid URL")?;
    let local = matches!(new.hook_attributes.url.host_str(), Some("localhost" | "127.0.0.1"));
    require(!local, "Hook url is not reachable over the public Internet")?;
    for event in &new.manifest.default_events {
        let needs = match event.as_str() {
            "issue_comment" => "issues",
            "check_run" | "check_suite" => "checks",
            "pull_request" | "pull_request_review" => "pull_requests",
            "status" => "statuses",
            _ => "contents",
        };
        let supported = new.manifest.default_permissions.allow(needs, Level::Read);
        require(supported, "Default events are not supported by permissions")?;
    }

    let code = random_secret();
    let app = &mut hub.state().app;
    app.registered_url = Some(new.hook_attributes.url.into());
    let owner = org.map_or("signed-in-user".into(), |Path(org)| org);
    app.manifest = new.manifest;
    UNFINISHED.lock().unwrap().insert(code.clone(), owner);
    new.redirect_url.query_pairs_mut().append_pair("code", &code).extend_pairs(query);
    Ok(Redirect::to(new.redirect_url.as_str()).into_response())
}

async fn convert(State(hub): State<Arc<Hub>>, Path(code): Path<String>) -> Answer {
    let mut state = hub.state();
    let owner = UNFINISHED.lock().unwrap().remove(&code).ok_or_else(Refusal::not_found)?;
    let mut app = state.app_json();
    let owner = state.account(&owner, Kind::Organization);
    app["owner"] = state.user_json(owner);
    app["pem"] = json!(auth::private_key_pem());
    app["webhook_secret"] = json!(state.app.secret);
    app["client_secret"] = json!(state.app.client_secret);
    Ok(created(app))
}
