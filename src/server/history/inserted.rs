//! Entering inserted results in their timelines.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::bot::ids::{Repo, RepoId};
use crate::history::{About, CommitInfo, inserted};
use crate::model::Sha;
use crate::server::app::App;
use crate::server::repos::Wanted;
use crate::store::results::Inserted;
use crate::store::tables::RESULT_INDEXES;
use crate::sync::blocking;

/// A result can have 2 MiB.
const RESULTS_AT_A_TIME: usize = 20;
const FETCH_WAIT: Duration = Duration::from_secs(10);

static INDEXING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// For the commit's title and date. A slow fetch goes on, for the next result.
pub async fn fetch_for(app: &Arc<App>, repo: &Repo, result: &Inserted) {
    if !app.repos.mirrors.has(repo.id.0, &result.commit).await {
        let (ours, repo, (fetching, done)) =
            (app.clone(), repo.clone(), tokio::sync::oneshot::channel());
        let branch = repo.default_branch.clone();
        let is_default = result.branch.as_ref() == Some(&branch);
        app.spawn(async move {
            let prefix = if is_default { branch.as_str() } else { "" };
            _ = fetching.send(ours.repos.fetch(&repo, Wanted::Branches(&[prefix])).await.is_ok());
        });
        _ = tokio::time::timeout(FETCH_WAIT, done).await;
    }
}

/// Enters those that are not there yet. A failure loses nothing, as the next call makes up for it.
pub async fn index_results(app: &App, repo: RepoId) {
    let _alone = INDEXING.lock().await;
    if let Err(error) = catch_up(app, repo).await {
        tracing::warn!(%repo, error = format!("{error:#}"), "cannot draw inserted results");
    }
}

async fn catch_up(app: &App, repo: RepoId) -> Result<()> {
    let key = repo.to_string();
    let mut index = app.store.get(&RESULT_INDEXES, &key)?.unwrap_or_default();
    loop {
        let next = app.store.results_after(repo, index.last).take(RESULTS_AT_A_TIME);
        let results: Vec<Inserted> = blocking(move || next.collect()).await?;
        if results.is_empty() {
            return Ok(());
        }
        if results.iter().any(|result| inserted::learn(&mut index, result)) {
            // A new axis renames the series, so all are made again.
            (index.last, index.recent) = (0, Vec::new());
            app.store.put(&RESULT_INDEXES, &key, &index).await?;
            continue;
        }
        if results[0].id == 1 {
            inserted::clear(&app.store, repo).await?;
        }
        inserted::record(&app.store, repo, &index, describe(app, repo, results).await?).await?;
        app.store.put(&RESULT_INDEXES, &key, &index).await?;
    }
}

/// A commit that the mirror lacks goes by when it was measured.
async fn describe(
    app: &App,
    repo: RepoId,
    results: Vec<Inserted>,
) -> Result<Vec<(CommitInfo, Inserted)>> {
    let git = app.repos.git(repo);
    let commits: Vec<Sha> = results.iter().map(|result| result.commit.clone()).collect();
    let mut known = HashMap::new();
    for (sha, found) in git.describe(&commits).await.unwrap_or_default() {
        let about = About { title: found.title, pull: None, parent: found.parent };
        let (depth, committed_at) = (git.depth(&sha).await?, found.committed);
        known.insert(sha, CommitInfo { depth, committed_at, about, ..Default::default() });
    }
    let with_info = |result: Inserted| {
        let unknown =
            CommitInfo { depth: result.id, committed_at: result.measured_at, ..Default::default() };
        (known.get(&result.commit).cloned().unwrap_or(unknown), result)
    };
    Ok(results.into_iter().map(with_info).collect())
}
