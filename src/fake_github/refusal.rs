//! GitHub's error answers.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

pub type Answer<T = Response> = Result<T, Refusal>;

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn not_found() -> Self {
        Refusal(StatusCode::NOT_FOUND, "Not Found".into())
    }

    pub fn unauthorized(message: &str) -> Self {
        Refusal(StatusCode::UNAUTHORIZED, message.into())
    }

    pub fn forbidden(message: &str) -> Self {
        Refusal(StatusCode::FORBIDDEN, message.into())
    }

    pub fn invalid(message: impl std::fmt::Display) -> Self {
        let message = format!("Validation Failed: {message}");
        Refusal(StatusCode::UNPROCESSABLE_ENTITY, message)
    }
}

/// Refuses with a 422 unless `rule` holds.
pub fn require(rule: bool, message: &str) -> Answer<()> {
    rule.then_some(()).ok_or_else(|| Refusal::invalid(message))
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Refusal(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({
            "message": self.1,
            "documentation_url": "https://docs.github.com/rest",
            "status": self.0.as_str(),
        });
        (self.0, Json(body)).into_response()
    }
}
