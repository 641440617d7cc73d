//! Results that were measured elsewhere, each drawn as what it is.

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};

use super::chart::histogram::Bar;
use super::chart::{histogram, samples};
use super::links::{RepoLinks, Tab, with_query};
use super::page::{Page, name, when};
use super::timeline_choice::{Fields, field};
use super::visit::Visit;
use crate::bot::ids::Repo;
use crate::report::units;
use crate::report::units::quantity;
use crate::server::App;
use crate::store::results::{Inserted, Measurement, Value};

const RUNS: usize = 3;
const MEASUREMENTS_PER_RUN: usize = 24;

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    visit.repo_page(name, move |app, repo| draw(app, repo, &fields)).await
}

fn draw(app: &App, repo: &Repo, fields: &Fields) -> Result<Page> {
    let (place, search) = (RepoLinks::new(app, repo), field(fields, "q"));
    let newest = app.store.results(repo.id, field(fields, "before").parse().ok());
    let runs: Vec<_> = newest.take(RUNS).collect::<Result<_>>()?;
    let older = runs.last().map(|run| run.id).filter(|id| *id > 1);
    let body = html! {
        (place.heading(Tab::Results))
        @if runs.is_empty() {
            p { "No results have been inserted through the API." }
        } @else {
            p.quiet { "These were not measured by benchbot. They are unpaired, and have no verdicts." }
            form.fields role="search" {
                label { "Scenario or metric" input type="search" name="q" value=(search); }
                button { "Search" }
            }
        }
        @for run in &runs { (one_run(place, run, search)) }
        @if let Some(older) = older.map(|id| id.to_string()) {
            p { a href=(with_query(&place.page(Tab::Results), [("q", search), ("before", &older)])) { "Older results" } }
        }
    };
    Ok(Page::new(format!("Results of {}", place.repo), body))
}

fn one_run(place: RepoLinks<'_>, run: &Inserted, search: &str) -> Markup {
    let search = search.to_lowercase();
    let matches = |one: &&Measurement| {
        format!("{} {}", one.scenario, one.metric).to_lowercase().contains(&search)
    };
    let found: Vec<&Measurement> = run.measurements.iter().filter(matches).collect();
    html! {
        h2 { "Result " (run.id) ": " (place.commit(&run.commit)) @if let Some(branch) = &run.branch { " on " (name(branch)) } }
        p.quiet {
            (when(run.measured_at)) ", from " (run.inserted_by.login)
            @for (key, value) in &run.metadata { " · " (name(key)) ": " (name(value)) }
        }
        @for one in found.iter().take(MEASUREMENTS_PER_RUN) { (measurement(one)) }
        @if found.len() > MEASUREMENTS_PER_RUN { p.quiet { "Search to see the other " (found.len() - MEASUREMENTS_PER_RUN) "." } }
    }
}

fn measurement(Measurement { scenario, metric, unit, value, .. }: &Measurement) -> Markup {
    html! {
        h3 { code { (name(scenario)) } " " (name(metric)) @if !units::is_known(unit) { " (" (name(unit)) ")" } }
        @match value {
            Value::Number(number) => p { (quantity(*number, unit)) },
            Value::Samples(values) => {
                @let sets = [("samples", &values[..])];
                .pair { (histogram::of_samples(&sets, unit)) (samples::in_order(&sets, unit)) }
            }
            Value::Histogram(buckets) => {
                @let bars = buckets.iter().map(|bucket| Bar { low: bucket.low, high: bucket.high, count: bucket.count as f64 });
                (histogram::of_bars("density", bars.collect(), unit))
            }
        }
    }
}
