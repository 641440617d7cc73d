//! Results that were measured elsewhere: a search of all of them, and each row across those found.

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;
use indexmap::IndexMap;
use maud::{Markup, html};

use super::address::{Address, Fields};
use super::links::{RepoLinks, Tab, timeline_name, with_query};
use super::page::{Page, minute, name, table, when};
use super::search::{Fact, Search};
use super::visit::Visit;
use crate::bot::ids::{Repo, RepoId};
use crate::history;
use crate::history::{ResultIndex, inserted};
use crate::model::RowKey;
use crate::report::html::chart::histogram::{Bar, Spread};
use crate::report::html::chart::{histogram, samples};
use crate::report::units;
use crate::server::App;
use crate::store::results::{Inserted, Measurement, Value};
use crate::store::tables::RESULT_INDEXES;

const RESULTS: usize = 10;
const ROWS: usize = 20;
/// A search reads this many numbers at most, and then offers older results.
const MAX_SEARCHED: usize = 10_000_000;

type Found<'a> = Vec<(&'a Inserted, &'a Measurement)>;

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    visit.repo_page(name, move |app, repo| draw(app, repo, fields)).await
}

fn draw(app: &App, repo: &Repo, fields: Fields) -> Result<Page> {
    let place = RepoLinks::new(app, repo);
    let address = Address::new(place.page(Tab::Results), fields);
    let (search, before) = (address.get("q"), address.number("before").map(|id| id as u64));
    let index = app.store.get(&RESULT_INDEXES, &repo.id.to_string())?.unwrap_or_default();
    let (results, older) = find(app.store.results(repo.id, before), &index, &Search::new(search))?;
    let mut rows = IndexMap::<(RowKey, &str), Found<'_>>::new();
    for result in &results {
        for one in &result.measurements {
            let key = (inserted::key_of(&index, result, one), one.unit.as_str());
            rows.entry(key).or_default().push((result, one));
        }
    }
    let (shown, pages) = address.page("page", "rows", rows.len(), ROWS);
    let timelines = history::timelines(&app.store, repo.id)?;
    let body = html! {
        (place.heading(Tab::Results))
        (address.notices())
        @if results.is_empty() && search.is_empty() && before.is_none() {
            p { "No results have been inserted through the API." }
        } @else {
            p.quiet { "These results were measured elsewhere and sent to the API. No base was measured beside them, so they are unpaired and have no verdicts." }
            nav aria-label="Timelines" {
                @for timeline in timelines.iter().filter(|timeline| timeline.is_inserted() && !inserted::is_side_branch(timeline, &repo.default_branch)) {
                    @let own = [("branch", timeline.branch.as_str()), ("suite", &timeline.suite)];
                    a href=(with_query(&place.page(Tab::Timeline), own)) { "Timeline of " (timeline_name(timeline)) }
                }
            }
            form.fields role="search" {
                label { "Scenario, metric, commit, branch or metadata" input type="search" name="q" value=(search); }
                button { "Search" }
            }
            @if results.is_empty() { p { @if older.is_some() { "None of the newer results match. Older ones may." } @else { "None found." } } } @else { (list(place, &results)) }
        }
        @if let Some(older) = older { p { a href=(address.with(&[("before", &older.to_string())])) { "Older results" } } }
        #rows { @for ((key, unit), found) in &rows[shown] { (row(place, repo.id, key, unit, found)) } }
        (pages)
    };
    Ok(Page::new(format!("Results of {}", place.repo), body))
}

/// A page of results, each with only its matching measurements, and where the next one starts.
fn find(
    newest: impl Iterator<Item = Result<Inserted>>,
    index: &ResultIndex,
    search: &Search,
) -> Result<(Vec<Inserted>, Option<u64>)> {
    let (mut found, mut read) = (Vec::new(), 0);
    for result in newest {
        let mut result = result?;
        if found.len() == RESULTS || read >= MAX_SEARCHED {
            return Ok((found, Some(result.id + 1)));
        }
        read += result.cost();
        let (rest, mut measurements) =
            (search.without(facts(&result)), std::mem::take(&mut result.measurements));
        measurements.retain(|one| {
            rest.finds(|| {
                let RowKey { benchmark, metric, .. } = inserted::key_of(index, &result, one);
                [Fact::name(benchmark), Fact::name(metric), Fact::label(format!("({})", one.unit))]
            })
        });
        result.measurements = measurements;
        found.extend(Some(result).filter(|result| !result.measurements.is_empty()));
    }
    Ok((found, None))
}

/// What [`list`] shows of a result.
fn facts(result: &Inserted) -> impl Iterator<Item = Fact<'_>> {
    let metadata = result.metadata.iter().map(|(key, value)| Fact::name(format!("{key}={value}")));
    metadata.chain([
        Fact::label(format!("Result {}", result.id)),
        Fact::Commit(&result.commit),
        Fact::name(result.branch.as_deref().unwrap_or_default()),
        Fact::label(minute(result.measured_at)),
        Fact::name(&result.inserted_by.login),
    ])
}

fn list(place: RepoLinks<'_>, results: &[Inserted]) -> Markup {
    let rows = html! {
        @for result in results {
            tr {
                td { "Result " (result.id) }
                td { (place.commit(&result.commit)) }
                td { (name(result.branch.as_deref().unwrap_or_default())) }
                td { (when(result.measured_at)) }
                td { (result.inserted_by.login) }
                td.wraps { @for (key, value) in &result.metadata { code { (name(key)) "=" (name(value)) } " " } }
            }
        }
    };
    table("Results", &["Result", "Commit", "Branch", "Measured (UTC)", "From", "Metadata"], rows)
}

/// `found` is newest first, and not empty.
fn row(place: RepoLinks<'_>, repo: RepoId, key: &RowKey, unit: &str, found: &Found<'_>) -> Markup {
    let (timeline, shown_unit) = (inserted::timeline_of(repo, found[0].0), name(unit));
    let found = &found[..found.len().min(2 * RESULTS)];
    let spreads = Vec::from_iter(found.iter().filter_map(|(result, one)| {
        let spread = match &one.value {
            Value::Number(_) => return None,
            Value::Samples(values) => Spread::Samples(values),
            Value::Histogram(buckets) => Spread::Bars(
                buckets
                    .iter()
                    .map(|bucket| Bar {
                        low: bucket.low,
                        high: bucket.high,
                        count: bucket.count as f64,
                    })
                    .collect(),
            ),
        };
        Some((result.commit.short(), spread))
    }));
    let values = html! {
        @for (result, one) in found {
            tr {
                td { (result.id) }
                td { code { (result.commit.short()) } }
                @if let Value::Number(number) = one.value {
                    td { (units::exact(number, &shown_unit)) } @if !spreads.is_empty() { td {} }
                } @else if let Some(summary) = one.value.summary() {
                    @for value in [summary.median, summary.p99] { td { (units::with_unit(value, &shown_unit)) } }
                }
            }
        }
    };
    let titles: &[&str] = if spreads.is_empty() {
        &["Result", "Commit", "Value"]
    } else {
        &["Result", "Commit", "Median", "p99"]
    };
    html! {
        h2 {
            a href=(place.series(&timeline, &timeline.series_id(key))) { code { (name(&key.benchmark)) } " " (name(&key.metric)) }
            @if !units::is_known(unit) { " (" (shown_unit) ")" }
        }
        .pair {
            (table(&name(&key.benchmark), titles, values))
            @if !spreads.is_empty() { (histogram::of(spreads, unit)) }
            @if let [(_, Measurement { value: Value::Samples(values), .. })] = found { (samples::in_order(&[("samples", values)], unit)) }
        }
    }
}
