//! Listing, reading, submitting and cancelling jobs.

use std::io::{
    Read, {self},
};
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Asked, STATE_HEADER, blocking, page_size, read_json, streamed};
use crate::bot::ids::{Home, JobId, Repo};
use crate::bot::job::{Job, State as JobState};
use crate::bot::messages::audit;
use crate::bot::policy::Rule;
use crate::server::app::App;
use crate::server::decide::requests::Submission;
use crate::store::tables::Scope;
use crate::web::error::Failure;
use crate::web::visitor::Visitor;

type Id = Result<Path<JobId>, PathRejection>;

fn describe(job: &Job, repo: &Repo) -> Value {
    let approver = job.cleared().and_then(|cleared| match cleared.rule() {
        Rule::Approved(approval) => Some(&approval.by().login),
        _ => None,
    });
    json!({
        "id": job.id,
        "state": job.state.name(),
        "suite": job.ask.request.suite,
        "base_sha": job.base,
        "head_sha": job.head,
        "repo": repo.name,
        "pr": job.home.pull,
        "branch": job.branch,
        "rig": job.suite.rig,
        "created_at": job.made,
        "asked_by": job.ask.by.login,
        "approved_by": approver,
        "audit": audit(job),
    })
}

pub fn scope(repo: &Repo, pr: Option<u64>) -> Scope<'static> {
    pr.map_or(Scope::Repo(repo.id), |pr| Scope::Home(Home::of(repo.id, pr)))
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
) -> Answer<Json<Value>> {
    let asked = asked?.0;
    let repo = match visitor.repo(&asked.repo).await {
        // It may only have sent no webhook yet.
        Err(Failure(StatusCode::NOT_FOUND, _)) => {
            return Ok(Json(json!({"jobs": [], "next_before": null})));
        }
        repo => repo?,
    };
    let size = page_size(asked.per_page);
    let jobs = app.store.jobs_in(scope(&repo, asked.pr), asked.before, size + 1)?;
    let next_before = (jobs.len() > size).then(|| jobs[size - 1].id);
    let jobs: Vec<_> = jobs.iter().take(size).map(|job| describe(job, &repo)).collect();
    Ok(Json(json!({"jobs": jobs, "next_before": next_before})))
}

pub async fn one(visitor: Visitor, id: Id) -> Answer<Json<Value>> {
    let (job, repo) = visitor.job(id?.0).await?;
    Ok(Json(describe(&job, &repo)))
}

pub async fn submit(visitor: Visitor, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Request {
        repo: String,
        suite: Option<String>,
        head: String,
        base: Option<String>,
    }
    let user = visitor.identify().await?;
    let Request { repo, suite, head, base } = read_json(body).await?;
    let (job, repo) = visitor.submit_as(user, &repo, Submission { suite, head, base }).await?;
    let location = [(LOCATION, format!("/api/v1/jobs/{}", job.id))];
    Ok((StatusCode::CREATED, location, Json(describe(&job, &repo))).into_response())
}

pub async fn cancel(visitor: Visitor, id: Id) -> Answer<Json<Value>> {
    let (job, repo) = visitor.cancel(id?.0).await?;
    Ok(Json(describe(&job, &repo)))
}

pub async fn run_file(State(app): State<Arc<App>>, visitor: Visitor, id: Id) -> Answer {
    let (job, _) = visitor.job(id?.0).await?;
    if !matches!(job.state, JobState::Measured { .. }) {
        return Err(Failure::not_found("the job has no run file"));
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
        None => return Err(Failure::not_found("the job has no log, or it has expired")),
    };
    let skip = move || Ok((io::copy(&mut log.by_ref().take(from), &mut io::sink())?, log));
    let (skipped, rest) = blocking(skip).await?;
    if skipped < from {
        let why = "the log is shorter than that; each try at a job starts it afresh";
        return Err(Failure(StatusCode::RANGE_NOT_SATISFIABLE, why.into()));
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
    let missing = || Failure::not_found("the job has no such artifact, or it has expired");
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
