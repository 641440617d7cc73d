//! `POST /webhook`: verify, store, and only then acknowledge.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use serde::Deserialize;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::site::Site;
use crate::github::webhook;
use crate::server::ingest::accept;
use crate::server::ingest::accept::Taken;

/// GitHub sends no more than 25 MB.
const MAX_BODY_BYTES: usize = 25 << 20;
/// What every connection may hold. Nearly all deliveries are smaller, so large ones cannot crowd them out.
const SMALL_BODY_BYTES: usize = 96 << 10;
/// What all larger bodies may hold together, before their signatures are known.
static LARGE_BODIES: Semaphore = Semaphore::const_new(2 * MAX_BODY_BYTES);
/// GitHub Enterprise Server has given up by then.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_GUID_BYTES: usize = 100;

type Refusal = (StatusCode, &'static str);

const UNSIGNED: Refusal = (StatusCode::UNAUTHORIZED, "the signature is missing or wrong\n");
const TOO_LARGE: Refusal =
    (StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 25 MiB\n");
const TOO_SLOW: Refusal = (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n");
const UNREADABLE: Refusal = (StatusCode::BAD_REQUEST, "the body is not a payload of that event\n");
const CROWDED: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "too many large deliveries are arriving at once; send this one again\n",
);
const NOT_STORED: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "the delivery could not be stored; the server's disk may be full\n",
);

pub async fn receive(
    State(site): State<Site>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let (outcome, answer) = match take(&site, &headers, body).await {
        Ok(Taken::Stored) => ("stored", (StatusCode::ACCEPTED, "stored\n")),
        Ok(Taken::Repeated) => ("repeated", (StatusCode::ACCEPTED, "already stored\n")),
        Ok(Taken::Ignored) => ("ignored", (StatusCode::ACCEPTED, "nothing to do\n")),
        Err(refusal) => ("refused", refusal),
    };
    site.app.metrics.delivery(outcome);
    answer
}

async fn take(site: &Site, headers: &HeaderMap, body: Body) -> Result<Taken, Refusal> {
    let app = &site.app;
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(TOO_LARGE);
    }
    let verifier = header("x-hub-signature-256")
        .and_then(|signature| site.webhook_secret.verifier(signature))
        .ok_or(UNSIGNED)?;
    let kind = header("x-github-event").unwrap_or_default();
    let (mut json, _room) =
        tokio::time::timeout(BODY_TIMEOUT, read_body(body)).await.map_err(|_| TOO_SLOW)??;
    if !verifier.holds(&json) {
        return Err(UNSIGNED);
    }
    let guid = header("x-github-delivery")
        .filter(|guid| (1..=MAX_GUID_BYTES).contains(&guid.len()) && !kind.is_empty());
    let guid =
        guid.ok_or((StatusCode::BAD_REQUEST, "X-GitHub-Event and X-GitHub-Delivery are needed\n"))?;
    if json.starts_with(b"payload=") {
        #[derive(Deserialize)]
        struct Form {
            payload: String,
        }
        json = serde_urlencoded::from_bytes::<Form>(&json)
            .map_err(|_| UNREADABLE)?
            .payload
            .into_bytes();
    }
    let receipt = accept::receipt(app);
    let delivery = webhook::read(kind, &json, receipt).map_err(|error| {
        tracing::warn!(delivery = guid, kind, %error, "cannot read a delivery");
        UNREADABLE
    })?;
    drop(json);
    let Some(delivery) = delivery else {
        return Ok(Taken::Ignored);
    };
    // In a task of its own, which a sender who hangs up cannot end between storing and waking.
    let (shared, id) = (app.clone(), guid.to_owned());
    let taking = async move { accept::take(&shared, &id, delivery, receipt).await };
    match app.tasks.spawn(taking).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(taken) => {
            if taken == Taken::Stored {
                tracing::info!(delivery = guid, kind, "stored");
            }
            Ok(taken)
        }
        Err(error) => {
            let error = format!("{error:#}");
            tracing::error!(delivery = guid, error, "cannot store a delivery");
            Err(NOT_STORED)
        }
    }
}

/// With the room that it takes among the large bodies.
async fn read_body(mut body: Body) -> Result<(Vec<u8>, Vec<SemaphorePermit<'static>>), Refusal> {
    let (mut bytes, mut room) = (Vec::new(), Vec::new());
    while let Some(frame) = body.frame().await {
        let more = frame.map_err(|_| UNREADABLE)?.into_data().unwrap_or_default();
        if bytes.len() + more.len() > MAX_BODY_BYTES {
            return Err(TOO_LARGE);
        }
        if bytes.len() + more.len() > SMALL_BODY_BYTES {
            room.push(LARGE_BODIES.try_acquire_many(more.len() as u32).map_err(|_| CROWDED)?);
        }
        bytes.extend_from_slice(&more);
    }
    Ok((bytes, room))
}
