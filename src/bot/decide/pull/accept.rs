//! Letting a regression through the gate.

use crate::bot::decide::{Decider, Effect, Flow};
use crate::bot::event::Act;
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::pull::PullState;
use crate::bot::records::Acceptance;

impl Decider<'_, PullState> {
    pub(super) fn accept(&mut self, act: &Act, reason: &str) -> Flow {
        self.require_approver(act, "accept a regression")?;
        let mut suites = Vec::new();
        for mut job in self.jobs(|job| job.holds_gate() && self.state.is_about_head(job)) {
            let key = job.gate_key();
            // Nobody can have accepted what was not yet found.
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
