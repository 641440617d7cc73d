//! How a branch has moved: a chart of the chosen series, their steps, and all the timeline's series.

mod anchor;
mod image;
mod list;
mod points;
mod range;
mod route;
mod scene;

use anyhow::Result;
use maud::{Markup, html};

pub use self::route::{show, show_image, show_points};
use self::scene::Scene;
use super::address::{Address, Options};
use super::links::{RepoLinks, Tab, no_history, with_query};
use super::page::{Page, name};
use super::steps::{Step, by_commit, cards, steps_of};
use super::{links, steps};
use crate::history::{Evidence, MeasuredCommit, Point, Reading, Series, Timeline};
use crate::model::Sha;
use crate::report::html::chart;
use crate::server::App;

/// Shows the point under the pointer, zooms, and keeps ticks.
pub const SCRIPT: &str = include_str!("../timeline.js");
pub const SCRIPT_PATH: &str = "/timeline.js";

/// The most series on one chart.
const MAX_CHOSEN: usize = chart::STYLES;
const STEPS: usize = 5;
const LEADING_REGRESSIONS: usize = 3;
const VIEWS: Options = &[("level", "Paired level"), ("raw", "Raw medians")];

/// A series to draw, with its point at each of its timeline's commits.
pub struct Chosen<'a> {
    timeline: &'a Timeline,
    series: &'a Series,
    commits: &'a [MeasuredCommit],
    points: Vec<Option<(Point, Reading)>>,
    /// Whether its levels are the medians.
    is_raw: bool,
    /// Its value at the commit that the chart is relative to.
    reference: Option<f64>,
}

impl Chosen<'_> {
    /// Only what is in the newest point's unit can be drawn with it.
    fn comparable(&self, point: Option<(Point, Reading)>) -> Option<Reading> {
        point
            .filter(|(point, _)| self.series.unit_of(point) == self.series.unit)
            .map(|(_, reading)| reading)
    }
}

pub struct View<'a> {
    app: &'a App,
    place: RepoLinks<'a>,
    address: &'a Address,
    timelines: &'a [Timeline],
    /// The one whose series are listed.
    timeline: &'a Timeline,
    /// May be empty where no list is drawn.
    listed: &'a [Series],
    ticked: &'a [(Timeline, Series)],
    chosen: &'a [Chosen<'a>],
    /// The commits of the first chosen series' branch, each with its releases.
    releases: &'a [(Sha, Vec<String>)],
    /// Whether `to` names a commit.
    has_anchor: bool,
}

impl View<'_> {
    /// It names the series, so that a later regression does not change what a shared link draws.
    fn link(&self, changes: &[(&str, &str)]) -> String {
        self.link_at(&self.address.path, changes)
    }

    fn link_at(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let series = self.ticked.iter().map(|(_, series)| ("s", series.id.as_str()));
        self.address
            .moved(path.to_owned())
            .with(&Vec::from_iter(series.chain(changes.iter().copied())))
    }
}

fn empty(place: RepoLinks<'_>) -> Page {
    Page::new(
        format!("Timeline of {}", place.repo),
        html! { (place.heading(Tab::Timeline)) (no_history()) },
    )
}

fn page(view: &View<'_>, scene: Option<&Scene<'_>>) -> Result<Page> {
    let View { place, address, .. } = *view;
    let drawn = match scene {
        Some(scene) => html! { (figure(scene)?) (steps(scene)?) },
        None => {
            html! { @if view.listed.is_empty() { p { "No run on this branch has given a result yet." } } }
        }
    };
    let list = list::draw(view);
    let body = html! {
        (place.heading(Tab::Timeline))
        (links::timelines(place, address, view.timelines, view.timeline))
        (address.notices())
        (same_rows_here(view))
        (drawn)
        (list)
        script src=(SCRIPT_PATH) defer {}
    };
    Ok(Page { body, ..empty(place) })
}

/// Series stay ticked from one timeline to the next, which is not what everyone came for.
fn same_rows_here(View { address, timeline, listed, chosen, .. }: &View<'_>) -> Markup {
    let here =
        listed.iter().filter(|series| chosen.iter().any(|picked| picked.series.key == series.key));
    let here = Vec::from_iter(here.map(|series| ("s", series.id.as_str())).chain([("s", "")]));
    html! {
        @if !chosen.is_empty() && chosen.iter().all(|picked| picked.timeline != *timeline) {
            p.quiet {
                "The chart still shows the series that you ticked on another branch or suite. "
                a href=(address.with(&here)) { "Draw " (links::timeline_name(timeline)) " in their place" }
            }
        }
    }
}

