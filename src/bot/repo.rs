//! A repository's own work: schedules, ad-hoc runs, and the search for what slowed a branch.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ids::{JobId, OwnerId};
use super::job::Job;
use super::owner::JobOwner;
use crate::model::Sha;

/// The timeline of release tags. No branch can have a space in its name.
pub const RELEASES: &str = "release tags";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepoState {
    pub id: OwnerId,
    /// Each scheduled branch as it was last seen.
    pub tips: BTreeMap<String, Sha>,
    /// When each cron schedule last fired, or was first read.
    pub ticks: BTreeMap<String, Timestamp>,
    pub reminder: Option<Timestamp>,
    /// The version tags as they were last seen, while releases are scheduled.
    #[serde(default)]
    pub tags: Option<BTreeSet<String>>,
    /// The branch and suite of each timeline that a schedule adds to. None until they have been read.
    #[serde(default)]
    pub timelines: Option<BTreeSet<(String, String)>>,
    #[serde(skip)]
    pub jobs: Vec<Job>,
}

impl RepoState {
    pub fn may_measure(&self, branch: &str, suite: &str) -> bool {
        self.timelines.as_ref().is_none_or(|all| all.contains(&(branch.into(), suite.into())))
    }
}

impl JobOwner for RepoState {
    fn new(id: OwnerId) -> RepoState {
        RepoState {
            id,
            tips: BTreeMap::new(),
            ticks: BTreeMap::new(),
            reminder: None,
            tags: None,
            timelines: None,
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
        self.open_jobs().map(|job| job.id).collect()
    }
}
