//! A job: one suite, one head and one base, fixed when it is made.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::{Act, Order};
use super::gate;
use super::ids::{JobId, OwnerId, User};
use super::policy::{Approval, Cleared};
use super::records::Regression;
use crate::model::{Finding, JobKind, Outlook, Request, RowKey, Sha, Side};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub owner: OwnerId,
    pub ask: Ask,
    pub suite: SuiteRef,
    pub head: Sha,
    pub head_tree: Sha,
    pub base: Sha,
    /// What `base=` turned out to mean.
    pub base_name: Option<String>,
    /// The branch or tag that a submitted job was started on.
    #[serde(default)]
    pub head_name: Option<String>,
    /// The first act that asked for it; `ask` has the latest.
    pub first_asked: Option<Order>,
    pub made: Timestamp,
    /// When it was made or, if later, when it stopped needing approval.
    pub bake_from: Timestamp,
    pub state: State,
    pub approval: Option<Approval>,
    /// What let the job onto a rig, for the record.
    pub ran_under: Option<Cleared>,
    pub rig_failures: u32,
    /// Whether the repository gated on regressions when the job was last cleared.
    pub gated: bool,
    pub regression: Option<Regression>,
    /// The branch that its pull request was for, unless that is the default one.
    #[serde(default)]
    pub base_branch: Option<String>,
    /// The commit is also proposed for another branch, so this job's check must not take the gate's name.
    #[serde(default)]
    pub is_aside: bool,
    /// A different request awaited approval before this one, so an approver may have meant that one.
    pub followed_another: bool,
    /// Edits notify nobody, so each call for approval is a new comment.
    pub status_comment: StatusComment,
    /// A completed check cannot be reopened, so each approval makes a new one.
    pub check_run: u32,
    /// A later result of the suite has taken this one's place.
    pub folded: bool,
}

/// Where the suite's file is read from, and what scheduling needs of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SuiteRef {
    pub commit: Sha,
    pub rig: String,
    pub root: bool,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusComment {
    pub job: JobId,
    pub number: u32,
}

impl Request {
    pub(crate) fn is_custom(&self) -> bool {
        *self != Request { rig: self.rig.clone(), ..Request::of(&self.suite) }
    }

    /// Whether its result is a table of the head against a base.
    pub(crate) fn compares(&self) -> bool {
        self.kind == JobKind::Compare && !self.smoke
    }

    /// The name under which its check, gate and history are kept.
    pub(crate) fn title(&self) -> String {
        self.rig.as_ref().map_or(self.suite.clone(), |rig| format!("{} ({rig})", self.suite))
    }

    /// A custom run has a name of its own, so that it cannot clear a gate.
    pub(crate) fn check_name(&self) -> String {
        let custom = if self.is_custom() { " (custom)" } else { "" };
        format!("benchbot / {}{custom}", self.title())
    }
}

/// A request, with who made it and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub request: Request,
    pub by: User,
    pub cause: Cause,
    /// None when nobody asked.
    pub order: Option<Order>,
    /// The label that started it. Removing the label cancels it.
    pub label: Option<String>,
}

impl Ask {
    /// A cancel that is delivered late must not stop a request that was made after it.
    pub fn is_before(&self, act: &Act) -> bool {
        self.order.is_none_or(|asked| asked.is_before(act.order))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A comment, label or button, for this head.
    Asked,
    /// Asked for an earlier head.
    Push,
    Auto,
    Api,
    /// The result enters the history of this branch.
    Schedule(String),
    /// The same, but only while a rig has nothing else to do.
    Idle(String),
    /// A step showed in a branch's history.
    Suspicion,
    /// The pull request is in a merge queue, and the head is the queue's.
    MergeGroup,
}

impl Cause {
    pub const IDLE_RANK: u8 = 2;

    /// A free rig goes to the lowest rank that waits for it.
    pub fn rank(&self) -> u8 {
        match self {
            Cause::Asked | Cause::Push | Cause::Auto | Cause::Api | Cause::MergeGroup => 0,
            Cause::Schedule(_) | Cause::Suspicion => 1,
            Cause::Idle(_) => Cause::IDLE_RANK,
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self, Cause::Idle(_))
    }

