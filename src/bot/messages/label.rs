//! The one label that shows where a pull request stands.

use crate::bot::job::JobOutcome;
use crate::bot::owner::JobOwner;
use crate::bot::pull::PullState;

/// Not `bench:`, which would name a suite.
pub const PREFIX: &str = "benchbot: ";

pub fn of(pull: &PullState) -> Option<String> {
    let results: Vec<_> = pull.latest_results().filter(|job| pull.is_head(&job.head)).collect();
    // A custom run sets the label only if there is no run of the whole suite.
    let full = results.iter().any(|job| !job.ask.request.is_custom());
    let mut counted = results
        .iter()
        .filter(|job| job.ask.request.compares() && job.ask.request.is_custom() != full);
    let state = if pull.open_jobs().any(|job| job.state.awaits_approval()) {
        "needs approval"
    } else if pull.open_jobs().any(|job| !job.ask.request.is_bisection()) {
        "running"
    } else if counted.clone().any(|job| {
        job.ended_as(JobOutcome::Regressed)
            || job.holds_gate() && job.regression.iter().all(|found| !found.is_doubt)
    }) {
        "regressed"
    } else if counted.any(|job| job.ended_as(JobOutcome::Improved)) {
        "improved"
    } else {
        return None;
    };
    Some(format!("{PREFIX}{state}"))
}
