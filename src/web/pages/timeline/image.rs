//! A timeline's chart as an image, and the lines that put it and a badge in a README.

use anyhow::Result;
use maud::{Markup, html};

use super::View;
use super::scene::Scene;
use crate::report::html::chart;
use crate::web::pages::links::{Tab, with_query};

pub fn draw(view: &View<'_>, scene: Option<&Scene<'_>>) -> Result<Markup> {
    let notes = view.address.notice_texts();
    let Some(scene) = scene else {
        return Ok(if notes.is_empty() { empty() } else { chart::image(html! {}, [], &notes) });
    };
    let chart = scene.chart()?;
    let names = chart.traces.iter().map(|trace| trace.name.as_str());
    Ok(chart::image(chart.draw(), names, &notes))
}

pub fn empty() -> Markup {
    chart::image(html! {}, [], &["Nothing has been measured yet.".to_owned()])
}

pub fn snippets(view: &View<'_>) -> Markup {
    let site = view.app.config.public_url.as_deref().unwrap_or_default().trim_end_matches('/');
    let home = view.place.page(Tab::Overview);
    let own = [("branch", view.timeline.branch.as_str()), ("suite", &view.timeline.suite)];
    let badge = with_query(&format!("{home}/badge.svg"), own);
    let unlisted = ["q", "sort", "list", "steps"].map(|key| (key, ""));
    let (chart, page) =
        (view.link_at(&format!("{home}/chart.svg"), &unlisted), view.link(&unlisted));
    html! {
        details {
            summary { "Put this in a README" }
            pre.log {
                "[![benchmarks](" (site) (badge) ")](" (site) (home) ")\n\n"
                "[![timeline](" (site) (chart) ")](" (site) (page) ")"
            }
            p.quiet { "GitHub fetches images without signing in, so they show only for a public repository." }
        }
    }
}
