//! The pages about a repository's branches.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Response;

use super::{Failure, Visit, place};
use crate::bot::ids::Repo;
use crate::git::Git;
use crate::history::{
    Line, {self},
};
use crate::model::Sha;
use crate::server::app::App;
use crate::web::pages::timeline::{
    Choice, Chosen, {self},
};
use crate::web::pages::{Page, results, stress};

const STRESS_COMMITS: usize = 50;
const RESULTS: usize = 3;

/// A list, since a form repeats a key for each box that is ticked.
type Fields = Vec<(String, String)>;

fn field<'a>(fields: &'a Fields, wanted: &str) -> &'a str {
    fields.iter().find(|(key, _)| key == wanted).map_or("", |(_, value)| value.trim())
}

/// All the repository's lines, and the one asked for. None if it has no history.
fn pick_line(
    app: &App,
    repo: &Repo,
    fields: &Fields,
) -> Result<Option<(Vec<Line>, Line)>, Failure> {
    let lines = history::lines(&app.store, repo.id)?;
    let fits = |key, value: &str| ["", value].contains(&field(fields, key));
    let fitting =
        lines.iter().filter(|line| fits("branch", &line.branch) && fits("suite", &line.suite));
    match fitting
        .min_by_key(|line| (line.branch != repo.default_branch, line.suite != "default"))
        .cloned()
    {
        Some(line) => Ok(Some((lines, line))),
        None if lines.is_empty() => Ok(None),
        None => Err(Failure(
            StatusCode::NOT_FOUND,
            "That suite has no history on that branch.".to_owned(),
        )),
    }
}

pub async fn timeline(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let repo = visit.repo(name).await?;
        let Some((lines, line)) = pick_line(&visit.app, &repo, &fields)? else {
            return Ok(timeline::empty(place(&visit.app, &repo)));
        };
        let ticked = fields.iter().filter(|(key, _)| key == "s").map(|(_, id)| id.clone());
        let choice = Choice {
            series: ticked.take(timeline::MAX_CHOSEN).collect(),
            search: field(&fields, "q").to_owned(),
            relative_to: field(&fields, "to").to_owned(),
            last: field(&fields, "last").parse().ok(),
        };
        let anchor = depth_of(&visit.app.mirrors.git(repo.id.0), &choice.relative_to).await;
        visit.draw(move |app| draw_timeline(app, &repo, (&lines, &line), &choice, anchor)).await
    };
    visit.answer(page.await)
}

/// Of a tag, a branch or a commit, which need not have been measured.
async fn depth_of(mirror: &Git, name: &str) -> Option<u64> {
    let name = Some(name).filter(|name| !name.is_empty())?;
    let commit = mirror.own_commit(name).await.ok()??;
    mirror.depth(&commit).await.ok()
}

fn draw_timeline(
    app: &App,
    repo: &Repo,
    (lines, line): (&[Line], &Line),
    choice: &Choice,
    anchor: Option<u64>,
) -> Result<Page> {
    let listed = history::series(&app.store, line)?;
    let ticked = choice.series.iter().map(|id| history::series_by_id(&app.store, repo.id, id));
    let mut ticked: Vec<_> = ticked.filter_map(Result::transpose).collect::<Result<_>>()?;
    if ticked.is_empty() {
        ticked.extend(timeline::most_notable(&listed).map(|series| (line.clone(), series.clone())));
    }
    let mut commits = HashMap::new();
    for (line, _) in &ticked {
        if let Entry::Vacant(vacant) = commits.entry(line.id()) {
            vacant.insert(history::commits(&app.store, line)?);
        }
    }
    let chosen = ticked.iter().map(|(line, series)| {
        let commits = &commits[&line.id()];
        Ok(Chosen {
            points: history::points(&app.store, line, series, commits)?,
            line,
            series,
            commits,
        })
    });
    let chosen: Vec<Chosen<'_>> = chosen.collect::<Result<_>>()?;
    // The mirror of a quiet repository may have been removed.
    let measured = || {
        let name = choice.relative_to.as_str();
        let is_named = |commit: &&history::Commit| {
            commit.label.as_deref() == Some(name)
                || name.len() >= 7 && commit.sha.as_str().starts_with(name)
        };
        Some(commits.values().flatten().find(is_named)?.depth)
    };
    let (place, anchor) = (place(app, repo), anchor.or_else(measured));
    Ok(timeline::page(&timeline::View {
        place,
        lines,
        line,
        listed: &listed,
        chosen: &chosen,
        choice,
        anchor,
    }))
}

pub async fn stress(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let repo = visit.repo(name).await?;
        let Some((lines, line)) = pick_line(&visit.app, &repo, &fields)? else {
            return Ok(stress::empty(place(&visit.app, &repo)));
        };
        let skip = field(&fields, "skip").parse::<u32>().unwrap_or_default() as usize;
        let on_branch = newest_commits(&visit.app.mirrors.git(repo.id.0), &line.branch, skip).await;
        visit.draw(move |app| draw_stress(app, &repo, (&lines, &line), on_branch, skip)).await
    };
    visit.answer(page.await)
}

/// None where the mirror has no such branch, as for the line of releases.
async fn newest_commits(mirror: &Git, branch: &str, skip: usize) -> Option<Vec<Sha>> {
    let tip = mirror.branch_tip(branch).await.ok()??;
    let (skip, most) = (format!("--skip={skip}"), format!("-n{STRESS_COMMITS}"));
    let listed =
        mirror.run(["rev-list", "--first-parent", &skip, &most, tip.as_str()]).await.ok()?;
    listed.lines().map(|sha| sha.parse().ok()).collect()
}

fn draw_stress(
    app: &App,
    repo: &Repo,
    (lines, line): (&[Line], &Line),
    on_branch: Option<Vec<Sha>>,
    skip: usize,
) -> Result<Page> {
    let measured = history::commits(&app.store, line)?;
    let newest = || {
        measured
            .iter()
            .rev()
            .skip(skip)
            .take(STRESS_COMMITS)
            .map(|commit| commit.sha.clone())
            .collect()
    };
    let shas = on_branch.unwrap_or_else(newest);
    let outcomes = history::outcomes(&app.store, line, &shas)?;
    let commits = shas.into_iter().zip(outcomes).map(|(sha, outcome)| {
        let job = measured.iter().rfind(|commit| commit.sha == sha).and_then(|commit| commit.job);
        stress::Commit { sha, job, outcome }
    });
    let commits: Vec<_> = commits.collect();
    let older = (commits.len() == STRESS_COMMITS).then_some(skip + STRESS_COMMITS);
    Ok(stress::page(&stress::View {
        place: place(app, repo),
        lines,
        line,
        commits: &commits,
        older,
    }))
}

pub async fn results(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let repo = visit.repo(name).await?;
        let draw = move |app: &App| {
            let newest = app.store.results(repo.id, field(&fields, "before").parse().ok());
            let runs: Vec<_> = newest.take(RESULTS).collect::<Result<_>>()?;
            let older = runs.last().map(|run| run.id).filter(|id| *id > 1);
            Ok(results::page(&results::View {
                place: place(app, &repo),
                runs: &runs,
                search: field(&fields, "q"),
                older,
            }))
        };
        visit.draw(draw).await
    };
    visit.answer(page.await)
}
