//! What the clients of the HTTP API share: finding the server and the repository, and polling.

pub mod client;

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use url::Url;

use self::client::{Client, Refused};
use crate::address::http_url;
use crate::git::Git;
use crate::text::plain;
use crate::web::api::types::ApiJob;

/// For a private repository, each request costs one of the user's calls to GitHub.
pub const POLL: Duration = Duration::from_secs(2);
/// Enough polls to outlast a restart of the server.
const TRIES: usize = 30;

#[derive(clap::Args)]
pub struct Server {
    /// The benchbot server's address [default: $BENCHBOT_URL]. The token in $GH_TOKEN is sent to it
    #[arg(long, value_name = "URL", visible_alias = "url")]
    server: Option<String>,
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        let set = |name| {
            std::env::var(name)
                .ok()
                .map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let url = self.server.clone().or_else(|| set("BENCHBOT_URL"));
        let url: Url = http_url(&url.context("name the server with --server or BENCHBOT_URL")?)?;
        Client::new(url, set("GH_TOKEN"))
    }
}

#[derive(clap::Args)]
pub struct Repository {
    /// The repository [default: that of this checkout's `origin`]
    #[arg(long, value_name = "OWNER/REPO")]
    repo: Option<String>,
}

impl Repository {
    pub async fn name(&self) -> Result<String> {
        if let Some(name) = &self.repo {
            return Ok(name.clone());
        }
        let origin = Git::new(".").run(["remote", "get-url", "origin"]).await;
        origin
            .ok()
            .and_then(|url| name_in(&url))
            .context("name the repository with --repo OWNER/REPO")
    }
}

fn name_in(url: &str) -> Option<String> {
    let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    Some(format!("{owner}/{name}"))
}

/// Retries while the server is unreachable, but not when it refuses the request.
pub async fn patiently<T>(ask: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..TRIES {
        match ask().await {
            Err(error)
                if error
                    .downcast_ref()
                    .is_none_or(|refused: &Refused| refused.status.is_server_error()) =>
            {
                tokio::time::sleep(POLL).await
            }
            done => return done,
        }
    }
    ask().await
}

pub fn print_job(job: &ApiJob, json: bool) -> Result<()> {
    if json {
        return print(serde_json::to_string_pretty(job)? + "\n");
    }
    let (id, head, base) = (job.id, job.head_sha.short(), job.base_sha.short());
    let ApiJob { state, suite, .. } = job;
    print(plain(&format!("Job {id} is {state}: suite {suite}, {head} against {base}")) + "\n")
}

/// A reader such as `head` that has seen enough ends the program quietly.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(0),
        written => Ok(written?),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_repository_is_read_from_any_form_of_remote() {
        for url in [
            "https://github.com/acme/widget.js",
            "https://git.example.org/acme/widget.js.git/",
            "git@github.com:acme/widget.js.git",
            "ssh://git@git.example.org:22/acme/widget.js",
        ] {
            assert_eq!(super::name_in(url).unwrap(), "acme/widget.js");
        }
    }
}
