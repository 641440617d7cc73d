//! A repository's jobs, and the form that starts one.

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::html;
use serde::Deserialize;

use super::job_list::{TITLES, cells, matches};
use super::links::{RepoLinks, Tab, with_query};
use super::page::{Page, table};
use super::visit::Visit;
use crate::bot::event::Submission;
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::Job;
use crate::server::App;
use crate::store::tables::Scope;

const PAGE: usize = 50;
/// A search reads this many jobs at most, and then offers older ones.
const MAX_SEARCHED: usize = 2000;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    pub q: String,
    before: Option<JobId>,
}

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(search): Query<Search>,
) -> Response {
    let signed_in = visit.signed_in();
    visit.repo_page(name, move |app, repo| draw(app, repo, &search, signed_in)).await
}

fn draw(app: &App, repo: &Repo, search: &Search, signed_in: bool) -> Result<Page> {
    let (jobs, older) = find(app, repo, search)?;
    let place = RepoLinks::new(app, repo);
    let here = place.page(Tab::Runs);
    let rows = html! { @for job in &jobs { tr { (cells(place, job)) } } };
    let mut measured = jobs.iter().filter(|job| job.state.name() == "succeeded").map(|job| job.id);
    let (second, first) = (measured.next(), measured.next());
    let body = html! {
        (place.heading(Tab::Runs))
        form.fields role="search" {
            label { "Suite, commit, #PR, branch, person or state" input type="search" name="q" value=(search.q); }
            button { "Search" }
        }
        @if jobs.is_empty() { p { "No runs found." } } @else { (table("Runs", &TITLES, rows)) }
        @if let Some(older) = older {
            p { a href=(with_query(&here, [("q", search.q.as_str()), ("before", &older.to_string())])) { "Older runs" } }
        }
        h2 { "Compare two runs" }
        form.fields action="/compare" {
            label { "From job" input type="number" name="from" min="1" value=[first] required; }
            label { "To job" input type="number" name="to" min="1" value=[second] required; }
            button { "Compare" }
        }
        @if signed_in {
            h2 { "Start a run" }
            form.fields method="post" action=(here) {
                label { "Head" input name="head" placeholder="branch, tag or commit" required; }
                label { "Base" input name="base" placeholder="optional"; }
                label { "Suite" input name="suite" placeholder="optional"; }
                button { "Run" }
            }
        }
    };
    Ok(Page::new(place.repo, body))
}

/// A page of matching jobs, and where the next one starts.
fn find(app: &App, repo: &Repo, search: &Search) -> Result<(Vec<Job>, Option<JobId>)> {
    let (mut found, mut before) = (Vec::new(), search.before);
    for _ in 0..MAX_SEARCHED / PAGE {
        let batch = app.store.jobs_in(Scope::Repo(repo.id), before, PAGE)?;
        before = batch.get(PAGE - 1).map(|job| job.id);
        found.extend(batch.into_iter().filter(|job| matches(job, &search.q)));
        if before.is_none() || found.len() >= PAGE {
            break;
        }
    }
    Ok((found, before))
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
    visit.to_job(visit.visitor.submit(&format!("{owner}/{name}"), submission).await)
}
