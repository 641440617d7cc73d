//! Calls to GitHub: who they are made as, how fast, and when not at all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures::future::OptionFuture;
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

use super::error::{Error, UNSTATED_PAUSE, asked_pause, number};
use super::key::Key;
use super::tokens::{Scope, Tokens};
use crate::address::client_for;
use crate::bot::ids::Repo;
use crate::clock::{Clock, after};
use crate::config::GitHubSettings;
use crate::sync::lock;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Room for a delivery's 25 MB payload.
const MAX_ANSWER_BYTES: usize = 32 << 20;
/// For one installation. GitHub's secondary limit is 100.
const CALLS_AT_ONCE: usize = 50;

pub struct GitHub {
    key: Key,
    http: reqwest::Client,
    api_url: String,
    pub(super) tokens: Tokens,
    quotas: Mutex<HashMap<Option<u64>, Arc<Quota>>>,
    write_interval: Duration,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) app_id: u64,
    pub(super) slug: OnceCell<String>,
}

/// The limits that an installation's calls share.
struct Quota {
    calls: Semaphore,
    pause: Mutex<Pause>,
    next_write: Mutex<Instant>,
    remaining: Mutex<Option<u64>>,
}

#[derive(Default)]
struct Pause {
    until: Option<Timestamp>,
    /// Limits met in a row, each after waiting out the one before.
    strikes: u32,
}

#[derive(Clone, Copy)]
pub(super) enum As<'a> {
    App,
    Installation(u64),
    Repo(&'a Repo),
    User(&'a SecretString),
}

pub(super) struct Answer {
    pub status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let unreadable = |error| Error::Refused {
            status: self.status.as_u16(),
            message: format!("unreadable: {error}"),
        };
        serde_json::from_slice(&self.body).map_err(unreadable)
    }

    /// The query of the next page, which has a page number or a cursor.
    pub fn next_query(&self) -> Option<&str> {
        let links = self.headers.get("link")?.to_str().ok()?;
        let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }
}

impl GitHub {
    pub fn new(settings: &GitHubSettings, clock: Arc<dyn Clock>) -> anyhow::Result<GitHub> {
        Ok(GitHub {
            key: Key::read(&settings.private_key_file)?,
            http: client_for(&settings.api_url.parse()?).timeout(CALL_TIMEOUT).build()?,
            api_url: settings.api_url.clone(),
            tokens: Tokens::default(),
            quotas: Mutex::default(),
            write_interval: settings.write_interval,
            clock,
            app_id: settings.app_id,
            slug: OnceCell::new(),
        })
    }

    /// Of the installation that has least, as GitHub last said.
    pub fn quota_left(&self) -> Option<u64> {
        lock(&self.quotas).values().filter_map(|quota| *lock(&quota.remaining)).min()
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        who: As<'_>,
        path: &str,
    ) -> Result<T, Error> {
        self.call(who, Method::GET, path, None).await?.json()
    }

