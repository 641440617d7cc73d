//! What the bot has seen of one pull request.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Order;
use super::ids::{JobId, PullId, User, UserId};
use super::job::{Ask, Job};
use crate::commit::Sha;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub id: PullId,
    pub author: Option<UserId>,
    pub head: Option<Head>,
    /// When GitHub was last asked about it.
    pub looked: Option<Timestamp>,
    /// The last push that a webhook told of, until the pull request is next looked at.
    pub notice: Option<(Sha, Timestamp)>,
    /// Every head there has been, with everyone known to have pushed it.
    pub seen: BTreeMap<Sha, Vec<User>>,
    /// Those of `seen` that the bot found as the head, and so may have shown.
    pub had_a_turn: BTreeSet<Sha>,
    /// Requests to repeat on the next head.
    pub follows: Vec<Ask>,
    /// Suites that `[[auto]]` must leave alone, since someone cancelled them.
    pub unwanted: BTreeSet<String>,
    pub owners_were_asked: bool,
    /// Recent cancels, which also void an earlier request that is handled after them.
    pub withdrawals: Vec<Withdrawal>,
    /// Open jobs and those that still matter, oldest first. Each is stored on its own.
    #[serde(skip)]
    pub jobs: Vec<Job>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub sha: Sha,
    pub base_branch: String,
    /// By the bot's own clock: a commit's dates are whatever its pusher wrote.
    pub since: Timestamp,
    /// A webhook has told of this push, so another one for the same commit is another push.
    pub announced: bool,
    /// The same commit was the head before, under approvals that are now void.
    pub renewed: bool,
    pub auto_considered: bool,
    pub setup_checked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub by: User,
    pub suite: Option<String>,
    pub order: Order,
}

/// Finished jobs kept at hand for `/bench status`.
const RECENT_JOBS: usize = 10;

impl Pull {
    pub fn new(id: PullId) -> Pull {
        Pull {
            id,
            author: None,
            head: None,
            looked: None,
            notice: None,
            seen: BTreeMap::new(),
            had_a_turn: BTreeSet::new(),
            follows: Vec::new(),
            unwanted: BTreeSet::new(),
            owners_were_asked: false,
            withdrawals: Vec::new(),
            jobs: Vec::new(),
        }
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.iter().find(|job| job.id == id)
    }

    pub fn open_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.state.is_open())
    }

    pub fn is_head(&self, sha: &Sha) -> bool {
        self.head.as_ref().is_some_and(|head| head.sha == *sha)
    }

    /// The newest result under each check name.
    pub fn latest_results(&self) -> impl Iterator<Item = &Job> {
        let results = self.jobs.iter().filter(|job| job.has_result());
        let latest: BTreeMap<_, _> = results
            .map(|job| (job.ask.request.check_name(), job))
            .collect();
        latest.into_values()
    }

    /// The jobs to load next time, so that a long-lived pull request costs no more than a new one.
    pub fn jobs_that_matter(&self) -> BTreeSet<JobId> {
        let recent = self.jobs.iter().rev().take(RECENT_JOBS);
        let all = self.open_jobs().chain(self.latest_results()).chain(recent);
        all.map(|job| job.id).collect()
    }
}