fn figure(scene: &Scene<'_>) -> Result<Markup> {
    let (view, count, chart) = (scene.view, scene.commits.len(), scene.chart()?);
    let has_pairs = view.chosen.iter().any(|chosen| !chosen.timeline.is_inserted());
    let current = view.address.choice("view", VIEWS);
    let is_zoomed = ["from", "until", "last"].iter().any(|key| !view.address.get(key).is_empty());
    let legend = chart::legend(chart.traces.iter().map(|trace| trace.name.as_str()));
    let explanation = html! {
        @match (view.has_anchor, scene.is_relative) {
            (true, _) => { "Relative to " code { (name(view.address.get("to"))) } ". If that commit was not measured, a measured commit beside it is used. " }
            (false, true) => "The series differ in unit or are far apart, so each is drawn relative to its first point on this chart. ",
            (false, false) => {}
        }
        @if view.chosen.iter().all(|chosen| chosen.is_raw) {
            "The line shows each commit's median, and the band shows the middle half of its samples. Both also move when the machine's speed changes. "
        } @else {
            "Each commit was measured beside an earlier one, and the line moves only where those paired runs show a change. The band shows each run's margin of error. "
        }
        (chart.key())
    };
    Ok(html! {
        nav aria-label="Chart" {
            @for (value, title) in VIEWS.iter().filter(|_| has_pairs) {
                a href=(view.link(&[("view", value)])) aria-current=[(*value == current).then_some("true")] { (title) }
            }
            @if count > 100 { a href=(view.link(&[("last", "50")])) { "Last 50 commits" } }
            @if is_zoomed { a href=(view.link(&[("from", ""), ("until", ""), ("last", "")])) { "All commits" } }
            a href=(points::address(scene)) { "List the points" }
        }
        .timeline data-commits=(count) data-points=(points::address(scene)) data-page=(points::PAGE) data-zoom=(view.link(&[("last", "")])) {
            (chart::figure("Timeline", 260, chart.draw(), legend))
            .picker hidden {
                button type="button" aria-label="Earlier commit" { "◀" }
                input type="range" autocomplete="off" aria-label="Commit" min="0" max=(count - 1) value=(count - 1);
                button type="button" aria-label="Later commit" { "▶" }
            }
            ol.cards.readout aria-live="polite" { (points::commits(scene, count - 1..count)?) }
        }
        p.explanation { (explanation) }
        details open[is_zoomed || !view.address.get("to").is_empty()] {
            summary { "Choose a range, or a commit to compare with" }
            (range_form(view))
        }
        (image::snippets(view))
    })
}

fn range_form(View { address, ticked, .. }: &View<'_>) -> Markup {
    html! {
        form.fields {
            (address.hidden(&["branch", "suite", "view", "q", "sort", "list"]))
            @for (_, series) in *ticked { input type="hidden" name="s" value=(series.id); }
            @for (label, key) in [("From", "from"), ("Until", "until")] {
                label { (label) input name=(key) size="20" value=(address.get(key)) placeholder="date, commit or release"; }
            }
            label { "Last commits" input.short type="number" name="last" min="1" value=(address.get("last")) placeholder="all"; }
            label { "Relative to" input name="to" size="15" value=(address.get("to")) placeholder="commit or release"; }
            button { "Zoom" }
        }
    }
}

/// With no series asked for, the timeline's newest regressions. Otherwise the steps on the chart.
fn steps(scene: &Scene<'_>) -> Result<Markup> {
    let View { app, place, address, timeline, listed, .. } = *scene.view;
    let all = listed.iter().flat_map(|series| steps_of(timeline, series));
    let mut worse =
        by_commit(all.filter(Step::is_standing_regression).filter(|_| address.get("s").is_empty()));
    if !worse.is_empty() {
        worse.truncate(LEADING_REGRESSIONS);
        let own = [("branch", timeline.branch.as_str()), ("suite", &timeline.suite)];
        return Ok(html! {
            h2 { "Newest regressions that stand" }
            (cards(&app.store, place, &worse, steps::list::ROWS)?)
            a href=(with_query(&place.page(Tab::Overview), own)) { "All regressions" }
        });
    }
    let groups = by_commit(scene.steps().filter(|step| step.found.evidence != Evidence::Machine));
    let (shown, pages) = address.page("steps", "steps", groups.len(), STEPS);
    Ok(html! {
        @if !groups.is_empty() { h2 #steps { "Steps" } (cards(&app.store, place, &groups[shown], MAX_CHOSEN)?) (pages) }
    })
}
