//! People who come to the bot themselves: their sign-in, their tokens, and the repositories they name.

use std::path::Path;

use anyhow::{Context, Result};
use http::Request;
use jiff::Timestamp;
use octocrab::{AuthState, map_github_error};
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::client::{As, GitHub, read};
use super::error::{Error, optional};
use super::model::{Account, Id, Repository};
use super::transport::connect;
use crate::bot::ids::{Repo, User};
use crate::config::Operator;
use crate::text::decode;

/// Below `public_url`. The App's settings must list it.
pub const CALLBACK: &str = "login/callback";

pub struct OAuth<'a> {
    web_url: &'a str,
    client_id: &'a str,
    client_secret_file: &'a Path,
    callback: String,
}

impl<'a> OAuth<'a> {
    /// None unless the operator has set signing in up.
    pub fn of(config: &'a Operator) -> Option<Self> {
        Some(OAuth {
            web_url: &config.github.web_url,
            client_id: config.github.client_id.as_deref()?,
            client_secret_file: config.github.client_secret_file.as_deref()?,
            callback: format!("{}/{CALLBACK}", config.public_url.as_deref()?),
        })
    }

    pub fn authorize_url(&self, state: &str) -> Result<Url> {
        let query =
            [("client_id", self.client_id), ("redirect_uri", &self.callback), ("state", state)];
        Ok(Url::parse_with_params(&format!("{}/login/oauth/authorize", self.web_url), query)?)
    }

    pub fn client_secret(&self) -> Result<String> {
        let file = self.client_secret_file;
        let bytes =
            std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(decode(&bytes).trim().to_owned())
    }

    /// Trades the code that the browser brought for the user's token.
    pub async fn exchange(&self, code: &str) -> Result<SecretString> {
        /// An error comes with a 200 too.
        #[derive(Deserialize)]
        struct Answer {
            access_token: Option<String>,
            error: Option<String>,
        }
        let form = serde_urlencoded::to_string([
            ("client_id", self.client_id),
            ("client_secret", &self.client_secret()?),
            ("redirect_uri", &self.callback),
            ("code", code),
        ])?;
        let request = Request::post("/login/oauth/access_token")
            .header("accept", "application/json")
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form)?;
        let web = connect(self.web_url, AuthState::None)?;
        let answer = async { map_github_error(web.execute(request).await?).await }.await;
        let answer: Answer =
            read(answer.map_err(|error| Error::of(error, Timestamp::now()))?).await?;
        let token = answer.access_token.with_context(|| answer.error.unwrap_or_default())?;
        Ok(token.into())
    }
}

impl GitHub {
    /// None if GitHub does not take it for a user's token.
    pub async fn holder_of(&self, token: &SecretString) -> Result<Option<User>, Error> {
        match self.get::<Account>(As::User(token), "/user").await {
            Ok(account) => Ok(account.user()),
            Err(error @ (Error::Limited(_) | Error::Unavailable(_))) => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// None unless the App is installed on a repository of this very name.
    pub async fn repo_named(&self, name: &str) -> Result<Option<Repo>, Error> {
        let legal = |part: &str| {
            let letter = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            part.chars().all(letter) && !part.trim_matches('.').is_empty()
        };
        if !name.split_once('/').is_some_and(|(owner, repo)| legal(owner) && legal(repo)) {
            return Ok(None);
        }
        let path = format!("/repos/{name}");
        let Some(Id { id }) = optional(self.get(As::App, &format!("{path}/installation")).await)?
        else {
            return Ok(None);
        };
        let found: Option<Repository> = optional(self.get(As::Installation(id), &path).await)?;
        let found = found.filter(|found| found.full_name.eq_ignore_ascii_case(name));
        Ok(found.map(|found| found.through(id)))
    }
}
