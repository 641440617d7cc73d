//! The one label that shows where a pull request stands.

use crate::bot::job::Outcome;
use crate::bot::owner::Docket;
use crate::bot::pull::Pull;

/// Not `bench:`, which would name a suite.
pub const PREFIX: &str = "benchbot: ";

pub fn of(pull: &Pull) -> Option<String> {
    let results: Vec<_> = pull.latest_results().filter(|job| pull.is_head(&job.head)).collect();
    // A narrowed run speaks only where no full one has.
    let full = results.iter().any(|job| !job.ask.request.is_custom());
    let mut counted = results
        .iter()
        .filter(|job| job.ask.request.compares() && job.ask.request.is_custom() != full);
    let state = if pull.open_jobs().any(|job| job.state.awaits_approval()) {
        "needs approval"
    } else if pull.open_jobs().any(|job| !job.ask.request.bisect) {
        "running"
    } else if counted.clone().any(|job| job.ended_as(Outcome::Regressed) || job.holds_gate()) {
        "regressed"
    } else if counted.any(|job| job.ended_as(Outcome::Improved)) {
        "improved"
    } else {
        return None;
    };
    Some(format!("{PREFIX}{state}"))
}
