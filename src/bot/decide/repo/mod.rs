//! Decisions about a repository's own commits.

mod schedule;

use jiff::Timestamp;

use super::jobs::{for_each_rig, suite_names};
use super::{Decider, Decision, Effect, Flow, caught};
use crate::bot::event::{Event, RepoEvent, Submission, SuspectedStep};
use crate::bot::facts::{Facts, Known};
use crate::bot::ids::{JobId, User};
use crate::bot::job::{Ask, Cancellation, Cause, Job, State};
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::policy::can_write;
use crate::bot::repo::RepoState;
use crate::model::{JobKind, Request, Sha};

pub fn decide_repo(
    repo_state: RepoState,
    event: &Event,
    facts: &dyn Facts,
    now: Timestamp,
) -> Known<Decision<RepoState>> {
    let mut step = Decider::new(repo_state, facts, now)?;
    let went = step.on(event);
    step.conclude(event, went)
}

impl Decider<'_, RepoState> {
    fn on(&mut self, event: &Event) -> Flow {
        match event {
            Event::Changed | Event::Due => self.refresh(None)?,
            Event::Repo(RepoEvent::Pushed { branch, after }) => {
                self.refresh(Some((branch, after)))?
            }
            Event::Repo(RepoEvent::Tagged(tag)) => self.measure_release(tag)?,
            Event::Repo(RepoEvent::PairAgain(job)) => self.pair_again(job)?,
            Event::Repo(RepoEvent::Submitted(by, submission)) => self.submit(by, submission)?,
            Event::Repo(RepoEvent::Suspected(suspicion)) => self.bisect(suspicion)?,
            Event::Withdrawn { job, by } => self.withdraw(by, *job)?,
            Event::Offered(job) => self.take_rig(*job)?,
            Event::Rig(job, news) => {
                if let Some(ended) = self.hear(*job, news)? {
                    self.carry_on(ended);
                }
            }
            Event::Unreachable => {
                self.end_all(|_| true, &State::Cancelled(Cancellation::Unreachable))?
            }
            _ => {}
        }
        Ok(())
    }

    /// The first comparison of the search is the paired run that confirms the step, or not.
    fn bisect(&mut self, suspicion: &SuspectedStep) -> Flow {
        let own = |sha: &Sha| self.own_commit(self.facts.default_name(), sha.as_str());
        let (good, bad) = (own(&suspicion.good)?, own(&suspicion.bad)?);
        if !self.facts.reaches(&bad.sha, &good.sha)? {
            return Err(Refusal::NotARange.into());
        }
        let kind = JobKind::Bisect { row: Some(suspicion.row.clone()) };
        let request = Request { kind, ..suspicion.request.clone() };
        let ask = Ask {
            request,
            by: User::benchbot(),
            cause: Cause::Suspicion,
            order: None,
            label: None,
        };
        let job = self.own_job(ask, self.suites_of(&suspicion.branch)?, bad, good)?;
        self.keep(job);
        Ok(())
    }

    fn submit(&mut self, by: &User, submission: &Submission) -> Flow {
        if !self.may_submit(by)? {
            return Err(Refusal::MayNotSubmit.into());
        }
        let (config, default) = (self.config()?, self.facts.default_branch()?);
        let own = |name: &str| self.own_commit(self.facts.default_name(), name);
        let head = own(&submission.head)?;
        let base = match &submission.base {
            Some(name) => own(name)?,
            None => match self.facts.change(self.facts.default_name(), &head.sha)? {
                Some(change) if change.merge_base != head.sha => own(change.merge_base.as_str())?,
                _ => self.facts.first_parents(&head.sha)?.get(1).unwrap_or(head),
            },
        };
        let suite =
            suite_names(config, &default.project, submission.suite.as_slice())?.swap_remove(0);
        let request = Request { base: submission.base.clone(), ..Request::of(&suite) };
        for request in for_each_rig(&default.project, request)? {
            let ask = Ask { request, by: by.clone(), cause: Cause::Api, order: None, label: None };
            let is_twin =
                |job: &&Job| job.ask == ask && (&job.head, &job.base) == (&head.sha, &base.sha);
            if let Some(twin) = self.state.open_jobs().find(is_twin).filter(|_| submission.is_once)
            {
                self.effects.push(Effect::Submitted(twin.id));
                continue;
            }
            self.check_room(config, &ask)?;
            let job = self.own_job(ask, default, head, base)?;
            self.effects.push(Effect::Submitted(job.id));
            self.keep(Job {
                head_name: Some(submission.head.clone())
                    .filter(|name| !head.sha.as_str().starts_with(name)),
                base_name: submission.base.is_some().then(|| base.name.clone()),
                ..job
            });
        }
        Ok(())
    }

    fn withdraw(&mut self, by: &User, id: JobId) -> Flow {
        let Some(mut job) = self.state.job(id).filter(|job| job.state.is_open()).cloned() else {
            return Err(Refusal::AlreadyEnded.into());
        };
        if job.ask.by.id != by.id && !can_write(self.facts, by)? {
            return Err(Refusal::MayNotWithdraw.into());
        }
        self.end(&mut job, State::Cancelled(Cancellation::By(by.clone())))?;
        self.keep(job.clone());
        self.carry_on(job);
        Ok(())
    }

    fn take_rig(&mut self, id: JobId) -> Flow {
        for mut job in self.jobs(|job| job.id == id && matches!(job.state, State::Queued { .. })) {
            if job.ask.cause == Cause::Api
                && !matches!(caught(self.may_submit(&job.ask.by))?, Ok(true))
            {
                self.end(&mut job, State::Cancelled(Cancellation::AskerLostRight))?;
            }
            self.board(job);
        }
        Ok(())
    }
}
