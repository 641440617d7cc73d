//! A badge for a README: the regressions that stand, or one series' level.

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::address::{Address, Fields};
use super::page::short_name;
use super::steps::size_text;
use super::timeline_choice::fits;
use super::visit::Visit;
use crate::bot::ids::Repo;
use crate::history;
use crate::history::{ChangePoint, Tally};
use crate::report::units;
use crate::store::Store;
use crate::text::{plain, shorten};

/// An older regression has been accepted, in effect.
const RECENT: SignedDuration = SignedDuration::from_hours(30 * 24);
const RED: &str = "#b8232c";
const AMBER: &str = "#9a6700";
const GREEN: &str = "#17713a";
const GREY: &str = "#6b7682";

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(mut fields): Query<Fields>,
) -> Response {
    let image = async {
        let repo = visit.repo(name).await?;
        fields.push(("branch".to_owned(), repo.default_branch.clone()));
        visit.draw(move |app| draw(&app.store, &repo, &Address::new(String::new(), fields))).await
    };
    visit.answer_image(image.await)
}

fn draw(store: &Store, repo: &Repo, address: &Address) -> Result<Markup> {
    if !address.get("s").is_empty() {
        let Some((_, series)) = history::series_by_id(store, repo.id, address.get("s"))? else {
            return Ok(badge("benchmarks", "no such series", GREY));
        };
        let label = format!("{} {}", short_name(&series.key.benchmark), series.key.metric);
        let level =
            series.recent.last().map(|level| units::with_unit(f64::from(*level), &series.unit));
        let mut tally = Tally::default();
        tally.add(series.steps.iter().filter(|step| is_recent(step, series.newest.date)));
        return Ok(match level.filter(|_| !series.is_gone) {
            Some(level) => badge(&label, &level, colour(tally)),
            None => badge(&label, "gone", GREY),
        });
    }
    let mut timelines = history::timelines(store, repo.id)?;
    timelines.retain(|timeline| fits(address, timeline));
    let mut newest = None;
    for timeline in &timelines {
        if history::failing(store, timeline)?.is_some() {
            return Ok(badge("benchmarks", "failing", RED));
        }
        newest = newest.max(history::newest(store, timeline)?.map(|commit| commit.committed_at));
    }
    let Some(newest) = newest else {
        return Ok(badge("benchmarks", "no history", GREY));
    };
    let read = history::newest_stepped(store, &timelines, |_, _, step| is_recent(step, newest))?;
    let mut tally = Tally::default();
    for series in read.iter().flat_map(|(_, all)| all).filter(|series| !series.is_gone) {
        tally.add(series.steps.iter().filter(|step| is_recent(step, newest)));
    }
    let size = size_text(tally.change);
    let kind = if tally.is_clear { "regression" } else { "possible regression" };
    let message = match tally.count {
        0 => "no regressions".to_owned(),
        1 => format!("1 {kind}, {size}"),
        count if tally.change.is_none() => format!("{count} {kind}s, {size}"),
        count => format!("{count} {kind}s, up to {size}"),
    };
    Ok(badge("benchmarks", &message, colour(tally)))
}

fn colour(tally: Tally) -> &'static str {
    match tally {
        Tally { count: 0, .. } => GREEN,
        Tally { is_clear: false, .. } => AMBER,
        _ => RED,
    }
}

fn is_recent(step: &ChangePoint, newest: Timestamp) -> bool {
    newest.duration_since(step.position.date) <= RECENT
}

fn badge(label: &str, message: &str, colour: &str) -> Markup {
    let [label, message] = [label, message].map(|text| plain(&shorten(text, 60)));
    // The reader's font is unknown, so each text is fitted to its width.
    let [left, right] = [&label, &message].map(|text| 13 * text.chars().count() / 2 + 12);
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(left + right) height="20" role="img" aria-label={ (label) ": " (message) } {
            rect width=(left + right) height="20" rx="3" fill=(colour) {}
            path d={ "M" (left) " 0H3Q0 0 0 3V17Q0 20 3 20H" (left) "Z" } fill="#4c5866" {}
            g fill="#fff" font-family="Verdana, DejaVu Sans, sans-serif" font-size="11" {
                text x="6" y="14" textLength=(left - 12) { (label) }
                text x=(left + 6) y="14" textLength=(right - 12) { (message) }
            }
        }
    }
}
