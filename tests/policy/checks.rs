//! The checks as GitHub would have them, and whether those that can be required are true.

use std::collections::BTreeMap;

use benchbot::internals::bot::gate::Gate;
use benchbot::internals::bot::ids::JobId;
use benchbot::internals::bot::job::{Job, JobOutcome};
use benchbot::internals::bot::messages::check::{self, Check};
use benchbot::internals::model::Sha;
use jiff::Timestamp;

use crate::github::{Deed, Gating, GitHub, OWNER, SUITES, is_documentation};

struct Run {
    at: Timestamp,
    suite: String,
    rig: Option<String>,
    commit: Sha,
    branch: String,
    outcome: JobOutcome,
}

#[derive(Default)]
pub struct Checks {
    /// Oldest first. GitHub goes by the newest of a name.
    all: Vec<Check>,
    /// The pull request's base branch when each job was made.
    branches: BTreeMap<JobId, String>,
    runs: Vec<Run>,
    /// How often a check was seen: green for its runs, by an acceptance, skipped, in a group; and held.
    pub seen: [usize; 5],
}

impl Checks {
    pub fn write_job(&mut self, github: &GitHub, job: &Job) {
        self.branches.entry(job.id).or_insert_with(|| github.info.base_branch.clone());
        self.write(check::of_job(job, None, None).unwrap());
    }

    pub fn write_gate(&mut self, gate: &Gate) {
        self.write(check::of_gate(gate, self.all.len() as u64));
    }

    /// A completed check cannot be reopened.
    fn write(&mut self, new: Check) {
        let is_same = |old: &&mut Check| match old.external_id.starts_with("gate") {
            true => (&old.name, &old.head) == (&new.name, &new.head) && new.is_like(Some("gate")),
            false => new.is_like(Some(&old.external_id)),
        };
        match self.all.iter_mut().rfind(is_same) {
            Some(old)
                if old.conclusion.is_none()
                    || old.external_id == new.external_id && new.conclusion.is_some() =>
            {
                *old = new
            }
            _ => self.all.push(new),
        }
    }

    pub fn measured(&mut self, github: &GitHub, job: &Job, outcome: &JobOutcome) {
        self.runs.push(Run {
            at: github.now,
            suite: job.ask.request.suite.clone(),
            rig: job.ask.request.rig.clone(),
            commit: job.head.clone(),
            branch: self.branches[&job.id].clone(),
            outcome: outcome.clone(),
        });
    }

    /// A merge group's commit may run without more ado, but only where the repository asks for that.
    pub fn is_of_group(&self, github: &GitHub, job: &Job) -> Result<bool, String> {
        let is_group = github.deeds.iter().any(|done| done.deed == Deed::Group(job.head.clone()));
        match is_group && github.gating != Gating::MeasuresGroups {
            true => Err(format!("job {} measures a merge group unasked", job.id)),
            false => Ok(is_group),
        }
    }

    /// Once the bot has heard of everything and has nothing left to do.
    pub fn are_true(&mut self, github: &GitHub) -> Result<(), String> {
        if let Some(open) = self.all.iter().find(|check| check.conclusion.is_none()) {
            return Err(format!("left open: {open:?}"));
        }
        let commits = [github.head()]
            .into_iter()
            .chain(github.group())
            .filter(|_| github.gating != Gating::Off);
        for (commit, suite) in commits.flat_map(|commit| SUITES.map(|suite| (commit, suite))) {
            let name = format!("benchbot / {suite}");
            let check = self.all.iter().rfind(|check| check.name == name && check.head == *commit);
            let conclusion = check.ok_or(format!("{name} never arrives on {commit}"))?.conclusion;
            let Some(kind) = ["success", "neutral", "skipped"]
                .iter()
                .position(|green| conclusion == Some(green))
            else {
                self.seen[4] += 1;
                continue;
            };
            let is_group = commit != github.head();
            // A group that is measured may go on while its pull request is measured again.
            let has_own_runs =
                is_group && self.runs.iter().any(|run| run.commit == *commit && run.suite == suite);
            if !self.has_cause(github, if has_own_runs { commit } else { github.head() }, suite) {
                return Err(format!("{name} is {conclusion:?} on {commit} without cause"));
            }
            self.seen[if is_group { 3 } else { kind }] += 1;
        }
        Ok(())
    }

    /// On each rig the last run passed and none regressed, or an owner has accepted since.
    fn has_cause(&self, github: &GitHub, commit: &Sha, suite: &str) -> bool {
        let rigs = if suite == "other" { vec![Some("default"), Some("arm")] } else { vec![None] };
        rigs.into_iter().all(|rig| {
            let runs = self.runs.iter().filter(|run| {
                (&run.commit, &*run.suite, run.rig.as_deref(), &run.branch)
                    == (commit, suite, rig, &github.info.base_branch)
            });
            let is_accepted = |run: &Run| {
                // GitHub's times are whole seconds.
                let is_after = |at: Timestamp| at.as_second() + 1 >= run.at.as_second();
                github
                    .deeds
                    .iter()
                    .any(|done| done.deed == Deed::Accept && done.who == OWNER && is_after(done.at))
            };
            let is_fine = |run: &Run| run.outcome == JobOutcome::NothingCalled;
            match runs.clone().find(|run| run.outcome == JobOutcome::Regressed) {
                Some(regression) => is_accepted(regression),
                None => {
                    runs.clone().next_back().map_or(is_documentation(commit), is_fine)
                        || runs.clone().any(|run| !is_fine(run) && is_accepted(run))
                }
            }
        })
    }
}
