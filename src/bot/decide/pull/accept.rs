//! Letting a regression through the gate.

use crate::bot::decide::{Effect, Going, Step};
use crate::bot::event::Act;
use crate::bot::messages::reply::{
    Refusal, {self},
};
use crate::bot::pull::Pull;
use crate::bot::records::Acceptance;

impl Step<'_, Pull> {
    pub(super) fn accept(&mut self, act: &Act, reason: &str) -> Going {
        self.require_approver(act, "accept a regression")?;
        let mut suites = Vec::new();
        for mut job in self.jobs(|job| job.holds_gate() && self.docket.is_head(&job.head)) {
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
