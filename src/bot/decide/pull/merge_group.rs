//! A pull request in a merge queue, whose commit needs the same checks as its head.

use crate::bot::decide::{Decider, Flow, caught};
use crate::bot::facts::Known;
use crate::bot::gate::{Gate, GateStatus, queued_pull};
use crate::bot::ids::User;
use crate::bot::job::{Ask, Cancellation, Cause, Job, State};
use crate::bot::pull::PullState;
use crate::model::Sha;

impl Decider<'_, PullState> {
    pub(super) fn join_group(&mut self, head: &Sha, base: &Sha) -> Flow {
        self.state.head.iter_mut().for_each(|head| head.gates_considered = false);
        self.look_open()?;
        self.show_gates()?;
        if self.state.gates.is_empty() || self.state.gates.iter().any(|gate| gate.commit == *head) {
            return Ok(());
        }
        let (measures, ahead) =
            (self.settings()?.policy.measure_merge_groups, self.gates_ahead(head)?);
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
            // Those ahead have passed once, and each has a group of its own. But that need not pass
            // for this one to merge them.
            let carried = match ahead
                .iter()
                .any(|gate| gate.suite == suite && gate.status == GateStatus::Failed)
            {
                true => Some(GateStatus::Failed),
                false if self.state.jobs.iter().any(is_accepted) => Some(GateStatus::Accepted),
                false if measures && matches!(status, GateStatus::Passed | GateStatus::Running) => {
                    None
                }
                false => Some(GateStatus::BEST),
            };
            let mut gate =
                Gate::new(head, &suite, Vec::new(), carried.unwrap_or(GateStatus::NeedsRequest));
            if carried.is_none() {
                gate.requests = requests;
                if caught(self.measure_group(&gate, base))?.is_err() {
                    gate.idle = GateStatus::Failed;
                }
            }
            self.state.gates.push(gate);
        }
        Ok(())
    }

    /// Of the other pull requests in the group, each of which has a branch in the queue.
    fn gates_ahead(&self, head: &Sha) -> Known<Vec<Gate>> {
        let (branches, mut gates) = (self.facts.branches()?, Vec::new());
        for (branch, tip) in branches.iter().filter(|_| branches.values().any(|tip| tip == head)) {
            if let Some(pull) = queued_pull(branch).filter(|pull| Some(*pull) != self.state.id.pull)
                && self.facts.reaches(head, tip)?
            {
                let all = self.facts.gates(pull)?;
                let its_head = all.first().map(|gate| gate.commit.clone());
                gates
                    .extend(all.into_iter().filter(|gate| Some(&gate.commit) == its_head.as_ref()));
            }
        }
        Ok(gates)
    }

    /// Against the commit before it, so that what was accepted of those ahead is on both sides.
    fn measure_group(&mut self, gate: &Gate, base: &Sha) -> Flow {
        let branch = &self.facts.pull()?.base_branch;
        let (head, base) = (
            self.own_commit(branch, gate.commit.as_str())?,
            self.own_commit(branch, base.as_str())?,
        );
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
