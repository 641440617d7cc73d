//! The operator's file: the App, the rigs, and what each repository is given.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::values::duration;
use super::{Rig, parse};
use crate::text::{decode, suggestion};

const DEFAULT_RIG: &str = "default";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    /// Where this was read from.
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(default = "default_listen")]
    pub listen: SocketAddr,
    #[serde(default, deserialize_with = "some_address")]
    pub public_url: Option<String>,
    #[serde(default = "default_data_dir")]
    pub data_dir: PathBuf,
    #[serde(default = "days::<30>", with = "duration")]
    pub log_retention: Duration,
    /// The longest `timeout` that a suite may have.
    #[serde(default = "hours::<6>", with = "duration")]
    pub max_timeout: Duration,
    #[serde(default)]
    pub github: GitHubSettings,
    #[serde(default = "default_rigs")]
    pub rigs: BTreeMap<String, Rig>,
    #[serde(default)]
    pub repos: BTreeMap<String, RepoSettings>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHubSettings {
    pub app_id: u64,
    pub private_key_file: PathBuf,
    pub webhook_secret_file: PathBuf,
    /// With the secret and `public_url`, lets people sign in.
    pub client_id: Option<String>,
    pub client_secret_file: Option<PathBuf>,
    /// Anyone can install a public App, so there is no default.
    pub accounts: Vec<String>,
    #[serde(default = "default_api_url", deserialize_with = "address")]
    pub api_url: String,
    #[serde(default = "default_web_url", deserialize_with = "address")]
    pub web_url: String,
    #[serde(default = "default_write_interval", with = "duration")]
    pub write_interval: Duration,
    pub private_mode: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepoSettings {
    pub rigs: Option<Vec<String>>,
    /// Private repositories that its suites may extend or check out.
    #[serde(default)]
    pub may_read: Vec<String>,
    #[serde(default, deserialize_with = "some_duration")]
    pub max_timeout: Option<Duration>,
}

impl Operator {
    pub fn load(file: &Path) -> Result<Operator> {
        let config = Operator::load_rigs(file)?;
        let (file, github) = (file.display(), &config.github);
        ensure!(
            github.app_id != 0,
            "{file}: the table [github] is missing; `benchbot setup` writes it"
        );
        let advice = "list the users and organizations that may use this bot";
        ensure!(!github.accounts.is_empty(), "{file}: `accounts` is empty; {advice}");
        Ok(config)
    }

    /// For work on the rigs alone, which needs no `[github]`.
    pub fn load_rigs(file: &Path) -> Result<Operator> {
        let shown = file.display().to_string();
        let bytes = std::fs::read(file).with_context(|| format!("cannot read {shown}"))?;
        let mut config: Operator = parse(&shown, &bytes)?;
        config.file = std::path::absolute(file)?;
        let folder = config.file.parent().context("the config file has no folder")?;
        let GitHubSettings { private_key_file, webhook_secret_file, client_secret_file, .. } =
            &mut config.github;
        let paths = [&mut config.data_dir, private_key_file, webhook_secret_file];
        for path in paths.into_iter().chain(client_secret_file) {
            *path = std::path::absolute(folder.join(&path))?;
        }
        config.rigs.values_mut().for_each(|rig| rig.anchor(folder));
        config.check().context(shown)?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.github.client_id.is_some() == self.github.client_secret_file.is_some(),
            "signing in needs both `client_id` and `client_secret_file` under [github]; set both, or neither"
        );
        let known: Vec<_> = self.rigs.keys().map(String::as_str).collect();
        for (repo, settings) in &self.repos {
            let table = format!("[repos.\"{repo}\"]");
            ensure!(repo.split('/').count() == 2, "{table} must name a repository as OWNER/NAME");
            let twins = self.repos.keys().filter(|other| other.eq_ignore_ascii_case(repo)).count();
            ensure!(twins == 1, "{table} is there twice, in different letter case; merge the two");
            for rig in settings.rigs.iter().flatten() {
                let problem = format!("{table} names the rig `{rig}`, which is not defined");
                ensure!(self.rigs.contains_key(rig), "{problem}; {}", suggestion(rig, &known));
            }
        }
        Ok(())
    }

    pub fn serves(&self, account: &str) -> bool {
        self.github
            .accounts
            .iter()
            .any(|ours| ours.trim_start_matches('@').eq_ignore_ascii_case(account))
    }

    fn repo(&self, name: &str) -> Option<&RepoSettings> {
        self.repos
            .iter()
            .find(|(repo, _)| repo.eq_ignore_ascii_case(name))
            .map(|(_, settings)| settings)
    }

    pub fn rigs_of(&self, repo: &str) -> Vec<String> {
        let given = self.repo(repo).and_then(|settings| settings.rigs.clone());
        given.unwrap_or_else(|| {
            self.rigs.keys().filter(|rig| *rig == DEFAULT_RIG).cloned().collect()
        })
    }

    pub fn may_read(&self, repo: &str, other: &str) -> bool {
        self.repo(repo).is_some_and(|settings| {
            settings.may_read.iter().any(|name| name.eq_ignore_ascii_case(other))
        })
    }

    pub fn max_timeout_of(&self, repo: &str) -> Duration {
        self.repo(repo).and_then(|settings| settings.max_timeout).unwrap_or(self.max_timeout)
    }

    /// The files that measured code must never see.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let github = &self.github;
        let keys = [&github.private_key_file, &github.webhook_secret_file]
            .into_iter()
            .filter(|_| github.app_id != 0);
        keys.chain([&self.file]).chain(&github.client_secret_file).cloned().collect()
    }
}

