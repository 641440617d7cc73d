//! Check runs: a job's own, a gate's, and the one on a pull request that changes `.benchbot/`.

use serde::Serialize;

use super::comment;
use crate::bot::event::Button;
use crate::bot::gate::{Gate, GateStatus};
use crate::bot::ids::JobId;
use crate::bot::job::{Job, JobOutcome, Phase, State};
use crate::config::Mistake;
use crate::model::{Request, RunFile, Sha};
use crate::{report, text};

/// GitHub's limit for one request.
const MAX_ANNOTATIONS: usize = 50;

/// In the shape that GitHub takes.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: String,
    #[serde(skip)]
    pub head: Sha,
    pub external_id: String,
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details_url: Option<String>,
    output: Output,
    actions: Vec<Action>,
}

#[derive(Clone, Debug, Serialize)]
struct Output {
    title: String,
    summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    annotations: Vec<Annotation>,
}

#[derive(Clone, Debug, Serialize)]
struct Action {
    identifier: Button,
    label: &'static str,
    description: &'static str,
}

#[derive(Clone, Debug, Serialize)]
struct Annotation {
    path: String,
    start_line: usize,
    end_line: usize,
    annotation_level: &'static str,
    message: String,
}

impl Check {
    /// Whether a run with that id is this check, or one that the same job had before an approval.
    pub fn is_like(&self, external_id: Option<&str>) -> bool {
        external_id.is_some_and(|id| id.split('.').next() == self.external_id.split('.').next())
    }
}

/// The job that a check run's `external_id` names. Its `pull_requests` are empty for forks.
pub fn job_of(external_id: &str) -> Option<JobId> {
    external_id.split('.').next()?.parse().ok().map(JobId)
}

pub fn of_job(job: &Job, run: Option<&RunFile>, public_url: Option<&str>) -> Option<Check> {
    let conclusion = conclusion(job);
    let on_rig = matches!(&job.state, State::OnRig { phase, .. } if *phase != Phase::Provisioning);
    let (title, summary) = match &job.state {
        // The comment shows progress; repeating it here would double the edits.
        State::OnRig { .. } if on_rig => ("Running".to_owned(), super::audit(job)),
        State::Queued { .. } | State::OnRig { .. } => {
            (comment::title(job).to_owned(), super::audit(job))
        }
        State::AwaitingApproval(_) | State::Baking { .. } => {
            (comment::title(job).to_owned(), comment::describe(job))
        }
        _ => {
            let title = run.map_or_else(|| comment::title(job).to_owned(), report::headline);
            (title, comment::result(job, run, public_url))
        }
    };
    Some(Check {
        name: job.check_name()?,
        head: job.head.clone(),
        external_id: format!("{}.{}", job.id, job.check_run),
        status: match conclusion {
            Some(_) => "completed",
            None if on_rig => "in_progress",
            None => "queued",
        },
        conclusion,
        details_url: super::page(job, public_url),
        output: Output { title: text::shorten(&title, 200), summary, annotations: Vec::new() },
        actions: buttons(&job.state)
            .iter()
            .filter(|_| {
                job.owner.pull.is_some() && (job.state.is_open() || !job.is_in_merge_group())
            })
            .map(|button| action(*button))
            .collect(),
    })
}

fn conclusion(job: &Job) -> Option<&'static str> {
    Some(match &job.state {
        State::Baking { .. } | State::Queued { .. } | State::OnRig { .. } => return None,
        // Buttons show only on a completed check.
        State::AwaitingApproval(_) => "action_required",
        _ if job.holds_gate() => "failure",
        _ if job.has_passed() => "success",
        // The commit has been accepted.
        _ if job.regression.is_some() => "neutral",
        State::Measured { outcome: JobOutcome::Regressed | JobOutcome::Unproven, .. } => "neutral",
        State::Measured { .. } | State::Abandoned { .. } => "failure",
        State::Cancelled(_) | State::Superseded { .. } => "cancelled",
    })
}

fn buttons(state: &State) -> &'static [Button] {
    match state {
        State::AwaitingApproval(_) | State::Baking { .. } => &[Button::Approve, Button::Cancel],
        State::Queued { .. } | State::OnRig { .. } => &[Button::Cancel],
        State::Superseded { .. } => &[],
        _ => &[Button::Rerun],
    }
}

