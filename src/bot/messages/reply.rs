//! Answers to commands. A refusal says what would work, or who can do it.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::{audit, list, name, time, typed};
use crate::bot::command::{OPTIONS, RUN_FORM};
use crate::bot::ids::User;
use crate::bot::job::Job;
use crate::bot::owner::JobOwner;
use crate::bot::policy::NotCovered;
use crate::bot::pull::PullState;
use crate::config::{Mistake, VERBS};
use crate::model::{Request, Sha};
use crate::text::{block, code, nearest, prose, shorten};

const APPROVERS: &str = "a code owner with write access, or an admin";
const JOBS_IN_STATUS: usize = 30;

pub const HELP: &str = "\
| Comment | What it does |
|---|---|
| `/bench [SUITE ...]` | Compares this pull request with its merge base |
| `/bench base=REF` | Compares it with a branch, a tag, a commit on one of those, or `last-release` |
| `/bench filter=GLOB` | Measures only the benchmarks that match |
| `/bench rounds=N` | Measures exactly N rounds |
| `/bench AXIS=VALUE` | Picks a value from the suite's matrix |
| `/bench calibrate [SUITE]` | Finds the smallest change that the rig can detect |
| `/bench bisect GOOD..BAD [SUITE] [filter=GLOB]` | Finds the commit that changed a benchmark's result |
| `/bench cancel [SUITE]` | Stops the run, and does not repeat it after later pushes |
| `/bench status` | Shows each job, who asked for it and why it was allowed to run |
| `/bench help` | Shows this |

For approvers (a code owner with write access, or an admin):

| Comment | What it does |
|---|---|
| `/bench approve [SHA]` | Lets one commit run |
| `/bench smoke=true` | Takes one short round, to see that the suite runs |
| `/bench suite-from=head` | Runs this pull request's own suite on both sides |
| `/bench accept REASON` | Lets the pull request merge although a run did not pass |
| `/bench trust @USER`, `/bench untrust @USER` | Lets that user's code run without approval, or ends that |";

pub const GAVE_UP: &str = "benchbot kept failing to handle a command on this pull request and has \
    given up on it. Please ask again; the cause is in the server's log.";

