//! All of a timeline's series, to search, sort and tick.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::{MAX_CHOSEN, View};
use crate::history::{Series, Timeline};
use crate::model::Better;
use crate::report::html::chart::samples::sparkline;
use crate::report::units;
use crate::web::pages::address::Options;
use crate::web::pages::links::timeline_name;
use crate::web::pages::page::{date, day, name, table};
use crate::web::pages::search::{Fact, Search};
use crate::web::pages::steps::{Step, larger_first, metric, row_name, steps_of};

pub const PAGE: usize = 100;

const SORT: Options = &[
    ("newest", "Newest regression"),
    ("largest", "Largest regression"),
    ("trend", "Worst trend"),
    ("name", "Name"),
];
const LIST: Options = &[("current", "Still measured"), ("gone", "Gone")];

/// The largest regression that still stands, or else the last step that moved the level.
fn headline<'a>(timeline: &'a Timeline, series: &'a Series) -> Option<Step<'a>> {
    let steps = || steps_of(timeline, series);
    let worst = steps().filter(Step::is_standing_regression).min_by(larger_first);
    worst.or_else(|| steps().filter(|step| step.found.standing.is_some()).last())
}

/// The level's change over its recent points.
fn trend(series: &Series) -> Option<f64> {
    let (first, last) = (series.recent.first()?, series.recent.last()?);
    Some(f64::from((last - first) / first.abs())).filter(|change| change.is_finite())
}

fn sorted<'a>(
    timeline: &'a Timeline,
    listed: impl Iterator<Item = &'a Series>,
    order: &str,
) -> Vec<&'a Series> {
    let rank = |series: &Series| {
        let standing = || steps_of(timeline, series).filter(Step::is_standing_regression);
        let step = match order {
            "newest" => standing().last().map(|step| (step.found.position.depth, step.weight())),
            "largest" => {
                standing().map(|step| (0, step.weight())).max_by(|a, b| a.1.total_cmp(&b.1))
            }
            "trend" => {
                trend(series).map(|by| (0, if series.better == Better::Lower { by } else { -by }))
            }
            _ => None,
        };
        step.unwrap_or((0, f64::MIN))
    };
    let mut ranked = Vec::from_iter(listed.map(|series| (rank(series), series)));
    ranked.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    ranked.into_iter().map(|(_, series)| series).collect()
}

/// The series to draw when none is asked for: the newest regression that stands, else a time that has moved.
pub fn most_notable<'a>(timeline: &'a Timeline, listed: &'a [Series]) -> Option<&'a Series> {
    sorted(timeline, listed.iter(), "newest").into_iter().min_by_key(|series| {
        match headline(timeline, series) {
            Some(step) if step.is_standing_regression() => None,
            step => Some((
                series.is_gone,
                Reverse(step.map(|latest| latest.found.position.depth)),
                series.key.metric != "time",
            )),
        }
    })
}

pub fn draw(view: &View<'_>) -> Markup {
    let View { address, timeline, ticked, .. } = *view;
    let wants_gone = address.choice("list", LIST) == "gone";
    let search = Search::new(address.get("q"));
    let found = view
        .listed
        .iter()
        .filter(|series| series.is_gone == wants_gone && search.finds(|| facts(timeline, series)));
    let found = sorted(timeline, found, address.choice("sort", SORT));
    // Ticked series keep their places in the count, or ticking one would make the next page skip one.
    let (shown, pages) = address.page_of_form("series", found.len(), PAGE);
    let is_unticked = |series: &&&Series| ticked.iter().all(|(_, other)| other.id != series.id);
    let rows = html! {
        @for (own, series) in ticked { (row(view, own, series, true)) }
        @for series in found[shown].iter().filter(is_unticked) { (row(view, timeline, series, false)) }
    };
    let gone = view.listed.iter().filter(|series| series.is_gone).count();
    html! {
        h2 #series { "Series" }
        form #ticks {
            input type="hidden" name="branch" value=(timeline.branch);
            input type="hidden" name="suite" value=(timeline.suite);
            (address.hidden(&["view", "to", "from", "until", "last"]))
            .fields {
                label { "Search" input type="search" name="q" value=(address.get("q")); }
                (address.select("Order", "sort", SORT))
                @if gone > 0 || wants_gone { (address.select(&format!("Benchmarks ({gone} gone)"), "list", LIST)) }
                button { "Draw" }
            }
            p.quiet { "Tick up to " (MAX_CHOSEN) " series to draw. They stay ticked on the next page, and when you go to another branch or suite." }
            (table("Series", &["Benchmark", "Step", "Level", "Recent trend", "Group"], rows))
            (pages)
        }
    }
}

/// What [`row`] shows.
fn facts<'a>(timeline: &Timeline, series: &'a Series) -> impl Iterator<Item = Fact<'a>> {
    let step = headline(timeline, series).map(|step| {
        format!("{} on {}, {}", step.size_text(), date(step.found.position.date), step.fate())
    });
    let labels = [step, level(series), trend(series).map(units::change)];
    let names = [
        Fact::name(&series.key.group),
        Fact::name(&series.key.benchmark),
        Fact::name(metric(series)),
    ];
    names.into_iter().chain(labels.into_iter().flatten().map(Fact::label))
}

fn level(series: &Series) -> Option<String> {
    Some(units::quantity(f64::from(*series.recent.last()?), &series.unit))
}

fn row(view: &View<'_>, timeline: &Timeline, series: &Series, is_ticked: bool) -> Markup {
    html! {
        tr {
            td.name { label { input type="checkbox" name="s" value=(series.id) checked[is_ticked]; " " (row_name(series)) } }
            td.wraps {
                @if let Some(step) = headline(timeline, series) {
                    span class=(step.class()) { (step.size_text()) }
                    " on " (day(step.found.position.date)) ", " (step.fate())
                }
            }
            td { (level(series).unwrap_or_default()) }
            td { (sparkline(&series.recent)) @if let Some(by) = trend(series).filter(|by| *by != 0.0) { " " (units::change(by)) } }
            td { (name(&series.key.group)) @if timeline != view.timeline { " " (timeline_name(timeline)) } }
        }
    }
}