    /// The branch whose history the result enters.
    pub fn branch(&self) -> Option<&str> {
        match self {
            Cause::Schedule(branch) | Cause::Idle(branch) => Some(branch),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    AwaitingApproval(ApprovalRequest),
    Baking {
        until: Timestamp,
        checks: Vec<String>,
    },
    Queued {
        cleared: Cleared,
        place: Option<QueuePlace>,
        hold: Option<Hold>,
    },
    OnRig {
        cleared: Cleared,
        since: Timestamp,
        phase: Phase,
    },
    Measured {
        outcome: JobOutcome,
        took: Duration,
    },
    /// Nothing was measured, through no fault of the pull request's code.
    Abandoned {
        reason: String,
    },
    Cancelled(Cancellation),
    Superseded {
        by: Sha,
        successor: Successor,
    },
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            State::AwaitingApproval(_) => "awaiting_approval",
            State::Baking { .. } => "baking",
            State::Queued { .. } => "queued",
            State::OnRig { phase: Phase::Provisioning, .. } => "provisioning",
            State::OnRig { phase: Phase::Building(_), .. } => "building",
            State::OnRig { phase: Phase::Measuring { .. } | Phase::Profiling, .. } => "running",
            State::Measured { outcome: JobOutcome::Failed | JobOutcome::BaseFailed, .. }
            | State::Abandoned { .. } => "failed",
            State::Measured { .. } => "succeeded",
            State::Cancelled(_) => "cancelled",
            State::Superseded { .. } => "superseded",
        }
    }

    pub fn is_open(&self) -> bool {
        self.is_waiting() || matches!(self, State::OnRig { .. })
    }

    /// Open, and not on a rig.
    pub fn is_waiting(&self) -> bool {
        matches!(self, State::AwaitingApproval(_) | State::Baking { .. } | State::Queued { .. })
    }

    pub fn awaits_approval(&self) -> bool {
        matches!(self, State::AwaitingApproval(_))
    }
}

/// Whether another job took a superseded one's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Successor {
    None,
    WithNewComment,
    WithSameComment,
}

/// What the call for approval says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub why: ApprovalReason,
    /// Owners to mention, as `user` or `org/team`.
    pub owners: Vec<String>,
    /// Changed files that decide how the code is built or measured.
    pub sensitive: Vec<String>,
    /// Entries of `allow` that name no account, or a bot without its `[bot]`.
    #[serde(default)]
    pub misspelt: Vec<String>,
}

/// Why code needs an approver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalReason {
    Newcomer(User),
    UnknownAuthor,
    UnknownPusher,
    RunsAsRoot,
    SuiteFromHead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueuePlace {
    /// 1 is next.
    pub position: usize,
    pub expected_start: Timestamp,
}

/// Why a queued job must wait for its rig, and when to try again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: String,
    pub until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Provisioning,
    Building(Side),
    Measuring {
        round: u32,
        outlook: Option<Outlook>,
    },
    /// The run file has been saved, as yet without its causes.
    Profiling,
}

