//! Everything the bot says on GitHub, apart from the table itself.

pub mod check;
pub mod comment;
pub mod finding;
pub mod label;
pub mod reply;

use jiff::Timestamp;

use super::ids::User;
use super::job::{Cause, Job};
use super::policy::Rule;
use crate::model::{JobKind, Request};
use crate::text::code;

/// Starts the hidden last line of each comment, by which the bot recognises its own comments.
pub const MARKER: &str = "<!-- benchbot:";

/// A login that notifies nobody.
fn name(user: &User) -> String {
    code(&user.login)
}

fn time(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// The first `most` of `items` as code, and how many more there are.
fn list(items: &[String], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(|item| code(item)).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The job's page on the dashboard.
fn page(job: &Job, public_url: Option<&str>) -> Option<String> {
    public_url.map(|url| format!("{url}/jobs/{}", job.id))
}

/// A request as it would be typed.
fn typed(request: &Request) -> String {
    let words = [
        Some("/bench".to_owned()),
        (request.kind == JobKind::Calibrate).then(|| "calibrate".to_owned()),
        request.is_bisection().then(|| "bisect".to_owned()),
        Some(request.suite.clone()),
        request.suite_from_head.then(|| "suite-from=head".to_owned()),
        request.smoke.then(|| "smoke=true".to_owned()),
        request.rounds.map(|rounds| format!("rounds={rounds}")),
        request.base.as_ref().map(|base| format!("base={base}")),
        request
            .filter
            .as_ref()
            .map(|filter| format!("filter={}", filter.replace('\n', " filter="))),
    ];
    let axes = request.axes.iter().map(|(axis, value)| format!("{axis}={value}"));
    let rig = request.rig.as_ref().map(|rig| format!("rig={rig}"));
    code(&words.into_iter().flatten().chain(axes).chain(rig).collect::<Vec<_>>().join(" "))
}

/// Who asked, who approved what, and the rule that let the job run.
pub fn audit(job: &Job) -> String {
    let by = name(&job.ask.by);
    let asked = match job.ask.cause {
        Cause::Asked => format!("Asked by {by}"),
        Cause::Push => format!("Asked by {by} for an earlier commit, and repeated after a push"),
        Cause::Api => format!("Asked by {by} through the API"),
        Cause::Schedule(_) | Cause::Idle(_) => "Started by `[[schedule]]`".to_owned(),
        Cause::Suspicion => "Started to confirm a change in the branch's history".to_owned(),
        Cause::MergeGroup => "Started by the merge queue".to_owned(),
        Cause::Auto => "Started by `[[auto]]`".to_owned(),
    };
    let rule = job.cleared().map(|cleared| match cleared.rule() {
        Rule::WriteAccess => {
            "allowed because the code is from someone with write access".to_owned()
        }
        Rule::WriteAccessAfterBake => {
            "allowed after the bake time, because the code is from someone with write access"
                .to_owned()
        }
        Rule::ReturningAfterBake => {
            "allowed after the bake time, because the code is from a returning contributor"
                .to_owned()
        }
        Rule::OwnCommit => "allowed because both commits are the repository's own".to_owned(),
        Rule::Approved(approval) => {
            format!("approved by {} for `{}`", name(approval.by()), approval.commit())
        }
    });
    rule.map_or(format!("{asked}."), |rule| format!("{asked}; {rule}."))
}
