//! What the bot has seen of one pull request.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Order;
use super::gate::Gate;
use super::ids::{JobId, OwnerId, User, UserId};
use super::job::{Ask, Job};
use super::owner::JobOwner;
use crate::model::Sha;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullState {
    pub id: OwnerId,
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
    /// Recent cancels, kept to stop a request that was made before them but delivered after.
    pub withdrawals: Vec<Withdrawal>,
    /// Of the head, and then of its merge groups. Empty without `gate = true`.
    #[serde(default)]
    pub gates: Vec<Gate>,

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
    #[serde(default)]
    pub gates_considered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub by: User,
    pub suite: Option<String>,
    pub order: Order,
}

/// Finished jobs kept at hand for `/bench status`.
const RECENT_JOBS: usize = 10;

impl JobOwner for PullState {
    fn new(id: OwnerId) -> PullState {
        PullState {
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
            gates: Vec::new(),
            jobs: Vec::new(),
        }
    }

    fn owner(&self) -> OwnerId {
        self.id
    }

    fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    fn jobs_mut(&mut self) -> &mut Vec<Job> {
        &mut self.jobs
    }

    fn jobs_that_matter(&self) -> BTreeSet<JobId> {
        let recent = self.jobs.iter().rev().take(RECENT_JOBS);
        let newest = self
            .jobs
            .iter()
            .filter(|job| job.gated && self.gates.iter().any(|gate| gate.commit == job.head));
        let newest: BTreeMap<_, _> =
            newest.map(|job| ((&job.head, job.check_name()), job)).collect();
        let all =
            self.open_jobs().chain(self.latest_results()).chain(newest.into_values()).chain(recent);
        all.map(|job| job.id).collect()
    }
}

impl PullState {
    pub fn is_head(&self, sha: &Sha) -> bool {
        self.head.as_ref().is_some_and(|head| head.sha == *sha)
    }

    /// Whether the job measures the head, alone or in a merge group.
    pub fn is_about_head(&self, job: &Job) -> bool {
        let is_since = |head: &Head| job.is_in_merge_group() && job.made >= head.since;
        self.is_head(&job.head) || self.head.as_ref().is_some_and(is_since)
    }

    /// The newest result under each check name.
    pub fn latest_results(&self) -> impl Iterator<Item = &Job> {
        let results = self.jobs.iter().filter(|job| job.has_result());
        let latest: BTreeMap<_, _> = results
            .map(|job| ((job.ask.request.check_name(), job.is_in_merge_group()), job))
            .collect();
        latest.into_values()
    }
}
