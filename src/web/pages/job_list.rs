//! How a job is shown in a list.

use maud::{Markup, html};

use super::links::RepoLinks;
use super::page::{name, when};
use crate::bot::job::{Job, JobOutcome, Phase, State};

/// Whether every word of `search` starts one of the things that the list shows of the job.
pub fn matches(job: &Job, search: &str) -> bool {
    let pull = job.owner.pull.map(|number| format!("#{number}")).unwrap_or_default();
    let (suite, branch) = (&job.ask.request.suite, job.ask.cause.branch().unwrap_or_default());
    let facts = [
        suite,
        branch,
        job.head.as_str(),
        job.base.as_str(),
        &job.ask.by.login,
        job.state.name(),
        summary(job).1,
    ];
    let facts = facts.map(str::to_lowercase);
    search.to_lowercase().split_whitespace().all(|word| {
        word == pull
            || facts
                .iter()
                .any(|fact| fact.starts_with(word) || fact.split(' ').any(|part| part == word))
    })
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
        @match (job.owner.pull, job.ask.cause.branch()) {
            (Some(number), _) => a href=(place.on_github(&format!("pull/{number}"))) { "#" (number) },
            (None, Some(branch)) => (name(branch)),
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
            State::OnRig { phase: Phase::Measuring { round, .. }, .. } => { " round " (round) " on " (job.suite.rig) }
            _ => {}
        }
    }
}

/// A style, and the state or the outcome in a word or two.
fn summary(job: &Job) -> (&'static str, &'static str) {
    match job.state {
        State::Measured { outcome: JobOutcome::Regressed, .. } => ("bad", "regressed"),
        State::Measured { outcome: JobOutcome::Improved, .. } => ("good", "improved"),
        State::Measured {
            outcome: JobOutcome::NothingCalled | JobOutcome::Unproven | JobOutcome::Bisected { .. },
            ..
        } => ("", "nothing called"),
        _ if job.state.name() == "failed" => ("bad", "failed"),
        _ => ("", job.state.name()),
    }
}
