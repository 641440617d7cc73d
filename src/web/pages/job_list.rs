//! How a job is shown in a list.

use maud::{Markup, html};

use super::links::RepoLinks;
use super::page::{name, when};
use crate::bot::job::{Cause, Job, JobOutcome, Phase, State};

/// Whether every word of `search` starts one of the things that the list shows of the job.
pub fn matches(job: &Job, search: &str) -> bool {
    let pull = job.owner.pull.map(|number| number.to_string());
    let facts = [
        &job.ask.request.suite,
        branch(job).unwrap_or_default(),
        &job.ask.by.login,
        job.state.name(),
        summary(job).1,
    ];
    let facts = facts.map(|fact| fact.to_lowercase().replace('_', " "));
    let is_in = |word: &str, fact: &String| {
        fact.split([' ', '/']).chain([fact.as_str()]).any(|part| part.starts_with(word))
    };
    search.to_lowercase().replace('_', " ").split_whitespace().all(|word| {
        // A short number is a pull request's, though one commit in sixteen starts with it.
        let is_commit = word.len() >= 4
            && [&job.head, &job.base].iter().any(|sha| sha.as_str().starts_with(word));
        pull.as_deref() == Some(word.trim_start_matches('#'))
            || is_commit
            || facts.iter().any(|fact| is_in(word, fact))
    })
}

fn branch(job: &Job) -> Option<&str> {
    job.ask.cause.branch().or(job.head_name.as_deref())
}

pub const TITLES: [&str; 7] = ["Job", "State", "Suite", "For", "Head", "Asked by", "Made (UTC)"];

pub fn cells(place: RepoLinks<'_>, job: &Job) -> Markup {
    html! {
        td { a href={ "/jobs/" (job.id) } { "Job " (job.id) } }
        td { (state(job)) }
        td { (name(&job.ask.request.suite)) }
        td { (origin(place, job)) }
        td { (place.commit(&job.head)) }
        td { (job.ask.by.login) }
        td { (when(job.made)) }
    }
}

pub fn origin(place: RepoLinks<'_>, job: &Job) -> Markup {
    html! {
        @match (job.owner.pull, branch(job)) {
            (Some(number), _) => (place.pull(number)),
            (None, Some(branch)) => (name(branch)),
            (None, None) if job.ask.cause == Cause::Suspicion => "bisecting a step",
            (None, None) => "ad hoc",
        }
    }
}

pub fn state(job: &Job) -> Markup {
    let (class, words) = summary(job);
    html! {
        span class=(class) { (words.replace('_', " ")) }
        @match &job.state {
            State::Queued { place: Some(place), .. } => { ", number " (place.position) }
            State::OnRig { phase: Phase::Building(side), .. } => { " " (side) " on " (job.suite.rig) }
            State::OnRig { phase: Phase::Measuring { round, .. }, .. } => { @if *round > 0 { " round " (round) } " on " (job.suite.rig) }
            _ => {}
        }
    }
}

/// A style, and the state or the outcome in a word or two.
fn summary(job: &Job) -> (&'static str, &'static str) {
    match job.state {
        State::Measured { outcome: JobOutcome::Regressed, .. } => ("bad", "regressed"),
        State::Measured { outcome: JobOutcome::Improved, .. } => ("good", "improved"),
        State::Measured { outcome: JobOutcome::Unchanged, .. } => ("", "unchanged"),
        State::Measured { outcome: JobOutcome::Inconclusive, .. } => ("doubt", "inconclusive"),
        State::Measured { outcome: JobOutcome::Unproven, .. } => {
            ("doubt", "inconclusive or incomplete")
        }
        State::Measured { outcome: JobOutcome::Bisected { .. }, .. } => ("", "bisected"),
        State::Measured { outcome: JobOutcome::NothingCalled, .. } => ("", "nothing called"),
        _ if job.state.name() == "failed" => ("bad", "failed"),
        _ => ("", job.state.name()),
    }
}
