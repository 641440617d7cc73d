//! Who is signed in. Sessions live only in memory, so users' tokens never reach the disk.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use secrecy::SecretString;
use sha2::{Digest, Sha256};

use crate::bot::ids::{RepoId, User};
use crate::clock::after;
use crate::random::random_secret;
use crate::sync::lock;

/// As long as GitHub's token for the user lasts.
pub const SESSION_LIFE: Duration = Duration::from_hours(8);
const MAX_SESSIONS: usize = 10_000;
const MAX_FOR_ONE_USER: usize = 10;

pub struct Session {
    pub user: User,
    pub token: SecretString,
    ends: Timestamp,
    /// Whether the user can read each repository, and until when that holds.
    reads: Mutex<HashMap<RepoId, (bool, Timestamp)>>,
    /// The same for the front page, by installation. Locked while GitHub is asked, so that tabs ask once.
    pub lists: tokio::sync::Mutex<HashMap<u64, (HashSet<RepoId>, Timestamp)>>,
}

impl Session {
    pub fn could_read(&self, repo: RepoId, now: Timestamp) -> Option<bool> {
        let (can, until) = *lock(&self.reads).get(&repo)?;
        (now < until).then_some(can)
    }

    pub fn note(&self, repo: RepoId, can_read: bool, until: Timestamp) {
        lock(&self.reads).insert(repo, (can_read, until));
    }
}

/// By the cookie's hash, so that a look-up's time says nothing about a real cookie.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<[u8; 32], Arc<Session>>>);

impl Sessions {
    /// Returns the cookie's value. At a limit the oldest session ends, the user's own first.
    pub fn open(&self, user: User, token: SecretString, now: Timestamp) -> String {
        let mut all = lock(&self.0);
        all.retain(|_, session| now < session.ends);
        let theirs = all.values().filter(|session| session.user.id == user.id).count();
        if theirs >= MAX_FOR_ONE_USER || all.len() >= MAX_SESSIONS {
            let oldest = all.iter().min_by_key(|(_, s)| (s.user.id != user.id, s.ends));
            let oldest = oldest.map(|(key, _)| *key);
            all.retain(|key, _| Some(*key) != oldest);
        }
        let (cookie, ends) = (random_secret(), after(now, SESSION_LIFE));
        let session =
            Session { user, token, ends, reads: Mutex::default(), lists: Default::default() };
        all.insert(key(&cookie), Arc::new(session));
        cookie
    }

    pub fn find(&self, cookie: &str, now: Timestamp) -> Option<Arc<Session>> {
        lock(&self.0).get(&key(cookie)).filter(|session| now < session.ends).cloned()
    }

    pub fn close(&self, cookie: &str) {
        lock(&self.0).remove(&key(cookie));
    }
}

fn key(cookie: &str) -> [u8; 32] {
    Sha256::digest(cookie).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bot::ids::UserId;

    #[test]
    fn signing_in_over_and_over_ends_only_ones_own_sessions() {
        let sessions = Sessions::default();
        let at = |second| Timestamp::from_second(second).unwrap();
        let open = |id, second| {
            let user = User { id: UserId(id), login: String::new(), bot: false };
            sessions.open(user, "token".into(), at(second))
        };
        let (bystander, first) = (open(1, 0), open(2, 1));
        let last = (2..100).map(|second| open(2, second)).collect::<Vec<_>>().pop().unwrap();
        let alive =
            [bystander, first, last].map(|cookie| sessions.find(&cookie, at(100)).is_some());
        assert_eq!(alive, [true, false, true]);
        assert_eq!(lock(&sessions.0).len(), 1 + MAX_FOR_ONE_USER);
    }
}
