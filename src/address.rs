//! Web addresses that people type, and the way to them.

use anyhow::{Context, Result};
use url::{Host, Url};

pub fn http_url(text: &str) -> Result<Url> {
    let url = text.parse().ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https"));
    url.context("give a whole URL, starting with https://")
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// `Url::join` would drop the last part of a base such as `/api/v3`.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// It goes through the proxy that the environment names, unless `url` is on this machine.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    let client = reqwest::Client::builder().user_agent("benchbot");
    if is_loopback(url) { client.no_proxy() } else { client }
}
