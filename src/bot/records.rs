//! What the bot remembers about a repository, beyond any one pull request.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Order;
use super::ids::{JobId, User, UserId};
use crate::clock::after;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub had_approved_run: bool,
    pub had_pull_merged: bool,
    /// The latest `/bench trust` or `untrust`, which overrides every other rule.
    pub ruling: Option<TrustRuling>,
    pub served: Allowance,
    /// Until then their commands are dropped without a look-up.
    pub muted_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrustRuling {
    pub trusted: bool,
    pub by: User,
    pub order: Order,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepoRecord {
    /// The account that each login in `allow` had when first read. Whoever takes the login later is not trusted.
    pub allowed: BTreeMap<String, Option<UserId>>,
    pub replies: Allowance,
    /// What the config last said, for while it cannot be read.
    #[serde(default)]
    pub has_gate: bool,
}

impl RepoRecord {
    pub fn allows(&self, user: &User) -> bool {
        self.allowed.values().any(|id| *id == Some(user.id))
    }

    /// The logins that named no account, or that are `newcomer`'s without its `[bot]`.
    pub fn misspelt(&self, newcomer: &User) -> Vec<String> {
        let is_short = |login: &str| newcomer.login.eq_ignore_ascii_case(&format!("{login}[bot]"));
        let wrong = self.allowed.iter().filter(|(login, id)| id.is_none() || is_short(login));
        wrong.map(|(login, _)| login.clone()).take(10).collect()
    }
}

/// A regression that holds the gate shut for one suite on one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regression {
    pub job: JobId,
    pub found: Timestamp,
    pub accepted: Option<Acceptance>,
    /// The run did not pass, but found no regression, so a later run can clear this.
    #[serde(default)]
    pub is_doubt: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub by: User,
    pub reason: String,
}

/// A limit on the uses within a period of time.
pub struct Rate {
    pub uses: usize,
    pub per: Duration,
}

/// The latest uses of something that has a [`Rate`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowance(Vec<Timestamp>);

impl Allowance {
    pub fn spend(&mut self, rate: &Rate, now: Timestamp) {
        self.0.push(now);
        self.0.drain(..self.0.len().saturating_sub(rate.uses));
    }

    pub fn refund(&mut self) {
        self.0.pop();
    }

    pub fn is_in_use(&self, rate: &Rate, now: Timestamp) -> bool {
        self.0.last().is_some_and(|last| now < after(*last, rate.per))
    }

    pub fn is_spent(&self, rate: &Rate, now: Timestamp) -> bool {
        let oldest = self.0.iter().nth_back(rate.uses - 1);
        oldest.is_some_and(|oldest| now < after(*oldest, rate.per))
    }
}
