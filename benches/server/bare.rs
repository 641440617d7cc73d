//! The yardstick: an axum handler that verifies the signature and does nothing else.

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::serve::ListenerExt;
use benchbot::internals::github::signature::Secret;
use tokio::net::TcpListener;

/// Makes the benchmark's own binary this server, so that it has a process to itself as benchbot has.
pub const PART: &str = "bare-server";

pub async fn serve(address: &str, secret: &str) -> Result<()> {
    let secret = Secret::new(secret.as_bytes());
    let verify = async move |headers: HeaderMap, body: Bytes| {
        let signature = headers.get("x-hub-signature-256");
        let verifier = signature.and_then(|header| secret.verifier(header.to_str().ok()?));
        let holds = verifier.is_some_and(|mut verifier| {
            verifier.update(&body);
            verifier.holds()
        });
        if holds { StatusCode::ACCEPTED } else { StatusCode::UNAUTHORIZED }
    };
    let listener = TcpListener::bind(address).await?;
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(listener, axum::Router::new().route("/webhook", post(verify))).await?)
}
