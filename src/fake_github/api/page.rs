//! Paging: 30 items unless asked, 100 at most, and a `Link` to the rest.

use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::header::LINK;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use serde_json::Value;
use url::Url;

use crate::fake_github::Hub;
use crate::fake_github::refusal::{Answer, Refusal};

/// The URL of a call, with its query.
pub struct Page(Url);

impl FromRequestParts<Arc<Hub>> for Page {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Answer<Self> {
        let url = hub.state().url.clone() + &super::original_uri(parts);
        url.parse().map(Page).map_err(Refusal::invalid)
    }
}

impl Page {
    pub fn query<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        let (_, value) = self.0.query_pairs().find(|(key, _)| key == name)?;
        value.parse().ok()
    }

    fn size(&self) -> usize {
        self.query("per_page").unwrap_or(30).clamp(1, 100)
    }

    pub fn of(&self, items: impl Iterator<Item = Value>) -> Answer {
        self.wrapped(items, Value::Array)
    }

    /// For lists that come inside an object.
    pub fn wrapped(
        &self,
        items: impl Iterator<Item = Value>,
        wrap: impl FnOnce(Vec<Value>) -> Value,
    ) -> Answer {
        let number: usize = self.query("page").unwrap_or(1).max(1);
        let mut rest = items.skip((number - 1) * self.size());
        let body = wrap(rest.by_ref().take(self.size()).collect());
        self.answer(body, rest.next().map(|_| ("page", (number + 1).to_string())))
    }

    /// For lists that go by a cursor and ignore `page`. The items' ids must fall.
    pub fn by_cursor(&self, items: impl Iterator<Item = Value>) -> Answer {
        let from = self.query("cursor").unwrap_or(u64::MAX);
        let mut rest = items.skip_while(|item| item["id"].as_u64() > Some(from));
        let body = rest.by_ref().take(self.size()).collect();
        self.answer(body, rest.next().map(|item| ("cursor", item["id"].to_string())))
    }

    fn answer(&self, body: Value, next: Option<(&str, String)>) -> Answer {
        let link = next.map(|(name, value)| {
            let mut url = self.0.clone();
            let kept = self.0.query_pairs().filter(|(key, _)| key != name);
            url.query_pairs_mut().clear().extend_pairs(kept).append_pair(name, &value);
            [(LINK, format!("<{url}>; rel=\"next\""))]
        });
        Ok((link, Json(body)).into_response())
    }
}
