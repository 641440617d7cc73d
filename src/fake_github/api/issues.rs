//! Pull requests, their comments and their labels.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde::Deserialize;

use super::page::Page;
use super::{RepoCall, created, found, ok, parse};
use crate::fake_github::BOT;
use crate::fake_github::refusal::{Answer, Refusal, require};
use crate::fake_github::shapes::file_json;
use crate::github::manifest::Level::{Read, Write};

const REACTIONS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];
const MAX_FILES: usize = 3000;
const MAX_BODY_CHARS: usize = 65_536;
const MAX_LABEL_CHARS: usize = 50;

pub async fn pull(call: RepoCall) -> Answer {
    let (pr, state) = call.pr(Read)?;
    ok(state.pull_json(pr))
}

pub async fn files(call: RepoCall, page: Page) -> Answer {
    let (pr, state) = call.pr(Read)?;
    page.of(state.pull(pr).files.iter().take(MAX_FILES).map(file_json))
}

pub async fn comments(call: RepoCall, page: Page) -> Answer {
    let (pr, state) = call.pr(Read)?;
    let since = page.query("since").unwrap_or(Timestamp::MIN);
    let comments = state.repos[&pr.repo].comments.iter();
    let comments =
        comments.filter(|c| c.number == pr.number && !c.deleted && c.updated_at >= since);
    page.of(comments.map(|comment| state.comment_json(pr.repo, comment)))
}

fn comment_text(request: &str) -> Answer<String> {
    #[derive(Deserialize)]
    struct Request {
        body: String,
    }
    let Request { body } = parse(request)?;
    require(!body.trim().is_empty(), "Body cannot be blank")?;
    let fits = body.chars().count() <= MAX_BODY_CHARS;
    require(fits, "Body is too long (maximum is 65536 characters)")?;
    Ok(body)
}

pub async fn add_comment(call: RepoCall, body: String) -> Answer {
    let (pr, mut state) = call.pr(Write)?;
    if state.pull(pr).locked {
        return Err(Refusal::forbidden("Unable to create comment because issue is locked."));
    }
    let comment = state.add_comment(pr, BOT, &comment_text(&body)?);
    Ok(created(state.comment_json(pr.repo, &comment)))
}

pub async fn edit_comment(call: RepoCall, body: String) -> Answer {
    let mut state = call.state("pull_requests", Write)?;
    let comment = state.edit_comment(call.repo, call.param("comment")?, BOT, &comment_text(&body)?);
    ok(state.comment_json(call.repo, &found(comment)?))
}

pub async fn delete_comment(call: RepoCall) -> Answer {
    let mut state = call.state("pull_requests", Write)?;
    found(state.delete_comment(call.repo, call.param("comment")?, BOT))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub async fn react(call: RepoCall, body: String) -> Answer {
    let mut state = call.state("pull_requests", Write)?;
    let comment = found(state.comment_mut(call.repo, call.param("comment")?))?;
    let reaction: serde_json::Value = parse(&body)?;
    let content = reaction["content"].as_str().unwrap_or_default();
    require(REACTIONS.contains(&content), "No such reaction")?;
    match comment.reactions.insert(content.into()) {
        true => Ok(created(reaction)),
        false => ok(reaction),
    }
}

pub async fn add_labels(call: RepoCall, body: String) -> Answer {
    #[derive(Deserialize)]
    struct Request {
        labels: Vec<String>,
    }
    let (pr, mut state) = call.pr(Write)?;
    let Request { labels } = parse(&body)?;
    let fits = |name: &String| (1..=MAX_LABEL_CHARS).contains(&name.chars().count());
    require(!labels.is_empty() && labels.iter().all(fits), "Label name is invalid")?;
    for name in labels {
        state.add_label(pr, BOT, &name);
    }
    ok(state.labels_json(pr))
}

pub async fn remove_label(call: RepoCall) -> Answer {
    let (pr, mut state) = call.pr(Write)?;
    found(state.remove_label(pr, BOT, &call.params["label"]))?;
    ok(state.labels_json(pr))
}
