//! A run's report and its distributions.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, html};

use super::chart::{flame, histogram, samples, shares};
use super::{document, markdown, name};
use crate::model::{Exploration, PROFILE_FILES, Row, RunFile, Series, Side, Verdict};
use crate::report::{self, units};

const REPORT_BYTES: usize = 2 << 20;
const CHARTS_IN_A_FILE: usize = 200;

/// One file that needs no job or server.
pub fn standalone(run: &RunFile) -> String {
    let title =
        format!("{}: {} against {}", name(&run.suite), run.head.sha.short(), run.base.sha.short());
    let rows = Vec::from_iter(notable_rows(run));
    let body = html! {
        header { span.brand { "benchbot" } }
        main #main {
            h1 { (title) }
            (summary(run, CHARTS_IN_A_FILE, html! { script { (PreEscaped(flame::SCRIPT)) } }))
            @if !rows.is_empty() { h2 #samples { "Samples" } }
            (samples(&rows, CHARTS_IN_A_FILE))
        }
    };
    document(&title, body)
}

/// The report, its flame graphs and an exploration's charts. The caller gives the flame graphs'
/// script: a file must hold it, while the server's policy runs only the scripts that it serves.
pub fn summary(run: &RunFile, max_charts: usize, flame_script: Markup) -> Markup {
    html! {
        (markdown::with_links_under(&report::markdown(run, REPORT_BYTES), run.source_url.as_deref()))
        @if run.profiles_with_calls().next().is_some() { (flame_graphs(run)) (flame_script) }
        @if let Some(exploration) = &run.exploration { (explanations(exploration, max_charts)) }
    }
}

pub fn samples(rows: &[&Row], max_charts: usize) -> Markup {
    html! {
        @for row in rows.iter().take(max_charts) { (distributions(row, ["base", "head"])) }
        @if rows.len() > max_charts { p.quiet { (rows.len() - max_charts) " more rows are not drawn." } }
    }
}

/// The downloads are in the page itself, so that they last as long as the run file.
fn flame_graphs(run: &RunFile) -> Markup {
    let files = Side::BOTH.map(|side| Some((side, BASE64_STANDARD.encode(run.speedscope(side)?))));
    html! {
        h2 #profiles { "Where the time went" }
        @for profile in run.profiles_with_calls() {
            h3 { code { (name(&profile.key.benchmark)) } " " (name(&profile.key.metric)) }
            (flame::draw(profile))
        }
        nav aria-label="Profiles" {
            @for (side, file) in files.into_iter().flatten() {
                a download=(PROFILE_FILES[side]) href={ "data:application/json;base64," (file) } { "The " (side) "'s profile, for speedscope" }
            }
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

/// The rows that have samples to draw, the most notable first.
pub fn notable_rows(run: &RunFile) -> impl Iterator<Item = &Row> {
    use Verdict::{Added, Changed, Failed, Improved, Inconclusive, Regressed, Removed, Unchanged};
    let order = [Regressed, Changed, Improved, Inconclusive, Failed, Added, Removed, Unchanged];
    let judged = order.into_iter().flat_map(|verdict| report::worst_first(run, verdict));
    // A figure that is not judged and was always zero, as I/O often is, has nothing to show.
    let moved =
        |row: &&Row| [&row.base, &row.head].into_iter().flatten().any(|side| side.max != 0.0);
    let unjudged = run.rows.iter().filter(|row| row.verdict.is_none()).filter(moved);
    judged.filter(|row| row.base.is_some() || row.head.is_some()).chain(unjudged)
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
