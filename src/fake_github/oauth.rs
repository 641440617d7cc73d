//! Signing in to the App with a browser, as a user who agrees at once.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::refusal::{Answer, Refusal};
use super::{CLIENT_ID, FakeGitHub, Hub};
use crate::random::random_secret;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/login/oauth/authorize", get(authorize))
        .route("/login/oauth/access_token", post(exchange))
}

impl FakeGitHub {
    /// Says whose browser it is that comes to sign in.
    pub fn sign_in_as(&self, login: &str) {
        let mut state = self.hub.state();
        state.app.browser = Some(state.user(login));
    }
}

#[derive(Deserialize)]
struct Authorize {
    client_id: String,
    redirect_uri: Url,
    state: String,
}

async fn authorize(State(hub): State<Arc<Hub>>, Query(mut asked): Query<Authorize>) -> Answer {
    let app = &mut hub.state().app;
    let user = app.browser.filter(|_| asked.client_id == CLIENT_ID);
    let code = random_secret();
    app.sign_ins.insert(code.clone(), user.ok_or_else(Refusal::not_found)?);
    let answer = [("code", code), ("state", asked.state)];
    asked.redirect_uri.query_pairs_mut().extend_pairs(answer);
    Ok(Redirect::to(asked.redirect_uri.as_str()).into_response())
}

#[derive(Deserialize)]
struct Exchange {
    client_id: String,
    client_secret: String,
    code: String,
}

/// Its errors come with a 200.
async fn exchange(State(hub): State<Arc<Hub>>, Form(asked): Form<Exchange>) -> Json<Value> {
    let mut state = hub.state();
    if asked.client_id != CLIENT_ID || asked.client_secret != state.app.client_secret {
        return Json(json!({"error": "incorrect_client_credentials"}));
    }
    let Some(user) = state.app.sign_ins.remove(&asked.code) else {
        return Json(json!({"error": "bad_verification_code"}));
    };
    let token = format!("ghu_{}", random_secret());
    state.user_tokens.insert(token.clone(), user);
    Json(json!({"access_token": token, "expires_in": 28_800, "token_type": "bearer", "scope": ""}))
}
