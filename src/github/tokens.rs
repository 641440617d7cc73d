//! Installation tokens, and how long each is used.
//!
//! octocrab signs the App's request for one, but we keep them. Its own cache cannot limit a token
//! to reading, fails on a null `license.spdx_id`, and answers every 401 by making another token.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::client::{As, GitHub, read};
use super::error::Error;
use crate::bot::ids::{Repo, RepoId};
use crate::clock::after;
use crate::sync::lock;

/// More than a fetch may take, so that a token never expires during one.
const MARGIN: Duration = Duration::from_mins(20);
/// For so long a new token may not have reached all of GitHub's servers.
const SETTLING: Duration = Duration::from_secs(30);

/// A token for one repository's id cannot reach another repository that has taken over its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Installation(u64),
    Repo(u64, RepoId),
    /// Only to read its contents.
    Git(u64, RepoId),
}

#[derive(Clone)]
pub(super) struct Token {
    pub secret: SecretString,
    issued: Timestamp,
    expires: Timestamp,
}

/// Locked while its token is made, so that callers share one.
pub(super) type Slot = Arc<tokio::sync::Mutex<Option<Token>>>;

impl Scope {
    pub fn of(who: As<'_>) -> Option<Scope> {
        match who {
            As::Installation(id) => Some(Scope::Installation(id)),
            As::Repo(repo) => Some(Scope::Repo(repo.installation, repo.id)),
            As::App | As::User(_) => None,
        }
    }
}

impl Token {
    pub fn is_new(&self, now: Timestamp) -> bool {
        now < after(self.issued, SETTLING)
    }
}

impl GitHub {
    pub async fn git_token(&self, repo: &Repo) -> Result<SecretString, Error> {
        Ok(self.token(Scope::Git(repo.installation, repo.id)).await?.secret)
    }

    pub async fn doubt_git_token(&self, repo: &Repo) {
        self.doubt(Scope::Git(repo.installation, repo.id)).await;
    }

    /// After a refusal. A token that is still new is kept, since another would start the wait again.
    pub(super) async fn doubt(&self, scope: Scope) {
        self.slot(scope).lock().await.take_if(|token| !token.is_new(self.clock.now()));
    }

    pub(super) async fn token(&self, scope: Scope) -> Result<Token, Error> {
        #[derive(Deserialize)]
        struct Made {
            token: String,
            expires_at: Timestamp,
        }
        let slot = self.slot(scope);
        let mut slot = slot.lock().await;
        let needed_until = after(self.clock.now(), MARGIN);
        if let Some(token) = slot.as_ref().filter(|token| needed_until < token.expires) {
            return Ok(token.clone());
        }
        let (installation, wanted) = match scope {
            Scope::Installation(id) => (id, json!({})),
            Scope::Repo(id, repo) => (id, json!({ "repository_ids": [repo] })),
            Scope::Git(id, repo) => {
                (id, json!({ "repository_ids": [repo], "permissions": { "contents": "read" } }))
            }
        };
        self.quota(As::Installation(installation)).check_pause(self.clock.now())?;
        let path = format!("/app/installations/{installation}/access_tokens");
        let answer = Box::pin(self.call(As::App, Method::POST, &path, Some(&wanted))).await;
        let made: Made = match answer {
            // The repository has left the installation.
            Err(Error::Refused { status: 422, .. }) => return Err(Error::NotFound),
            answer => read(answer?).await?,
        };
        let (secret, issued) = (made.token.into(), self.clock.now());
        Ok(slot.insert(Token { secret, issued, expires: made.expires_at }).clone())
    }

    fn slot(&self, scope: Scope) -> Slot {
        lock(&self.tokens).entry(scope).or_default().clone()
    }
}