fn action(identifier: Button) -> Action {
    let (label, description) = match identifier {
        Button::Approve => ("Approve", "Let this commit be built and run"),
        Button::Cancel => ("Cancel", "Stop this run"),
        Button::Rerun => ("Re-run", "Measure this commit again"),
    };
    Action { identifier, label, description }
}

/// `number` must be new each time: GitHub shows the newest check of a name, and a job's may be newer than the gate's last.
pub fn of_gate(gate: &Gate, number: u64) -> Check {
    let ask = format!("`/bench {}`", gate.suite);
    let (conclusion, title, detail) = match gate.status {
        GateStatus::OnlyDocumentation => (Some("skipped"), "Only documentation changed", format!("Nothing was measured. To measure anyway, comment {ask}.")),
        GateStatus::OutsidePaths => {
            (Some("skipped"), "Nothing in the suite's paths changed", format!("Nothing was measured. To measure anyway, comment {ask}."))
        }
        GateStatus::Passed => (Some("success"), "Passed", "Every run of this suite passed on this commit.".to_owned()),
        GateStatus::Accepted => (Some("neutral"), "Accepted", "A run did not pass, but an approver has accepted its result.".to_owned()),
        GateStatus::Running => (None, "Waiting for its runs", "This check ends when every run of the suite has ended. Each run has a check of its own.".to_owned()),
        GateStatus::NeedsApproval => {
            (Some("action_required"), "Waiting for approval", "An approver must review this commit and comment `/bench approve` before it is measured.".to_owned())
        }
        GateStatus::Draft => {
            (Some("action_required"), "Waiting while it is a draft", format!("Mark the pull request as ready for review, or comment {ask}."))
        }
        GateStatus::NeedsRequest => {
            (Some("action_required"), "Waiting for /bench", format!("Comment {ask} on the pull request to measure it."))
        }
        GateStatus::Shared => (
            Some("action_required"),
            "Waiting for a commit of its own",
            "Another pull request proposes this commit for another branch, and GitHub would show the same check on both. Close one of them, or push a new commit.".to_owned(),
        ),
        GateStatus::Broken => (Some("failure"), "Cannot be measured", format!("A mistake in the base branch's `.benchbot/` keeps any run from starting. Comment {ask} to see it. An approver can comment `/bench accept REASON` to let this merge.")),
        GateStatus::Failed => (
            Some("failure"),
            "Did not pass",
            "A benchmark got slower, failed or was removed, or was too noisy to rule out a large slowdown. Push a fix, or have an approver comment `/bench accept REASON` on the pull request.".to_owned(),
        ),
    };
    let carried = "This merge group takes its status from its pull requests. ";
    let summary = format!("{}{detail}", if gate.requests.is_empty() { carried } else { "" });
    Check {
        name: Request::of(&gate.suite).check_name(),
        head: gate.commit.clone(),
        external_id: format!("gate.{number}"),
        status: conclusion.map_or("in_progress", |_| "completed"),
        conclusion,
        details_url: None,
        output: Output { title: title.to_owned(), summary, annotations: Vec::new() },
        actions: Vec::new(),
    }
}

pub fn of_setup(head: &Sha, mistakes: &[Mistake]) -> Check {
    let shown = &mistakes[..mistakes.len().min(MAX_ANNOTATIONS)];
    let annotate = |mistake: &Mistake| Annotation {
        path: mistake.file.clone(),
        start_line: mistake.line,
        end_line: mistake.line,
        annotation_level: "failure",
        message: mistake.message.clone(),
    };
    let lines: Vec<_> = shown.iter().map(Mistake::to_string).collect();
    let (conclusion, title, summary) = match mistakes.len() {
        0 => (
            "success",
            "No mistakes".to_owned(),
            "The files in `.benchbot/` take effect once they are merged.".to_owned(),
        ),
        count => (
            "failure",
            text::counted(count, "mistake"),
            text::block(&text::shorten(&lines.join("\n"), 12_000)),
        ),
    };
    Check {
        name: "benchbot configuration".to_owned(),
        head: head.clone(),
        external_id: "configuration".to_owned(),
        status: "completed",
        conclusion: Some(conclusion),
        details_url: None,
        output: Output { title, summary, annotations: shown.iter().map(annotate).collect() },
        actions: Vec::new(),
    }
}
