//! Giving each head the checks that a repository may require, and keeping them true.

use std::mem::{replace, take};

use crate::bot::decide::jobs::for_each_rig;
use crate::bot::decide::{Decider, Effect, Flow, caught};
use crate::bot::facts::{Branch, Change, Known, PullInfo};
use crate::bot::gate::{self, Gate, GateStatus};
use crate::bot::pull::PullState;
use crate::config::{Auto, Project, Repository};
use crate::model::Request;
use crate::paths;

impl Decider<'_, PullState> {
    pub(super) fn open_gates(&mut self, info: &PullInfo) -> Flow {
        let is_done =
            self.state.head.as_mut().is_none_or(|head| replace(&mut head.gates_considered, true));
        if is_done || !self.facts.has_setup(Some(&info.head))? {
            return Ok(());
        }
        let config = caught(self.settings())?.ok();
        self.record.has_gate = config.map_or(self.record.has_gate, |config| config.policy.gate);
        if !self.record.has_gate {
            self.drop_gates(|_| true);
            return Ok(());
        }
        let Branch { project, tip, .. } = self.base_branch()?;
        let change = self.facts.change(&info.base_branch, &info.head)?;
        let (mut gates, branch) = (Vec::new(), self.other_branch(&info.base_branch));
        for suite in project
            .suites
            .keys()
            .filter(|suite| config.is_none_or(|config| is_for_pulls(config, project, suite)))
        {
            let requests =
                for_each_rig(project, Request::of(suite)).unwrap_or(vec![Request::of(suite)]);
            let old =
                self.state.gates.iter().find(|old| old.commit == info.head && old.suite == *suite);
            let mut idle =
                without_a_job(config.map_or(&[], |config| &config.auto), suite, info, change);
            // A regression found in this tree still blocks it, even if the suite would now be skipped.
            for (request, change) in requests.iter().filter_map(|request| Some((request, change?)))
            {
                let held = self.facts.regression(&gate::key(
                    &change.head_tree,
                    request,
                    branch.as_deref(),
                ))?;
                if held.is_some_and(|held| held.accepted.is_none()) {
                    idle = GateStatus::NeedsRequest;
                }
            }
            let can_start = config.is_some()
                && requests.iter().all(|one| self.suite(project, tip, one).is_ok());
            if !can_start && idle > GateStatus::Accepted {
                let is_accepted = old.is_some_and(|old| old.idle == GateStatus::Accepted);
                idle = if is_accepted { GateStatus::Accepted } else { GateStatus::Broken };
            }
            gates.push(match old {
                Some(old) => Gate { requests, idle, ..old.clone() },
                None => Gate::new(&info.head, suite, requests, idle, self.facts.next_job()?),
            });
        }
        self.drop_gates(|old| {
            old.commit == info.head && gates.iter().all(|new| new.suite != old.suite)
        });
        self.effects.push(Effect::Propose(info.head.clone(), Some(info.base_branch.clone())));
        gates.extend(take(&mut self.state.gates).into_iter().filter(|old| old.commit != info.head));
        self.state.gates = gates;
        Ok(())
    }

    /// The base branch's setup may have changed since the gates were opened.
    pub(super) fn reconsider_gates(&mut self) {
        self.state.head.iter_mut().for_each(|head| head.gates_considered = false);
    }

    /// Another pull request with this head has come or gone, and its checks are the newest.
    pub(super) fn show_gates_again(&mut self) -> Known<()> {
        let first_job = self.facts.next_job()?;
        self.state
            .gates
            .iter_mut()
            .for_each(|gate| (gate.is_shown, gate.first_job) = (false, first_job));
        Ok(())
    }

    /// None for the default branch.
    pub(super) fn other_branch(&self, name: &str) -> Option<String> {
        (name != self.facts.default_name()).then(|| name.to_owned())
    }

    pub(super) fn drop_gates(&mut self, is_gone: impl Fn(&Gate) -> bool) {
        for gate in self.state.gates.extract_if(.., |gate| is_gone(gate)) {
            self.effects.push(Effect::Propose(gate.commit.clone(), None));
            // Otherwise GitHub would show the check as in progress for ever.
            if gate.is_shown && gate.status == GateStatus::Running {
                self.effects
                    .push(Effect::ShowGate(Gate { status: GateStatus::NeedsRequest, ..gate }));
            }
        }
    }

    /// Runs after every event, so it must not need a call to GitHub.
    pub(super) fn show_gates(&mut self) -> Known<()> {
        let Some(head) = self.state.head.clone().filter(|_| !self.state.gates.is_empty()) else {
            return Ok(());
        };
        let rivals = self.rivals(&head.sha, &head.base_branch)?;
        let yields = rivals.iter().any(|branch| branch == self.facts.default_name());
        for at in 0..self.state.gates.len() {
            let (earlier, later) = self.state.gates.split_at_mut(at);
            let gate = &mut later[0];
            let (mut status, mut is_shown_by_another) = gate.judge(&self.state.jobs);
            if gate.commit == head.sha && !rivals.is_empty() {
                (status, is_shown_by_another) = (GateStatus::Shared, yields);
            } else if gate.requests.is_empty() {
                let own =
                    earlier.iter().find(|own| own.commit == head.sha && own.suite == gate.suite);
                status = status.max(own.map_or(GateStatus::NeedsRequest, |own| own.status));
            }
            let was = (
                replace(&mut gate.status, status),
                replace(&mut gate.is_shown, !is_shown_by_another),
            );
            if gate.is_shown && was != (status, true) {
                self.effects.push(Effect::ShowGate(gate.clone()));
            }
        }
        Ok(())
    }
}

/// False for a suite that only a schedule uses, whose check would wait for ever on every pull request.
fn is_for_pulls(config: &Repository, project: &Project, suite: &String) -> bool {
    config.schedule.iter().all(|schedule| schedule.suite != *suite)
        || project.default_suites_under(Some(config)).contains(suite)
        || config.auto.iter().any(|auto| auto.suite == *suite)
        || config.labels.values().any(|suites| suites.contains(suite))
}

fn without_a_job(
    autos: &[Auto],
    suite: &str,
    info: &PullInfo,
    change: Option<&Change>,
) -> GateStatus {
    let Some(Change { files, .. }) = change else {
        return GateStatus::NeedsRequest;
    };
    let autos: Vec<_> = autos.iter().filter(|auto| auto.suite == suite).collect();
    if files.iter().all(|path| paths::is_documentation(path)) {
        GateStatus::OnlyDocumentation
    } else if autos.is_empty() {
        GateStatus::NeedsRequest
    } else if !autos.iter().any(|auto| auto.is_started_by(files)) {
        GateStatus::OutsidePaths
    } else if info.draft {
        GateStatus::Draft
    } else {
        GateStatus::NeedsRequest
    }
}
