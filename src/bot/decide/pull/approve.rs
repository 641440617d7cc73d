//! What approvers say about commits and people.

use crate::bot::decide::{Decider, Effect, Flow};
use crate::bot::event::{Act, Event};
use crate::bot::ids::{JobId, account_name};
use crate::bot::job::{Job, State};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::policy;
use crate::bot::policy::NotCovered;
use crate::bot::pull::PullState;
use crate::bot::records::TrustRuling;

fn gains_by_approval(job: &Job) -> bool {
    matches!(job.state, State::AwaitingApproval(_) | State::Baking { .. })
}

impl Decider<'_, PullState> {
    pub(super) fn has_job_to_approve(&self) -> bool {
        self.state.jobs.iter().any(gains_by_approval)
    }

    pub(super) fn approve(&mut self, act: &Act, prefix: Option<&str>, only: Option<JobId>) -> Flow {
        let head = &self.look_open()?.head;
        let config = self.config()?;
        let approver =
            self.judge(config)?.approver(act)?.ok_or(Refusal::ApproversOnly("approve a run"))?;
        let jobs = self.jobs(|job| gains_by_approval(job) && only.is_none_or(|id| id == job.id));
        if jobs.is_empty() {
            return Err(match self.has_job_to_approve() {
                true => Refusal::NotCovered(NotCovered::OtherCommit, head.clone()),
                false => Refusal::NothingToApprove,
            }
            .into());
        }
        let mut refused = None;
        for mut job in jobs {
            let approval = match job.first_asked {
                Some(asked) if act.order.is_before(asked) => Err(NotCovered::RequestTooFresh),
                _ => self.judge(config)?.approve(&approver, prefix, &job)?,
            };
            match approval {
                Ok(approval) => {
                    job.approval = Some(approval);
                    self.settle(config, &mut job)?;
                    self.keep(job);
                }
                Err(why) => refused = Some(Refusal::NotCovered(why, head.clone())),
            }
        }
        refused.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    /// For commands that need an approver but no open pull request.
    pub(super) fn require_approver(&mut self, act: &Act, to: &'static str) -> Flow {
        let branch = &self.look()?.base_branch;
        match policy::is_approver(self.facts, branch, &act.by)? {
            true => Ok(()),
            false => Err(Refusal::ApproversOnly(to).into()),
        }
    }

    pub(super) fn set_trust(&mut self, act: &Act, login: &str, trusted: bool) -> Flow {
        self.require_approver(act, "trust or untrust a user")?;
        let user = self
            .facts
            .user_named(&account_name(login))?
            .ok_or_else(|| Refusal::NoSuchUser(login.to_owned()))?;
        if user.bot && trusted && !self.record.allows(user) {
            return Err(Refusal::BotNeedsAllow(user.login.clone()).into());
        }
        let person = self.person(user.id)?;
        if person.ruling.as_ref().is_some_and(|later| act.order.is_before(later.order)) {
            return Ok(());
        }
        person.ruling = Some(TrustRuling { trusted, by: act.by.clone(), order: act.order });
        // This pull request shows it at once; jobs on others are judged again before they start.
        self.effects.push(Effect::Remind(self.now, Event::Changed.into()));
        let writer = policy::can_write(self.facts, user)?;
        Ok(self.answer(&act.by, reply::trust(user, trusted, writer))?)
    }
}
