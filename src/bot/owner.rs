//! Every job has an owner: its pull request or, for scheduled and submitted work, its repository.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ids::{JobId, OwnerId};
use super::job::Job;

pub trait JobOwner: Clone + PartialEq + Serialize + DeserializeOwned {
    fn new(owner: OwnerId) -> Self;
    fn owner(&self) -> OwnerId;
    /// Oldest first. Each is stored on its own.
    fn jobs(&self) -> &[Job];
    fn jobs_mut(&mut self) -> &mut Vec<Job>;
    /// The jobs to load next time, so that an old owner costs no more than a new one.
    fn jobs_that_matter(&self) -> BTreeSet<JobId>;

    fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs().iter().find(|job| job.id == id)
    }

    fn open_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs().iter().filter(|job| job.state.is_open())
    }
}
