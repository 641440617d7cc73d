//! `POST /webhook`: verify, store, and only then acknowledge.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use serde::Deserialize;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::github::signature::Verifier;
use crate::github::webhook;
use crate::server::app::App;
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
const UNREADABLE: Refusal = (StatusCode::BAD_REQUEST, "the body is not a payload of that event\n");
const CROWDED: Refusal = (StatusCode::SERVICE_UNAVAILABLE, "too many large bodies at once\n");
const NOT_STORED: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "the delivery could not be stored; the server's disk may be full\n",
);

pub async fn receive(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let (outcome, answer) = match accept(&app, &headers, body).await {
        Ok(Taken::Stored) => ("stored", (StatusCode::ACCEPTED, "stored\n")),
        Ok(Taken::Repeated) => ("repeated", (StatusCode::ACCEPTED, "already stored\n")),
        Ok(Taken::Ignored) => ("ignored", (StatusCode::ACCEPTED, "nothing to do\n")),
        Err(refusal) => ("refused", refusal),
    };
    app.counters.delivery(outcome);
    answer
}

async fn accept(app: &Arc<App>, headers: &HeaderMap, body: Body) -> Result<Taken, Refusal> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(TOO_LARGE);
    }
    let verifier = header("x-hub-signature-256")
        .and_then(|signature| app.secret.verifier(signature))
        .ok_or(UNSIGNED)?;
    let kind = header("x-github-event").unwrap_or_default();
    let read =
        tokio::time::timeout(BODY_TIMEOUT, read_signed(body, verifier, webhook::matters(kind)))
            .await;
    let (mut json, _room) =
        read.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n"))??;
    app.rush.note_delivery(Instant::now());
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
    let receipt = crate::server::ingest::accept::receipt(app);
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
    let taking =
        async move { crate::server::ingest::accept::take(&shared, &id, delivery, receipt).await };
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

/// The body if its signature holds, or an empty one unless `keep`.
async fn read_signed(
    mut body: Body,
    mut verifier: Verifier,
    keep: bool,
) -> Result<(Vec<u8>, Vec<SemaphorePermit<'static>>), Refusal> {
    let expected = if keep { body.size_hint().lower() as usize } else { 0 };
    // In blocks, since memory for a length that is only claimed could be huge pages, and is slow to go back.
    let mut block = Vec::with_capacity(expected.min(SMALL_BODY_BYTES));
    let (mut full, mut room, mut length) = (Vec::new(), Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let Ok(mut bytes) = frame.map_err(|_| UNREADABLE)?.into_data() else {
            continue;
        };
        length += bytes.len();
        if length > MAX_BODY_BYTES {
            return Err(TOO_LARGE);
        }
        verifier.update(&bytes);
        while keep && !bytes.is_empty() {
            if block.len() == SMALL_BODY_BYTES {
                room.push(
                    LARGE_BODIES.try_acquire_many(SMALL_BODY_BYTES as u32).map_err(|_| CROWDED)?,
                );
                full.push(std::mem::replace(&mut block, Vec::with_capacity(SMALL_BODY_BYTES)));
            }
            block.extend_from_slice(
                &bytes.split_to(bytes.len().min(SMALL_BODY_BYTES - block.len())),
            );
        }
    }
    if !verifier.holds() {
        return Err(UNSIGNED);
    }
    if !full.is_empty() {
        full.push(block);
        block = full.concat();
    }
    Ok((block, room))
}
