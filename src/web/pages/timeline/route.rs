//! Reading what a timeline's page, its points and its image show.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;
use indexmap::IndexSet;

use super::anchor::Anchor;
use super::scene::Scene;
use super::{Chosen, MAX_CHOSEN, VIEWS, View, empty, image, list, page, points};
use crate::bot::ids::Repo;
use crate::history;
use crate::history::{MeasuredCommit, Point, Reading, Series, Timeline};
use crate::model::Sha;
use crate::server::App;
use crate::web::error::HttpError;
use crate::web::pages::address::{Address, Fields};
use crate::web::pages::links::{RepoLinks, Tab};
use crate::web::pages::page::name;
use crate::web::pages::timeline_choice::pick_timeline;
use crate::web::pages::visit::Visit;

type Name = Path<(String, String)>;

/// Only the list needs all of the timeline's series.
#[derive(PartialEq)]
enum Shows {
    Chart,
    ChartAndList,
}

pub async fn show(visit: Visit, name: Name, fields: Query<Fields>) -> Response {
    visit.answer(read(&visit, name, fields, Shows::ChartAndList, page, empty).await)
}

pub async fn show_points(visit: Visit, name: Name, fields: Query<Fields>) -> Response {
    visit.answer(read(&visit, name, fields, Shows::Chart, points::page, empty).await)
}

pub async fn show_image(visit: Visit, name: Name, fields: Query<Fields>) -> Response {
    visit.answer_image(
        read(&visit, name, fields, Shows::Chart, image::draw, |_| image::empty()).await,
    )
}

/// What comes from the address and from Git.
struct Asked {
    address: Address,
    timelines: Vec<Timeline>,
    timeline: Timeline,
    ticked: Vec<(Timeline, Series)>,
    anchor: Option<Anchor>,
    releases: Vec<(Sha, Vec<String>)>,
}

async fn read<T: Send + 'static>(
    visit: &Visit,
    Path(name): Name,
    Query(fields): Query<Fields>,
    shows: Shows,
    draw: fn(&View<'_>, Option<&Scene<'_>>) -> Result<T>,
    empty: fn(RepoLinks<'_>) -> T,
) -> Result<T, HttpError> {
    let (repo, app) = (visit.repo(name).await?, &visit.app);
    let address = Address::new(RepoLinks::new(app, &repo).page(Tab::Timeline), fields);
    let timelines = history::timelines(&app.store, repo.id)?;
    let Some(timeline) = pick_timeline(&repo, &timelines, &address)? else {
        return Ok(empty(RepoLinks::new(app, &repo)));
    };
    let (ticked, mirror) = (ticked(app, &repo, &address)?, app.repos.git(repo.id));
    // Git may walk a long history.
    let turn = visit.turn().await;
    let charted = ticked.first().map_or(&timeline, |(timeline, _)| timeline);
    let releases = match history::oldest(&app.store, charted)? {
        // The mirror of a quiet repository is removed.
        Some(oldest) => mirror.releases(&charted.branch, &oldest.sha).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let anchor = Anchor::find(&mirror, address.get("to")).await?;
    drop(turn);
    let asked = Asked { address, timelines, timeline, ticked, anchor, releases };
    visit.draw(move |app| with_view(app, &repo, asked, shows, draw)).await
}

/// Also those that are too many to draw, so that they stay ticked.
fn ticked(app: &App, repo: &Repo, address: &Address) -> Result<Vec<(Timeline, Series)>> {
    let ids = IndexSet::<&str>::from_iter(address.all("s").filter(|id| !id.is_empty()));
    let mut found = Vec::new();
    for id in ids.iter().take(list::PAGE) {
        match history::series_by_id(&app.store, repo.id, id)? {
            Some(series) => found.push(series),
            None => address.notice(format!("There is no series {}, so it is not drawn.", name(id))),
        }
    }
    if let Some((_, first)) = found.get(MAX_CHOSEN) {
        let (first, more) = (
            name(&first.key.benchmark),
            found.len() + ids.len().saturating_sub(list::PAGE) - MAX_CHOSEN - 1,
        );
        let more = if more > 0 { format!(" and {more} more are") } else { " is".to_owned() };
        address.notice(format!(
            "A chart has room for {MAX_CHOSEN} series, so {first}{more} not drawn."
        ));
    }
    Ok(found)
}

fn with_view<T>(
    app: &App,
    repo: &Repo,
    Asked { address, timelines, timeline, mut ticked, anchor, releases }: Asked,
    shows: Shows,
    draw: fn(&View<'_>, Option<&Scene<'_>>) -> Result<T>,
) -> Result<T> {
    let (store, names_none) = (&app.store, address.all("s").all(str::is_empty));
    let needs_all = names_none || shows == Shows::ChartAndList;
    let listed = if needs_all { history::series(store, &timeline)? } else { Vec::new() };
    if names_none && let Some(series) = list::most_notable(&timeline, &listed) {
        ticked.push((timeline.clone(), series.clone()));
    }
    let mut commits = HashMap::new();
    for (timeline, _) in ticked.iter().take(MAX_CHOSEN) {
        if let Entry::Vacant(vacant) = commits.entry(timeline.id()) {
            vacant.insert(history::commits(store, timeline)?);
        }
    }
    let (to, is_raw) = (address.get("to"), address.choice("view", VIEWS) == "raw");
    let anchor =
        anchor.map_or_else(|| Anchor::measured(app, &timelines, to), |found| Ok(Some(found)))?;
    if anchor.is_none() && !to.is_empty() {
        address.notice(format!("There is no commit or release {}.", name(to)));
    }
    let chosen = ticked.iter().take(MAX_CHOSEN).map(|(timeline, series)| {
        let chosen = Chosen::read(app, timeline, series, &commits[&timeline.id()], is_raw)?;
        let reference =
            anchor.as_ref().map(|anchor| anchor.value(app, &timelines, &chosen)).transpose()?;
        Ok(Chosen { reference: reference.flatten(), ..chosen })
    });
    let view = View {
        app,
        place: RepoLinks::new(app, repo),
        address: &address,
        timelines: &timelines,
        timeline: &timeline,
        listed: &listed,
        ticked: &ticked,
        chosen: &chosen.collect::<Result<Vec<_>>>()?,
        releases: &releases,
        has_anchor: anchor.is_some(),
    };
    draw(&view, Scene::new(&view)?.as_ref())
}

impl<'a> Chosen<'a> {
    pub fn read(
        app: &App,
        timeline: &'a Timeline,
        series: &'a Series,
        commits: &'a [MeasuredCommit],
        is_raw: bool,
    ) -> Result<Self> {
        let points = history::points(&app.store, timeline, series, commits)?;
        let track = history::track(commits, &points);
        let is_raw = is_raw || !history::has_level(&track);
        let levels =
            if is_raw { history::medians(&track) } else { history::levels(series, &track) };
        let mut levels = levels.into_iter();
        let with_level =
            |point: Option<Point>| -> Option<(Point, Reading)> { Some((point?, levels.next()?)) };
        let points = points.into_iter().map(with_level).collect();
        Ok(Chosen { timeline, series, commits, points, is_raw, reference: None })
    }
}
