//! The check `benchbot / SUITE`, which a repository can require of a pull request or a merge group.

use serde::{Deserialize, Serialize};

use super::ids::JobId;
use super::job::{Job, State};
use crate::model::{Request, Sha};

/// One suite on one commit. If one job decides it, that job's check serves as the gate's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub commit: Sha,
    pub suite: String,
    /// One for each rig. Empty in a merge group that takes its pull request's status.
    pub requests: Vec<Request>,
    /// The status while there is no job.
    pub idle: GateStatus,
    pub status: GateStatus,
    /// Whether the newest check with this name is the gate's own, and shows `status`.
    pub is_shown: bool,
    /// The check of a job older than this may be hidden by another pull request's, so it cannot serve as the gate's.
    pub first_job: JobId,
}

/// From the best to the worst. Those up to `Accepted` let a commit merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    OnlyDocumentation,
    OutsidePaths,
    Passed,
    Accepted,
    Running,
    NeedsApproval,
    Draft,
    NeedsRequest,
    /// Other pull requests propose the commit for other branches.
    Shared,
    /// The base branch's own setup lets no run start.
    Broken,
    Failed,
}

/// Keyed by tree, so that an empty commit or a second pull request gives no second chance at a lucky result.
pub fn key(tree: &Sha, request: &Request, base_branch: Option<&str>) -> String {
    let branch = base_branch.map(|name| format!("/{name}")).unwrap_or_default();
    format!("{tree}/{}{branch}", request.title())
}

/// The pull request that a merge queue's branch is for. Nothing else in GitHub's webhook names it.
pub fn queued_pull(branch: &str) -> Option<u64> {
    let (_, name) = branch
        .trim_start_matches("refs/heads/")
        .strip_prefix("gh-readonly-queue/")?
        .rsplit_once("/pr-")?;
    name.split('-').next()?.parse().ok()
}

impl Gate {
    pub fn new(
        commit: &Sha,
        suite: &str,
        requests: Vec<Request>,
        idle: GateStatus,
        first_job: JobId,
    ) -> Gate {
        Gate {
            commit: commit.clone(),
            suite: suite.to_owned(),
            requests,
            idle,
            status: idle,
            is_shown: false,
            first_job,
        }
    }

    /// The worst of its requests' newest jobs, and whether a job's own check shows that.
    pub fn judge(&self, jobs: &[Job]) -> (GateStatus, bool) {
        let newest = |request: &Request| {
            let is_ours = |job: &&Job| {
                job.head == self.commit && job.ask.request == *request && !job.is_aside
            };
            let job = jobs.iter().rfind(is_ours)?;
            (job.gated && !matches!(job.state, State::Superseded { .. })).then_some(job)
        };
        let all: Vec<_> = self.requests.iter().map(newest).collect();
        let worst = all.iter().map(|job| job.map_or(self.idle, GateStatus::of)).max();
        (worst.unwrap_or(self.idle), matches!(all[..], [Some(job)] if job.id >= self.first_job))
    }
}

impl GateStatus {
    pub const BEST: GateStatus = GateStatus::OnlyDocumentation;

    fn of(job: &Job) -> GateStatus {
        match job.state {
            State::AwaitingApproval(_) => GateStatus::NeedsApproval,
            _ if job.state.is_open() => GateStatus::Running,
            _ if job.holds_gate() => GateStatus::Failed,
            _ if job.regression.is_some() => GateStatus::Accepted,
            _ if job.has_passed() => GateStatus::Passed,
            _ if job.has_result() => GateStatus::Failed,
            _ => GateStatus::NeedsRequest,
        }
    }
}
