//! `/api/v1`: reading jobs, run files and logs. What a visitor may not read looks as if it were not there.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::bot::ids::{Home, JobId, Repo};
use crate::bot::job::{Job, State as JobState};
use crate::clock::after;
use crate::server::app::App;
use crate::store::tables::Scope;

const PAGE: usize = 100;
/// How long GitHub's word that a repository is public holds.
const PRIVACY_LASTS: Duration = Duration::from_mins(1);

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/jobs", get(list))
        .route("/jobs/{id}", get(one))
        .route("/jobs/{id}/run.json", get(run_file))
        .route("/jobs/{id}/log", get(log))
}

struct Failure(StatusCode, &'static str);

const NO_JOB: Failure = Failure(
    StatusCode::NOT_FOUND,
    "no such job; a private repository's needs a GitHub token",
);

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        tracing::error!(error = format!("{error:#}"), "cannot answer a request");
        Failure(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the server failed; its log says why",
        )
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

#[derive(Deserialize)]
struct Listing {
    repo: String,
    pr: Option<u64>,
    before: Option<JobId>,
    per_page: Option<usize>,
}

async fn list(
    State(app): State<Arc<App>>,
    Query(listing): Query<Listing>,
    headers: HeaderMap,
) -> Result<Json<Value>, Failure> {
    let size = listing.per_page.unwrap_or(PAGE).clamp(1, PAGE);
    // A name can have passed from one repository to another.
    for repo in app
        .repos()?
        .iter()
        .filter(|repo| repo.name.eq_ignore_ascii_case(&listing.repo))
        .rev()
    {
        if may_read(&app, repo, &headers).await {
            let scope = listing.pr.map_or(Scope::Repo(repo.id), |number| {
                Scope::Home(Home::of(repo.id, number))
            });
            let mut jobs = app.store.jobs_in(scope, listing.before, size + 1)?;
            let next_before = (jobs.len() > size).then(|| jobs[size - 1].id);
            jobs.truncate(size);
            let jobs: Vec<_> = jobs.iter().map(|job| describe(job, repo)).collect();
            return Ok(Json(json!({ "jobs": jobs, "next_before": next_before })));
        }
    }
    Ok(Json(json!({ "jobs": [], "next_before": null })))
}

fn describe(job: &Job, repo: &Repo) -> Value {
    json!({
        "id": job.id,
        "state": job.state.name(),
        "suite": job.ask.request.suite,
        "base_sha": job.base,
        "head_sha": job.head,
        "repo": repo.name,
        "pr": job.home.pull,
        "rig": job.suite.rig,
        "created_at": job.made,
        "asked_by": job.ask.by,
        "allowed_by": job.cleared().map(|cleared| cleared.rule()),
    })
}

async fn may_read(app: &App, repo: &Repo, headers: &HeaderMap) -> bool {
    let is_public = || {
        let fresh = app
            .privacy(repo.id)
            .filter(|(_, said)| app.now() < after(*said, PRIVACY_LASTS));
        fresh.map(|(private, _)| !private)
    };
    // One look-up a minute at most, so that visitors cannot use up the quota. No answer counts as private.
    if is_public().is_none() {
        let _alone = app.privacy_check.lock().await;
        if is_public().is_none() && app.confirm(repo).await.is_err() && is_public().is_none() {
            app.note_privacy(repo.id, true);
        }
    }
    let token = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    match token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        _ if is_public() == Some(true) => true,
        Some((_, token)) => {
            app.github
                .visitor_can_read(&token.trim().into(), repo)
                .await
        }
        None => false,
    }
}

async fn readable(app: &App, id: JobId, headers: &HeaderMap) -> Result<(Job, Repo), Failure> {
    let job = app.store.job(id)?.ok_or(NO_JOB)?;
    let repo = app.repo(job.home.repo)?;
    if may_read(app, &repo, headers).await {
        Ok((job, repo))
    } else {
        Err(NO_JOB)
    }
}

async fn one(
    State(app): State<Arc<App>>,
    Path(id): Path<JobId>,
    headers: HeaderMap,
) -> Result<Json<Value>, Failure> {
    let (job, repo) = readable(&app, id, &headers).await?;
    Ok(Json(describe(&job, &repo)))
}

async fn run_file(
    State(app): State<Arc<App>>,
    Path(id): Path<JobId>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    match readable(&app, id, &headers).await?.0.state {
        JobState::Measured { .. } => Ok(stream("application/json", app.files.run_json(id)?)),
        _ => Err(Failure(StatusCode::NOT_FOUND, "the job has no run file")),
    }
}

async fn log(
    State(app): State<Arc<App>>,
    Path(id): Path<JobId>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    readable(&app, id, &headers).await?;
    let log = app.files.log(id).ok_or(Failure(
        StatusCode::NOT_FOUND,
        "the job has no log, or it has expired",
    ))?;
    Ok(stream("text/plain; charset=utf-8", log))
}

/// A log is the pull request's own text, which a browser must not take for a page.
fn stream(kind: &'static str, mut file: impl Read + Send + 'static) -> Response {
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        match file.by_ref().take(32 << 10).read_to_end(&mut chunk) {
            Ok(0) => None,
            read => Some(read.map(|_| chunk)),
        }
    });
    let headers = [
        (CONTENT_TYPE, kind),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "private"),
    ];
    (headers, Body::from_stream(futures::stream::iter(chunks))).into_response()
}
