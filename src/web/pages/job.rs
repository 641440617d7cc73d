//! One job: its state, its report and its log.

use std::io::Read;

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Response;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::address::{Address, Fields};
use super::links::{RepoLinks, Tab, with_query};
use super::page::{Page, name, when};
use super::run::result;
use super::visit::{Visit, to_job};
use super::{job_list, sign_in};
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::{Job, Phase, State};
use crate::bot::messages;
use crate::bot::messages::{comment, finding};
use crate::clock::between;
use crate::measure::Progress;
use crate::report::html::markdown;
use crate::report::units;
use crate::server::App;
use crate::text::plain_lines;
use crate::web::error::HttpError;

const LOG_TAIL_BYTES: usize = 64 << 10;

pub async fn show(visit: Visit, Path(id): Path<JobId>, Query(fields): Query<Fields>) -> Response {
    let (signed_in, address) = (visit.signed_in(), Address::new(format!("/jobs/{id}"), fields));
    let page = async {
        let (job, repo) = visit.visitor.job(id).await?;
        visit.draw(move |app| draw(app, &job, &repo, &address, signed_in)).await
    };
    visit.answer(page.await)
}

pub async fn cancel(visit: Visit, Path(id): Path<JobId>) -> Response {
    let Err(failure) = visit.visitor.cancel(id).await else { return to_job(id) };
    // An earlier click has ended it, or it has just finished. Its page says which.
    if visit.visitor.job(id).await.is_ok_and(|(job, _)| !job.state.is_open()) {
        return to_job(id);
    }
    let visit = visit.returning_to(format!("/jobs/{id}"));
    match failure {
        HttpError(status @ StatusCode::UNAUTHORIZED, _) => {
            let notice = sign_in::needed(&visit, "The job was not cancelled");
            visit.send(status, Page::new("Not signed in", html! { h1 { "Job " (id) } (notice) }))
        }
        failure => visit.answer(Err(failure)),
    }
}

fn draw(app: &App, job: &Job, repo: &Repo, address: &Address, signed_in: bool) -> Result<Page> {
    let place = RepoLinks::new(app, repo);
    let run = job.has_run_file().then(|| app.files.run(job.id)).transpose()?;
    let verdict = job.is_profiling().then(|| app.files.run(job.id)).transpose()?;
    let log = app.files.log(job.id).map(tail).transpose()?;
    let title = format!("Job {}: {}", job.id, job.ask.request.suite);
    let api = format!("/api/v1/jobs/{}", job.id);
    let body = html! {
        h1 { (title) }
        p {
            (job_list::state(app, job)) " · " a href=(place.page(Tab::Overview)) { (place.repo) } " " (job_list::origin(place, job))
            " · " (place.commit(&job.head)) " against " (place.commit(&job.base)) " · " (when(job.made))
        }
        nav aria-label="Files" {
            @if log.is_some() { a href={ (api) "/log" } { "Whole log" } }
            @if run.is_some() {
                a download={ "job-" (job.id) ".json" } href={ (api) "/run.json" } { "Run file" }
                a href=(with_query("/api/v1/export.csv", [("repo", place.repo), ("job", &job.id.to_string())])) { "Samples as CSV" }
            }
            @for artifact in run.iter().flat_map(|run| &run.artifacts) {
                a href={ (api) "/artifacts/" (utf8_percent_encode(artifact, NON_ALPHANUMERIC)) } { (name(artifact)) }
            }
        }
        @if let Some(found) = finding::summary(job) { (markdown::to_html(&found)) }
        @match &run {
            Some(run) => (result(run, address)),
            None => (status(app, job)),
        }
        @if let Some(run) = &verdict { (result(run, address)) }
        @if signed_in && job.state.is_open() {
            form method="post" action={ "/jobs/" (job.id) "/cancel" } { button { "Cancel this job" } }
        }
        @if let Some(log) = &log {
            h2 #log { "The end of the log" }
            .tail role="region" aria-label="Log" tabindex="0" { pre.log { (plain_lines(log)) } }
        }
        .quiet { (markdown::to_html(&messages::audit(job))) }
    };
    Ok(Page { live: job.state.is_open(), ..Page::new(title, body) })
}

/// What the status comment says and, on a rig, what is newer than any comment.
fn status(app: &App, job: &Job) -> Markup {
    let (mut job, now) = (job.clone(), app.now());
    let State::OnRig { since, phase, .. } = &mut job.state else {
        return markdown::to_html(&comment::describe(&job));
    };
    let activity = app.slots().activity(job.id).cloned().unwrap_or_default();
    if let Phase::Measuring { .. } = phase {
        *phase = Phase::Measuring { round: 0, outlook: activity.outlook(now) };
    }
    let taken = units::elapsed(between(*since, now).as_secs_f64());
    html! {
        (markdown::to_html(&comment::describe(&job)))
        p #progress {
            progress aria-label="Share of the time limit used" value=[activity.share_done(now)] {}
            @match &activity.step {
                Some(Progress::Building(side)) => { "Building the " (side) }
                Some(Progress::Measuring { group, round: 0, .. }) => { "Warming up " code { (name(group)) } }
                Some(Progress::Measuring { group, round, settled, rows }) => {
                    "Round " (round) " of " code { (name(group)) }
                    @if *rows > 0 { ". Rows with a clear answer: " (settled) " of " (rows) }
                }
                Some(Progress::Profiling(benchmark)) => { "Profiling " code { (name(benchmark)) } }
                _ => "Getting the rig ready",
            }
            ". The job has run for " (taken) "."
        }
    }
}

/// A packed log can only be read from its start.
fn tail(mut log: impl Read) -> Result<String> {
    let mut tail = Vec::new();
    while log.by_ref().take(LOG_TAIL_BYTES as u64).read_to_end(&mut tail)? > 0 {
        tail.drain(..tail.len().saturating_sub(LOG_TAIL_BYTES));
    }
    Ok(String::from_utf8_lossy(&tail).into_owned())
}
