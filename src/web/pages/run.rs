//! A run's report and its distributions.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, html};

use super::address::Address;
use super::chart::{flame, histogram, samples, shares};
use super::markdown;
use super::page::{Page, name};
use super::search::{Fact, Search};
use crate::model::{Exploration, PROFILE_FILES, Row, RunFile, Series, Side, Verdict};
use crate::report;
use crate::report::units;

const REPORT_BYTES: usize = 2 << 20;
/// A page has a search for the other rows, and a file has room for more.
const CHARTS_ON_A_PAGE: usize = 24;
const CHARTS_IN_A_FILE: usize = 200;

/// One file that needs no job or server.
pub fn standalone(run: &RunFile) -> String {
    let title =
        format!("{}: {} against {}", name(&run.suite), run.head.sha.short(), run.base.sha.short());
    let has_flame_graph = run.profiles.iter().any(|profile| !profile.calls.is_empty());
    // Only a file may hold a script. The server's policy runs none but those that it serves.
    let body = html! {
        h1 { (title) }
        (result(run, None))
        @if has_flame_graph { script { (PreEscaped(flame::SCRIPT)) } }
    };
    Page::new(&title, body).standalone()
}

/// `address` is that of the page, and None in a file.
pub fn result(run: &RunFile, address: Option<&Address>) -> Markup {
    let search = Search::new(address.map_or("", |address| address.get("q")));
    let matches = |row: &&Row| search.finds(|| facts(row));
    let rows: Vec<&Row> = most_notable_first(run)
        .filter(|row| row.base.is_some() || row.head.is_some())
        .filter(matches)
        .collect();
    let most = address.map_or(CHARTS_IN_A_FILE, |_| CHARTS_ON_A_PAGE);
    html! {
        (markdown::with_links_under(&report::markdown(run, REPORT_BYTES), run.source_url.as_deref()))
        (flame_graphs(run, address.is_some()))
        @if let Some(exploration) = &run.exploration { (explanations(exploration, most)) }
        @if !rows.is_empty() || !search.is_empty() { h2 #samples { "Samples" } }
        @if let Some(address) = address.filter(|_| rows.len() > most || !search.is_empty()) {
            form.fields action="#samples" {
                (address.hidden(&["from", "to"]))
                label { "Rows to draw" input type="search" name="q" value=(address.get("q")); }
                button { "Search" }
            }
        }
        @if rows.is_empty() && !search.is_empty() { p { "No row matches." } }
        @for row in rows.iter().take(most) { (distributions(row, ["base", "head"])) }
        @if rows.len() > most { p.quiet { (rows.len() - most) " more rows are not drawn." } }
    }
}

/// What a row's heading shows.
fn facts(row: &Row) -> impl Iterator<Item = Fact<'_>> {
    let labels = [
        format!("({}) in {}", row.unit, row.key.group),
        row.change.map(units::change).unwrap_or_default(),
        row.verdict.map(report::word).unwrap_or_default().to_owned(),
    ];
    row.key.names().map(Fact::name).into_iter().chain(labels.map(Fact::label))
}

/// The downloads are in the page itself, so that they last as long as the run file.
fn flame_graphs(run: &RunFile, is_served: bool) -> Markup {
    let files = Side::BOTH.map(|side| Some((side, BASE64_STANDARD.encode(run.speedscope(side)?))));
    html! {
        @if files.iter().any(Option::is_some) {
            h2 #profiles { "Where the time went" }
            @for profile in run.profiles.iter().filter(|profile| !profile.calls.is_empty()) {
                h3 { code { (name(&profile.key.benchmark)) } " " (name(&profile.key.metric)) }
                (flame::draw(profile))
            }
            nav aria-label="Profiles" {
                @for (side, file) in files.into_iter().flatten() {
                    a download=(PROFILE_FILES[side]) href={ "data:application/json;base64," (file) } { "The " (side) "'s profile, for speedscope" }
                }
            }
            @if is_served { script src=(flame::SCRIPT_PATH) defer {} }
        }
    }
}

/// For each series of an exploration, which axes its variance comes from, and how it is spread.
fn explanations(exploration: &Exploration, most: usize) -> Markup {
    let parts = |series: &Series| -> Vec<(String, f64)> {
        let factors = exploration.factors.iter().filter(|factor| factor.key == series.key);
        let explained = factors.map(|factor| (name(&factor.axes.join(" with ")), factor.share));
        explained.chain([("unexplained".to_owned(), series.unexplained)]).collect()
    };
    html! {
        h2 { "What explains each metric" }
        @for series in exploration.series.iter().take(most) {
            @let values: Vec<f64> = series.values.iter().flatten().copied().collect();
            h3 { code { (name(&series.key.benchmark)) } " " (name(&series.key.metric)) }
            .pair {
                (shares::draw("Share of the variance", &parts(series)))
                (histogram::of_samples(&[("all", &values)], &series.unit))
            }
        }
    }
}

fn most_notable_first(run: &RunFile) -> impl Iterator<Item = &Row> {
    use Verdict::{Added, Changed, Failed, Improved, Inconclusive, Regressed, Removed, Unchanged};
    let order = [Regressed, Changed, Improved, Inconclusive, Failed, Added, Removed, Unchanged];
    let judged = order.into_iter().flat_map(|verdict| report::worst_first(run, verdict));
    // A figure that is not judged and was always zero, as I/O often is, has nothing to show.
    let moved =
        |row: &&Row| [&row.base, &row.head].into_iter().flatten().any(|side| side.max != 0.0);
    judged.chain(run.rows.iter().filter(|row| row.verdict.is_none()).filter(moved))
}

/// Both sides of a row, as histograms and in the order taken.
pub fn distributions(row: &Row, names: [&str; 2]) -> Markup {
    let sides = names.into_iter().zip([&row.base, &row.head]);
    let sets: Vec<(&str, &[f64])> =
        sides.filter_map(|(name, side)| Some((name, &side.as_ref()?.samples[..]))).collect();
    html! {
        h3 {
            code { (name(&row.key.benchmark)) } " " (name(&row.key.metric))
            @if !units::is_known(&row.unit) { " (" (name(&row.unit)) ")" }
            span.quiet {
                @if row.key.group != row.key.benchmark { " in " (name(&row.key.group)) }
                @if let Some(change) = row.change { " · " (units::change(change)) }
                @if let Some(verdict) = row.verdict { " " (report::word(verdict)) }
            }
        }
        .pair { (histogram::of_samples(&sets, &row.unit)) (samples::in_order(&sets, &row.unit)) }
    }
}
