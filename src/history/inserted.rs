//! Timelines of the results that were measured elsewhere. They are made from those results alone,
//! so they can always be made again.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::edit::change;
use super::{CommitInfo, INSERTED, ResultIndex, Timeline};
use crate::bot::ids::RepoId;
use crate::model::{Row, RowKey};
use crate::store::results::{Inserted, Measurement};
use crate::store::tables::{RESULT_METADATA, repo_key};
use crate::store::timelines::short_hash;
use crate::store::{Batch, Store};

/// No branch can have a space in its name.
const NO_BRANCH: &str = "no branch";
const THRESHOLD: f64 = 0.02;
/// Scenarios may be inserted at different times, so one is gone only after so many commits without it.
const GONE_AFTER: usize = 50;
/// So many of a result's rows are searched for axes.
const ROWS_COMPARED: usize = 10;
const MAX_CLASHES: usize = 1000;

pub fn timeline_of(repo: RepoId, result: &Inserted) -> Timeline {
    let branch = result.branch.as_deref().filter(|name| !name.is_empty()).unwrap_or(NO_BRANCH);
    Timeline { repo, branch: branch.to_owned(), suite: INSERTED.to_owned() }
}

/// CI may insert results for the branch of every pull request. Those timelines are shown on request.
pub fn is_side_branch(timeline: &Timeline, default_branch: &str) -> bool {
    timeline.is_inserted() && ![default_branch, NO_BRANCH].contains(&timeline.branch.as_str())
}

/// The row that a measurement belongs to, such as `ingest/nodes=3`.
pub fn key_of(index: &ResultIndex, result: &Inserted, one: &Measurement) -> RowKey {
    let axes = result.metadata.iter().filter(|(key, _)| index.axes.contains(*key));
    let scenario = axes.map(|(key, value)| (key.clone(), value.clone())).collect();
    RowKey::new("", &one.scenario, &one.metric, &scenario)
}

/// Takes note of the next result, and says whether that showed a new axis.
///
/// An axis is a metadata key with the same two values, for one row, on each of two commits. A
/// build's number or a version never is one, and would cut a series to pieces.
pub async fn learn(
    store: &Store,
    repo: RepoId,
    index: &mut ResultIndex,
    result: &Inserted,
) -> Result<bool> {
    index.last = result.id;
    let hashed = result.metadata.iter().map(|(key, value)| (key.clone(), short_hash(&[value])));
    let (hashed, known) = (BTreeMap::from_iter(hashed), index.axes.len());
    let (mut batch, timeline) = (Batch::default(), timeline_of(repo, result));
    for one in result.measurements.iter().take(ROWS_COMPARED).filter(|_| !hashed.is_empty()) {
        let row = repo_key(
            repo,
            format!("{}/{}", result.commit, timeline.series_id(&key_of(index, result, one))),
        );
        for (key, old) in store.get(&RESULT_METADATA, &row)?.unwrap_or_default() {
            let Some(new) = hashed.get(&key).filter(|new| **new != old) else { continue };
            let clash = short_hash(&[&key, new.min(&old), new.max(&old)]);
            match index.clashes.iter().find(|(other, _)| *other == clash) {
                Some((_, commit)) if *commit != result.commit => _ = index.axes.insert(key),
                Some(_) => {}
                None => index.clashes.push((clash, result.commit.clone())),
            }
        }
        batch.put(&RESULT_METADATA, &row, &hashed)?;
    }
    index.clashes.drain(..index.clashes.len().saturating_sub(MAX_CLASHES));
    store.apply(batch).await?;
    Ok(index.axes.len() > known)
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
                info.depth = earlier
                    .map_or(second * 1_000_000 + info.depth % 1_000_000, |known| known.depth);
                let place = edit.put_commit(info.of(result.commit.clone()))?;
                for one in &result.measurements {
                    let row = Row::new(key_of(&index, &result, one), &one.unit);
                    let (head, better) = (one.value.summary(), one.better);
                    edit.put_point(place, &Row { head, better, threshold: THRESHOLD, ..row });
                }
            }
            let cutoff = edit.commits[edit.commits.len().saturating_sub(GONE_AFTER)].depth;
            edit.retire(|series| Some(series.newest.depth < cutoff));
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn clear(store: &Store, repo: RepoId) -> Result<()> {
    for timeline in super::timelines(store, repo)?.iter().filter(|timeline| timeline.is_inserted())
    {
        change(store, timeline, |edit| {
            edit.remove(|_| true);
            Ok(())
        })
        .await?;
    }
    Ok(())
}
