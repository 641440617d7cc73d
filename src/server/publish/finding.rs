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
    let Some((finding, _)) = job.finding() else { return Ok(()) };
    let (repo, files) = (app.repos.get(job.owner.repo)?, app.files.clone());
    let (api, run) = (app.repos.github.repo(&repo), blocking(move || files.run(id)).await?);
    let pull = match finding {
        Finding::Commit { sha, .. } => api.merged_pull_of(sha).await,
        _ => Ok(None),
    };
    // The dashboard shows the finding even while GitHub is down, and its failure stops no post.
    let known_pull = pull.as_ref().ok().copied().flatten();
    if let Err(error) = history::record_finding(app, &job, &run, known_pull).await {
        tracing::warn!(%id, error = format!("{error:#}"), "cannot note the finding on its step");
    }
    let (Finding::Commit { sha: bad, .. } | Finding::Range { bad, .. }) = finding else {
        return Ok(());
    };
    let commit = repo_key(job.owner.repo, format!("{}/{bad}", job.ask.request.suite));
    if app.store.get(&POSTED_FINDINGS, &commit)?.is_some() {
        return Ok(());
    }
    let (ended, url) = (job.clone(), app.config.public_url.clone());
    let body = blocking(move || Ok(comment::result(&ended, Some(&run), url.as_deref()))).await?;
    let (pull, key) = (pull?, format!("finding:{commit}"));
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