#[derive(Clone, Debug)]
pub enum Refusal {
    Closed,
    MayNotAsk,
    MayNotCancel,
    MayNotSubmit,
    MayNotWithdraw,
    AlreadyEnded,
    NotARange,
    BadAxes {
        problem: String,
        keys: Vec<String>,
    },
    NotOwnCommit(String),
    NoIdleBudget(String),
    /// Ends "Only an approver can ...".
    ApproversOnly(&'static str),
    NotCovered(NotCovered, Sha),
    NothingToApprove,
    NothingToAccept,
    RerunOfOldCommit,
    BrokenConfig(Mistake),
    BrokenSuite(Mistake),
    NoSuchSuite {
        name: String,
        known: Vec<String>,
    },
    NoDefaultSuite(Vec<String>),
    NoSuiteTouched(Vec<String>),
    NoBase(String),
    NoSuchBase(String),
    RigNotGiven {
        rig: String,
        given: Vec<String>,
    },
    TimeoutTooLong(Duration),
    TooManyJobs(usize),
    NoSuchUser(String),
    BotNeedsAllow(String),
}

impl Refusal {
    pub fn is_about_rights(&self) -> bool {
        matches!(self, Refusal::MayNotCancel | Refusal::MayNotSubmit | Refusal::MayNotWithdraw)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Refusal::Closed => "This pull request is closed, so nothing runs on it. Reopen it to ask for a run.".to_owned(),
            Refusal::MayNotAsk => "Only this pull request's author, people with write access and those in \
                the repository's `allow` list can ask for a run."
                .to_owned(),
            Refusal::MayNotCancel => format!(
                "Only this pull request's author, whoever asked for the run, or an approver ({APPROVERS}) can cancel it."
            ),
            Refusal::MayNotSubmit => "Only people with write access and those in the repository's `allow` list can ask for that.".to_owned(),
            Refusal::MayNotWithdraw => "Only whoever asked for the run, or someone with write access, can cancel it.".to_owned(),
            Refusal::BadAxes { problem, keys } => {
                let slip = keys.iter().find_map(|key| nearest(key, OPTIONS)).map(|option| format!(" Did you mean `{option}`?"));
                format!("Nothing started: {}\n\nThe syntax is `{RUN_FORM}`.{}", prose(problem), slip.unwrap_or_default())
            }
            Refusal::NotARange => "In `GOOD..BAD`, the good commit must be an ancestor of the bad one. Put the older commit first.".to_owned(),
            Refusal::AlreadyEnded => "That job has already ended, so there is nothing to cancel.".to_owned(),
            Refusal::NotOwnCommit(name) => format!(
                "{} is not one of this repository's branches or tags, or a commit on one. A fork's commit runs only through `/bench` on its pull request.",
                code(name)
            ),
            Refusal::NoIdleBudget(rig) => format!("The rig {} costs money and has no `idle_budget`, so it takes no idle jobs. The bot's operator can set one.", code(rig)),
            Refusal::ApproversOnly(action) => format!("Only an approver can {action}: {APPROVERS}."),
            Refusal::NotCovered(why, head) => format!(
                "{} To run the newest commit, review it and comment `/bench approve {head}`.",
                not_covered(why)
            ),
            Refusal::NothingToApprove => "No run is waiting for approval. Start one with `/bench`.".to_owned(),
            Refusal::NothingToAccept => "There is nothing to accept: no run has failed the required check on this commit.".to_owned(),
            Refusal::RerunOfOldCommit => {
                "That check is for an earlier commit. Comment `/bench` to measure the current one.".to_owned()
            }
            Refusal::BrokenConfig(mistake) => format!(
                "Nothing runs until this mistake in the config on the default branch is fixed:\n\n{}",
                block(&mistake.to_string())
            ),
            Refusal::BrokenSuite(mistake) => format!("The suite has a mistake, so it cannot run. Fix it, and test the fix with `benchbot check`:\n\n{}", block(&mistake.to_string())),
            Refusal::NoSuchSuite { name, known } => no_such_suite(name, known),
            Refusal::NoDefaultSuite(known) => {
                format!("`default_suites` is empty, so name a suite, as in `/bench SUITE`. This repository has {}.", list(known, 30))
            }
            Refusal::NoSuiteTouched(known) => {
                format!("No suite covers the files that changed, so name one, as in `/bench SUITE`. This repository has {}.", list(known, 30))
            }
            Refusal::NoBase(branch) => format!(
                "There is no merge base: the branch {} is gone, or shares no history with this pull request. Rebase it, or name a commit to compare with, as in `/bench base=REF`.",
                code(branch)
            ),
            Refusal::NoSuchBase(base) if base.eq_ignore_ascii_case("last-release") => {
                "`last-release` needs a version tag, such as `v1.2.0`, and this repository has none. Push such a tag, or name another base.".to_owned()
            }
            Refusal::NoSuchBase(base) => format!(
                "No base {}. `base=` takes one of this repository's branches or tags, a commit on one of those, or `last-release`.",
                code(base)
            ),
            Refusal::RigNotGiven { rig, given } => format!(
                "The suite asks for the rig {}, which the bot's operator has not given this repository. It has {}. Change the suite's `rig`, or ask the operator.",
                code(rig),
                if given.is_empty() { "none".to_owned() } else { list(given, 30) }
            ),
            Refusal::TimeoutTooLong(most) => format!(
                "The suite's `timeout` is over the {} that the bot's operator gives this repository. Lower it, or ask the operator for a higher `max_timeout`.",
                humantime::format_duration(*most)
            ),
            Refusal::TooManyJobs(cap) => format!(
                "The limit on unfinished jobs for someone without write access is {cap}, and it is reached. \
                 Wait for one to end, stop one with `/bench cancel`, or have someone with write access ask."
            ),
            Refusal::NoSuchUser(login) => format!("GitHub has no user {}. Check the spelling.", code(login)),
            Refusal::BotNeedsAllow(login) => {
                format!("{} is a bot. To trust it, add it to `allow` in `.benchbot/config.toml`.", code(login))
            }
        })
    }
}

