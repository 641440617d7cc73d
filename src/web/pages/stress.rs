//! Commit by benchmark: passed, failed or not yet run.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::links::{Place, Tab, no_history, with_query};
use super::{Page, name, table};
use crate::bot::ids::JobId;
use crate::history::{Line, Outcome};
use crate::model::Sha;

pub struct Commit {
    pub sha: Sha,
    pub job: Option<JobId>,
    /// None if it has not been run.
    pub outcome: Option<Outcome>,
}

pub struct View<'a> {
    pub place: Place<'a>,
    pub lines: &'a [Line],
    pub line: &'a Line,
    /// Newest first.
    pub commits: &'a [Commit],
    /// How many commits the next page skips.
    pub older: Option<usize>,
}

pub fn empty(place: Place<'_>) -> Page {
    Page::new(
        format!("Stress of {}", place.repo),
        html! { (place.heading(Tab::Stress)) (no_history()) },
    )
}

pub fn page(view: &View<'_>) -> Page {
    let View { place, line, .. } = *view;
    let outcomes = view.commits.iter().filter_map(|commit| commit.outcome.as_ref());
    let groups: BTreeSet<&String> =
        outcomes.flat_map(|outcome| outcome.passed.iter().chain(&outcome.failed)).collect();
    let names: Vec<String> = groups.iter().map(|group| name(group)).collect();
    let titles: Vec<&str> =
        ["Commit", "Build"].into_iter().chain(names.iter().map(String::as_str)).collect();
    let rows = html! {
        @for commit in view.commits {
            tr {
                th scope="row" { (place.commit(&commit.sha)) }
                (cell(commit, commit.outcome.as_ref().map(|outcome| !outcome.build_failed)))
                @for group in &groups { (cell(commit, commit.outcome.as_ref().and_then(|outcome| passed(outcome, group)))) }
            }
        }
    };
    let body = html! {
        (place.heading(Tab::Stress))
        (place.lines(Tab::Stress, view.lines, line, &[]))
        (table("Commits by benchmark", &titles, rows))
        @if let Some(skip) = view.older.map(|skip| skip.to_string()) {
            @let query = [("branch", line.branch.as_str()), ("suite", &line.suite), ("skip", &skip)];
            p { a href=(with_query(&place.page(Tab::Stress), query)) { "Older commits" } }
        }
    };
    Page { body, ..empty(place) }
}

fn passed(outcome: &Outcome, group: &String) -> Option<bool> {
    let passed = outcome.passed.contains(group);
    (passed || outcome.failed.contains(group)).then_some(passed)
}

fn cell(commit: &Commit, passed: Option<bool>) -> Markup {
    let (class, words) = match passed {
        Some(true) => ("good", "✓ passed"),
        Some(false) => ("bad", "✗ failed"),
        None if commit.outcome.is_some() => ("quiet", "not run"),
        None => ("quiet", "not yet run"),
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
