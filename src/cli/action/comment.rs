//! A pull request's comments: one for its full report, and one for each request for something else.

use anstream::println;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::repo::{WorkflowRepo, with_retries};
use crate::github::{Comment, Error, PullRequest};
use crate::model::{RunFile, Sha};
use crate::report;
use crate::text::prose;

/// Followed by the commit that was measured.
const REPORT: &str = "<!-- report of ";
const OUTDATED: &str =
    "ℹ️ This is about an earlier commit: the pull request has been pushed to since.\n\n";
/// Reports share the comment's size limit, and with more of them each would be only a headline.
const MAX_REPORTS: usize = 20;

/// What the measuring workflow hands to the posting one.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// None for a merge group.
    pub pull: Option<u64>,
    pub head: Sha,
    /// What was asked for, unless that is what a push runs.
    pub subject: Option<String>,
    pub runs: Vec<RunFile>,
    /// Why not all that was asked for ran.
    pub problem: Option<String>,
}

impl Outcome {
    pub fn notice(&self) -> String {
        self.problem.as_ref().map(|why| format!("❌ {}\n\n", prose(why))).unwrap_or_default()
    }

    pub fn report(&self, repo: &WorkflowRepo, max_bytes: usize) -> String {
        let mut runs = Vec::from_iter(&self.runs);
        runs.sort_by_cached_key(|run| run.shortfall().is_none());
        let left_out = runs.split_off(runs.len().min(MAX_REPORTS)).len();
        let source_url = Some(format!("{}/blob/", repo.web_url));
        let text = |run: &&RunFile| {
            let linked = RunFile { source_url: source_url.clone(), ..(*run).clone() };
            report::markdown(&linked, max_bytes / runs.len())
        };
        let more =
            (left_out > 0).then(|| format!("{left_out} more suites are in the workflow's log."));
        runs.iter().map(text).chain(more).map(|text| text + "\n\n").collect()
    }

    /// The first line of its comment. A fork's code may have written the subject.
    fn marker(&self) -> String {
        let digest = |subject| format!("{} ", hex::encode(&Sha256::digest(subject)[..8]));
        let digest = self.subject.as_ref().map(digest).unwrap_or_default();
        format!("<!-- benchbot action {digest}-->\n")
    }

    /// If nothing was measured, the report in the `old` comment stays below the problem.
    fn comment(&self, repo: &WorkflowRepo, pull: &PullRequest, old: &str) -> String {
        let report = match self.runs.is_empty() {
            true => old.find(REPORT).map_or("", |start| &old[start..]).to_owned(),
            false => {
                format!("{REPORT}{} -->\n\n{}", self.head, self.report(repo, report::COMMENT_BYTES))
            }
        };
        let pushed = if self.head == pull.head.sha { "" } else { OUTDATED };
        format!("{}\n{}{pushed}{report}", self.marker(), self.notice())
    }
}

/// False if the token may not comment.
pub async fn post(repo: &WorkflowRepo, pull: &PullRequest, outcome: &Outcome) -> Result<bool> {
    match write(repo, pull, outcome).await {
        Err(Error::Refused { status: 403, .. }) => Ok(false),
        written => written.map(|()| true).context("cannot comment on the pull request"),
    }
}

async fn write(repo: &WorkflowRepo, pull: &PullRequest, outcome: &Outcome) -> Result<(), Error> {
    let (api, marker) = (repo.api(), outcome.marker());
    // Anyone can copy the marker, so the author counts too.
    let is_ours = |comment: &Comment| {
        comment.body.as_ref().is_some_and(|body| body.starts_with(&marker))
            && comment.user.as_ref().is_some_and(|user| user.kind == "Bot")
    };
    let oldest = async || {
        let comments = with_retries(async || api.comments(pull.number).await).await;
        comments.map(|comments| comments.into_iter().find(is_ours))
    };
    let mut old = oldest().await?;
    if old.is_none() {
        let made = api.create_comment(pull.number, &outcome.comment(repo, pull, "")).await?;
        // Another job may have commented at the same moment. The older comment then stays. A
        // concurrency group would not do, since GitHub cancels all but one of the jobs that wait.
        old = oldest().await?.filter(|other| other.id < made);
        if old.is_some() {
            api.delete_comment(made).await?;
        }
    }
    if let Some(Comment { id, body: Some(old), .. }) = old {
        if outcome.head != pull.head.sha && old.contains(&format!("{REPORT}{}", pull.head.sha)) {
            println!("The comment already has the result of a later commit, so it stays as it is.");
            return Ok(());
        }
        let body = outcome.comment(repo, pull, &old);
        with_retries(async || api.edit_comment(id, &body).await).await?;
    }
    println!("Commented on #{}.", pull.number);
    Ok(())
}
