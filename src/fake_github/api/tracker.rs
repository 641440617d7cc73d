//! Issues, a commit's comments, and the pull requests that it came from.

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::Page;
use super::{RepoCall, created, parse};
use crate::fake_github::model::{Issue, Pr, State};
use crate::fake_github::refusal::{Answer, Refusal, require};
use crate::fake_github::{BOT, RepoId};
use crate::github::manifest::Level::{Read, Write};

fn issue_json(state: &State, repo: RepoId, issue: &Issue) -> Value {
    json!({
        "id": issue.number, "number": issue.number, "title": issue.title, "body": issue.body,
        "state": "open", "user": state.find_user(BOT).map(|bot| state.user_json(bot)),
        "html_url": format!("{}/{}/issues/{}", state.url, state.full_name(repo), issue.number),
    })
}

pub async fn open_issue(call: RepoCall, body: String) -> Answer {
    #[derive(Deserialize)]
    struct Request {
        title: String,
        body: String,
    }
    let mut state = call.state("issues", Write)?;
    if !state.repos[&call.repo].has_issues {
        return Err(Refusal(StatusCode::GONE, "Issues are disabled for this repo".into()));
    }
    let Request { title, body } = parse(&body)?;
    require((1..=256).contains(&title.chars().count()), "Title is blank or too long")?;
    require(body.chars().count() <= 65_536, "Body is too long")?;
    let number = state.repos[&call.repo].next_number();
    let issue = Issue { number, title, body };
    let json = issue_json(&state, call.repo, &issue);
    state.repo_mut(call.repo).issues.push(issue);
    Ok(created(json))
}

/// Newest first, with pull requests among them.
pub async fn issues(call: RepoCall, page: Page) -> Answer {
    let (state, repo) = (call.state("issues", Read)?, call.repo);
    let (pulls, issues) = (&state.repos[&repo].pulls, &state.repos[&repo].issues);
    let pulls = pulls.keys().map(|&number| state.issue_json(Pr { repo, number }));
    let mut all: Vec<_> =
        pulls.chain(issues.iter().map(|issue| issue_json(&state, repo, issue))).collect();
    all.sort_by_key(|issue| issue["number"].as_u64());
    let wanted: String = page.query("state").unwrap_or("open".into());
    let creator: Option<String> = page.query("creator");
    all.retain(|issue| wanted == "all" || issue["state"] == wanted);
    all.retain(|issue| creator.as_ref().is_none_or(|login| issue["user"]["login"] == *login));
    page.of(all.into_iter().rev())
}

pub async fn pulls_of_commit(call: RepoCall, page: Page) -> Answer {
    let history = call.state("pull_requests", Read)?.repos[&call.repo].history.clone();
    let commit = history.resolve(&call.params["ref"]).await.map_err(Refusal::invalid)?;
    let (state, repo) = (call.hub.state(), call.repo);
    let pulls = state.repos[&repo].pulls.iter();
    let pulls =
        pulls.filter(|(_, pull)| pull.head == commit || pull.merged_as.as_ref() == Some(&commit));
    page.of(pulls.map(|(&number, _)| state.pull_json(Pr { repo, number })))
}

pub async fn comment_on_commit(call: RepoCall, body: String) -> Answer {
    let mut state = call.state("contents", Read)?;
    let text = parse::<Value>(&body)?["body"].as_str().unwrap_or_default().to_owned();
    require((1..=65_536).contains(&text.chars().count()), "Body is blank or too long")?;
    let comments = &mut state.repo_mut(call.repo).commit_comments;
    comments.push((call.param("ref")?, text));
    Ok(created(json!({"id": comments.len()})))
}

pub async fn commit_comments(call: RepoCall, page: Page) -> Answer {
    let state = call.state("metadata", Read)?;
    let user = state.find_user(BOT).map(|bot| state.user_json(bot));
    let all = state.repos[&call.repo].commit_comments.iter().zip(1..);
    let ours = all.filter(|((sha, _), _)| sha.as_str() == call.params["ref"]);
    page.of(ours.map(|((_, body), id)| json!({"id": id, "body": body, "user": user})))
}
