//! Lists of jobs: the front page with its queue and rigs, and a repository's runs.

use maud::{Markup, html};

use super::links::{Place, Tab, with_query};
use super::{Page, name, table, when};
use crate::bot::ids::JobId;
use crate::bot::job::{Job, Outcome, Phase, State};
use crate::report::units;

pub struct Rig {
    pub name: String,
    pub slots: usize,
    pub jobs: usize,
    pub hosts_down: usize,
    pub spent_today: f64,
}

/// Only what the viewer may read.
pub struct Front<'a> {
    pub repos: Vec<Place<'a>>,
    pub open: Vec<(Place<'a>, Job)>,
    pub finished: Vec<(Place<'a>, Job)>,
    pub rigs: Vec<Rig>,
}

pub fn front(view: &Front<'_>) -> Page {
    let list = |label, jobs: &[(Place<'_>, Job)]| {
        let rows = html! {
            @for (place, job) in jobs {
                tr { (cells(*place, job)) td { a href=(place.page(Tab::Runs)) { (place.repo) } } }
            }
        };
        table(label, &[&TITLES[..], &["Repository"]].concat(), rows)
    };
    let body = html! {
        h1 { "Queue" }
        @if view.open.is_empty() { p { "Nothing is waiting or running." } } @else { (list("Queue", &view.open)) }
        h2 { "Rigs" }
        (table("Rigs", &["Rig", "Busy", "Hosts down", "Spent today"], html! {
            @for rig in &view.rigs {
                tr {
                    td { (rig.name) }
                    td { (rig.jobs) " of " (rig.slots) }
                    td.bad[rig.hosts_down > 0] { (rig.hosts_down) }
                    td { @if rig.spent_today > 0.0 { (units::dollars(rig.spent_today)) } @else { "–" } }
                }
            }
        }))
        @if !view.finished.is_empty() { h2 { "Latest runs" } (list("Latest runs", &view.finished)) }
        h2 { "Repositories" }
        @if view.repos.is_empty() { p { "There are none that you may read." } }
        ul {
            @for place in &view.repos {
                li { a href=(place.page(Tab::Runs)) { (place.repo) } " · " a href=(place.page(Tab::Timeline)) { "timeline" } }
            }
        }
    };
    Page { live: true, ..Page::new("Queue", body) }
}

pub struct Runs<'a> {
    pub place: Place<'a>,
    pub jobs: &'a [Job],
    pub search: &'a str,
    /// Where the next page starts.
    pub older: Option<JobId>,
    pub signed_in: bool,
}

pub fn runs(view: &Runs<'_>) -> Page {
    let (place, here) = (view.place, view.place.page(Tab::Runs));
    let rows = html! { @for job in view.jobs { tr { (cells(place, job)) } } };
    let mut measured =
        view.jobs.iter().filter(|job| job.state.name() == "succeeded").map(|job| job.id);
    let (second, first) = (measured.next(), measured.next());
    let body = html! {
        (place.heading(Tab::Runs))
        form.fields role="search" {
            label { "Suite, commit, #PR, branch, person or state" input type="search" name="q" value=(view.search); }
            button { "Search" }
        }
        @if view.jobs.is_empty() { p { "No runs found." } } @else { (table("Runs", &TITLES, rows)) }
        @if let Some(older) = view.older {
            p { a href=(with_query(&here, [("q", view.search), ("before", &older.to_string())])) { "Older runs" } }
        }
        h2 { "Compare two runs" }
        form.fields action="/compare" {
            label { "From job" input type="number" name="from" min="1" value=[first] required; }
            label { "To job" input type="number" name="to" min="1" value=[second] required; }
            button { "Compare" }
        }
        @if view.signed_in {
            h2 { "Start a run" }
            form.fields method="post" action=(here) {
                label { "Head" input name="head" placeholder="branch, tag or commit" required; }
                label { "Base" input name="base" placeholder="optional"; }
                label { "Suite" input name="suite" placeholder="optional"; }
                button { "Run" }
            }
        }
    };
    Page::new(place.repo, body)
}

/// Whether every word of `search` starts one of the things that the list shows of the job.
pub fn matches(job: &Job, search: &str) -> bool {
    let pull = job.home.pull.map(|number| format!("#{number}")).unwrap_or_default();
    let (suite, branch) = (&job.ask.request.suite, job.branch.as_deref().unwrap_or_default());
    let facts = [
        suite,
        branch,
        job.head.as_str(),
        job.base.as_str(),
        &job.ask.by.login,
        job.state.name(),
        summary(job).1,
    ];
    let facts = facts.map(str::to_lowercase);
    search.to_lowercase().split_whitespace().all(|word| {
        word == pull
            || facts
                .iter()
                .any(|fact| fact.starts_with(word) || fact.split(' ').any(|part| part == word))
    })
}

const TITLES: [&str; 7] = ["Job", "State", "Suite", "For", "Head", "Asked by", "Made (UTC)"];

fn cells(place: Place<'_>, job: &Job) -> Markup {
    html! {
        td { a href={ "/jobs/" (job.id) } { "Job " (job.id) } }
        td { (state(job)) }
        td { (name(&job.ask.request.suite)) }
        td { (origin(place, job)) }
        td { (place.commit(&job.head)) }
        td { (job.ask.by.login) }
        td { (when(job.made)) }
    }
}

pub(super) fn origin(place: Place<'_>, job: &Job) -> Markup {
    html! {
        @match (job.home.pull, &job.branch) {
            (Some(number), _) => a href=(place.on_github(&format!("pull/{number}"))) { "#" (number) },
            (None, Some(branch)) => (name(branch)),
            (None, None) => "ad hoc",
        }
    }
}

pub(super) fn state(job: &Job) -> Markup {
    let (class, words) = summary(job);
    html! {
        span class=(class) { (words.replace('_', " ")) }
        @match &job.state {
            State::Queued { place: Some(place), .. } => { ", number " (place.position) }
            State::OnRig { phase: Phase::Building(side), .. } => { " " (side) " on " (job.suite.rig) }
            State::OnRig { phase: Phase::Measuring { round }, .. } => { " round " (round) " on " (job.suite.rig) }
            _ => {}
        }
    }
}

/// A style, and the state or the outcome in a word or two.
fn summary(job: &Job) -> (&'static str, &'static str) {
    match job.state {
        State::Measured { outcome: Outcome::Regressed, .. } => ("bad", "regressed"),
        State::Measured { outcome: Outcome::Improved, .. } => ("good", "improved"),
        State::Measured { outcome: Outcome::NothingCalled, .. } => ("", "nothing called"),
        _ if job.state.name() == "failed" => ("bad", "failed"),
        _ => ("", job.state.name()),
    }
}
