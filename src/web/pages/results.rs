//! Results that were measured elsewhere, each drawn as what it is.

use maud::{Markup, html};

use super::chart::histogram::{
    Bar, {self},
};
use super::chart::samples;
use super::links::{Place, Tab, with_query};
use super::{Page, name, when};
use crate::report::units::{
    quantity, {self},
};
use crate::store::results::{Inserted, Measurement, Value};

const MEASUREMENTS_PER_RUN: usize = 24;

pub struct View<'a> {
    pub place: Place<'a>,
    /// Newest first.
    pub runs: &'a [Inserted],
    /// Selects measurements.
    pub search: &'a str,
    /// Where the next page starts.
    pub older: Option<u64>,
}

pub fn page(view: &View<'_>) -> Page {
    let place = view.place;
    let body = html! {
        (place.heading(Tab::Results))
        @if view.runs.is_empty() {
            p { "No results have been inserted through the API." }
        } @else {
            p.quiet { "These were not measured by benchbot. They are unpaired, and have no verdicts." }
            form.fields role="search" {
                label { "Scenario or metric" input type="search" name="q" value=(view.search); }
                button { "Search" }
            }
        }
        @for run in view.runs { (one_run(view, run)) }
        @if let Some(older) = view.older.map(|id| id.to_string()) {
            p { a href=(with_query(&place.page(Tab::Results), [("q", view.search), ("before", &older)])) { "Older results" } }
        }
    };
    Page::new(format!("Results of {}", place.repo), body)
}

fn one_run(view: &View<'_>, run: &Inserted) -> Markup {
    let search = view.search.to_lowercase();
    let matches = |one: &&Measurement| {
        format!("{} {}", one.scenario, one.metric).to_lowercase().contains(&search)
    };
    let found: Vec<&Measurement> = run.measurements.iter().filter(matches).collect();
    html! {
        h2 { "Result " (run.id) ": " (view.place.commit(&run.commit)) @if let Some(branch) = &run.branch { " on " (name(branch)) } }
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
