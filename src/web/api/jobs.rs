//! Listing, reading, submitting and cancelling jobs.

use std::io;
use std::io::Read;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::response::IntoResponse;
use serde::Deserialize;

use super::types::{ApiJob, JobPage, NewJob, STATE_HEADER};
use super::{Answer, Asked, page_size, read_json, streamed};
use crate::bot::ids::{JobId, OwnerId, Repo};
use crate::server::App;
use crate::server::decide::requests::Submission;
use crate::store::tables::Scope;
use crate::sync::blocking;
use crate::web::error::HttpError;
use crate::web::visitor::Visitor;

type Id = Result<Path<JobId>, PathRejection>;

pub fn scope(repo: &Repo, pr: Option<u64>) -> Scope<'static> {
    pr.map_or(Scope::Repo(repo.id), |pr| Scope::Owner(OwnerId::of(repo.id, pr)))
}

#[derive(Deserialize)]
pub struct Listing {
    repo: String,
    pr: Option<u64>,
    before: Option<JobId>,
    per_page: Option<usize>,
}

pub async fn list(
    State(app): State<Arc<App>>,
    visitor: Visitor,
    asked: Asked<Listing>,
) -> Answer<Json<JobPage>> {
    let asked = asked?.0;
    let repo = match visitor.repo(&asked.repo).await {
        // It may only have sent no webhook yet.
        Err(HttpError(StatusCode::NOT_FOUND, _)) => return Ok(Json::default()),
        repo => repo?,
    };
    let size = page_size(asked.per_page);
    let jobs = app.store.jobs_in(scope(&repo, asked.pr), asked.before, size + 1)?;
    let next_before = (jobs.len() > size).then(|| jobs[size - 1].id);
    let jobs: Vec<_> = jobs.iter().take(size).map(|job| ApiJob::new(job, &repo)).collect();
    Ok(Json(JobPage { jobs, next_before }))
}

pub async fn one(visitor: Visitor, id: Id) -> Answer<Json<ApiJob>> {
    let (job, repo) = visitor.job(id?.0).await?;
    Ok(Json(ApiJob::new(&job, &repo)))
}

pub async fn submit(visitor: Visitor, body: Body) -> Answer {
    let user = visitor.identify().await?;
    let NewJob { repo, suite, head, base } = read_json(body).await?;
    let (job, repo) =
        visitor.submit_as(user, &repo, Submission { suite, head, base, is_once: false }).await?;
    let location = [(LOCATION, format!("/api/v1/jobs/{}", job.id))];
    Ok((StatusCode::CREATED, location, Json(ApiJob::new(&job, &repo))).into_response())
}

pub async fn cancel(visitor: Visitor, id: Id) -> Answer<Json<ApiJob>> {
    let (job, repo) = visitor.cancel(id?.0).await?;
    Ok(Json(ApiJob::new(&job, &repo)))
}

pub async fn run_file(State(app): State<Arc<App>>, visitor: Visitor, id: Id) -> Answer {
    let (job, _) = visitor.job(id?.0).await?;
    if !job.has_run_file() {
        return Err(HttpError::not_found(
            "This job has no run file, because it is still open or ended without measuring.",
        ));
    }
    let file = body_of(app.files.run_json(job.id)?);
    Ok(([(CONTENT_TYPE, "application/json")], file).into_response())
}

#[derive(Deserialize)]
pub struct Tail {
    #[serde(default)]
    from: u64,
}

/// The state is read first, so a log that comes with a final state is whole.
pub async fn log(
    State(app): State<Arc<App>>,
    visitor: Visitor,
    id: Id,
    asked: Asked<Tail>,
) -> Answer {
    let (from, (job, _)) = (asked?.from, visitor.job(id?.0).await?);
    let mut log = match app.files.log(job.id) {
        Some(log) => log,
        None if job.state.is_open() => Box::new(io::empty()),
        None => {
            return Err(HttpError::not_found(
                "This job has no log. It never started, or its log has expired.",
            ));
        }
    };
    let skip = move || Ok((io::copy(&mut log.by_ref().take(from), &mut io::sink())?, log));
    let (skipped, rest) = blocking(skip).await?;
    if skipped < from {
        let why = "The log is shorter than `from`. A retried job starts a new log, so read it again from 0.";
        return Err(HttpError(StatusCode::RANGE_NOT_SATISFIABLE, why.into()));
    }
    let headers =
        [(CONTENT_TYPE.as_str(), "text/plain; charset=utf-8"), (STATE_HEADER, job.state.name())];
    Ok((headers, body_of(rest)).into_response())
}

/// The bytes are the measured code's own, so a browser is told only to save them.
pub async fn artifact(
    State(app): State<Arc<App>>,
    visitor: Visitor,
    path: Result<Path<(JobId, String)>, PathRejection>,
) -> Answer {
    let Path((id, name)) = path?;
    let (job, _) = visitor.job(id).await?;
    let missing = || HttpError::not_found("This job has no such artifact, or it has expired.");
    let file = app.files.artifact(job.id, &name).ok_or_else(missing)?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], body_of(file)).into_response())
}

fn body_of(mut file: impl Read + Send + 'static) -> Body {
    streamed(std::iter::from_fn(move || {
        let mut piece = Vec::new();
        match file.by_ref().take(32 << 10).read_to_end(&mut piece) {
            Ok(0) => None,
            read => Some(read.map(|_| piece).map_err(Into::into)),
        }
    }))
}
