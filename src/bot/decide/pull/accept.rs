//! Letting a regression through the gate.

use crate::bot::decide::{Decider, Effect, Flow};
use crate::bot::event::Act;
use crate::bot::gate::GateStatus;
use crate::bot::job::Job;
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::pull::PullState;
use crate::bot::records::Acceptance;

impl Decider<'_, PullState> {
    pub(super) fn accept(&mut self, act: &Act, reason: &str) -> Flow {
        self.reconsider_gates();
        self.require_approver(act, "accept a regression")?;
        let branch = self.other_branch(&self.facts.pull()?.base_branch);
        let mut suites = Vec::new();
        // The approver cannot have meant a head that benchbot first saw after their comment.
        let is_shown_before =
            self.state.head.as_ref().is_some_and(|head| head.since <= act.order.at);
        for gate in self
            .state
            .gates
            .iter_mut()
            .filter(|gate| is_shown_before && gate.idle == GateStatus::Broken)
        {
            gate.idle = GateStatus::Accepted;
            suites.push(gate.suite.clone());
        }
        let is_meant = |job: &Job| {
            self.state.is_about_head(job) && (!job.is_aside || job.base_branch == branch)
        };
        for mut job in self.jobs(|job| job.holds_gate() && is_meant(job)) {
            let key = job.gate_key();
            // An acceptance does not cover a regression that was found after it was written.
            if let Some(regression) =
                job.regression.as_mut().filter(|held| held.found <= act.order.at)
            {
                regression.accepted =
                    Some(Acceptance { by: act.by.clone(), reason: reason.to_owned() });
                self.effects.push(Effect::Gate { key, regression: regression.clone() });
                suites.push(job.ask.request.suite.clone());
                self.keep(job);
            }
        }
        if suites.is_empty() {
            return Err(Refusal::NothingToAccept.into());
        }
        suites.sort();
        suites.dedup();
        Ok(self.answer(&act.by, reply::accepted(&act.by, &suites, reason))?)
    }
}
