//! What a failed call means, and whether to try again.

use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use octocrab::GitHubError;

use crate::clock::after;
use crate::text::{plain, shorten};

/// The least that GitHub wants after a limit that names no time.
pub(super) const UNSTATED_PAUSE: Duration = Duration::from_mins(1);
/// If a proxy answers with a page of HTML, octocrab takes all of it for the message.
const MAX_MESSAGE_CHARS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub's rate limit was reached, so benchbot may not call it before {0}")]
    Limited(Timestamp),
    /// A write that ends this way may have been applied.
    #[error("GitHub is unavailable: {0}")]
    Unavailable(String),
    #[error("GitHub did not accept the key or token: {0}")]
    Unauthorized(String),
    #[error("the App's installation is suspended; unsuspend it in the account's settings")]
    Suspended,
    /// Also what a renamed, transferred or uninstalled repository looks like.
    #[error("not found on GitHub: it was deleted or moved, or benchbot has no access to it")]
    NotFound,
    #[error("GitHub answered {status}: {message}")]
    Refused { status: u16, message: String },
}

impl Error {
    /// Whether the very same call can work later. A new token can get 401 for its first seconds.
    pub fn passes(&self) -> bool {
        !matches!(self, Error::NotFound | Error::Refused { .. })
    }

    pub(super) fn of(error: octocrab::Error, now: Timestamp) -> Error {
        match error {
            octocrab::Error::GitHub { source, .. } => Error::of_answer(*source, now),
            octocrab::Error::Service { source, .. } => {
                Error::Unavailable(format!("{:#}", anyhow::Error::from_boxed(source)))
            }
            octocrab::Error::Json { .. } => Error::unreadable(error),
            other => Error::Unavailable(other.to_string()),
        }
    }

    pub(super) fn unreadable(error: octocrab::Error) -> Error {
        Error::Refused { status: 200, message: format!("benchbot cannot read the body: {error}") }
    }

    fn of_answer(answer: GitHubError, now: Timestamp) -> Error {
        let status = answer.status_code;
        if matches!(status.as_u16(), 403 | 429 | 503)
            && let Some(until) = answer.headers.and_then(|headers| asked_pause(&headers, now))
        {
            return Error::Limited(until);
        }
        let details = answer.errors.iter().flatten().map(|detail| format!(" {detail}"));
        let message = answer.message + &details.collect::<String>();
        let message = plain(&shorten(&message, MAX_MESSAGE_CHARS));
        let says = |words: &str| message.to_lowercase().contains(words);
        match status.as_u16() {
            code @ (403 | 422 | 429)
                if code == 429 || says("rate limit") || says("abuse") || says("too quickly") =>
            {
                Error::Limited(after(now, UNSTATED_PAUSE))
            }
            401 => Error::Unauthorized(message),
            403 if says("suspended") => Error::Suspended,
            300..=399 | 404 | 410 => Error::NotFound,
            408 | 500.. => Error::Unavailable(format!("it answered {status}")),
            status => Error::Refused { status, message },
        }
    }
}

pub(super) fn optional<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound) => Ok(None),
        other => other.map(Some),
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
