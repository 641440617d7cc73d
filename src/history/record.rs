//! Adding scheduled runs to a timeline, and taking commits out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;

use super::edit::{Edit, change};
use super::{About, Causes, CommitStatus, MeasuredCommit, Search, Timeline, row_id};
use crate::bot::ids::JobId;
use crate::model::{FailureStage, Row, RowKey, RunFile, Sha, Side, Verdict};
use crate::store::tables::OUTCOMES;
use crate::store::{Store, tables};
use crate::text::shorten;

const MAX_CAUSES: usize = 3;

/// What a run file does not say of its head commit. [`MeasuredCommit`] explains the fields.
#[derive(Clone, Debug, Default)]
pub struct CommitInfo {
    pub depth: u64,
    pub committed_at: Timestamp,
    pub about: About,
    pub label: Option<String>,
    pub job: Option<JobId>,
    pub setups: BTreeMap<String, String>,
}

impl CommitInfo {
    /// With no slot yet, and nothing of a run.
    pub(super) fn of(self, sha: Sha) -> MeasuredCommit {
        let CommitInfo { depth, committed_at, about, label, job, setups } = self;
        let (base, slot, causes) = Default::default();
        MeasuredCommit { sha, depth, committed_at, about, causes, label, job, base, setups, slot }
    }
}

/// Records each run's head, in any order of commits. A commit measured again keeps the later run.
pub async fn record(
    store: &Store,
    timeline: &Timeline,
    runs: Vec<(CommitInfo, RunFile)>,
) -> Result<()> {
    change(store, timeline, |edit| {
        runs.into_iter().try_for_each(|(info, run)| add(edit, info, &run))
    })
    .await
}

fn add(edit: &mut Edit, info: CommitInfo, run: &RunFile) -> Result<()> {
    let timeline = &edit.head.timeline;
    edit.batch.put(&OUTCOMES, &tables::outcome_key(timeline, &run.head.sha), &outcome(run))?;
    let commit = MeasuredCommit {
        base: Some(run.base.sha.clone()),
        causes: causes(run),
        ..info.of(run.head.sha.clone())
    };
    let place = edit.put_commit(commit)?;
    edit.empty(place);
    for row in &run.rows {
        edit.put_point(place, row);
    }
    if place + 1 == edit.commits.len() {
        edit.head.rig.clone_from(&run.rig.name);
    }
    // A commit without setups has had no rows.
    if !run.rows.is_empty() && edit.commits[place + 1..].iter().all(|later| later.setups.is_empty())
    {
        let rows: HashMap<_, _> = run.rows.iter().map(|row| (&row.key, row.verdict)).collect();
        let has_failed = |group: &String| {
            run.failures
                .iter()
                .any(|failure| failure.group.as_ref().is_none_or(|failed| failed == group))
        };
        edit.retire(|series| match rows.get(&series.key) {
            Some(verdict) => Some(*verdict == Some(Verdict::Removed)),
            None if has_failed(&series.key.group) => None,
            None => Some(true),
        });
    }
    Ok(())
}

/// Of each row, the functions that changed the way that it did.
pub fn causes(run: &RunFile) -> Causes {
    let functions = |row: &Row| {
        let causes = row.causes.iter().filter(|cause| cause.share > 0.0).take(MAX_CAUSES);
        causes.map(|cause| shorten(&cause.function, 200)).collect()
    };
    run.rows
        .iter()
        .filter(|row| !row.causes.is_empty())
        .map(|row| (row_id(&row.key), functions(row)))
        .collect()
}

/// Finds all the steps anew. `amend` must leave a commit's depth alone.
pub async fn amend_commits(
    store: &Store,
    timeline: &Timeline,
    amend: impl Fn(&mut MeasuredCommit) + Send + 'static,
) -> Result<()> {
    change(store, timeline, move |edit| edit.amend_commits(amend)).await
}

/// Notes a search that ended at `bad` on the steps within it, for the rows that it says something of.
/// If it found a commit, at the depth `cause`, it is noted only on the step that has that commit.
pub async fn record_search(
    store: &Store,
    timeline: &Timeline,
    (bad, cause): (Sha, Option<u64>),
    rows: HashMap<RowKey, Search>,
) -> Result<()> {
    change(store, timeline, move |edit| {
        let depths: HashMap<Sha, u64> =
            edit.commits.iter().map(|known| (known.sha.clone(), known.depth)).collect();
        edit.amend_series(|series| {
            let Some(&search) = rows.get(&series.key).filter(|_| depths.contains_key(&bad)) else {
                return false;
            };
            let around = |cause: u64| {
                series.steps.iter().filter(|step| step.is_worse).find_map(|step| {
                    let after_depth = depths.get(&step.good).copied().unwrap_or(search.after_depth);
                    let up_to_depth = *depths.get(&step.bad)?;
                    (after_depth < cause && cause <= up_to_depth).then_some(Search {
                        after_depth,
                        up_to_depth,
                        ..search
                    })
                })
            };
            let Some(search) = &cause.map_or(Some(search), around) else { return false };
            series.searches.retain(|old| old.job != search.job);
            series.searches.push(*search);
            let is_used = |search: &Search| {
                series.steps.iter().any(|step| series.search_of(step) == Some(search))
            };
            series.searches = series.searches.iter().copied().filter(is_used).collect();
            series.searches.contains(search)
        });
        Ok(())
    })
    .await
}

/// Forgets commits that a force-push removed. With its last commit, the timeline goes too.
pub async fn drop_commits(store: &Store, timeline: &Timeline, gone: &[Sha]) -> Result<()> {
    let gone: HashSet<Sha> = gone.iter().cloned().collect();
    change(store, timeline, move |edit| {
        edit.remove(|sha| gone.contains(sha));
        let newest = edit.commits.last().map(MeasuredCommit::position);
        edit.retire(|series| (Some(series.newest) == newest).then_some(false));
        Ok(())
    })
    .await
}

/// Only the head's own failures count: its base has an outcome of its own.
fn outcome(run: &RunFile) -> CommitStatus {
    let own = || run.failures.iter().filter(|failure| failure.side != Some(Side::Base));
    let failed_rows =
        run.rows.iter().filter(|row| row.verdict == Some(Verdict::Failed) && row.head.is_none());
    let failed: BTreeSet<&String> = own()
        .filter_map(|failure| failure.group.as_ref())
        .chain(failed_rows.map(|row| &row.key.group))
        .collect();
    let ran: BTreeSet<&String> =
        run.rows.iter().filter(|row| row.head.is_some()).map(|row| &row.key.group).collect();
    CommitStatus {
        passed: ran.difference(&failed).copied().cloned().collect(),
        build_failed: own().any(|failure| failure.stage == FailureStage::Build),
        failed: failed.into_iter().cloned().collect(),
    }
}
