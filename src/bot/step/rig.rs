//! A job's way from the queue, over a rig, to its result.

use std::time::Duration;

use super::{Going, Step};
use crate::bot::event::Setback;
use crate::bot::facts::Known;
use crate::bot::ids::JobId;
use crate::bot::job::{Hold, Job, Outcome, Phase, Place, State};
use crate::bot::policy::Rule;
use crate::bot::words::reply;
use crate::clock::after;

const RIG_ATTEMPTS: u32 = 3;

impl Step<'_> {
    /// A job may have waited for days, so everything that cleared it is checked again.
    pub(super) fn take_rig(&mut self, id: JobId) -> Going {
        self.look()?;
        for mut job in self.jobs(|job| job.id == id && matches!(job.state, State::Queued { .. })) {
            self.settle_or_abandon(&mut job)?;
            if let State::Queued { cleared, .. } = job.state {
                job.ran_under = Some(cleared.clone());
                job.state = State::OnRig {
                    cleared,
                    since: self.now,
                    phase: Phase::Provisioning,
                };
            }
            self.keep(job);
        }
        Ok(())
    }

    pub(super) fn place(&mut self, id: JobId, new: Place) {
        if let Some(Job {
            state: State::Queued { place, .. },
            ..
        }) = self.job_mut(id)
        {
            *place = Some(new);
        }
    }

    pub(super) fn progress(&mut self, id: JobId, new: Phase) {
        if let Some(Job {
            state: State::OnRig { phase, .. },
            ..
        }) = self.job_mut(id)
        {
            *phase = new;
        }
    }

    /// None if the job was stopped while its news was on the way.
    fn on_rig(&self, id: JobId) -> Option<Job> {
        self.pull
            .job(id)
            .filter(|job| matches!(job.state, State::OnRig { .. }))
            .cloned()
    }

    pub(super) fn record(&mut self, id: JobId, outcome: Outcome, took: Duration) -> Known<()> {
        let Some(mut job) = self.on_rig(id) else {
            return Ok(());
        };
        let approved = job
            .ran_under
            .as_ref()
            .is_some_and(|cleared| matches!(cleared.rule(), Rule::Approved(_)));
        if let Some(author) = self
            .pull
            .author
            .filter(|_| approved && outcome != Outcome::Failed)
        {
            self.person(author)?.had_approved_run = true;
        }
        self.end(&mut job, State::Measured { outcome, took })?;
        self.keep(job);
        Ok(())
    }

    pub(super) fn set_back(&mut self, id: JobId, setback: &Setback) -> Known<()> {
        let Some(mut job) = self.on_rig(id) else {
            return Ok(());
        };
        let State::OnRig { cleared, .. } = job.state.clone() else {
            return Ok(());
        };
        job.rig_failures += u32::from(matches!(setback, Setback::RigFailed(_)));
        let queued = |hold| State::Queued {
            cleared,
            place: None,
            hold,
        };
        match setback {
            Setback::MustWait {
                reason,
                retry_after,
            } => {
                job.state = queued(Some(Hold {
                    reason: reason.clone(),
                    until: after(self.now, *retry_after),
                }));
            }
            Setback::ServerRestarted => job.state = queued(None),
            Setback::RigFailed(_) if job.rig_failures < RIG_ATTEMPTS => job.state = queued(None),
            Setback::RigFailed(error) | Setback::RigRefused(error) => {
                let reason = reply::rig_failed(&job, error);
                self.end(&mut job, State::Abandoned { reason })?;
            }
        }
        self.keep(job);
        Ok(())
    }
}
