//! Putting a waiting job in the state that the policy gives it.

use std::time::Duration;

use crate::bot::decide::{Decider, Effect, Flow, caught};
use crate::bot::event::Event;
use crate::bot::facts::Known;
use crate::bot::job::{ApprovalReason, ApprovalRequest, Cancellation, Cause, Job, State};
use crate::bot::policy;
use crate::bot::policy::Ruling;
use crate::bot::pull::PullState;
use crate::clock::{after, between};
use crate::config::Repository;
use crate::paths;

/// GitHub stops notifying at 50 mentions, and each costs a look-up.
const MAX_MENTIONS: usize = 30;
const MAX_SENSITIVE_FILES: usize = 200;

impl<'a> Decider<'a, PullState> {
    pub(super) fn settle(&mut self, config: &'a Repository, job: &mut Job) -> Flow {
        if job.ask.request.is_bisection() {
            return self.settle_search(job);
        }
        // Whoever put it in the queue may merge it.
        if job.is_in_merge_group() {
            return Ok(());
        }
        if job.ask.cause == Cause::Auto && job.approval.is_none() && self.facts.pull()?.draft {
            return Ok(self.end(job, State::Cancelled(Cancellation::Draft))?);
        }
        job.gated = config.policy.gate && !job.ask.request.is_custom();
        job.is_aside = job.gated && self.is_outranked(job)?;
        let state = match (self.judge(config)?.rule(job, self.now)?, &job.state) {
            (Ruling::AskerLostRight, _) => {
                return Ok(self.end(job, State::Cancelled(Cancellation::AskerLostRight))?);
            }
            (Ruling::Run(cleared), State::Queued { place, hold, .. }) => {
                State::Queued { cleared, place: *place, hold: hold.clone() }
            }
            (Ruling::Run(cleared), _) => State::Queued { cleared, place: None, hold: None },
            (Ruling::Bake { until }, _) => State::Baking { until, checks: Vec::new() },
            (Ruling::AwaitChecks(checks), State::Baking { until, .. }) if *until > self.now => {
                State::Baking { until: *until, checks }
            }
            (Ruling::AwaitChecks(checks), _) => {
                // A finished check sends a webhook; asking again is for when that is lost.
                let waited = between(job.made, self.now);
                let pause =
                    (waited / 4).clamp(Duration::from_secs(30), Duration::from_secs(6 * 3600));
                State::Baking { until: after(self.now, pause), checks }
            }
            (Ruling::AwaitApproval(why), State::AwaitingApproval(appeal)) => {
                State::AwaitingApproval(ApprovalRequest { why, ..appeal.clone() })
            }
            (Ruling::AwaitApproval(why), _) => {
                job.approval = None;
                job.status_comment.number += 1;
                State::AwaitingApproval(self.appeal(job, why)?)
            }
        };
        if job.state.awaits_approval() && !state.awaits_approval() {
            job.check_run += 1;
            job.bake_from = self.now;
        }
        if let State::Baking { until, .. } = state
            && !matches!(job.state, State::Baking { until: old, .. } if old == until)
        {
            self.effects.push(Effect::Remind(until, Event::Due.into()));
        }
        job.state = state;
        Ok(())
    }

    fn appeal(&mut self, job: &Job, why: ApprovalReason) -> Known<ApprovalRequest> {
        let branch = &self.facts.pull()?.base_branch;
        let files = self.facts.change(branch, &job.head)?.map_or(&[][..], |change| &change.files);
        let mut sensitive: Vec<_> =
            files.iter().filter(|path| paths::is_sensitive(path)).cloned().collect();
        sensitive.sort_by_key(|path| !paths::is_setup(path));
        sensitive.truncate(MAX_SENSITIVE_FILES);

        let mut owners: Vec<String> = Vec::new();
        let quiet = job.ask.cause == Cause::Auto && self.state.owners_were_asked;
        let rules = self.facts.branch(branch)?.and_then(|branch| branch.owners.as_ref());
        if let Some(rules) = rules.filter(|_| !quiet) {
            for owner in files.iter().flat_map(|path| rules.owners_of(path)) {
                if owners.len() < MAX_MENTIONS
                    && let Some(name) = policy::resolve(self.facts, owner)?
                    && !owners.iter().any(|known| known.eq_ignore_ascii_case(&name))
                {
                    owners.push(name);
                }
            }
        }
        self.state.owners_were_asked = true;
        let misspelt = match &why {
            ApprovalReason::Newcomer(user) => self.record.misspelt(user),
            _ => Vec::new(),
        };
        Ok(ApprovalRequest { why, owners, sensitive, misspelt })
    }

    /// Rights, labels or checks may have changed.
    pub(super) fn reconsider(&mut self) -> Flow {
        self.reconsider_gates();
        self.look()?;
        for mut job in self.jobs(|job| job.state.is_waiting()) {
            let config = self.config()?;
            self.settle(config, &mut job)?;
            self.keep(job);
        }
        Ok(())
    }

    pub(super) fn end_bakes(&mut self) -> Flow {
        let now = self.now;
        let is_due = |job: &Job| matches!(job.state, State::Baking { until, .. } if until <= now);
        if self.state.jobs.iter().any(is_due) {
            self.look()?;
        }
        for mut job in self.jobs(is_due) {
            self.settle_or_abandon(&mut job)?;
            self.keep(job);
        }
        Ok(())
    }

    /// For a job whose time has come: if the policy cannot be read, it ends and says why.
    pub(super) fn settle_or_abandon(&mut self, job: &mut Job) -> Known<()> {
        match caught(self.config().and_then(|config| self.settle(config, job)))? {
            Ok(()) => Ok(()),
            Err(refusal) => self.end(job, State::Abandoned { reason: refusal.to_string() }),
        }
    }
}