impl GitHubSettings {
    /// Whether even a public repository is only for those who are signed in, as Enterprise Server has it by
    /// default. What listens on loopback is a stand-in.
    pub fn is_in_private_mode(&self) -> bool {
        let host =
            url::Url::parse(&self.web_url).ok().and_then(|url| url.host_str().map(String::from));
        let is_open = matches!(host.as_deref(), Some("github.com" | "127.0.0.1" | "localhost"));
        self.private_mode.unwrap_or(!is_open)
    }

    /// Without the line ending that an editor adds.
    pub fn webhook_secret(&self) -> Result<String> {
        let file = self.webhook_secret_file.display();
        let bytes = std::fs::read(&self.webhook_secret_file)
            .with_context(|| format!("cannot read {file}"))?;
        match decode(&bytes).trim() {
            "" => bail!(
                "{file} is empty, so anyone could sign a webhook; put the App's webhook secret in it"
            ),
            secret => Ok(secret.to_owned()),
        }
    }
}

/// A base URL without its last slash. Credentials in one would reach Git's command line and the rig.
fn address<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let plain = |url: &Url| {
        matches!(url.scheme(), "https" | "http" | "file")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    match Url::parse(&String::deserialize(from)?).ok().filter(plain) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        None => Err(de::Error::custom(
            "write an address like \"https://example.org\", with no password or query",
        )),
    }
}

fn some_address<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    address(from).map(Some)
}

fn some_duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    duration::deserialize(from).map(Some)
}

fn hours<const N: u64>() -> Duration {
    Duration::from_hours(N)
}

fn days<const N: u64>() -> Duration {
    Duration::from_hours(24 * N)
}

fn default_listen() -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], 8080))
}

fn default_data_dir() -> PathBuf {
    "data".into()
}

fn default_rigs() -> BTreeMap<String, Rig> {
    BTreeMap::from([(DEFAULT_RIG.to_owned(), Rig::local())])
}

fn default_api_url() -> String {
    "https://api.github.com".to_owned()
}

fn default_web_url() -> String {
    "https://github.com".to_owned()
}

fn default_write_interval() -> Duration {
    Duration::from_secs(1)
}
