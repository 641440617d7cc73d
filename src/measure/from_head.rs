//! `from_head`: giving the base the head's copy of the benchmarks.

use super::compare::{Observer, compare_commits};
use super::plan::Plan;
use crate::config::Project;
use crate::git::Source;
use crate::git::snapshot::Snapshot;
use crate::model::{RunFile, Side, Sides};
use crate::rig::{Agent, RigError};

const UNUSABLE: &str =
    "The base does not work with the head's copy of the `from_head` files, so it has its own.";

/// None if the sides do not differ in any such file.
pub async fn compare(
    agent: &mut Agent,
    plan: &Plan,
    progress: Observer<'_>,
) -> Result<Option<RunFile>, RigError> {
    let Sides { base, head } = plan.measured_sources();
    if plan.suite.from_head.is_empty() || base.sha == head.sha {
        return Ok(None);
    }
    let suites = format!("{}/suites/", Project::FOLDER);
    let is_taken = |path: &str| {
        !path.starts_with(&suites) && plan.suite.from_head.iter().any(|it| it.matches(path))
    };
    let Some(mixed) = Snapshot::mix(&base, &head, is_taken).await? else {
        return Ok(None);
    };
    agent.distrust_base();
    let sources = Sides {
        base: mixed.source.clone(),
        head: Source { sha: head.sha.clone(), ..mixed.source.clone() },
    };
    let mut run = compare_commits(agent, &Plan { sources, ..plan.clone() }, progress).await?;
    if run.failures.iter().any(|failure| failure.side == Some(Side::Base)) {
        let mut plan = plan.clone();
        plan.suite.timeout =
            plan.suite.timeout.saturating_sub(std::time::Duration::from_secs_f64(run.seconds));
        run = compare_commits(agent, &plan, progress).await?;
        run.notes.push(UNUSABLE.to_owned());
    } else {
        (run.base.sha, run.repeat) = (base.sha, plan.repeat(Some(head.sha.as_str())));
        run.notes.push("The base has the head's copy of the `from_head` files.".to_owned());
    }
    Ok(Some(run))
}
