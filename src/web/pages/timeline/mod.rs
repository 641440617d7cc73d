//! How a branch has moved: a chart of the chosen series, their steps, and all the timeline's series.

mod anchor;
mod route;
mod scene;

use maud::{Markup, html};

pub use self::route::show;
use self::scene::Scene;
use super::chart;
use super::chart::samples::sparkline;
use super::links::{RepoLinks, Tab, no_history, timeline_name};
use super::page::{Page, name, table};
use crate::history::{ChangePoint, Evidence, MeasuredCommit, Point, Series, Timeline};
use crate::report::units;

/// The most series on one chart.
pub const MAX_CHOSEN: usize = chart::STYLES;
const MAX_LISTED: usize = 300;
const MAX_STEPS: usize = 50;

/// A series to draw, with its point at each of its timeline's commits.
pub struct Chosen<'a> {
    pub timeline: &'a Timeline,
    pub series: &'a Series,
    pub commits: &'a [MeasuredCommit],
    pub points: Vec<Option<Point>>,
    /// Its value at the commit that the chart is relative to.
    pub reference: Option<f64>,
}

/// What the form asked for, as typed.
#[derive(Default)]
pub struct Choice {
    pub series: Vec<String>,
    pub search: String,
    /// A commit or a release.
    pub relative_to: String,
    pub last: Option<usize>,
}

pub struct View<'a> {
    pub place: RepoLinks<'a>,
    pub timelines: &'a [Timeline],
    pub timeline: &'a Timeline,
    pub listed: &'a [Series],
    pub chosen: &'a [Chosen<'a>],
    pub choice: &'a Choice,
    /// Whether `relative_to` names a commit.
    pub has_anchor: bool,
}

pub fn empty(place: RepoLinks<'_>) -> Page {
    Page::new(
        format!("Timeline of {}", place.repo),
        html! { (place.heading(Tab::Timeline)) (no_history()) },
    )
}

/// The series to show when none is asked for: one that has got worse, else a judged time.
pub fn most_notable(listed: &[Series]) -> Option<&Series> {
    let got_worse = |series: &Series| {
        series.steps.last().is_some_and(|step| step.is_worse && step.evidence != Evidence::Machine)
    };
    listed.iter().min_by_key(|series| (!got_worse(series), series.key.metric != "time"))
}

pub fn page(view: &View<'_>) -> Page {
    let View { place, timeline, choice, .. } = *view;
    let kept = choice.series.iter().map(|id| ("s", id.as_str()));
    let kept: Vec<_> = kept.chain([("to", choice.relative_to.as_str())]).collect();
    let scene = Scene::new(view);
    let body = html! {
        (place.heading(Tab::Timeline))
        (place.timelines(Tab::Timeline, view.timelines, timeline, &kept))
        @if !choice.relative_to.is_empty() && !view.has_anchor {
            p.notice { "There is no commit or release " code { (name(&choice.relative_to)) } "." }
        }
        @if let Some(scene) = &scene {
            (scene.chart())
            (steps(place, &scene.steps()))
        } @else {
            p { "No run on this branch has given a result yet." }
        }
        h2 { "Series" }
        form { (controls(view)) (list(view)) }
    };
    Page { body, ..empty(place) }
}

fn controls(View { timeline, choice, .. }: &View<'_>) -> Markup {
    html! {
        input type="hidden" name="branch" value=(timeline.branch);
        input type="hidden" name="suite" value=(timeline.suite);
        .fields {
            label { "Search" input type="search" name="q" value=(choice.search); }
            label { "Relative to" input name="to" value=(choice.relative_to) placeholder="commit or release"; }
            label { "Last commits" input type="number" name="last" min="2" value=[choice.last] placeholder="all"; }
            button { "Draw" }
        }
        p.quiet { "Tick up to " (MAX_CHOSEN) ". They stay ticked when you go to another branch or suite." }
    }
}

fn list(view: &View<'_>) -> Markup {
    let search = view.choice.search.to_lowercase();
    let is_chosen =
        |series: &Series| view.chosen.iter().any(|chosen| chosen.series.id == series.id);
    let matches = |series: &Series| {
        format!("{} {} {}", series.key.group, series.key.benchmark, series.key.metric)
            .to_lowercase()
            .contains(&search)
    };
    let others: Vec<&Series> =
        view.listed.iter().filter(|series| !is_chosen(series) && matches(series)).collect();
    let rows = html! {
        @for chosen in view.chosen { (list_row(chosen.series, true, Some(chosen.timeline).filter(|timeline| *timeline != view.timeline))) }
        @for series in others.iter().take(MAX_LISTED) { (list_row(series, false, None)) }
    };
    html! {
        (table("Series", &["Benchmark", "Metric", "Group", "Latest", "Lately", "Last step"], rows))
        @if others.len() > MAX_LISTED { p.quiet { "Search to see the other " (others.len() - MAX_LISTED) "." } }
    }
}

fn list_row(series: &Series, ticked: bool, other: Option<&Timeline>) -> Markup {
    html! {
        tr {
            td {
                label {
                    input type="checkbox" name="s" value=(series.id) checked[ticked];
                    " " code { (name(&series.key.benchmark)) }
                }
            }
            td { (metric(series)) }
            td { (name(&series.key.group)) @if let Some(timeline) = other { ", " (timeline_name(timeline)) } }
            td { @if let Some(latest) = series.recent.last() { (units::quantity(f64::from(*latest), &series.unit)) } }
            td { (sparkline(&series.recent)) }
            td { @if let Some(step) = series.steps.last() { span class=(step_class(step)) { (step_words(step)) } } }
        }
    }
}

fn steps(place: RepoLinks<'_>, steps: &[(&Series, &ChangePoint)]) -> Markup {
    let rows = html! {
        @for (series, step) in steps.iter().rev().take(MAX_STEPS) {
            tr {
                td { (place.commit(&step.at)) }
                td { code { (name(&series.key.benchmark)) } " " (metric(series)) }
                td class=(step_class(step)) { (step_words(step)) }
                td {
                    (match step.evidence {
                        Evidence::Paired => "its paired run",
                        Evidence::Level => "the level moved; the paired runs were unclear",
                        Evidence::Machine => "the level moved; the paired runs saw no change",
                    })
                }
                td { a href=(place.on_github(&format!("compare/{}...{}", step.good, step.bad))) { "since " code { (step.good.short()) } } }
            }
        }
    };
    html! { @if !steps.is_empty() { h2 { "Steps" } (table("Steps", &["Commit", "Row", "Step", "Known by", "Changes"], rows)) } }
}

fn metric(series: &Series) -> String {
    match units::is_known(&series.unit) {
        true => name(&series.key.metric),
        false => format!("{} ({})", name(&series.key.metric), name(&series.unit)),
    }
}

fn step_class(step: &ChangePoint) -> &'static str {
    match (step.evidence, step.is_worse) {
        (Evidence::Machine, _) => "quiet",
        (_, true) => "bad",
        (_, false) => "good",
    }
}

fn step_words(step: &ChangePoint) -> String {
    let size = step.change.map_or("from zero".to_owned(), units::change);
    match (step.evidence, step.is_worse) {
        (Evidence::Machine, _) => format!("{size}, the machine"),
        (_, true) => format!("{size}, worse"),
        (_, false) => format!("{size}, better"),
    }
}
