//! A job's two comments: its status, edited in place, and its result.

use super::{audit, finding, list, name, page, time, typed};
use crate::bot::job::{
    ApprovalReason, ApprovalRequest, Cancellation, Job, JobOutcome, Phase, State, Successor,
};
use crate::model::{RunFile, Shortfall};
use crate::report;
use crate::report::Medium;
use crate::text::code;

/// What should become of a job's status comment.
#[derive(Debug, PartialEq)]
pub enum Status {
    Show(String),
    Remove,
    /// The next job has it now.
    PassedOn,
}

pub fn status(job: &Job, public_url: Option<&str>) -> Status {
    match &job.state {
        _ if job.is_quiet() => Status::Remove,
        State::Measured { .. }
        | State::Abandoned { .. }
        | State::Superseded { successor: Successor::WithNewComment, .. } => Status::Remove,
        State::Superseded { successor: Successor::WithSameComment, .. } => Status::PassedOn,
        _ => {
            let link =
                page(job, public_url).map(|url| format!("\n\n<sub>[Job {}]({url})</sub>", job.id));
            Status::Show(describe(job) + &link.unwrap_or_default())
        }
    }
}

/// Whether the job has a result that is worth a comment.
pub fn has_news(job: &Job, run: Option<&RunFile>) -> bool {
    let is_dull = job.has_passed_quietly()
        || job.ended_as(JobOutcome::Unproven)
            && run.and_then(RunFile::shortfall) == Some(Shortfall::Open);
    // The record stays once it is accepted, so a comment that was posted is kept up to date.
    job.is_profiling()
        || job.has_result() && !(job.is_quiet() && is_dull && job.regression.is_none())
}

/// A few words on the job's state.
pub fn title(job: &Job) -> &'static str {
    match &job.state {
        State::AwaitingApproval(_) => "Needs approval",
        State::Baking { checks, .. } if checks.is_empty() => "Starting soon",
        State::Baking { .. } => "Waiting for checks",
        State::Queued { .. } | State::OnRig { phase: Phase::Provisioning, .. } => "Queued",
        State::OnRig { phase: Phase::Building(_), .. } => "Building",
        State::OnRig { phase: Phase::Measuring { .. }, .. } => "Running",
        State::OnRig { phase: Phase::Profiling, .. } => "Profiling",
        State::Measured { .. } => "Finished",
        State::Abandoned { .. } => "Could not be measured",
        State::Cancelled(_) => "Cancelled",
        State::Superseded { .. } => "Superseded",
    }
}

