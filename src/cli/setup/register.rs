//! GitHub's manifest flow: a page that sends the browser to GitHub, and the key that comes back.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use maud::{DOCTYPE, html};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::address::below;
use crate::github::manifest::{App, Manifest};
use crate::github::oauth::CALLBACK;
use crate::random::random_secret;

/// GitHub forgets a registration that is not finished by then.
const FLOW_TIME: Duration = Duration::from_hours(1);

pub struct AppSettings {
    pub name: String,
    /// The organisation that is to own the App. None is whoever is signed in.
    pub org: Option<String>,
    /// Other accounts can install it, and people outside the organisation can sign in.
    pub is_public: bool,
    pub public_url: Url,
    pub web_url: Url,
    pub api_url: Url,
}

/// A registration that is waiting for the operator's browser.
pub struct Registration {
    /// The page to open. Its path is secret, so other users of the machine cannot join in.
    pub start: Url,
    listener: TcpListener,
    visit: Visit,
    registered: mpsc::Receiver<App>,
}

struct Visit {
    state: String,
    page: String,
    api_url: Url,
    registered: mpsc::Sender<App>,
}

impl Registration {
    pub async fn begin(settings: &AppSettings, port: u16) -> Result<Registration> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener
            .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
        let here: Url = format!("http://{}", listener.local_addr()?).parse()?;
        let state = random_secret();
        let (sender, registered) = mpsc::channel(1);
        Ok(Registration {
            start: below(&here, &state),
            listener,
            registered,
            visit: Visit {
                page: page(settings, &here, &state),
                state,
                api_url: settings.api_url.clone(),
                registered: sender,
            },
        })
    }

    /// Gives the App to `keep` as soon as it exists, while the browser gets its last page.
    pub async fn finish<T>(mut self, keep: impl FnOnce(App) -> Result<T>) -> Result<T> {
        let pages = Router::new()
            .route(self.start.path(), get(form))
            .route("/registered", get(registered))
            .with_state(Arc::new(self.visit));
        let stop = tokio_util::sync::CancellationToken::new();
        let server = axum::serve(self.listener, pages)
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        let server = tokio::spawn(server.into_future());
        let app = tokio::time::timeout(FLOW_TIME, self.registered.recv()).await;
        let too_late = "no App was registered within an hour; run `benchbot setup` again";
        let kept = app.ok().flatten().context(too_late).and_then(keep);
        stop.cancel();
        // A browser may hold a connection open on which it never asks for anything.
        tokio::time::timeout(Duration::from_secs(2), server).await.ok();
        kept
    }
}

fn page(settings: &AppSettings, here: &Url, state: &str) -> String {
    let mut manifest = json!(Manifest { public: settings.is_public, ..Manifest::built_in() });
    manifest["name"] = json!(settings.name);
    manifest["url"] = json!(settings.public_url);
    manifest["hook_attributes"] = json!({"url": below(&settings.public_url, "webhook")});
    manifest["callback_urls"] = json!([below(&settings.public_url, CALLBACK)]);
    manifest["redirect_url"] = json!(below(here, "registered"));
    let owner = settings.org.as_ref().map(|org| format!("organizations/{org}/"));
    let mut action = below(&settings.web_url, &(owner.unwrap_or_default() + "settings/apps/new"));
    action.query_pairs_mut().append_pair("state", state);
    let page = html! {
        (DOCTYPE) meta charset="utf-8"; title { "Set up benchbot" }
        h1 { "Set up benchbot" }
        p { "GitHub will ask you to confirm the App's name, then send you back here." }
        form method="post" action=(action) {
            input type="hidden" name="manifest" value=(manifest);
            button { "Register the App on GitHub" }
        }
    };
    page.into_string()
}

async fn form(State(visit): State<Arc<Visit>>) -> Html<String> {
    Html(visit.page.clone())
}

async fn registered(
    State(visit): State<Arc<Visit>>,
    Query(query): Query<HashMap<String, String>>,
) -> (StatusCode, String) {
    let (Some(code), true) = (query.get("code"), query.get("state") == Some(&visit.state)) else {
        let text = "This is not the registration that `benchbot setup` started. Open the address that it printed in your terminal.";
        return (StatusCode::FORBIDDEN, text.into());
    };
    match App::fetch(visit.api_url.as_str(), code).await {
        Ok(app) => {
            visit.registered.send(app).await.ok();
            (StatusCode::OK, "The App is registered. The next steps are in your terminal.".into())
        }
        Err(error) => {
            let text = format!(
                "GitHub has made the App, but benchbot could not fetch its key: {error:#}\nReload this page to try again. GitHub keeps the key for an hour."
            );
            (StatusCode::BAD_GATEWAY, text)
        }
    }
}
