//! One job: its state, its report and its log.

use std::io::Read;

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::html;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::links::{RepoLinks, Tab, with_query};
use super::overview::Search;
use super::page::{Page, name, when};
use super::run::result;
use super::visit::Visit;
use super::{job_list, markdown};
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::Job;
use crate::bot::messages;
use crate::bot::messages::{comment, finding};
use crate::server::App;
use crate::text::plain_lines;

const LOG_TAIL_BYTES: usize = 64 << 10;

pub async fn show(visit: Visit, Path(id): Path<JobId>, Query(search): Query<Search>) -> Response {
    let signed_in = visit.signed_in();
    let page = async {
        let (job, repo) = visit.visitor.job(id).await?;
        visit.draw(move |app| draw(app, &job, &repo, &search.q, signed_in)).await
    };
    visit.answer(page.await)
}

pub async fn cancel(visit: Visit, Path(id): Path<JobId>) -> Response {
    visit.to_job(visit.visitor.cancel(id).await)
}

/// `search` selects the rows to draw.
fn draw(app: &App, job: &Job, repo: &Repo, search: &str, signed_in: bool) -> Result<Page> {
    let place = RepoLinks::new(app, repo);
    let run = job.has_run_file().then(|| app.files.run(job.id)).transpose()?;
    let log = app.files.log(job.id).map(tail).transpose()?;
    let title = format!("Job {}: {}", job.id, job.ask.request.suite);
    let api = format!("/api/v1/jobs/{}", job.id);
    let body = html! {
        h1 { (title) }
        p {
            (job_list::state(job)) " · " a href=(place.page(Tab::Overview)) { (place.repo) } " " (job_list::origin(place, job))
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
            Some(run) => (result(run, Some(search))),
            None => (markdown::to_html(&comment::describe(job))),
        }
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

/// A packed log can only be read from its start.
fn tail(mut log: impl Read) -> Result<String> {
    let mut tail = Vec::new();
    while log.by_ref().take(LOG_TAIL_BYTES as u64).read_to_end(&mut tail)? > 0 {
        tail.drain(..tail.len().saturating_sub(LOG_TAIL_BYTES));
    }
    Ok(String::from_utf8_lossy(&tail).into_owned())
}