    /// Gives each page to `take` until it says false.
    pub(super) async fn pages<T: DeserializeOwned>(
        &self,
        who: As<'_>,
        path: &str,
        query: &str,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<(), Error> {
        let mut query = format!("per_page=100{query}");
        loop {
            let answer = self.call(who, Method::GET, &format!("{path}?{query}"), None).await?;
            match (take(answer.json()?), answer.next_query()) {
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
        let quota = self.quota(who);
        quota.check_pause(self.clock.now())?;
        let is_write = method != Method::GET;
        if is_write && matches!(who, As::Repo(_)) {
            tokio::time::sleep_until(quota.book_write(self.write_interval)).await;
        }
        let _turn = quota.calls.acquire().await;
        quota.check_pause(self.clock.now())?;
        let scope = match who {
            As::Installation(id) => Some(Scope::Installation(id)),
            As::Repo(repo) => Some(Scope::Repo(repo.installation, repo.id)),
            As::App | As::User(_) => None,
        };
        let token = OptionFuture::from(scope.map(|scope| self.token(scope))).await.transpose()?;
        let secret =
            if let As::User(own) = who { Some(own) } else { token.as_ref().map(|it| &it.secret) };
        let answer = self.send(secret, method, path, body).await;
        let answer = answer.map_err(|error| Error::Unavailable(format!("{error:#}")));
        let now = self.clock.now();
        if let Some(scope) = scope.filter(|_| answer.as_ref().is_ok_and(|it| it.status == 401)) {
            self.doubt(scope).await;
        }
        let answer = answer.and_then(|answer| {
            if let Some(remaining) = number(&answer.headers, "x-ratelimit-remaining") {
                *lock(&quota.remaining) = Some(remaining);
            }
            match answer.status.is_success() {
                true => Ok(answer),
                false => Err(Error::of_answer(
                    answer.status,
                    &answer.headers,
                    &complaint(&answer.body),
                    now,
                )),
            }
        });
        match answer {
            Ok(answer) => {
                quota.served(asked_pause(&answer.headers, now), is_write);
                Ok(answer)
            }
            Err(Error::Limited(until)) => Err(Error::Limited(quota.limited(until, now))),
            Err(Error::Refused { status: 403, message })
                if token.is_some_and(|it| it.is_new(now)) && !message.contains("locked") =>
            {
                Err(Error::Unavailable(format!("it refused a new token: {message}")))
            }
            failed => failed,
        }
    }

    /// For a call that is made as the App, but on an installation's behalf.
    pub(super) fn check_pause(&self, installation: u64) -> Result<(), Error> {
        self.quota(As::Installation(installation)).check_pause(self.clock.now())
    }

    /// As the App, unless there is a `token`.
    async fn send(
        &self,
        token: Option<&SecretString>,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Answer> {
        let token = token.map_or_else(|| self.key.jwt(self.app_id), |token| Ok(token.clone()))?;
        let mut request = self
            .http
            .request(method, format!("{}{path}", self.api_url))
            .bearer_auth(token.expose_secret())
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(body) = body {
            request = request.json(body);
        }
        let answer = request.send().await.map_err(reqwest::Error::without_url)?;
        let (head, body) = http::Response::from(answer).into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        let body = body.ok().context("the answer broke off")?;
        Ok(Answer { status: head.status, headers: head.headers, body: body.to_bytes() })
    }

    fn quota(&self, who: As<'_>) -> Arc<Quota> {
        let installation = match who {
            As::App => None,
            As::Installation(id) => Some(id),
            As::Repo(repo) => Some(repo.installation),
            // A visitor's limit is their own affair, and must not pause the bot.
            As::User(_) => return Quota::new(),
        };
        lock(&self.quotas).entry(installation).or_insert_with(Quota::new).clone()
    }
}

impl Quota {
    fn new() -> Arc<Quota> {
        Arc::new(Quota {
            calls: Semaphore::new(CALLS_AT_ONCE),
            pause: Mutex::default(),
            next_write: Mutex::new(Instant::now()),
            remaining: Mutex::new(None),
        })
    }

    fn check_pause(&self, now: Timestamp) -> Result<(), Error> {
        let until = lock(&self.pause).until.filter(|until| now < *until);
        until.map_or(Ok(()), |until| Err(Error::Limited(until)))
    }

    /// Only a write clears the strikes: reads go through while the limit on new content holds.
    fn served(&self, spent_until: Option<Timestamp>, is_write: bool) {
        let mut pause = lock(&self.pause);
        pause.until = spent_until.max(pause.until);
        if is_write {
            pause.strikes = 0;
        }
    }

    /// When calls may resume. A long limit that comes straight back is waited out for twice as long.
    fn limited(&self, asked: Timestamp, now: Timestamp) -> Timestamp {
        let mut pause = lock(&self.pause);
        let mut until = asked.max(pause.until.unwrap_or(now));
        if pause.until.is_none_or(|until| until <= now) && after(now, UNSTATED_PAUSE) <= asked {
            until = until.max(after(now, UNSTATED_PAUSE * (1 << pause.strikes.min(4))));
            pause.strikes += 1;
        }
        *pause.until.insert(until)
    }

    /// Writes start `interval` apart but do not wait for each other, so one that hangs holds up no other.
    fn book_write(&self, interval: Duration) -> Instant {
        let mut next = lock(&self.next_write);
        let ours = Instant::now().max(*next);
        *next = ours + interval;
        ours
    }
}

fn complaint(body: &[u8]) -> String {
    #[derive(Default, Deserialize)]
    struct ErrorBody {
        message: String,
        errors: Option<Value>,
    }
    match serde_json::from_slice(body).unwrap_or_default() {
        ErrorBody { message, errors: Some(errors) } => format!("{message} {errors}"),
        ErrorBody { message, .. } => message,
    }
}
