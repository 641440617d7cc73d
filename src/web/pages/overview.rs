//! A repository's page: what got worse, and its jobs.

use anyhow::Result;

use axum::extract::{Path, Query};
use axum::response::Response;
use maud::html;
use serde::Deserialize;

use super::address::{Address, Fields};
use super::job_list::{TITLES, cells, matches};
use super::links::{RepoLinks, Tab, with_query};
use super::page::{Page, table};
use super::visit::Visit;
use super::{run_form, search, steps};

use crate::bot::ids::{JobId, Repo};
use crate::bot::job::Job;
use crate::history;
use crate::server::App;
use crate::store::tables::Scope;

const PAGE: usize = 50;
/// A search reads this many jobs at most, and then offers older ones.
const MAX_SEARCHED: usize = 2000;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
    before: Option<JobId>,
}

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(search): Query<Search>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let repo = visit.repo(name).await?;
        let suites =
            if visit.signed_in() { Some(run_form::suites(&visit.app, &repo).await) } else { None };
        visit.draw(move |app| draw(app, &repo, &search, fields, suites)).await
    };
    visit.answer(page.await)
}

/// With `suites`, it has the form that starts a run.
fn draw(
    app: &App,
    repo: &Repo,
    search: &Search,
    fields: Fields,
    suites: Option<Vec<String>>,
) -> Result<Page> {
    let (jobs, older) = find(app, repo, search)?;
    let place = RepoLinks::new(app, repo);
    let here = place.page(Tab::Overview);
    let timelines = history::timelines(&app.store, repo.id)?;
    // Whoever searches the runs has come for those.
    let changes = (search.q.is_empty() && search.before.is_none())
        .then(|| {
            steps::list::draw(&app.store, place, &timelines, &Address::new(here.clone(), fields))
        })
        .transpose()?;
    let rows = html! { @for job in &jobs { tr { (cells(app, place, job)) } } };
    let mut measured = jobs.iter().filter(|job| job.state.name() == "succeeded").map(|job| job.id);
    let (second, first) = (measured.next(), measured.next());
    let body = html! {
        (place.heading(Tab::Overview))
        @if let Some(changes) = changes { (changes) }
        h2 { "Runs" }
        form.fields role="search" {
            label { "Suite, commit, #PR, branch, person, state or verdict" input type="search" name="q" value=(search.q); }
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
        @if let Some(suites) = &suites { (run_form::draw(&here, suites, &Default::default(), None)) }
    };
    Ok(Page::new(place.repo, body))
}

/// A page of matching jobs, and where the next one starts.
fn find(app: &App, repo: &Repo, search: &Search) -> Result<(Vec<Job>, Option<JobId>)> {
    let (mut found, mut before) = (Vec::new(), search.before);
    let words = search::Search::new(&search.q);
    for _ in 0..MAX_SEARCHED / PAGE {
        let batch = app.store.jobs_in(Scope::Repo(repo.id), before, PAGE)?;
        before = batch.get(PAGE - 1).map(|job| job.id);
        found.extend(batch.into_iter().filter(|job| matches(app, job, &words)));
        if before.is_none() || found.len() >= PAGE {
            break;
        }
    }
    Ok((found, before))
}