fn not_covered(why: &NotCovered) -> &'static str {
    match why {
        NotCovered::OtherCommit => {
            "Nothing started: your approval was for another commit than the current head."
        }
        NotCovered::AmbiguousPrefix => {
            "Nothing started: that short SHA matches more than one commit that was pushed to this pull request."
        }
        NotCovered::HeadTooFresh => {
            "Nothing started: benchbot first saw this head at about the time of your approval, so it cannot tell which commit you meant."
        }
        NotCovered::RequestTooFresh => {
            "A run still waits: it was asked for at about the time of your approval, so benchbot cannot tell whether you had seen that request."
        }
    }
}

fn no_such_suite(word: &str, known: &[String]) -> String {
    if known.is_empty() {
        return "The base branch has no suites in `.benchbot/suites/`. `benchbot init` writes one, and an approver \
            can try one from this pull request with `/bench suite-from=head`."
            .to_owned();
    }
    let near = nearest(word, known.iter().map(String::as_str).chain(VERBS));
    let guess = near.map(|near| format!(" Did you mean {}?", code(&format!("/bench {near}"))));
    format!(
        "No suite {}.{} This repository has {}.",
        code(word),
        guess.unwrap_or_default(),
        list(known, 30)
    )
}

fn state(job: &Job) -> String {
    job.state.name().replace('_', " ")
}

pub fn already(job: &Job) -> String {
    format!("{} is already {} for `{}`.", typed(&job.ask.request), state(job), job.head.short())
}

pub fn withdrawn(request: &Request) -> String {
    format!("{} was cancelled before it started.", typed(request))
}

pub fn not_followed(request: &Request, why: &Refusal) -> String {
    format!("{} was not repeated for the new head. {why}", typed(request))
}

pub fn nothing_to_cancel(pull: &PullState, stopped_following: bool) -> String {
    let open: Vec<_> = pull.open_jobs().map(|job| job.ask.request.suite.clone()).collect();
    let text = match open.is_empty() {
        true => "There is nothing to cancel.".to_owned(),
        false => format!(
            "There is no such run to cancel. These suites are still waiting or running: {}.",
            list(&open, 30)
        ),
    };
    if stopped_following { text + " Later pushes will start no run." } else { text }
}

pub fn status(pull: &PullState) -> String {
    if pull.jobs.is_empty() {
        return "Nothing has run on this pull request. Start with `/bench`.".to_owned();
    }
    let line = |job: &Job| {
        let acceptance =
            job.regression.as_ref().and_then(|regression| regression.accepted.as_ref());
        let gate = match acceptance {
            Some(acceptance) => format!(" Accepted by {}.", name(&acceptance.by)),
            None if job.holds_gate() => " Its result fails the required check.".to_owned(),
            None => String::new(),
        };
        let (request, head, base) = (typed(&job.ask.request), job.head.short(), job.base.short());
        format!(
            "- Job {}, {request}, `{head}` against `{base}`: **{}**. {}{gate}",
            job.id,
            state(job),
            audit(job)
        )
    };
    pull.jobs.iter().rev().take(JOBS_IN_STATUS).map(line).collect::<Vec<_>>().join("\n")
}

pub fn trust(user: &User, trusted: bool, writer: bool) -> String {
    let user = name(user);
    match (trusted, writer) {
        (true, _) => format!(
            "{user} is now trusted: their runs start after the bake time, without approval."
        ),
        (false, false) => {
            format!("{user} is no longer trusted: each of their commits needs approval.")
        }
        (false, true) => format!(
            "{user} is no longer trusted, but their code runs for as long as they have write access."
        ),
    }
}

pub fn accepted(by: &User, suites: &[String], reason: &str) -> String {
    format!("{} accepted the result of {}: {}", name(by), list(suites, 30), code(reason))
}

pub fn muted(user: &User, until: Timestamp) -> String {
    format!(
        "That is a lot of commands from {}, so benchbot ignores all of theirs except `/bench cancel` until {}. People with write access can still ask.",
        name(user),
        time(until)
    )
}

pub fn rig_failed(job: &Job, error: &str) -> String {
    let tries = match job.rig_failures {
        0 | 1 => String::new(),
        tries => format!(" in {tries} tries"),
    };
    format!(
        "The rig {} could not run this job{tries}. The code is not at fault. Ask for the run again, and if it fails again, show this to the bot's operator:\n\n{}",
        code(&job.suite.rig),
        block(&shorten(error, 2000))
    )
}
