//! Jobs, their indexes, and the state of what owns them.

use anyhow::{Context, Result};

use super::tables::{
    FIRST_JOB, JOB_INDEX, JOBS, OPEN_JOBS, PROPOSALS, Scope, job_key, owner_prefix, owners,
    proposal_key, repo_key,
};
use super::{Batch, Store};
use crate::bot::ids::{JobId, OwnerId, RepoId};
use crate::bot::job::Job;
use crate::bot::owner::JobOwner;
use crate::model::Sha;

impl Store {
    pub fn job(&self, id: JobId) -> Result<Option<Job>> {
        self.get(&JOBS, &job_key(id))
    }

    /// The repository's other owners that propose `head`, each with its base branch.
    pub fn other_proposals(&self, owner: OwnerId, head: &Sha) -> Result<Vec<(OwnerId, String)>> {
        let mut all = Vec::new();
        for entry in self.scan(&PROPOSALS, &repo_key(owner.repo, head)) {
            let (key, branch) = entry?;
            let pull = key.rsplit('/').next().and_then(|number| number.parse().ok());
            all.extend(
                (key != proposal_key(owner, head)).then_some((OwnerId { pull, ..owner }, branch)),
            );
        }
        Ok(all)
    }

    fn listed_job(&self, id: JobId) -> Result<Job> {
        self.job(id)?.with_context(|| format!("job {id} is missing from the store"))
    }

    pub fn next_job(&self) -> Result<JobId> {
        let last = self.scan(&JOBS, "").next_back().transpose()?;
        let next = JobId(last.map_or(0, |(_, job)| job.id.0) + 1);
        Ok(self.get(&FIRST_JOB, "")?.map_or(next, |first| first.max(next)))
    }

    pub fn open_jobs(&self) -> Result<Vec<Job>> {
        self.scan(&OPEN_JOBS, "").map(|entry| self.listed_job(entry?.1)).collect()
    }

    /// Newest first, and older than `before`.
    pub fn jobs_in(&self, scope: Scope, before: Option<JobId>, most: usize) -> Result<Vec<Job>> {
        let last = JobId(999_999_999_999);
        let entries = self.range(
            &JOB_INDEX,
            &scope.key(JobId(0)),
            &scope.key(before.map_or(last, |id| id.min(last))),
        );
        entries.rev().take(most).map(|entry| self.listed_job(entry?.1)).collect()
    }

    /// The newest with this head. Only a frequent cron on a quiet branch makes more.
    pub fn jobs_on(&self, repo: RepoId, head: &Sha) -> Result<Vec<Job>> {
        self.jobs_in(Scope::Head(repo, head), None, 200)
    }

    /// With the jobs that still matter. One that was never seen is empty.
    pub fn owner<D: JobOwner>(&self, owner: OwnerId) -> Result<D> {
        let Some((mut state, jobs)) = self.get(&owners::<D>(), &owner_prefix(owner))? else {
            return Ok(D::new(owner));
        };
        *state.jobs_mut() =
            jobs.into_iter().map(|job| self.listed_job(job)).collect::<Result<_>>()?;
        Ok(state)
    }
}

impl Batch {
    pub fn put_owner<D: JobOwner>(&mut self, state: &D) -> Result<()> {
        self.put(&owners(), &owner_prefix(state.owner()), &(state, state.jobs_that_matter()))
    }

    pub fn put_job(&mut self, job: &Job, is_new: bool) -> Result<()> {
        let key = job_key(job.id);
        self.put(&JOBS, &key, job)?;
        match job.state.is_open() {
            true => self.put(&OPEN_JOBS, &key, &job.id)?,
            false => self.remove(&OPEN_JOBS, &key),
        }
        if is_new {
            for scope in [
                Scope::Repo(job.owner.repo),
                Scope::Owner(job.owner),
                Scope::Head(job.owner.repo, &job.head),
            ] {
                self.put(&JOB_INDEX, &scope.key(job.id), &job.id)?;
            }
        }
        Ok(())
    }
}
