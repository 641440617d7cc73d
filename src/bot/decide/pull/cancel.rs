//! Stopping jobs. The author and the requester need no look-up, so they can cancel while GitHub is ailing.

use crate::bot::decide::{Decider, Flow};
use crate::bot::event::Act;
use crate::bot::facts::Known;
use crate::bot::ids::{JobId, User};
use crate::bot::job::{Ask, Cancellation, Job, State};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::policy;
use crate::bot::pull::{PullState, Withdrawal};

const KEPT_WITHDRAWALS: usize = 50;

fn names(suite: Option<&str>, name: &str) -> bool {
    suite.is_none_or(|suite| suite.eq_ignore_ascii_case(name))
}

impl Decider<'_, PullState> {
    pub(super) fn cancel(&mut self, act: &Act, suite: Option<&str>, bare: bool) -> Flow {
        self.note_withdrawal(act, suite);
        let meant = |ask: &Ask| names(suite, &ask.request.suite) && ask.is_before(act);
        let mut stopped_following = false;
        for ask in self.state.follows.clone().iter().filter(|ask| meant(ask)) {
            if self.may_cancel(&act.by, &ask.by)? {
                self.state.follows.retain(|other| other != ask);
                self.state.unwanted.insert(ask.request.suite.clone());
                stopped_following = true;
            }
        }
        let jobs = self.jobs(|job| job.state.is_open() && meant(&job.ask));
        if !jobs.is_empty() {
            return self.cancel_jobs(&act.by, jobs);
        }
        if !bare {
            self.answer(&act.by, reply::nothing_to_cancel(&self.state, stopped_following))?;
        }
        Ok(())
    }

    pub(super) fn cancel_job(&mut self, by: &User, id: JobId) -> Flow {
        match self.jobs(|job| job.id == id && job.state.is_open()) {
            jobs if jobs.is_empty() => Err(Refusal::AlreadyEnded.into()),
            jobs => self.cancel_jobs(by, jobs),
        }
    }

    fn cancel_jobs(&mut self, by: &User, jobs: Vec<Job>) -> Flow {
        let mut any = false;
        for job in jobs {
            if self.may_cancel(by, &job.ask.by)? {
                self.stop(job, Cancellation::By(by.clone()))?;
                any = true;
            }
        }
        if any { Ok(()) } else { Err(Refusal::MayNotCancel.into()) }
    }

    /// GitHub already limits who can remove a label.
    pub(super) fn cancel_by_label(&mut self, act: &Act, label: &str) -> Flow {
        let by_label = |ask: &Ask| ask.label.as_deref() == Some(label) && ask.is_before(act);
        let matters = self.state.follows.iter().any(by_label)
            || self.state.open_jobs().any(|job| by_label(&job.ask));
        if !matters || self.facts.pull()?.labels.iter().any(|name| name == label) {
            return Ok(());
        }
        self.state.follows.retain(|ask| !by_label(ask));
        for job in self.jobs(|job| job.state.is_open() && by_label(&job.ask)) {
            self.stop(job, Cancellation::LabelRemoved(act.by.clone()))?;
        }
        Ok(())
    }

    pub(super) fn cancel_all(
        &mut self,
        wanted: impl Fn(&Job) -> bool,
        why: Cancellation,
    ) -> Known<()> {
        self.state.follows.clear();
        self.end_all(wanted, &State::Cancelled(why))
    }

    fn stop(&mut self, mut job: Job, why: Cancellation) -> Known<()> {
        self.state.follows.retain(|ask| ask.request != job.ask.request);
        self.state.unwanted.insert(job.ask.request.suite.clone());
        self.end(&mut job, State::Cancelled(why))?;
        self.keep(job);
        Ok(())
    }

    fn may_cancel(&self, user: &User, asker: &User) -> Known<bool> {
        if user.id == asker.id || Some(user.id) == self.state.author {
            return Ok(true);
        }
        match &self.state.head {
            Some(head) => policy::is_approver(self.facts, &head.base_branch, user),
            None => Ok(false),
        }
    }

    /// Rights are checked only if it comes to matter, so a stray "cancel" costs no look-up.
    fn note_withdrawal(&mut self, act: &Act, suite: Option<&str>) {
        let new =
            Withdrawal { by: act.by.clone(), suite: suite.map(str::to_owned), order: act.order };
        let all = &mut self.state.withdrawals;
        all.retain(|old| {
            (old.by.id, &old.suite) != (new.by.id, &new.suite) || new.order.is_before(old.order)
        });
        all.push(new);
        all.drain(..all.len().saturating_sub(KEPT_WITHDRAWALS));
    }

    pub(super) fn was_withdrawn(&self, act: &Act, suite: &str) -> Known<bool> {
        for cancel in &self.state.withdrawals {
            if act.order.is_before(cancel.order)
                && names(cancel.suite.as_deref(), suite)
                && self.may_cancel(&cancel.by, &act.by)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
