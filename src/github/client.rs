//! Calls to GitHub's API: whom each is made as, and how its answer is read.
//!
//! They use octocrab's generic requests with the small types in `model`. Its typed routes demand
//! fields that GitHub can leave null, such as a repository's `license.spdx_id`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures::future::OptionFuture;
use http::{Method, Request, Response};
use http_body_util::combinators::BoxBody;
use octocrab::auth::AppAuth;
use octocrab::{AuthState, EncodingKey, FromResponse, OctoBody, Octocrab, Page};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::error::Error;
use super::quota::Quota;
use super::tokens::{Scope, Slot};
use super::transport::connect;
use crate::bot::ids::Repo;
use crate::clock::{Clock, SystemClock};
use crate::config::GitHubSettings;
use crate::sync::lock;
use crate::text::decode;

pub struct GitHub {
    octocrab: Octocrab,
    /// None in a workflow, whose one token makes every call.
    pub(super) app_id: Option<u64>,
    pub(super) slug: OnceCell<String>,
    pub(super) tokens: Mutex<HashMap<Scope, Slot>>,
    /// By installation. The App's own calls are under None.
    quotas: Mutex<HashMap<Option<u64>, Arc<Quota>>>,
    write_interval: Duration,
    pub(super) clock: Arc<dyn Clock>,
}

#[derive(Clone, Copy)]
pub(super) enum As<'a> {
    App,
    Installation(u64),
    Repo(&'a Repo),
    User(&'a SecretString),
}

pub(super) type Answer = Response<BoxBody<Bytes, octocrab::Error>>;

impl GitHub {
    pub fn for_app(settings: &GitHubSettings, clock: Arc<dyn Clock>) -> anyhow::Result<GitHub> {
        let (file, name) = (&settings.private_key_file, settings.private_key_file.display());
        let pem = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
        let key = EncodingKey::from_rsa_pem(decode(&pem).as_bytes())
            .with_context(|| format!("{name} is not an RSA private key"))?;
        let auth = AuthState::App(AppAuth { app_id: settings.app_id.into(), key });
        Ok(GitHub {
            app_id: Some(settings.app_id),
            write_interval: settings.write_interval,
            clock,
            ..GitHub::new(&settings.api_url, auth)?
        })
    }

    pub fn for_workflow(api_url: &str, token: SecretString) -> anyhow::Result<GitHub> {
        GitHub::new(api_url, AuthState::AccessToken { token })
    }

    fn new(api_url: &str, auth: AuthState) -> anyhow::Result<GitHub> {
        Ok(GitHub {
            octocrab: connect(api_url, auth)?,
            app_id: None,
            slug: OnceCell::new(),
            tokens: Mutex::default(),
            quotas: Mutex::default(),
            write_interval: Duration::ZERO,
            clock: Arc::new(SystemClock),
        })
    }

    /// The calls that are left in this hour, for the installation that has fewest.
    pub fn quota_left(&self) -> Option<u64> {
        lock(&self.quotas).values().filter_map(|quota| quota.remaining()).min()
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        who: As<'_>,
        path: &str,
    ) -> Result<T, Error> {
        read(self.call(who, Method::GET, path, None).await?).await
    }

    /// The items of all pages. `query` is empty or starts with `&`.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        who: As<'_>,
        path: &str,
        query: &str,
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        let take = |page: Vec<T>| {
            all.extend(page);
            true
        };
        self.pages(who, path, query, take).await?;
        Ok(all)
    }

    /// Gives each page to `take` until it returns false.
    pub(super) async fn pages<T: DeserializeOwned>(
        &self,
        who: As<'_>,
        path: &str,
        query: &str,
        mut take: impl FnMut(Vec<T>) -> bool,
    ) -> Result<(), Error> {
        let mut query = format!("per_page=100{query}");
        loop {
            let answer = self.call(who, Method::GET, &format!("{path}?{query}"), None).await?;
            let page = read_page(answer).await?;
            // Only the link's query is used. On Enterprise Server, octocrab would take its host
            // for a stranger's and leave out the token.
            match (take(page.items), page.next.as_ref().and_then(|link| link.query())) {
                (true, Some(next)) if next != query => query = next.to_owned(),
                _ => return Ok(()),
            }
        }
    }

    /// Made once and never resent: only the caller knows whether a repeat is safe.
    pub(super) async fn call(
        &self,
        who: As<'_>,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let (quota, is_write) = (self.quota(who), method != Method::GET);
        quota.check_pause(self.clock.now())?;
        if is_write && matches!(who, As::Repo(_)) {
            tokio::time::sleep_until(quota.book_write(self.write_interval)).await;
        }
        let _turn = quota.turn().await;
        quota.check_pause(self.clock.now())?;
        let scope = self.app_id.and(Scope::of(who));
        let token = OptionFuture::from(scope.map(|scope| self.token(scope))).await.transpose()?;
        let send = async {
            let octocrab = match (who, &token) {
                (As::User(secret), _) => self.octocrab.user_access_token(secret.clone())?,
                (_, Some(token)) => self.octocrab.user_access_token(token.secret.clone())?,
                (_, None) => self.octocrab.clone(),
            };
            let request = octocrab.build_request(Request::builder().method(method).uri(path), body);
            let answer = octocrab.execute(request?).await?;
            quota.note_remaining(answer.headers());
            octocrab::map_github_error(answer).await
        };
        let (answer, now) = (send.await, self.clock.now());
        match (answer.map_err(|error| Error::of(error, now)), scope) {
            (Ok(answer), _) => {
                quota.note_success(answer.headers(), is_write, now);
                Ok(answer)
            }
            (Err(Error::Limited(until)), _) => Err(Error::Limited(quota.note_limit(until, now))),
            (Err(error @ Error::Unauthorized(_)), Some(scope)) => {
                self.doubt(scope).await;
                Err(error)
            }
            (Err(Error::Refused { status: 403, message }), _)
                if token.is_some_and(|token| token.is_new(now)) && !message.contains("locked") =>
            {
                Err(Error::Unavailable(format!("it does not know a new token yet: {message}")))
            }
            (failed, _) => failed,
        }
    }

    pub(super) fn quota(&self, who: As<'_>) -> Arc<Quota> {
        let installation = match who {
            As::App => None,
            As::Installation(id) => Some(id),
            As::Repo(repo) => Some(repo.installation),
            // A visitor who uses up their own limit must not pause the bot.
            As::User(_) => return Arc::default(),
        };
        lock(&self.quotas).entry(installation).or_default().clone()
    }
}

pub(super) async fn read<T: DeserializeOwned>(answer: Answer) -> Result<T, Error> {
    T::from_response(answer).await.map_err(Error::unreadable)
}

async fn read_page<T: DeserializeOwned>(answer: Answer) -> Result<Page<T>, Error> {
    let (head, body) = answer.into_parts();
    let json: Value = read(Response::new(body)).await?;
    // octocrab finds a list under the name `repositories`, but not under these two.
    let list = json.get("check_runs").or(json.get("statuses")).unwrap_or(&json).to_string();
    let answer = Response::from_parts(head, OctoBody::from(list));
    Page::from_response(answer).await.map_err(Error::unreadable)
}
