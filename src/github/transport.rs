//! The service under octocrab, which puts every call to GitHub on the wire.
//!
//! octocrab's own service ignores `HTTPS_PROXY`, reads answers of any size, and resends a write
//! that failed. This one sends each request once, and a token only to the server that it is for.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use reqwest::redirect::Policy;

use crate::address::{client_for, http_url};

/// A time and a size, with room for a delivery's 25 MB payload.
const CALL_LIMITS: (Duration, usize) = (Duration::from_secs(20), 32 << 20);
const ARTIFACT_LIMITS: (Duration, usize) = (Duration::from_mins(10), 256 << 20);
const MAX_REDIRECTS: usize = 10;

/// Routes go below `base`, which on Enterprise Server ends in `/api/v3`. octocrab starts a task
/// here, so a runtime must be running.
pub fn connect(base: &str, auth: AuthState) -> Result<Octocrab> {
    let url = http_url(base)?;
    let origin = url.origin();
    let redirects = Policy::custom(move |next| {
        // An artifact is kept on another host. reqwest leaves the token out of that one hop.
        let is_artifact = matches!(next.previous(), [first] if is_artifact(first.path()));
        let is_ours = next.url().origin() == origin && next.previous().len() <= MAX_REDIRECTS;
        if is_ours || is_artifact { next.follow() } else { next.stop() }
    });
    let headers = HeaderMap::from_iter([
        (ACCEPT, HeaderValue::from_static("application/vnd.github+json")),
        (HeaderName::from_static("x-github-api-version"), HeaderValue::from_static("2022-11-28")),
    ]);
    let http = client_for(&url).default_headers(headers).redirect(redirects).build()?;
    let base = base.trim_end_matches('/').to_owned();
    let service = tower::service_fn(move |request| send(http.clone(), base.clone(), request));
    Ok(OctocrabBuilder::new_empty().with_service(service).with_auth(auth).build()?)
}

async fn send(
    http: reqwest::Client,
    base: String,
    request: Request<OctoBody>,
) -> Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let route = head.uri.path_and_query().context("the request has no path")?;
    let (time, size) = if is_artifact(route.path()) { ARTIFACT_LIMITS } else { CALL_LIMITS };
    let request = http.request(head.method, format!("{base}{route}")).headers(head.headers);
    let answer = request.body(body.collect().await?.to_bytes()).timeout(time).send().await;
    // The URL can hold a secret, such as the code that `setup` trades for the App's key.
    let answer = answer.map_err(reqwest::Error::without_url)?;
    let (head, body) = Response::from(answer).into_parts();
    let body = Limited::new(body, size).collect().await;
    let body = body.map_err(|error| anyhow!("its answer broke off: {error}"))?;
    Ok(Response::from_parts(head, Full::new(body.to_bytes())))
}

fn is_artifact(path: &str) -> bool {
    path.contains("/actions/artifacts/")
}

/// Escapes `text` so that it stays one part of a path or a query.
pub fn part(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED)
}
