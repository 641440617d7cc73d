//! Every point of a chart in words, commit by commit. The chart's script shows these one at a time.

use anyhow::Result;
use maud::{Markup, html};

use super::scene::{Entry, Scene};
use super::{Chosen, View, empty};
use crate::history::Point;
use crate::report::units;

use crate::report::html::chart;
use crate::web::pages::links::Tab;
use crate::web::pages::page::{Page, day, name};

pub const PAGE: usize = 200;

/// Of the chart as it is now, whatever is measured later.
pub fn address(scene: &Scene<'_>) -> String {
    let [from, until] = [0, scene.commits.len() - 1].map(|at| scene.commits[at].sha.as_str());
    let path = format!("{}/points", scene.view.address.path);
    scene.view.link_at(&path, &[("from", from), ("until", until), ("last", "")])
}

pub fn page(view: &View<'_>, scene: Option<&Scene<'_>>) -> Result<Page> {
    let Some(scene) = scene else { return Ok(empty(view.place)) };
    let here = view.address.moved(format!("{}/points", view.address.path));
    let count = scene.commits.len();
    let (shown, pages) = here.page("page", "points", count, PAGE);
    let body = html! {
        (view.place.heading(Tab::Timeline))
        h2 #points { "Points, newest first" }
        (view.address.notices()) (here.notices())
        p { a href=(view.link(&[])) { "Back to the chart" } }
        (pages)
        ol.cards { (commits(scene, count - shown.end..count - shown.start)?) }
        (pages)
    };
    Ok(Page::new(format!("Points of {}", view.place.repo), body))
}

/// An item for each of the chart's commits at `places`, newest first.
pub fn commits(scene: &Scene<'_>, places: std::ops::Range<usize>) -> Result<Markup> {
    let mut values = vec![Vec::new(); places.len()];
    for (index, chosen) in scene.view.chosen.iter().enumerate() {
        let (name, scale) = (scene.name(chosen), scene.scale(chosen).ok());
        for entry in scene.entries(chosen).filter(|entry| places.contains(&entry.place)) {
            let (run, address) = scene.view.place.run(chosen.timeline, entry.commit);
            values[entry.place - places.start].push(html! {
                li { (chart::swatch(index)) " " (name) ": " (value(scene, chosen, entry, scale)?) " " a.run href=(address) { (run) } }
            });
        }
    }
    let View { place, .. } = scene.view;
    Ok(html! {
        @for (at, values) in places.zip(values).rev() {
            @let commit = scene.commits[at];
            li data-commit=(commit.sha.short()) {
                h3 { @if commit.about.title.is_empty() { (commit.sha.short()) } @else { (name(&commit.about.title)) } }
                p.facts {
                    (day(commit.committed_at))
                    (place.commit(&commit.sha))
                    @if let Some(number) = commit.about.pull { (place.pull(number)) }
                    @for release in &scene.releases[at] { strong { (name(release)) } }
                    a href=(scene.view.link(&[("from", commit.sha.short()), ("last", "")])) { "Zoom from here" }
                    a href=(scene.view.link(&[("until", commit.sha.short()), ("last", "")])) { "Zoom up to here" }
                }
                ul.values { @for value in values { (value) } }
            }
        }
    })
}

fn value(
    scene: &Scene<'_>,
    chosen: &Chosen<'_>,
    entry: Entry<'_>,
    scale: Option<f64>,
) -> Result<Markup> {
    let Some((point, level)) = entry.point else {
        return Ok(html! { (scene.failure(chosen, entry.commit)?.unwrap_or("not measured")) "." });
    };
    let unit = name(chosen.series.unit_of(&point));
    let relative = scale.filter(|_| scene.is_relative && chosen.comparable(entry.point).is_some());
    Ok(html! {
        @if !chosen.is_raw { "level " }
        strong { (units::with_unit(level.value, &unit)) }
        @if let Some(scale) = relative { " (" (scene.value_label(level.value / scale)) ")" }
        span.quiet { ". Median " (units::exact(point.median, &unit)) (paired(point)) "." }
    })
}

fn paired(Point { change, margin, verdict, .. }: Point) -> String {
    let change = change.map(|change| format!("; paired run {}", units::change(change.into())));
    let margin = margin.map(|margin| format!(" ± {}", units::percent(f64::from(margin).exp_m1())));
    let verdict = verdict.map(|verdict| format!(", {verdict:?}").to_lowercase());
    [change, margin, verdict].into_iter().flatten().collect()
}