/// The part of a run's verdict that the bot's decisions need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobOutcome {
    Regressed,
    Improved,
    Unchanged,
    /// A row is inconclusive, but a large slowdown is ruled out.
    Inconclusive,
    /// It gives no verdict on speed. In older records it also stands for the two above.
    NothingCalled,
    /// Nothing regressed, but not all was shown to be fine.
    Unproven,
    Failed,
    /// Only the base failed, so the head may be fine.
    BaseFailed,
    /// `row` is the one that the search followed, if it found one to follow.
    Bisected {
        finding: Finding,
        row: Option<RowKey>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cancellation {
    By(User),
    LabelRemoved(User),
    Closed,
    Draft,
    AskerLostRight,
    /// The commit left its branch, or the branch its schedule.
    OffSchedule,
    /// The merge group is gone.
    Dequeued,
    Unreachable,
}

impl Job {
    /// It has no number yet, and the policy has not judged it.
    pub fn new(
        owner: OwnerId,
        ask: Ask,
        suite: SuiteRef,
        (head, head_tree): (Sha, Sha),
        base: Sha,
        now: Timestamp,
    ) -> Job {
        Job {
            id: JobId(0),
            owner,
            suite,
            head,
            head_tree,
            base,
            base_name: None,
            head_name: None,
            first_asked: ask.order,
            made: now,
            bake_from: now,
            state: State::Baking { until: now, checks: Vec::new() },
            approval: None,
            ran_under: None,
            rig_failures: 0,
            gated: false,
            regression: None,
            base_branch: None,
            is_aside: false,
            followed_another: false,
            status_comment: StatusComment { job: JobId(0), number: 0 },
            check_run: 0,
            folded: false,
            ask,
        }
    }

    /// None for background work, which would bury a commit's other checks.
    pub fn check_name(&self) -> Option<String> {
        let named = |kind| Some(format!("benchbot / {} ({kind})", self.ask.request.title()));
        match self.ask.cause {
            _ if self.ask.request.is_bisection() => None,
            Cause::Idle(_) => None,
            // These compare with other bases. Under the gate's name, they would count for any pull request with this commit.
            Cause::Api => named("custom"),
            Cause::Schedule(_) if self.gated => named("scheduled"),
            _ if self.is_aside => named("other base"),
            _ => Some(self.ask.request.check_name()),
        }
    }

    pub fn is_in_merge_group(&self) -> bool {
        self.ask.cause == Cause::MergeGroup
    }

    /// Nobody asked for it or was called to approve it, so it comments only if it has news.
    pub fn is_quiet(&self) -> bool {
        matches!(self.ask.cause, Cause::Auto | Cause::MergeGroup) && self.status_comment.number == 0
    }

    pub fn has_passed(&self) -> bool {
        self.ended_as(JobOutcome::Improved) || self.has_passed_quietly()
    }

    pub fn has_passed_quietly(&self) -> bool {
        [JobOutcome::Unchanged, JobOutcome::Inconclusive, JobOutcome::NothingCalled]
            .into_iter()
            .any(|outcome| self.ended_as(outcome))
    }

    /// A custom run must not hide what the full one found on the same commit.
    pub fn takes_place_of(&self, other: &Job) -> bool {
        let (ours, theirs) = (&self.ask.request, &other.ask.request);
        let is_narrower = ours.is_custom() && !theirs.is_custom() && self.head == other.head;
        other.id != self.id
            && other.has_result()
            && !theirs.is_bisection()
            && ours.title() == theirs.title()
            && self.is_in_merge_group() == other.is_in_merge_group()
            && !is_narrower
    }

    pub fn ended_as(&self, wanted: JobOutcome) -> bool {
        matches!(&self.state, State::Measured { outcome, .. } if *outcome == wanted)
    }

    pub fn succeeded(&self) -> bool {
        self.has_passed()
            || self.ended_as(JobOutcome::Regressed)
            || self.ended_as(JobOutcome::Unproven)
    }

    pub fn gate_key(&self) -> String {
        gate::key(&self.head_tree, &self.ask.request, self.base_branch.as_deref())
    }

    pub fn cleared(&self) -> Option<&Cleared> {
        match &self.state {
            State::Queued { cleared, .. } | State::OnRig { cleared, .. } => Some(cleared),
            State::AwaitingApproval(_) | State::Baking { .. } => None,
            _ => self.ran_under.as_ref(),
        }
    }

    pub fn holds_gate(&self) -> bool {
        self.regression.as_ref().is_some_and(|found| found.accepted.is_none())
    }

    pub fn finding(&self) -> Option<(&Finding, Option<&RowKey>)> {
        match &self.state {
            State::Measured { outcome: JobOutcome::Bisected { finding, row }, .. } => {
                Some((finding, row.as_ref()))
            }
            _ => None,
        }
    }

    pub fn has_run_file(&self) -> bool {
        matches!(self.state, State::Measured { .. })
    }

    /// Its verdict can be shown already.
    pub fn is_profiling(&self) -> bool {
        matches!(self.state, State::OnRig { phase: Phase::Profiling, .. })
    }

    pub fn has_result(&self) -> bool {
        matches!(self.state, State::Measured { .. } | State::Abandoned { .. })
    }
}
