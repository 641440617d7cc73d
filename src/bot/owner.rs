//! Jobs are kept in dockets: one for each pull request, and one for a repository's own work.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ids::{Home, JobId};
use super::job::Job;

pub trait Docket: Clone + PartialEq + Serialize + DeserializeOwned {
    fn new(home: Home) -> Self;
    fn home(&self) -> Home;
    /// Oldest first. Each is stored on its own.
    fn jobs(&self) -> &[Job];
    fn jobs_mut(&mut self) -> &mut Vec<Job>;
    /// The jobs to load next time, so that an old docket costs no more than a new one.
    fn jobs_that_matter(&self) -> BTreeSet<JobId>;

    fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs().iter().find(|job| job.id == id)
    }

    fn open_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs().iter().filter(|job| job.state.is_open())
    }
}
