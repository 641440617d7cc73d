//! Why a visitor's request was not met.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;

use crate::github;
use crate::server::decide::requests::Denied;

/// The sentence may quote the request, so a page must escape it.
#[derive(Clone, Debug)]
pub struct HttpError(pub StatusCode, pub String);

impl HttpError {
    pub fn not_found(what: impl Into<String>) -> HttpError {
        HttpError(StatusCode::NOT_FOUND, what.into())
    }

    pub fn invalid(why: impl ToString) -> HttpError {
        HttpError(StatusCode::UNPROCESSABLE_ENTITY, why.to_string())
    }
}

impl From<anyhow::Error> for HttpError {
    fn from(error: anyhow::Error) -> HttpError {
        tracing::error!(error = format!("{error:#}"), "cannot answer a request");
        let why = "The server failed to answer. Its operator can find the reason in its log.";
        HttpError(StatusCode::INTERNAL_SERVER_ERROR, why.into())
    }
}

impl From<github::Error> for HttpError {
    fn from(error: github::Error) -> HttpError {
        tracing::warn!(%error, "cannot ask GitHub about a request");
        let why = "The server had to ask GitHub, which did not answer. Try again.";
        HttpError(StatusCode::SERVICE_UNAVAILABLE, why.into())
    }
}

impl From<Denied> for HttpError {
    fn from(denied: Denied) -> HttpError {
        let status = match denied {
            Denied::Forbidden(_) => StatusCode::FORBIDDEN,
            Denied::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Denied::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        HttpError(status, denied.to_string())
    }
}

impl From<QueryRejection> for HttpError {
    fn from(rejection: QueryRejection) -> HttpError {
        HttpError(StatusCode::BAD_REQUEST, rejection.body_text())
    }
}

impl From<PathRejection> for HttpError {
    fn from(rejection: PathRejection) -> HttpError {
        HttpError::not_found(rejection.body_text())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        let body = Json(json!({ "error": self.1 }));
        // It goes along, so that a browser can be given a page instead.
        (self.0, challenge, Extension(self), body).into_response()
    }
}
