//! A stand-in for GitHub on loopback, for the demo and the tests.
//!
//! It keeps state, serves the REST API and Git over real HTTP, signs its webhooks, and refuses what
//! GitHub's documentation says that GitHub refuses. Its URLs are laid out as Enterprise Server's.
//! [`FakeGitHub`]'s methods are what people do there; each returns once its webhooks are answered.
//! Faults, and whatever else the demo does not need, are in `tests/support/github/`.

mod accounts;
pub mod api;
pub mod auth;
mod conversation;
pub mod history;
pub mod model;
mod oauth;
mod pulls;
pub mod refusal;
mod repos;
mod shapes;
pub mod smart_http;
pub mod webhooks;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use axum::Router;
use axum::extract::Request;
use axum::http::header::USER_AGENT;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub use self::history::Edit;
use self::model::State;
pub use self::model::{CheckRun, Pr, RepoId, Role};
pub use self::pulls::NewPr;
use crate::clock::Clock;
use crate::files::Scratch;

pub const APP_ID: u64 = 4242;
pub const APP_SLUG: &str = "benchbot";
/// The login that the App's comments carry.
pub const BOT: &str = "benchbot[bot]";

const CLIENT_ID: &str = "Iv1.standin";
pub const API: &str = "/api/v3";

/// Methods panic when asked for a user, repository or pull request that was never made.
pub struct FakeGitHub {
    pub hub: Arc<Hub>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// What the HTTP handlers share with the [`FakeGitHub`].
pub struct Hub {
    state: Mutex<State>,
    repositories: Scratch,
    /// Locked while delivering, so that webhooks leave in order.
    pub courier: tokio::sync::Mutex<reqwest::Client>,
}

impl Hub {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FakeGitHub {
    /// The App exists from the start, with the permissions and events of `app-manifest.yml`.
    /// Tests `extend` its routes.
    pub async fn start(
        clock: Arc<dyn Clock>,
        extend: impl FnOnce(Router<Arc<Hub>>, &Arc<Hub>) -> Router<Arc<Hub>>,
    ) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let courier = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let hub = Arc::new(Hub {
            state: Mutex::new(State::new(url, clock)),
            repositories: Scratch::new()?,
            courier: courier.build()?.into(),
        });
        let app = Router::new()
            .nest(API, api::routes())
            .merge(oauth::routes())
            .merge(smart_http::routes())
            .fallback(async || refusal::Refusal::not_found())
            .layer(axum::middleware::from_fn_with_state(hub.clone(), around_each_call));
        let app = extend(app, &hub).with_state(hub.clone());
        let server = tokio::spawn(axum::serve(listener, app).into_future());
        Ok(FakeGitHub { hub, _server: AbortOnDropHandle::new(server) })
    }

    pub fn web_url(&self) -> String {
        self.hub.state().url.clone()
    }

    pub fn api_url(&self) -> String {
        self.web_url() + API
    }

    pub fn webhook_secret(&self) -> String {
        self.hub.state().app.secret.clone()
    }

    /// Writes the App's key and secrets into `dir`, and returns the operator's `[github]` table.
    pub fn credentials(&self, dir: &std::path::Path, accounts: &[&str]) -> Result<String> {
        auth::write_private(&dir.join("app.pem"), &auth::private_key_pem())?;
        auth::write_private(&dir.join("webhook-secret"), &self.webhook_secret())?;
        auth::write_private(&dir.join("client-secret"), &self.hub.state().app.client_secret)?;
        let (api_url, web_url) = (self.api_url(), self.web_url());
        Ok(format!(
            "[github]\n\
             app_id = {APP_ID}\n\
             private_key_file = \"app.pem\"\n\
             webhook_secret_file = \"webhook-secret\"\n\
             client_id = \"{CLIENT_ID}\"\n\
             client_secret_file = \"client-secret\"\n\
             accounts = {accounts:?}\n\
             api_url = \"{api_url}\"\n\
             web_url = \"{web_url}\"\n\
             write_interval = \"0s\"\n"
        ))
    }

    /// Changes the state and delivers the webhooks that the change causes.
    pub async fn act<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.hub.state());
        self.hub.flush().await;
        outcome
    }
}

async fn around_each_call(
    axum::extract::State(hub): axum::extract::State<Arc<Hub>>,
    request: Request,
    next: Next,
) -> Response {
    if request.uri().path().starts_with(API) && !request.headers().contains_key(USER_AGENT) {
        let why = "Please make sure your request has a User-Agent header";
        return refusal::Refusal::forbidden(why).into_response();
    }
    let response = next.run(request).await;
    tokio::spawn(async move { hub.flush().await });
    response
}
