//! Which of a repository's timelines a page's address asks for.

use super::address::Address;
use crate::bot::ids::Repo;
use crate::history::Timeline;
use crate::web::error::HttpError;

pub fn fits(address: &Address, timeline: &Timeline) -> bool {
    let fits = |key, value: &str| ["", value].contains(&address.get(key));
    fits("branch", &timeline.branch) && fits("suite", &timeline.suite)
}

/// None if there are no `timelines`.
pub fn pick_timeline(
    repo: &Repo,
    timelines: &[Timeline],
    address: &Address,
) -> Result<Option<Timeline>, HttpError> {
    let rank = |candidate: &&Timeline| {
        (
            candidate.is_inserted(),
            candidate.branch != repo.default_branch,
            candidate.suite != "default",
        )
    };
    match timelines.iter().filter(|timeline| fits(address, timeline)).min_by_key(rank) {
        None if !timelines.is_empty() => {
            Err(HttpError::not_found("That suite has no history on that branch."))
        }
        found => Ok(found.cloned()),
    }
}
