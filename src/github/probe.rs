//! Whether this machine reaches GitHub at all, which needs no App.

use anyhow::{Context, Result};
use jiff::Timestamp;
use octocrab::AuthState;

use super::error::Error;
use super::transport::connect;

/// Any answer has the date, so this works when a wrong clock gets the key refused.
pub async fn time_at(api_url: &str) -> Result<Timestamp> {
    let answer = connect(api_url, AuthState::None)?._get("/").await;
    let answer = answer.map_err(|error| Error::of(error, Timestamp::now()))?;
    let date = answer.headers().get("date").context("its answer has no date, unlike GitHub's")?;
    Ok(jiff::fmt::rfc2822::parse(date.to_str()?)?.timestamp())
}

/// What to do about an error of [`time_at`].
pub fn advice(error: &anyhow::Error) -> &'static str {
    match format!("{error:#}").contains("certificate") {
        true => {
            "make this machine trust the issuer of that certificate: copy the issuer's certificate \
             to /usr/local/share/ca-certificates/ and run `update-ca-certificates`"
        }
        false => "check the address, and set `HTTPS_PROXY` if this machine needs a proxy",
    }
}
