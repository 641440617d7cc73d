//! A client of a benchbot server's HTTP API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder, Response, StatusCode, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::address::{below, client_for, is_loopback};
use crate::text::plain;
use crate::web::api::types::ApiJob;

/// The server's own answer, as opposed to not reaching it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub status: StatusCode,
    message: String,
}

pub struct Client {
    http: reqwest::Client,
    server: Url,
    token: Option<String>,
}

impl Client {
    pub fn new(server: Url, token: Option<String>) -> Result<Client> {
        ensure!(
            token.is_none() || is_loopback(&server) || server.scheme() == "https",
            "GH_TOKEN would travel unencrypted to {server}; use https://, or unset it"
        );
        let http = client_for(&server)
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(20))
            // A first submission waits for the server to clone the repository.
            .read_timeout(Duration::from_mins(5));

        Ok(Client { http: http.build()?, server, token })
    }

    pub async fn get(&self, path: &str, query: &[(&str, Option<String>)]) -> Result<Response> {
        let mut url = self.url(path);
        let given = query.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
        url.query_pairs_mut().extend_pairs(given);
        self.send(self.http.request(Method::GET, url)).await
    }

    pub async fn read<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, Option<String>)],
    ) -> Result<T> {
        Ok(self.get(path, query).await?.json().await?)
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> Result<ApiJob> {
        Ok(self.send(self.http.post(self.url(path)).json(body)).await?.json().await?)
    }

    fn url(&self, path: &str) -> Url {
        below(&self.server, &format!("api/v1/{path}"))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
        let answer =
            request.send().await.with_context(|| format!("cannot reach {}", self.server))?;
        let status = answer.status();
        if status.is_success() {
            return Ok(answer);
        }
        let said: Value = answer.json().await.unwrap_or_default();
        let mut message = said["error"]
            .as_str()
            .map_or_else(|| format!("{} answered {status}", self.server), plain);
        if self.token.is_none() && message.contains("GitHub token") {
            message += "; set GH_TOKEN, for instance to $(gh auth token)";
        }
        Err(Refused { status, message }.into())
    }
}
