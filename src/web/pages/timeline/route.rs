//! Reading what the timeline page shows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;

use super::anchor::Anchor;
use super::{Choice, Chosen, MAX_CHOSEN, View, empty, most_notable, page};
use crate::bot::ids::Repo;
use crate::history;
use crate::history::Timeline;
use crate::server::App;
use crate::web::pages::links::RepoLinks;
use crate::web::pages::page::Page;
use crate::web::pages::timeline_choice::{Fields, field, pick_timeline};
use crate::web::pages::visit::Visit;

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let repo = visit.repo(name).await?;
        let Some((timelines, timeline)) = pick_timeline(&visit.app, &repo, &fields)? else {
            return Ok(empty(RepoLinks::new(&visit.app, &repo)));
        };
        let ticked = fields.iter().filter(|(key, _)| key == "s").map(|(_, id)| id.clone());
        let choice = Choice {
            series: ticked.take(MAX_CHOSEN).collect(),
            search: field(&fields, "q").to_owned(),
            relative_to: field(&fields, "to").to_owned(),
            last: field(&fields, "last").parse().ok(),
        };
        let anchor = Anchor::find(&visit.app.repos.git(repo.id), &choice.relative_to).await?;
        visit.draw(move |app| draw(app, &repo, (&timelines, &timeline), &choice, anchor)).await
    };
    visit.answer(page.await)
}

fn draw(
    app: &App,
    repo: &Repo,
    (timelines, timeline): (&[Timeline], &Timeline),
    choice: &Choice,
    anchor: Option<Anchor>,
) -> Result<Page> {
    let listed = history::series(&app.store, timeline)?;
    let ticked = choice.series.iter().map(|id| history::series_by_id(&app.store, repo.id, id));
    let mut ticked: Vec<_> = ticked.filter_map(Result::transpose).collect::<Result<_>>()?;
    if ticked.is_empty() {
        ticked.extend(most_notable(&listed).map(|series| (timeline.clone(), series.clone())));
    }
    let mut commits = HashMap::new();
    for (timeline, _) in &ticked {
        if let Entry::Vacant(vacant) = commits.entry(timeline.id()) {
            vacant.insert(history::commits(&app.store, timeline)?);
        }
    }
    let anchor = anchor
        .map_or_else(|| Anchor::measured(app, timelines, &choice.relative_to), |it| Ok(Some(it)))?;
    let chosen = ticked.iter().map(|(timeline, series)| {
        let commits = &commits[&timeline.id()];
        let points = history::points(&app.store, timeline, series, commits)?;
        let chosen = Chosen { points, timeline, series, commits, reference: None };
        let reference = anchor.as_ref().map(|it| it.value(app, timelines, &chosen)).transpose()?;
        Ok(Chosen { reference: reference.flatten(), ..chosen })
    });
    let chosen: Vec<Chosen<'_>> = chosen.collect::<Result<_>>()?;
    let (place, has_anchor) = (RepoLinks::new(app, repo), anchor.is_some());
    Ok(page(&View {
        place,
        timelines,
        timeline,
        listed: &listed,
        chosen: &chosen,
        choice,
        has_anchor,
    }))
}
