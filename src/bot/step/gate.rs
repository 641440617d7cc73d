//! The gate: a regression, once found, stands until an approver accepts it.

use super::{Effect, Going, Step};
use crate::bot::event::Act;
use crate::bot::facts::Known;
use crate::bot::job::{Job, Outcome, State};
use crate::bot::records::{Acceptance, Regression};
use crate::bot::words::reply::{self, Refusal};

impl Step<'_> {
    /// Every job ends here, so that no way of ending can replace a failed check with a better one.
    pub(super) fn end(&mut self, job: &mut Job, state: State) -> Known<()> {
        job.state = state;
        if job.has_result() && !job.ask.request.calibrate {
            let earlier = self
                .pull
                .jobs
                .iter_mut()
                .filter(|other| other.id != job.id && other.has_result());
            earlier
                .for_each(|other| other.folded |= other.ask.request.suite == job.ask.request.suite);
        }
        if !job.gated {
            return Ok(());
        }
        let key = job.gate_key();
        job.regression = self.facts.regression(&key)?;
        if job.regression.is_none()
            && matches!(
                job.state,
                State::Measured {
                    outcome: Outcome::Regressed,
                    ..
                }
            )
        {
            let regression = Regression {
                job: job.id,
                found: self.now,
                accepted: None,
            };
            job.regression = Some(regression.clone());
            self.effects.push(Effect::Gate { key, regression });
        }
        Ok(())
    }

    pub(super) fn accept(&mut self, act: &Act, reason: &str) -> Going {
        self.require_approver(act, "accept a regression")?;
        let mut suites = Vec::new();
        for mut job in self.jobs(|job| job.holds_gate() && self.pull.is_head(&job.head)) {
            let key = job.gate_key();
            // Nobody can have accepted what was not yet found.
            if let Some(regression) = job
                .regression
                .as_mut()
                .filter(|held| held.found <= act.order.at)
            {
                regression.accepted = Some(Acceptance {
                    by: act.by.clone(),
                    reason: reason.to_owned(),
                });
                self.effects.push(Effect::Gate {
                    key,
                    regression: regression.clone(),
                });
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
