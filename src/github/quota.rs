//! GitHub's rate limits: how fast an installation may call, and when it must pause.

use std::sync::Mutex;
use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::error::{Error, UNSTATED_PAUSE, asked_pause, number};
use crate::clock::after;
use crate::sync::lock;

/// GitHub's secondary limit is 100.
const CALLS_AT_ONCE: usize = 50;

/// The limits that an installation's calls share.
pub struct Quota {
    calls: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    paused_until: Option<Timestamp>,
    /// Limits met in a row, each after waiting out the one before.
    strikes: u32,
    next_write: Option<Instant>,
    remaining: Option<u64>,
}

impl Default for Quota {
    fn default() -> Quota {
        Quota { calls: Semaphore::new(CALLS_AT_ONCE), state: Mutex::default() }
    }
}

impl Quota {
    /// The calls that are left in this hour, as GitHub last said.
    pub fn remaining(&self) -> Option<u64> {
        lock(&self.state).remaining
    }

    pub fn check_pause(&self, now: Timestamp) -> Result<(), Error> {
        let until = lock(&self.state).paused_until.filter(|until| now < *until);
        until.map_or(Ok(()), |until| Err(Error::Limited(until)))
    }

    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.calls.acquire().await.ok()
    }

    /// Writes start `interval` apart but do not wait for each other, so one that hangs holds up no other.
    pub fn book_write(&self, interval: Duration) -> Instant {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let start = state.next_write.map_or(now, |next| next.max(now));
        state.next_write = Some(start + interval);
        start
    }

    pub fn note_remaining(&self, headers: &HeaderMap) {
        let mut state = lock(&self.state);
        state.remaining = number(headers, "x-ratelimit-remaining").or(state.remaining);
    }

    /// Only a write clears the strikes: reads go through while the limit on new content holds.
    pub fn note_success(&self, headers: &HeaderMap, is_write: bool, now: Timestamp) {
        let mut state = lock(&self.state);
        state.paused_until = asked_pause(headers, now).max(state.paused_until);
        if is_write {
            state.strikes = 0;
        }
    }

    /// Returns when calls may resume. A long limit that comes straight back is waited out for twice as long.
    pub fn note_limit(&self, asked: Timestamp, now: Timestamp) -> Timestamp {
        let mut state = lock(&self.state);
        let mut until = asked.max(state.paused_until.unwrap_or(now));
        let is_new = state.paused_until.is_none_or(|until| until <= now);
        if is_new && after(now, UNSTATED_PAUSE) <= asked {
            until = until.max(after(now, UNSTATED_PAUSE * (1 << state.strikes.min(4))));
            state.strikes += 1;
        }
        *state.paused_until.insert(until)
    }
}
