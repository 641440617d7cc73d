//! A pull request's comments: one for its full report, and one for each request for something else.

use anyhow::Result;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::api::{Account, Api, Pull};
use crate::model::{RunFile, Sha};
use crate::report;
use crate::text::prose;

/// Followed by the commit that was measured.
const REPORT: &str = "<!-- report of ";
const PAGE: usize = 100;
/// So that each has room for more than its headline.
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

#[derive(Deserialize)]
struct Comment {
    id: u64,
    user: Option<Account>,
    body: String,
}

impl Outcome {
    pub fn notice(&self) -> String {
        self.problem.as_ref().map(|it| format!("❌ {}\n\n", prose(it))).unwrap_or_default()
    }

    pub fn report(&self, api: &Api, max_bytes: usize) -> String {
        let mut runs = Vec::from_iter(&self.runs);
        runs.sort_by_cached_key(|run| run.shortfall().is_none());
        let left_out = runs.split_off(runs.len().min(MAX_REPORTS)).len();
        let source_url = Some(format!("{}/blob/", api.web_url));
        let text = |run: &&RunFile| {
            report::markdown(
                &RunFile { source_url: source_url.clone(), ..(*run).clone() },
                max_bytes / runs.len(),
            )
        };
        let more =
            (left_out > 0).then(|| format!("{left_out} more suites are in the workflow's log."));
        runs.iter().map(text).chain(more).map(|text| text + "\n\n").collect()
    }

    /// The first line of its comment. A fork's code may have written the subject.
    fn marker(&self) -> String {
        let digest = |subject| format!("{} ", hex::encode(&Sha256::digest(subject)[..8]));
        format!(
            "<!-- benchbot action {}-->\n",
            self.subject.as_ref().map(digest).unwrap_or_default()
        )
    }

    /// None where `old` has the report of a later commit. A problem leaves the last report standing.
    fn comment(&self, api: &Api, pull: &Pull, old: &str) -> Option<String> {
        let is_outdated = self.head != pull.head.sha;
        if is_outdated && old.contains(&format!("{REPORT}{}", pull.head.sha)) {
            return None;
        }
        let report = match self.runs.is_empty() {
            true => old.find(REPORT).map_or("", |start| &old[start..]).to_owned(),
            false => {
                format!("{REPORT}{} -->\n\n{}", self.head, self.report(api, report::COMMENT_BYTES))
            }
        };
        let pushed =
            if is_outdated { "ℹ️ The pull request has been pushed to since.\n\n" } else { "" };
        Some(format!("{}\n{}{pushed}{report}", self.marker(), self.notice()))
    }
}

/// False if the token may not comment.
pub async fn post(api: &Api, pull: &Pull, outcome: &Outcome) -> Result<bool> {
    let marker = outcome.marker();
    let (list, mut ours) = (format!("/issues/{}/comments", pull.number), None);
    // Anyone can copy the marker, so the author counts too.
    let is_ours = |it: &Comment| {
        it.body.starts_with(&marker) && it.user.as_ref().is_some_and(|user| user.kind == "Bot")
    };
    for page in 1.. {
        let comments: Vec<Comment> =
            api.call(Method::GET, &format!("{list}?per_page={PAGE}&page={page}"), None).await?;
        let is_last = comments.len() < PAGE;
        ours = comments.into_iter().find(is_ours);
        if is_last || ours.is_some() {
            break;
        }
    }
    let Some(body) = outcome.comment(api, pull, ours.as_ref().map_or("", |it| &it.body)) else {
        println!("A later commit's result is already there.");
        return Ok(true);
    };
    let (method, path) = ours
        .map_or((Method::POST, list), |it| (Method::PATCH, format!("/issues/comments/{}", it.id)));
    let is_posted = api.write(method, &path, json!({ "body": body })).await?;
    if is_posted {
        println!("Commented on #{}.", pull.number);
    }
    Ok(is_posted)
}
