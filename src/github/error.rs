//! What a failed call means, and whether to try again.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;

use crate::clock::after;

/// The least that GitHub wants after a limit that names no time.
pub(super) const UNSTATED_PAUSE: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub's rate limit holds until {0}")]
    Limited(Timestamp),
    /// A write that ends this way may have been applied.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
    #[error("the installation is suspended")]
    Suspended,
    /// Also what a renamed, transferred or uninstalled repository looks like.
    #[error("not found on GitHub")]
    NotFound,
    #[error("GitHub answered {status}: {message}")]
    Refused { status: u16, message: String },
}

impl Error {
    /// Whether the very same call can work later.
    pub fn passes(&self) -> bool {
        matches!(self, Error::Limited(_) | Error::Unavailable(_) | Error::Suspended)
    }

    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Error::Unavailable(why) if why.starts_with("401"))
    }

    pub(super) fn of_answer(
        status: StatusCode,
        headers: &HeaderMap,
        message: &str,
        now: Timestamp,
    ) -> Error {
        let says = |words: &str| message.to_lowercase().contains(words);
        if matches!(status.as_u16(), 403 | 429 | 503)
            && let Some(until) = asked_pause(headers, now)
        {
            return Error::Limited(until);
        }
        match status.as_u16() {
            code @ (403 | 422 | 429)
                if code == 429 || says("rate limit") || says("abuse") || says("too quickly") =>
            {
                Error::Limited(after(now, UNSTATED_PAUSE))
            }
            403 if says("suspended") => Error::Suspended,
            300..=399 | 404 | 410 => Error::NotFound,
            // A new token can get 401 for its first seconds.
            401 | 408 | 500.. => Error::Unavailable(format!("{status}: {message}")),
            status => Error::Refused { status, message: message.to_owned() },
        }
    }
}

pub(super) fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

/// When the headers say that the next call may be made, if not now.
pub(super) fn asked_pause(headers: &HeaderMap, now: Timestamp) -> Option<Timestamp> {
    let seconds = number(headers, "retry-after").or_else(|| {
        let reset = number(headers, "x-ratelimit-reset")
            .filter(|_| number(headers, "x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(now.as_second().unsigned_abs()))
    })?;
    // The two clocks can differ, and no limit lasts beyond its hour.
    Some(after(now, Duration::from_secs(seconds.clamp(1, 3700))))
}
