//! Reading what the timeline page shows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;

use super::{Choice, Chosen, MAX_CHOSEN, View, empty, most_notable, page};
use crate::bot::ids::Repo;
use crate::git::Git;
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
        let anchor = depth_of(&visit.app.repos.git(repo.id), &choice.relative_to).await;
        visit.draw(move |app| draw(app, &repo, (&timelines, &timeline), &choice, anchor)).await
    };
    visit.answer(page.await)
}

/// Of a tag, a branch or a commit, which need not have been measured.
async fn depth_of(mirror: &Git, name: &str) -> Option<u64> {
    let name = Some(name).filter(|name| !name.is_empty())?;
    let commit = mirror.own_commit(name).await.ok()??;
    mirror.depth(&commit).await.ok()
}

fn draw(
    app: &App,
    repo: &Repo,
    (timelines, timeline): (&[Timeline], &Timeline),
    choice: &Choice,
    anchor: Option<u64>,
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
    let chosen = ticked.iter().map(|(timeline, series)| {
        let commits = &commits[&timeline.id()];
        Ok(Chosen {
            points: history::points(&app.store, timeline, series, commits)?,
            timeline,
            series,
            commits,
        })
    });
    let chosen: Vec<Chosen<'_>> = chosen.collect::<Result<_>>()?;
    // The mirror of a quiet repository may have been removed.
    let measured = || {
        let name = choice.relative_to.as_str();
        let is_named = |commit: &&history::MeasuredCommit| {
            commit.label.as_deref() == Some(name)
                || name.len() >= 7 && commit.sha.as_str().starts_with(name)
        };
        Some(commits.values().flatten().find(is_named)?.depth)
    };
    let (place, anchor) = (RepoLinks::new(app, repo), anchor.or_else(measured));
    Ok(page(&View { place, timelines, timeline, listed: &listed, chosen: &chosen, choice, anchor }))
}
