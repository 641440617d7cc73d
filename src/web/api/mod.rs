//! `/api/v1`, as `openapi.yml` describes it.

mod csv;
mod export;
mod jobs;
mod results;
pub mod types;

use axum::body::Body;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::HttpError;
use super::site::Site;
use crate::sync::blocking;

const PAGE: usize = 100;
const MAX_BODY_MIB: usize = 2;

type Answer<T = Response> = Result<T, HttpError>;
/// A query whose mistakes are answered in JSON, like every other.
type Asked<T> = Result<Query<T>, QueryRejection>;

pub fn routes() -> Router<Site> {
    Router::new()
        .route("/export.csv", get(export::csv))
        .route("/jobs", get(jobs::list).post(jobs::submit))
        .route("/jobs/{id}", get(jobs::one))
        .route("/jobs/{id}/cancel", post(jobs::cancel))
        .route("/jobs/{id}/log", get(jobs::log))
        .route("/jobs/{id}/artifacts/{name}", get(jobs::artifact))
        .route("/jobs/{id}/run.json", get(jobs::run_file))
        .route("/openapi.json", get(description))
        .route("/results", get(results::query).post(results::insert))
        .fallback(async || {
            HttpError::not_found("There is no such route. /api/v1/openapi.json lists them all.")
        })
        .layer(axum::middleware::map_response(guard))
}

/// Answers hold a pull request's own text, which is no page, and may be for one reader only.
async fn guard(response: Response) -> impl IntoResponse {
    ([(X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")], response)
}

async fn description() -> Answer<Json<Value>> {
    let description = serde_norway::from_str(include_str!("openapi.yml"));
    Ok(Json(description.map_err(anyhow::Error::from)?))
}

/// Call it once the sender is known, so that strangers cannot fill memory.
async fn read_json<T: DeserializeOwned>(body: Body) -> Answer<T> {
    let bytes = axum::body::to_bytes(body, MAX_BODY_MIB << 20).await.map_err(|_| {
        HttpError(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The body is over the limit of {MAX_BODY_MIB} MiB."),
        )
    })?;
    serde_json::from_str(&crate::text::decode(&bytes)).map_err(HttpError::invalid)
}

fn page_size(asked: Option<usize>) -> usize {
    asked.unwrap_or(PAGE).clamp(1, PAGE)
}

/// Makes each piece off the runtime's threads, and only when the client has taken the last.
fn streamed(pieces: impl Iterator<Item = anyhow::Result<Vec<u8>>> + Send + 'static) -> Body {
    Body::from_stream(futures::stream::try_unfold(pieces, |mut pieces| {
        blocking(move || Ok(pieces.next().transpose()?.map(|piece| (piece, pieces))))
    }))
}
