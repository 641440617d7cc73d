//! Passing on what a bisection of a branch's history found.

use anyhow::Context;

use super::writes::{IfDeleted, Publisher};
use crate::bot::ids::{JobId, OwnerId};
use crate::bot::messages::{comment, finding};
use crate::github::Notice;
use crate::model::Finding;
use crate::server::app::App;
use crate::server::history;
use crate::server::retry::RetryError;
use crate::store::tables::{POSTED_FINDINGS, repo_key};
use crate::sync::blocking;

/// Tells the pull request that brought a regression or else opens an issue, or else comments on the
/// commit. Once for each commit.
pub async fn post(app: &App, id: JobId) -> Result<(), RetryError> {
    let job = app.store.job(id)?.context("the job is gone")?;
    // The dashboard must not keep the finding from being posted.
    if let Err(error) = history::record_finding(app, &job).await {
        tracing::warn!(%id, error = format!("{error:#}"), "cannot note the finding on its step");
    }
    let (bad, is_exact) = match job.finding().map(|(finding, _)| finding) {
        Some(Finding::Commit { sha, .. }) => (sha, true),
        Some(Finding::Range { bad, .. }) => (bad, false),
        _ => return Ok(()),
    };
    let commit = repo_key(job.owner.repo, format!("{}/{bad}", job.ask.request.suite));
    if app.store.get(&POSTED_FINDINGS, &commit)?.is_some() {
        return Ok(());
    }
    let (files, ended, url) = (app.files.clone(), job.clone(), app.config.public_url.clone());
    let body = blocking(move || Ok(comment::result(&ended, Some(&files.run(id)?), url.as_deref())))
        .await?;
    let (repo, key) = (app.repos.get(job.owner.repo)?, format!("finding:{commit}"));
    let api = app.repos.github.repo(&repo);
    let pull = if is_exact { api.merged_pull_of(bad).await? } else { None };
    let publisher = Publisher::new(app, OwnerId { repo: repo.id, pull })?;
    match pull {
        Some(_) => publisher.comment(&key, &body, IfDeleted::Leave).await?,
        None if api.has_issues().await? => {
            publisher.notice(&key, &Notice::Issue { title: &finding::title(&job) }, &body).await?
        }
        None => publisher.notice(&key, &Notice::OnCommit(bad), &body).await?,
    }
    Ok(app.store.put(&POSTED_FINDINGS, &commit, &id).await?)
}
