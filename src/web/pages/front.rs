//! The front page: the queue, the rigs and the latest runs.

use std::cmp::Reverse;

use anyhow::Result;
use axum::response::Response;
use maud::html;

use super::job_list::{TITLES, cells};
use super::links::{RepoLinks, Tab};
use super::page::{Page, table};
use super::visit::Visit;
use crate::bot::ids::Repo;
use crate::bot::job::{Job, State};
use crate::report::units;
use crate::server::App;
use crate::store::tables::Scope;

const LATEST: usize = 15;
const MAX_QUEUE: usize = 200;

pub async fn show(visit: Visit) -> Response {
    let page = async {
        let repos = visit.visitor.repos().await?;
        visit.draw(move |app| draw(app, &repos)).await
    };
    visit.answer(page.await)
}

/// `repos` are those that the visitor may read.
fn draw(app: &App, repos: &[Repo]) -> Result<Page> {
    let (mut all_open, finished) = (app.store.open_jobs()?, latest(app, repos)?);
    all_open.sort_by_key(|job| match &job.state {
        State::OnRig { .. } => 0,
        State::Queued { place: Some(place), .. } => place.position,
        _ => usize::MAX,
    });
    let busy = |rig: &str| {
        all_open.iter().filter(|job| job.suite.rig == rig && !job.state.is_waiting()).count()
    };
    let [open, finished] = [&all_open, &finished].map(|jobs| {
        let readable = jobs.iter().filter_map(|job| {
            let repo = repos.iter().find(|repo| repo.id == job.owner.repo)?;
            Some((RepoLinks::new(app, repo), job))
        });
        readable.take(MAX_QUEUE).collect::<Vec<_>>()
    });
    let list = |label, jobs: &[(RepoLinks<'_>, &Job)]| {
        let rows = html! {
            @for (place, job) in jobs {
                tr { (cells(app, *place, job)) td { a href=(place.page(Tab::Overview)) { (place.repo) } } }
            }
        };
        table(label, &[&TITLES[..], &["Repository"]].concat(), rows)
    };
    let body = html! {
        h1 { "Queue" }
        @if open.is_empty() { p { "Nothing is waiting or running." } } @else { (list("Queue", &open)) }
        h2 { "Rigs" }
        (table("Rigs", &["Rig", "Busy", "Hosts down", "Spent today"], html! {
            @for rig in app.rigs.gauges() {
                tr {
                    td { (rig.rig) }
                    td { (busy(&rig.rig)) " of " (app.rigs.slots(&rig.rig)) }
                    td.bad[rig.hosts_down > 0] { (rig.hosts_down) }
                    td { @if rig.spent_today > 0.0 { (units::dollars(rig.spent_today)) } @else { "–" } }
                }
            }
        }))
        @if !finished.is_empty() { h2 { "Latest runs" } (list("Latest runs", &finished)) }
        h2 { "Repositories" }
        @if repos.is_empty() { p { "There is no repository that you may read. Private ones appear after you sign in." } }
        ul {
            @for place in repos.iter().map(|repo| RepoLinks::new(app, repo)) {
                li { a href=(place.page(Tab::Overview)) { (place.repo) } " · " a href=(place.page(Tab::Timeline)) { "timeline" } }
            }
        }
    };
    Ok(Page { live: true, ..Page::new("Queue", body) })
}

fn latest(app: &App, repos: &[Repo]) -> Result<Vec<Job>> {
    let mut finished = Vec::new();
    for repo in repos {
        finished.extend(app.store.jobs_in(Scope::Repo(repo.id), None, 2 * LATEST)?);
        finished.retain(|job| !job.state.is_open());
        finished.sort_by_key(|job| Reverse(job.id));
        finished.truncate(LATEST);
    }
    Ok(finished)
}
