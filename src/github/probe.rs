//! Whether this machine reaches GitHub at all, which needs no App.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::address::client_for;

/// Any answer has the date, so this works when a wrong clock gets the key refused.
pub async fn time_at(api_url: &str) -> Result<Timestamp> {
    let request = client_for(&api_url.parse()?).build()?.head(api_url);
    let answer = request.timeout(Duration::from_secs(20)).send().await;
    let answer = answer.map_err(reqwest::Error::without_url)?;
    let date = answer.headers().get("date").context("its answer has no date")?;
    Ok(jiff::fmt::rfc2822::parse(date.to_str()?)?.timestamp())
}

/// What to do about an error of [`time_at`].
pub fn advice(error: &anyhow::Error) -> &'static str {
    match format!("{error:#}").contains("certificate") {
        true => {
            "add the issuer of its certificate to this machine's: copy it to \
             /usr/local/share/ca-certificates/ and run `update-ca-certificates`"
        }
        false => "check the address, and set `HTTPS_PROXY` if this machine needs a proxy",
    }
}
