//! How a job is shown in a list.

use maud::{Markup, html};

use super::links::RepoLinks;
use super::page::{minute, name, when};
use super::search::{Fact, Search};
use crate::bot::job::{Cause, Job, JobOutcome, State};
use crate::measure::Progress;
use crate::server::App;

pub fn matches(app: &App, job: &Job, search: &Search) -> bool {
    search.finds(|| {
        [
            Fact::label(format!("Job {}", job.id)),
            Fact::label(job.state.name()),
            Fact::label(summary(job).1.replace('_', " ") + &detail(app, job)),
            Fact::name(&job.ask.request.suite),
            Fact::pull(job.owner.pull),
            branch(job).map_or(Fact::label(purpose(job)), Fact::name),
            Fact::Commit(&job.head),
            Fact::Commit(&job.base),
            Fact::name(&job.ask.by.login),
            Fact::label(minute(job.made)),
        ]
    })
}

/// Of a job that is for no pull request and no branch.
fn purpose(job: &Job) -> &'static str {
    match job.ask.cause {
        _ if job.owner.pull.is_some() => "",
        Cause::Suspicion => "bisecting a step",
        _ => "ad hoc",
    }
}

fn branch(job: &Job) -> Option<&str> {
    job.ask.cause.branch().or(job.head_name.as_deref())
}

pub const TITLES: [&str; 7] = ["Job", "State", "Suite", "For", "Head", "Asked by", "Made (UTC)"];

pub fn cells(app: &App, place: RepoLinks<'_>, job: &Job) -> Markup {
    html! {
        td { a href={ "/jobs/" (job.id) } { "Job " (job.id) } }
        td { (state(app, job)) }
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
            (None, None) => (purpose(job)),
        }
    }
}

pub fn state(app: &App, job: &Job) -> Markup {
    let (class, words) = summary(job);
    html! { span class=(class) { (words.replace('_', " ")) } (detail(app, job)) }
}

/// How far an open job has come. It follows the state's name.
fn detail(app: &App, job: &Job) -> String {
    let rig = &job.suite.rig;
    match &job.state {
        State::Queued { place: Some(place), .. } => format!(", number {}", place.position),
        State::OnRig { .. } => match app.slots().activity(job.id).and_then(|now| now.step.as_ref())
        {
            Some(Progress::Building(side)) => format!(" on {rig}, the {side}"),
            Some(Progress::Measuring { round: round @ 1.., .. }) => {
                format!(" on {rig}, round {round}")
            }
            Some(Progress::Measuring { .. }) => format!(" on {rig}, warming up"),
            Some(Progress::Profiling(_)) => format!(" on {rig}, profiling"),
            _ => format!(" on {rig}"),
        },
        _ => String::new(),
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
