//! Entering inserted results in their timelines.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::describe::describe;
use crate::bot::ids::{Repo, RepoId};
use crate::history::{CommitInfo, inserted};
use crate::server::app::App;
use crate::server::repos::Wanted;
use crate::store::results::Inserted;
use crate::store::tables::RESULT_INDEXES;
use crate::sync::blocking;

const RESULTS_AT_A_TIME: usize = 200;
const NUMBERS_AT_A_TIME: usize = 2_000_000;
/// Whoever inserts a result waits so long at most to find it drawn.
const PATIENCE: Duration = Duration::from_secs(10);

static INDEXING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// `result` has been stored. Its commit is fetched first, for its title and date.
pub async fn draw_result(app: &Arc<App>, repo: Repo, result: Inserted) {
    let (ours, (drawing, drawn)) = (app.clone(), tokio::sync::oneshot::channel());
    app.spawn(async move {
        if !ours.repos.mirrors.has(repo.id.0, &result.commit).await {
            let branch = result.branch.filter(|branch| *branch == repo.default_branch);
            _ = ours.repos.fetch(&repo, Wanted::Branches(&[branch.as_deref().unwrap_or("")])).await;
        }
        draw_results(&ours, repo.id).await;
        _ = drawing.send(());
    });
    _ = tokio::time::timeout(PATIENCE, drawn).await;
}

/// Enters those that are not there yet. A failure loses nothing, as the next call makes up for it.
pub async fn draw_results(app: &App, repo: RepoId) {
    let warn =
        |error| tracing::warn!(%repo, error = format!("{error:#}"), "cannot draw inserted results");
    while enter_some(app, repo).await.map_err(warn) == Ok(true) {}
}

/// False when none was left.
async fn enter_some(app: &App, repo: RepoId) -> Result<bool> {
    let (_alone, store, key) = (INDEXING.lock().await, &app.store, repo.to_string());
    let mut index = store.get(&RESULT_INDEXES, &key)?.unwrap_or_default();
    let (next, mut numbers) = (store.results_after(repo, index.last).take(RESULTS_AT_A_TIME), 0);
    let next = next.take_while(move |result| {
        let has_room = numbers < NUMBERS_AT_A_TIME;
        numbers += result.as_ref().map_or(0, Inserted::cost);
        has_room
    });
    let results: Vec<Inserted> = blocking(move || next.collect()).await?;
    if results.is_empty() {
        return Ok(false);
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
