//! GitHub, with a workflow's token.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::{Method, StatusCode};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::variable;
use crate::address::{client_for, http_url};
use crate::git::mirror::Remote;
use crate::model::Sha;
use crate::text::plain;

pub const TOKEN: &str = "GITHUB_TOKEN";
const TIMEOUT: Duration = Duration::from_secs(20);
const ATTEMPTS: u64 = 3;

pub struct Api {
    http: reqwest::Client,
    token: SecretString,
    /// Of the repository, in the API and on the web.
    api_url: String,
    pub web_url: String,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub state: String,
    pub user: Option<Account>,
    pub head: Tip,
    pub base: Tip,
}

#[derive(Deserialize)]
pub struct Account {
    pub id: u64,
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

#[derive(Deserialize)]
pub struct Tip {
    pub sha: Sha,
    #[serde(rename = "ref")]
    pub branch: String,
    /// None for a deleted fork.
    pub repo: Option<Repository>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: u64,
    pub pushed_at: Option<Timestamp>,
}

impl Pull {
    pub fn is_from_fork(&self) -> bool {
        self.head
            .repo
            .as_ref()
            .zip(self.base.repo.as_ref())
            .is_none_or(|(head, base)| head.id != base.id)
    }
}

impl Api {
    pub fn from_env(event: &Value) -> Result<Api> {
        let repo =
            event["repository"]["full_name"].as_str().context("the event names no repository")?;
        let (api_url, web_url) = (variable("GITHUB_API_URL")?, variable("GITHUB_SERVER_URL")?);
        Ok(Api {
            http: client_for(&http_url(&api_url)?).timeout(TIMEOUT).build()?,
            token: variable(TOKEN)?.into(),
            api_url: format!("{api_url}/repos/{repo}"),
            web_url: format!("{web_url}/{repo}"),
        })
    }

    pub fn remote(&self) -> Remote {
        Remote { url: format!("{}.git", self.web_url), token: Some(self.token.clone()) }
    }

    /// A POST is never repeated, as it may have taken effect.
    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<reqwest::Response> {
        let mut attempt = 1;
        loop {
            let request = self.http.request(method.clone(), format!("{}{path}", self.api_url));
            let request = body.iter().fold(request, |request, body| request.json(body));
            let answer = request.bearer_auth(self.token.expose_secret()).send().await;
            let is_final = answer.as_ref().is_ok_and(|it| !it.status().is_server_error());
            if is_final || method == Method::POST || attempt == ATTEMPTS {
                return Ok(answer?);
            }
            tokio::time::sleep(Duration::from_secs(attempt)).await;
            attempt += 1;
        }
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        Api::read(path, self.send(method, path, body).await?).await
    }

    /// False if the token may not write there.
    pub async fn write(&self, method: Method, path: &str, body: Value) -> Result<bool> {
        let answer = self.send(method, path, Some(body)).await?;
        if answer.status() == StatusCode::FORBIDDEN {
            return Ok(false);
        }
        Api::read::<Value>(path, answer).await.map(|_| true)
    }

    async fn read<T: DeserializeOwned>(path: &str, answer: reqwest::Response) -> Result<T> {
        match answer.status() {
            status if status.is_success() => Ok(answer.json().await?),
            status => {
                let complaint: Value = answer.json().await.unwrap_or_default();
                let message = plain(complaint["message"].as_str().unwrap_or_default());
                bail!(
                    "GitHub answered {path} with {status}: {message}; see the workflow's `permissions`"
                )
            }
        }
    }

    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.call(Method::GET, &format!("/pulls/{number}"), None).await
    }

    pub async fn has_write_access(&self, user: &Account) -> Result<bool> {
        let answer = self
            .send(Method::GET, &format!("/collaborators/{}/permission", user.login), None)
            .await?;
        if answer.status() == StatusCode::NOT_FOUND {
            return Ok(false);
        }
        let found: Value = answer.error_for_status()?.json().await?;
        Ok(found["user"]["id"] == user.id
            && matches!(found["permission"].as_str(), Some("admin" | "write")))
    }
}
