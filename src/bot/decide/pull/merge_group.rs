//! A pull request in a merge queue, whose commit needs the same checks as its head.

use crate::bot::decide::{Decider, Flow, caught};
use crate::bot::facts::Known;
use crate::bot::gate::{Gate, GateStatus, queued_pull};
use crate::bot::ids::User;
use crate::bot::job::{Ask, Cancellation, Cause, Job, State};
use crate::bot::messages::reply::Refusal;
use crate::bot::pull::PullState;
use crate::model::Sha;

impl Decider<'_, PullState> {
    pub(super) fn join_group(&mut self, head: &Sha, base: &Sha) -> Flow {
        self.reconsider_gates();
        self.look_open()?;
        self.show_gates()?;
        if self.state.gates.is_empty() || self.state.gates.iter().any(|gate| gate.commit == *head) {
            return Ok(());
        }
        let (measures, ahead) = (
            self.settings().is_ok_and(|config| config.policy.measure_merge_groups),
            self.gates_ahead(head)?,
        );
        let own: Vec<Gate> = self
            .state
            .gates
            .iter()
            .filter(|gate| self.state.is_head(&gate.commit))
            .cloned()
            .collect();
        for Gate { suite, requests, status, .. } in own {
            let is_accepted = |job: &Job| {
                let is_ours = job.is_in_merge_group() && job.ask.request.suite == suite;
                is_ours
                    && self.state.is_about_head(job)
                    && job.regression.is_some()
                    && !job.holds_gate()
            };
            // GitHub can be set to merge the pull requests ahead when only this group's check has passed.
            let has_ahead =
                |wanted| ahead.iter().any(|gate| gate.suite == suite && gate.status == wanted);
            let has_code = match status {
                GateStatus::OnlyDocumentation | GateStatus::OutsidePaths => {
                    has_ahead(GateStatus::Passed) && !has_ahead(GateStatus::Accepted)
                }
                status => matches!(status, GateStatus::Passed | GateStatus::Running),
            };
            let mut gate =
                Gate::new(head, &suite, Vec::new(), GateStatus::BEST, self.facts.next_job()?);
            if has_ahead(GateStatus::Failed) {
                gate.idle = GateStatus::Failed;
            } else if self.state.jobs.iter().any(is_accepted) {
                gate.idle = GateStatus::Accepted;
            } else if measures && has_code {
                gate.requests = requests;
                let accepted = has_ahead(GateStatus::Accepted).then_some(base);
                let started = caught(self.measure_group(&gate, accepted))?;
                gate.idle = started.map_or(GateStatus::Broken, |()| GateStatus::NeedsRequest);
            }
            self.state.gates.push(gate);
        }
        Ok(())
    }

    /// The gates of the other pull requests in the group, found by their branches in the queue.
    fn gates_ahead(&self, head: &Sha) -> Known<Vec<Gate>> {
        let (branches, mut gates) = (self.facts.branches()?, Vec::new());
        for (branch, tip) in branches.iter().filter(|_| branches.values().any(|tip| tip == head)) {
            if let Some(pull) = queued_pull(branch).filter(|pull| Some(*pull) != self.state.id.pull)
                && self.facts.reaches(head, tip)?
            {
                let all = self.facts.gates(pull)?;
                let its_head = all.first().map(|gate| gate.commit.clone());
                gates.extend(
                    all.into_iter().filter(|gate| {
                        gate.commit == *tip || Some(&gate.commit) == its_head.as_ref()
                    }),
                );
            }
        }
        Ok(gates)
    }

    /// Compares the group with its target branch, or with the previous group if that has an `accepted` result.
    fn measure_group(&mut self, gate: &Gate, accepted: Option<&Sha>) -> Flow {
        let branch = &self.facts.pull()?.base_branch;
        let head = self.own_commit(branch, gate.commit.as_str())?;
        let fork = self.facts.change(branch, &head.sha)?.map(|change| &change.merge_base);
        let base = accepted.or(fork).ok_or_else(|| Refusal::NoBase(branch.clone()))?;
        let base = self.own_commit(branch, base.as_str())?;
        for request in gate.requests.clone() {
            let ask = Ask {
                request,
                by: User::benchbot(),
                cause: Cause::MergeGroup,
                order: None,
                label: None,
            };
            let job = self.own_job(ask, self.base_branch()?, head, base)?;
            self.keep(Job { gated: true, base_branch: self.other_branch(branch), ..job });
        }
        Ok(())
    }

    pub(super) fn leave_group(&mut self, head: &Sha) -> Known<()> {
        if self.state.is_head(head) {
            return Ok(());
        }
        self.drop_gates(|gate| gate.commit == *head);
        self.end_all(
            |job| job.is_in_merge_group() && job.head == *head,
            &State::Cancelled(Cancellation::Dequeued),
        )
    }
}
