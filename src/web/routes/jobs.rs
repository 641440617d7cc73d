//! The pages about jobs, and the forms that start and cancel one.

use std::cmp::Reverse;
use std::io::Read;

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::{Failure, Visit, place};
use crate::bot::event::Submission;
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::{Job, State};
use crate::server::app::App;
use crate::store::tables::Scope;
use crate::web::pages::{Page, compare, job, jobs};

const LATEST: usize = 15;
const MAX_QUEUE: usize = 200;
const PAGE: usize = 50;
/// A search reads this many jobs at most, and then offers older ones.
const MAX_SEARCHED: usize = 2000;
const LOG_TAIL_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    before: Option<JobId>,
}

pub async fn front(visit: Visit) -> Response {
    let page = async {
        let repos = visit.visitor.repos().await?;
        visit.draw(move |app| draw_front(app, &repos)).await
    };
    visit.answer(page.await)
}

fn draw_front(app: &App, repos: &[Repo]) -> Result<Page> {
    let mut open = app.store.open_jobs()?;
    let rigs = app.rigs.gauges().into_iter().map(|gauge| jobs::Rig {
        slots: app.rigs.slots(&gauge.rig),
        jobs: open
            .iter()
            .filter(|job| job.suite.rig == gauge.rig && !job.state.is_waiting())
            .count(),
        hosts_down: gauge.hosts_down,
        spent_today: gauge.spent_today,
        name: gauge.rig,
    });
    let rigs = rigs.collect();
    open.sort_by_key(|job| match &job.state {
        State::OnRig { .. } => 0,
        State::Queued { place: Some(place), .. } => place.position,
        _ => usize::MAX,
    });
    let mut finished = Vec::new();
    for repo in repos {
        finished.extend(app.store.jobs_in(Scope::Repo(repo.id), None, 2 * LATEST)?);
        finished.retain(|job| !job.state.is_open());
        finished.sort_by_key(|job| Reverse(job.id));
        finished.truncate(LATEST);
    }
    let readable =
        |job: Job| Some((place(app, repos.iter().find(|repo| repo.id == job.home.repo)?), job));
    Ok(jobs::front(&jobs::Front {
        repos: repos.iter().map(|repo| place(app, repo)).collect(),
        open: open.into_iter().filter_map(readable).take(MAX_QUEUE).collect(),
        finished: finished.into_iter().filter_map(readable).collect(),
        rigs,
    }))
}

pub async fn runs(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(search): Query<Search>,
) -> Response {
    let signed_in = visit.signed_in();
    let page = async {
        let repo = visit.repo(name).await?;
        let draw = move |app: &App| {
            let (jobs, older) = find(app, &repo, &search)?;
            Ok(jobs::runs(&jobs::Runs {
                place: place(app, &repo),
                jobs: &jobs,
                search: &search.q,
                older,
                signed_in,
            }))
        };
        visit.draw(draw).await
    };
    visit.answer(page.await)
}

/// A page of matching jobs, and where the next one starts.
fn find(app: &App, repo: &Repo, search: &Search) -> Result<(Vec<Job>, Option<JobId>)> {
    let (mut found, mut before) = (Vec::new(), search.before);
    for _ in 0..MAX_SEARCHED / PAGE {
        let batch = app.store.jobs_in(Scope::Repo(repo.id), before, PAGE)?;
        before = batch.get(PAGE - 1).map(|job| job.id);
        found.extend(batch.into_iter().filter(|job| jobs::matches(job, &search.q)));
        if before.is_none() || found.len() >= PAGE {
            break;
        }
    }
    Ok((found, before))
}

pub async fn one(visit: Visit, Path(id): Path<JobId>, Query(search): Query<Search>) -> Response {
    let signed_in = visit.signed_in();
    let page = async {
        let (job, repo) = visit.visitor.job(id).await?;
        let draw = move |app: &App| {
            let run = has_run(&job).then(|| app.files.run(id)).transpose()?;
            let log = app.files.log(id).map(tail).transpose()?;
            let (place, run, log) = (place(app, &repo), run.as_ref(), log.as_deref());
            Ok(job::page(&job::View { place, job: &job, run, log, search: &search.q, signed_in }))
        };
        visit.draw(draw).await
    };
    visit.answer(page.await)
}

fn has_run(job: &Job) -> bool {
    matches!(job.state, State::Measured { .. })
}

/// A packed log can only be read from its start.
fn tail(mut log: impl Read) -> Result<String> {
    let mut tail = Vec::new();
    while log.by_ref().take(LOG_TAIL_BYTES as u64).read_to_end(&mut tail)? > 0 {
        tail.drain(..tail.len().saturating_sub(LOG_TAIL_BYTES));
    }
    Ok(String::from_utf8_lossy(&tail).into_owned())
}

#[derive(Deserialize)]
pub struct Pair {
    from: JobId,
    to: JobId,
}

pub async fn compare(visit: Visit, Query(pair): Query<Pair>) -> Response {
    let page = async {
        let (from, to) = (visit.visitor.job(pair.from).await?, visit.visitor.job(pair.to).await?);
        if let Some((job, _)) = [&from, &to].into_iter().find(|(job, _)| !has_run(job)) {
            return Err(Failure(
                StatusCode::NOT_FOUND,
                format!("Job {} has measured nothing.", job.id),
            ));
        }
        let draw = move |app: &App| {
            let (first, second) = (app.files.run(pair.from)?, app.files.run(pair.to)?);
            Ok(compare::page(
                &compare::Run { place: place(app, &from.1), job: pair.from, file: &first },
                &compare::Run { place: place(app, &to.1), job: pair.to, file: &second },
            ))
        };
        visit.draw(draw).await
    };
    visit.answer(page.await)
}

/// A browser sends a field that was left empty as an empty string.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    head: String,
    base: String,
    suite: String,
}

pub async fn submit(
    visit: Visit,
    Path((owner, name)): Path<(String, String)>,
    Form(fields): Form<Fields>,
) -> Response {
    let given = |field: &str| Some(field.trim().to_owned()).filter(|field| !field.is_empty());
    let submission = Submission {
        head: fields.head.trim().to_owned(),
        base: given(&fields.base),
        suite: given(&fields.suite),
    };
    to_job(&visit, visit.visitor.submit(&format!("{owner}/{name}"), submission).await)
}

pub async fn cancel(visit: Visit, Path(id): Path<JobId>) -> Response {
    to_job(&visit, visit.visitor.cancel(id).await)
}

fn to_job(visit: &Visit, outcome: Result<(Job, Repo), Failure>) -> Response {
    match outcome {
        Ok((job, _)) => Redirect::to(&format!("/jobs/{}", job.id)).into_response(),
        Err(failure) => visit.answer(Err(failure)),
    }
}