pub fn describe(job: &Job) -> String {
    let base = match &job.base_name {
        Some(base) => format!("{} (`{}`)", code(base), job.base.short()),
        None => format!("`{}`", job.base.short()),
    };
    let subject = format!(
        "**{}** · {} · `{}` against {base}",
        title(job),
        typed(&job.ask.request),
        job.head.short()
    );
    let stop = if job.state.is_open() && job.owner.pull.is_some() {
        "Stop it with `/bench cancel`."
    } else {
        ""
    };
    let parts = [subject, detail(job), stop.to_owned()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn detail(job: &Job) -> String {
    match &job.state {
        State::AwaitingApproval(appeal) => call_for_approval(job, appeal),
        State::Baking { until, checks } if checks.is_empty() => format!(
            "The run starts at {}, unless there is another push. The delay gives people time to cancel it. An approver can start it now with `/bench approve {}`.",
            time(*until),
            job.head
        ),
        State::Baking { checks, .. } => {
            format!("The run starts once these checks pass: {}.", list(checks, 30))
        }
        State::Queued { hold: Some(hold), .. } => {
            format!("Waiting for the rig: {}", code(&hold.reason))
        }
        State::Queued { place: Some(place), .. } => {
            format!(
                "Position {} in the queue; expected to start around {}.",
                place.position,
                time(place.expected_start)
            )
        }
        State::OnRig { phase: Phase::Measuring { round, outlook }, .. } => {
            let early =
                outlook.as_ref().and_then(|seen| report::early_regressions(seen, Medium::Markdown));
            let parts = [
                (*round > 1).then(|| format!("Now at round {round}.")),
                outlook.as_ref().map(report::forecast),
                early,
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
        State::OnRig { phase: Phase::Profiling, .. } => {
            "The verdict is known. benchbot is looking for the functions that caused the change, and will add them.".to_owned()
        }
        State::Queued { .. } | State::OnRig { .. } | State::Measured { .. } => String::new(),
        State::Abandoned { reason } => reason.clone(),
        State::Cancelled(why) => cancelled(why),
        State::Superseded { by, successor: Successor::None } if job.owner.pull.is_some() => {
            format!(
                "The pull request changed, and is now at `{}`. Comment `/bench` to measure that.",
                by.short()
            )
        }
        State::Superseded { by, .. } => format!("A new job for `{}` takes its place.", by.short()),
    }
}

fn call_for_approval(job: &Job, appeal: &ApprovalRequest) -> String {
    let why = match &appeal.why {
        ApprovalReason::Newcomer(user) => {
            format!("it has code from {}, who is not yet trusted here", name(user))
        }
        ApprovalReason::UnknownAuthor => "its author's account or fork is gone".to_owned(),
        ApprovalReason::UnknownPusher => "benchbot did not see who pushed the commit".to_owned(),
        ApprovalReason::RunsAsRoot => "this suite runs as root".to_owned(),
        ApprovalReason::SuiteFromHead => "the suite itself comes from this pull request".to_owned(),
    };
    let (mentions, who) = match appeal.owners.is_empty() {
        true => (String::new(), "A code owner or admin"),
        false => (format!("@{}: ", appeal.owners.join(" @")), "a code owner"),
    };
    let mut text = format!(
        "{mentions}{who} needs to approve this run, because {why}. If the commit is safe to build and run, \
         comment `approved` or:\n\n```\n/bench approve {}\n```",
        job.head
    );
    if !appeal.sensitive.is_empty() {
        text += &format!(
            "\n\n⚠️ It changes build scripts or benchbot's own files: {}. Read those first.",
            list(&appeal.sensitive, 15)
        );
    }
    if !appeal.misspelt.is_empty() {
        text += &format!(
            "\n\nCheck {} in the `allow` list of `.benchbot/config.toml`: GitHub has no such account, or a bot's name lacks its `[bot]`.",
            list(&appeal.misspelt, 10)
        );
    }
    text
}

fn cancelled(why: &Cancellation) -> String {
    match why {
        Cancellation::By(user) => format!("The run was cancelled by {}.", name(user)),
        Cancellation::LabelRemoved(user) => format!("The run was cancelled: {} removed its label.", name(user)),
        Cancellation::OffSchedule => "The run was cancelled: its commit is no longer on a scheduled branch.".to_owned(),
        Cancellation::Dequeued => "The run was cancelled: its commit has left the merge queue.".to_owned(),
        Cancellation::Closed => "The run was cancelled: the pull request is closed.".to_owned(),
        Cancellation::Draft => "The run was cancelled: the pull request is a draft.".to_owned(),
        Cancellation::AskerLostRight => {
            "The run was cancelled: whoever asked for it no longer has the right to. The author or anyone with write access can ask again.".to_owned()
        }
        Cancellation::Unreachable => "The run was cancelled: benchbot lost access to this pull request. Check that the App is still installed on the repository.".to_owned(),
    }
}

/// What the gate has to say about a finished job, if anything.
fn gate(job: &Job, run: Option<&RunFile>) -> Option<String> {
    let regression = job.regression.as_ref()?;
    Some(match &regression.accepted {
        Some(acceptance) => {
            format!(
                "The {} was accepted by {}: {}",
                if regression.is_doubt { "result" } else { "regression" },
                name(&acceptance.by),
                code(&acceptance.reason)
            )
        }
        None if regression.is_doubt => format!(
            "Job {} {}, so the check fails until a later run passes or an approver comments `/bench accept REASON`.",
            if job.has_result() { job.id } else { regression.job },
            run.and_then(RunFile::shortfall).unwrap_or(Shortfall::Failed)
        ),
        None => format!(
            "Job {} found a regression in this code, so the check fails until a fix is pushed or an approver comments `/bench accept REASON`.",
            regression.job
        ),
    })
}

/// The table and what goes with it. `run` is None where nothing was measured.
pub fn result(job: &Job, run: Option<&RunFile>, public_url: Option<&str>) -> String {
    let table = run.map_or_else(
        || describe(job),
        |run| with_request(job, &report::markdown(run, report::COMMENT_BYTES)),
    );
    let link = page(job, public_url).map(|url| format!(" [Charts and log]({url})"));
    let footer = format!("<sub>Job {}. {}{}</sub>", job.id, audit(job), link.unwrap_or_default());
    let parts =
        [finding::summary(job), Some(table.trim_end().to_owned()), gate(job, run), Some(footer)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// Adds the request to a custom run's headline, which could otherwise be taken for the whole suite's verdict.
fn with_request(job: &Job, report: &str) -> String {
    match job.ask.request.is_custom() && job.ask.request.compares() {
        true => report.replacen('\n', &format!(" · {}\n", typed(&job.ask.request)), 1),
        false => report.to_owned(),
    }
}

pub fn fold(job: &Job, result: &str) -> String {
    format!(
        "<details><summary>Earlier result, for <code>{}</code></summary>\n\n{result}\n\n</details>",
        job.head.short()
    )
}
