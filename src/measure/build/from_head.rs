//! `from_head`: giving the base the head's copy of the benchmarks.

use crate::config::Project;
use crate::git::snapshot::Snapshot;
use crate::measure::plan::Plan;
use crate::model::Sides;
use crate::rig::RigError;

/// The base's commit with the head's `from_head` files. None if the sides do not differ in any such file.
pub async fn with_head_files(plan: &Plan) -> Result<Option<Snapshot>, RigError> {
    let Sides { base, head } = plan.measured_sources();
    if plan.suite.from_head.is_empty() || base.sha == head.sha {
        return Ok(None);
    }
    let suites = format!("{}/suites/", Project::FOLDER);
    let is_taken = |path: &str| {
        !path.starts_with(&suites) && plan.suite.from_head.iter().any(|glob| glob.matches(path))
    };
    Ok(Snapshot::mix(&base, &head, is_taken).await?)
}
