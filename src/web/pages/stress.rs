//! Commit by benchmark: passed, failed or not yet run.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, html};

use super::address::{Address, Fields};
use super::links;
use super::links::{RepoLinks, Tab, no_history};
use super::page::{Page, day, name, table};
use super::timeline_choice::pick_timeline;
use super::visit::Visit;
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::Job;
use crate::git::{Description, Git};
use crate::history;
use crate::history::{CommitStatus, Timeline};
use crate::model::Sha;
use crate::server::App;

const COMMITS: usize = 50;

/// Newest first, with what Git says of them, since not all have been measured.
type OnBranch = (Vec<Sha>, HashMap<Sha, Description>);

struct CommitRow {
    sha: Sha,
    title: String,
    pull: Option<u64>,
    date: Option<Timestamp>,
    release: Option<String>,
    job: Option<JobId>,
    /// None if it has not been run.
    outcome: Option<CommitStatus>,
    /// Of a job that has given no outcome.
    state: Option<&'static str>,
}

fn empty(place: RepoLinks<'_>) -> Page {
    Page::new(
        format!("Stress of {}", place.repo),
        html! { (place.heading(Tab::Stress)) (no_history()) },
    )
}

pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let repo = visit.repo(name).await?;
        let address = Address::new(RepoLinks::new(&visit.app, &repo).page(Tab::Stress), fields);
        let mut timelines = history::timelines(&visit.app.store, repo.id)?;
        timelines.retain(|timeline| !timeline.is_inserted());
        let Some(timeline) = pick_timeline(&repo, &timelines, &address)? else {
            return Ok(empty(RepoLinks::new(&visit.app, &repo)));
        };
        let skip = address.number("skip").unwrap_or_default().min(i32::MAX as usize);
        let on_branch = newest_commits(&visit.app.repos.git(repo.id), &timeline.branch, skip).await;
        visit
            .draw(move |app| draw(app, &repo, &address, (&timelines, &timeline), on_branch, skip))
            .await
    };
    visit.answer(page.await)
}

/// None where the mirror has no such branch, as for the timeline of releases.
async fn newest_commits(mirror: &Git, branch: &str, skip: usize) -> Option<OnBranch> {
    let tip = mirror.branch_tip(branch).await.ok()??;
    let (skip, most) = (format!("--skip={skip}"), format!("-n{COMMITS}"));
    let listed =
        mirror.run(["rev-list", "--first-parent", &skip, &most, tip.as_str()]).await.ok()?;
    let shas: Vec<Sha> = listed.lines().map(|sha| sha.parse().ok()).collect::<Option<_>>()?;
    let described = mirror.describe(&shas).await.unwrap_or_default();
    Some((shas, described))
}

fn draw(
    app: &App,
    repo: &Repo,
    address: &Address,
    (timelines, timeline): (&[Timeline], &Timeline),
    on_branch: Option<OnBranch>,
    skip: usize,
) -> Result<Page> {
    let measured = history::commits(&app.store, timeline)?;
    let newest = || {
        measured.iter().rev().skip(skip).take(COMMITS).map(|commit| commit.sha.clone()).collect()
    };
    let (shas, mut described) = on_branch.unwrap_or_else(|| (newest(), HashMap::new()));
    let outcomes = history::outcomes(&app.store, timeline, &shas)?;
    let commits = shas.into_iter().zip(outcomes).map(|(sha, outcome)| {
        let stored = measured.iter().rfind(|commit| commit.sha == sha);
        let (title, pull, date) = match (described.remove(&sha), stored) {
            (Some(found), _) => (found.title, found.pull, Some(found.committed)),
            (None, Some(commit)) => {
                (commit.about.title.clone(), commit.about.pull, Some(commit.committed_at))
            }
            (None, None) => Default::default(),
        };
        let (job, release) =
            stored.map(|commit| (commit.job, commit.label.clone())).unwrap_or_default();
        let is_ours = |job: &Job| {
            job.ask.cause.branch() == Some(&timeline.branch)
                && job.ask.request.title() == timeline.suite
        };
        let latest = if job.is_none() {
            app.store.jobs_on(repo.id, &sha)?.into_iter().find(is_ours)
        } else {
            None
        };
        let (job, state) = (
            job.or(latest.as_ref().map(|newest| newest.id)),
            latest.map(|newest| newest.state.name()),
        );
        Ok(CommitRow { sha, title, pull, date, release, job, outcome, state })
    });
    let commits = commits.collect::<Result<Vec<_>>>()?;
    let older = (commits.len() == COMMITS).then_some(skip + COMMITS);
    let place = RepoLinks::new(app, repo);
    let outcomes = commits.iter().filter_map(|commit| commit.outcome.as_ref());
    let groups: BTreeSet<&String> =
        outcomes.flat_map(|outcome| outcome.passed.iter().chain(&outcome.failed)).collect();
    let names: Vec<String> = groups.iter().map(|group| name(group)).collect();
    let titles: Vec<&str> =
        ["Commit", "Build"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let rows = html! {
        @for commit in &commits {
            tr {
                th.commit scope="row" { (heading(place, commit)) }
                (cell(commit, commit.outcome.as_ref().map(|outcome| !outcome.build_failed)))
                @for group in &groups { (cell(commit, commit.outcome.as_ref().and_then(|outcome| passed(outcome, group)))) }
            }
        }
    };
    let body = html! {
        (place.heading(Tab::Stress))
        (links::timelines(place, address, timelines, timeline))
        (address.notices())
        (table("Commits by benchmark", &titles, rows))
        @if let Some(skip) = older.map(|skip| skip.to_string()) {
            p { a href=(address.with(&[("skip", &skip)])) { "Older commits" } }
        }
    };
    Ok(Page { body, ..empty(place) })
}

fn heading(place: RepoLinks<'_>, commit: &CommitRow) -> Markup {
    html! {
        div { (name(&commit.title)) }
        p.facts {
            @if let Some(date) = commit.date { (day(date)) }
            (place.commit(&commit.sha))
            @if let Some(number) = commit.pull { (place.pull(number)) }
            @if let Some(release) = &commit.release { strong { (name(release)) } }
        }
    }
}

fn passed(outcome: &CommitStatus, group: &String) -> Option<bool> {
    let passed = outcome.passed.contains(group);
    (passed || outcome.failed.contains(group)).then_some(passed)
}

fn cell(commit: &CommitRow, passed: Option<bool>) -> Markup {
    let (class, words) = match passed {
        Some(true) => ("good", "✓ passed"),
        Some(false) => ("bad", "✗ failed"),
        None if commit.outcome.is_some() => ("quiet", "not run"),
        None => ("quiet", commit.state.unwrap_or("not yet run")),
    };
    html! {
        td {
            @match commit.job {
                Some(job) => a class=(class) href={ "/jobs/" (job) "#log" } { (words) },
                None => span class=(class) { (words) },
            }
        }
    }
}
