//! Entering inserted results in their timelines.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::describe::describe;
use crate::bot::ids::Repo;
use crate::history::{CommitInfo, inserted};
use crate::server::app::App;
use crate::server::repos::Wanted;
use crate::store::results::Inserted;
use crate::store::tables::RESULT_INDEXES;
use crate::sync::blocking;

const RESULTS_AT_A_TIME: usize = 200;
const NUMBERS_AT_A_TIME: usize = 2_000_000;
/// Whoever inserts a result waits so long at most for it to appear in its timeline.
const PATIENCE: Duration = Duration::from_secs(10);

static INDEXING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// For a result that has just been stored. Indexing goes on if the wait for it ends.
pub async fn index_result(app: &Arc<App>, repo: Repo) {
    let (ours, (indexing, indexed)) = (app.clone(), tokio::sync::oneshot::channel());
    app.spawn(async move {
        index_results(&ours, &repo).await;
        _ = indexing.send(());
    });
    _ = tokio::time::timeout(PATIENCE, indexed).await;
}

/// Enters those that are not there yet. A failure loses nothing, as the next call makes up for it.
pub async fn index_results(app: &App, repo: &Repo) {
    let warn = |error| tracing::warn!(repo = %repo.id, error = format!("{error:#}"), "cannot index inserted results");
    let mut fetched_for = 0;
    while enter_some(app, repo, &mut fetched_for).await.map_err(warn) == Ok(true) {}
}

/// False when none was left. `fetched_for` is the newest result whose commit this caller has tried to fetch.
async fn enter_some(app: &App, source: &Repo, fetched_for: &mut u64) -> Result<bool> {
    let (alone, store, repo) = (INDEXING.lock().await, &app.store, source.id);
    let key = repo.to_string();
    let mut index = store.get(&RESULT_INDEXES, &key)?.unwrap_or_default();
    let (next, mut numbers) = (store.results_after(repo, index.last).take(RESULTS_AT_A_TIME), 0);
    let next = next.take_while(move |result| {
        let has_room = numbers < NUMBERS_AT_A_TIME;
        numbers += result.as_ref().map_or(0, Inserted::cost);
        has_room
    });
    let results: Vec<Inserted> = blocking(move || next.collect()).await?;
    let Some(last) = results.last().map(|result| result.id) else { return Ok(false) };
    // Titles and dates come from the mirror. Others may index while this caller fetches.
    let mut branches = Vec::new();
    for result in results.iter().filter(|result| result.id > *fetched_for) {
        if !app.repos.mirrors.has(repo.0, &result.commit).await {
            let is_default = result.branch.as_ref() == Some(&source.default_branch);
            branches.push(if is_default { source.default_branch.as_str() } else { "" });
        }
    }
    *fetched_for = last.max(*fetched_for);
    if !branches.is_empty() {
        drop((alone, results));
        _ = app.repos.fetch(source, Wanted::Branches(&branches)).await;
        return Ok(true);
    }
    for result in &results {
        if inserted::learn(store, repo, &mut index, result).await? {
            // A new axis renames the series, so all are made again.
            index.last = 0;
            return store.put(&RESULT_INDEXES, &key, &index).await.map(|()| true);
        }
    }
    if results[0].id == 1 {
        inserted::clear(store, repo).await?;
    }
    let commits = Vec::from_iter(results.iter().map(|result| result.commit.clone()));
    let mut known = describe(&app.repos.git(repo), &commits, false).await.unwrap_or_default();
    for (commit, info) in &mut known {
        info.depth = app.repos.git(repo).depth(commit).await?;
    }
    let with_info = |result: Inserted| {
        let unknown =
            CommitInfo { depth: result.id, committed_at: result.measured_at, ..Default::default() };
        (known.get(&result.commit).cloned().unwrap_or(unknown), result)
    };
    inserted::record(store, repo, &index, results.into_iter().map(with_info).collect()).await?;
    store.put(&RESULT_INDEXES, &key, &index).await.map(|()| true)
}
