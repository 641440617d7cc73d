//! Timelines of the results that were measured elsewhere. They are made from those results alone,
//! so they can always be made again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::edit::change;
use super::{CommitInfo, INSERTED, ResultIndex, Timeline};
use crate::bot::ids::RepoId;
use crate::model::{Row, RowKey};
use crate::store::Store;
use crate::store::results::{Inserted, Measurement};
use crate::store::timelines::short_hash;

/// No branch can have a space in its name.
const NO_BRANCH: &str = "no branch";
const THRESHOLD: f64 = 0.02;
/// Scenarios may be inserted at different times, so one is gone only after so many commits without it.
const GONE_AFTER: usize = 50;
/// So many results are searched for axes.
const RECENT: usize = 100;

pub fn timeline_of(repo: RepoId, result: &Inserted) -> Timeline {
    let branch = result.branch.as_deref().filter(|name| !name.is_empty()).unwrap_or(NO_BRANCH);
    Timeline { repo, branch: branch.to_owned(), suite: INSERTED.to_owned() }
}

/// The row that a measurement belongs to, such as `ingest/nodes=3`.
pub fn key_of(index: &ResultIndex, result: &Inserted, one: &Measurement) -> RowKey {
    let axes = result.metadata.iter().filter(|(key, _)| index.axes.contains(*key));
    let scenario = axes.map(|(key, value)| (key.clone(), value.clone())).collect();
    RowKey::new("", &one.scenario, &one.metric, &scenario)
}

/// Takes note of the next result, and says whether that showed a new axis.
///
/// An axis is a metadata key of which the same two values were both measured on two commits. A
/// build's number or a version never is, and would cut a series to pieces.
pub fn learn(index: &mut ResultIndex, result: &Inserted) -> bool {
    let commit = short_hash(&[result.commit.as_str(), result.branch.as_deref().unwrap_or("")]);
    let hashed = result.metadata.iter().map(|(key, value)| (key.clone(), short_hash(&[value])));
    index.recent.drain(..index.recent.len().saturating_sub(RECENT));
    index.recent.push((commit.clone(), hashed.collect()));
    index.last = result.id;

    let is_axis = |key: &&String| {
        let mut values = BTreeMap::<&String, BTreeSet<&String>>::new();
        for (commit, metadata) in &index.recent {
            values.entry(commit).or_default().extend(metadata.get(*key));
        }
        let ours = values.remove(&commit).unwrap_or_default();
        values.values().any(|theirs| theirs.intersection(&ours).count() >= 2)
    };
    let new = result.metadata.keys().filter(|key| !index.axes.contains(*key)).filter(is_axis);
    let new: Vec<String> = new.cloned().collect();
    let has_new = !new.is_empty();
    index.axes.extend(new);
    has_new
}

/// Adds each result's measurements to its commit. Of two for one row, the later holds.
pub async fn record(
    store: &Store,
    repo: RepoId,
    index: &ResultIndex,
    results: Vec<(CommitInfo, Inserted)>,
) -> Result<()> {
    let mut by_branch = HashMap::<String, (Timeline, Vec<_>)>::new();
    for (info, result) in results {
        let timeline = timeline_of(repo, &result);
        by_branch.entry(timeline.id()).or_insert((timeline, Vec::new())).1.push((info, result));
    }
    for (timeline, results) in by_branch.into_values() {
        let index = index.clone();
        change(store, &timeline, move |edit| {
            for (mut info, result) in results {
                // By date, then by depth. A commit that is there already keeps its place.
                let earlier = edit.commits.iter().rfind(|commit| commit.sha == result.commit);
                let second = u64::try_from(info.committed_at.as_second()).unwrap_or_default();
                info.depth =
                    earlier.map_or(second * 1_000_000 + info.depth % 1_000_000, |it| it.depth);
                let place = edit.put_commit(info.of(result.commit.clone()))?;
                for one in &result.measurements {
                    let row = Row::new(key_of(&index, &result, one), &one.unit);
                    let (head, better) = (one.value.summary(), one.better);
                    edit.put_point(place, &Row { head, better, threshold: THRESHOLD, ..row });
                }
            }
            let cutoff = edit.commits[edit.commits.len().saturating_sub(GONE_AFTER)].depth;
            edit.retire(|series| Some(series.newest.0 < cutoff));
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn clear(store: &Store, repo: RepoId) -> Result<()> {
    for timeline in super::timelines(store, repo)?.iter().filter(|it| it.is_inserted()) {
        change(store, timeline, |edit| {
            edit.remove(|_| true);
            Ok(())
        })
        .await?;
    }
    Ok(())
}
