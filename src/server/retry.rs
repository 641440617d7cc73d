//! Failures outside the bot, and when to try again.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;

use crate::clock::{after, between};
use crate::github;
use crate::sync::lock;

/// GitHub itself closes a check that has been open for so long.
const STALE_CHECK: Duration = Duration::from_hours(14 * 24);

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct RetryError {
    cause: String,
    /// How long it is worth trying for.
    patience: Duration,
    not_before: Option<Timestamp>,
}

impl RetryError {
    fn passing(cause: String, not_before: Option<Timestamp>) -> RetryError {
        RetryError { cause, patience: Duration::from_hours(7 * 24), not_before }
    }

    /// Looks final, but GitHub does give a wrong 404 now and then.
    pub fn lasting(cause: &str) -> RetryError {
        RetryError { cause: cause.to_owned(), patience: Duration::from_hours(1), not_before: None }
    }

    pub fn moved() -> RetryError {
        RetryError::until("the repository has moved", Timestamp::MIN)
    }

    /// For a write that nothing else would make: a check stays open for good if it is given up.
    pub fn owed(self) -> RetryError {
        RetryError { patience: STALE_CHECK, ..self }
    }

    pub fn until(cause: &str, then: Timestamp) -> RetryError {
        RetryError::passing(cause.to_owned(), Some(then))
    }
}

impl From<github::Error> for RetryError {
    fn from(error: github::Error) -> RetryError {
        match error {
            github::Error::Limited(until) => RetryError::passing(error.to_string(), Some(until)),
            github::Error::NotFound => RetryError::lasting(&error.to_string()),
            _ => RetryError::passing(error.to_string(), None),
        }
    }
}

impl From<anyhow::Error> for RetryError {
    fn from(error: anyhow::Error) -> RetryError {
        RetryError::passing(format!("{error:#}"), None)
    }
}

/// What is failing, by a key of the caller's. A restart forgets it, and tries everything at once.
#[derive(Default)]
pub struct Retries(Mutex<HashMap<String, Failing>>);

struct Failing {
    since: Timestamp,
    next: Timestamp,
}

impl Retries {
    /// When to try again, or None to give up. The pause grows with the age of the trouble.
    pub fn failed(&self, key: &str, error: &RetryError, now: Timestamp) -> Option<Timestamp> {
        let mut all = lock(&self.0);
        let since = all.remove(key).map_or(now, |failing| failing.since);
        let age = between(since, now);
        if age > error.patience {
            return None;
        }
        let longest = (age / 100).clamp(Duration::from_mins(5), Duration::from_hours(1));
        let pause = (age / 4).clamp(Duration::from_secs(1), longest);
        let next = error.not_before.unwrap_or(after(now, pause));
        all.insert(key.to_owned(), Failing { since, next });
        Some(next)
    }

    pub fn next_try(&self, key: &str) -> Option<Timestamp> {
        lock(&self.0).get(key).map(|failing| failing.next)
    }

    pub fn forget(&self, key: &str) {
        lock(&self.0).remove(key);
    }
}
