//! A repository's files, refs and releases.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::page::Page;
use super::{Params, RepoCall, found, ok, repo_in};
use crate::fake_github::Hub;
use crate::fake_github::auth::AsUser;
use crate::fake_github::history::History;
use crate::fake_github::refusal::Answer;
use crate::fake_github::shapes::{file_json, release_json};
use crate::github::manifest::Level::Read;

/// Larger files come only in the raw form.
const MAX_INLINE_BYTES: usize = 1 << 20;
const MAX_COMPARED_FILES: usize = 300;

fn history(call: &RepoCall) -> Answer<History> {
    Ok(call.state("contents", Read)?.repos[&call.repo].history.clone())
}

pub async fn repo(
    State(hub): State<Arc<Hub>>,
    Path(params): Path<Params>,
    user: Answer<AsUser>,
    call: Result<RepoCall, Response>,
) -> Answer {
    let state = hub.state();
    match (user, call) {
        (Ok(AsUser(user)), _) => {
            let repo = found(repo_in(&state, &params))?;
            ok(state.repo_json_for(repo, found(state.role(repo, user))?))
        }
        (_, Ok(call)) => ok(state.repo_json(call.repo)),
        (_, Err(refusal)) => Ok(refusal),
    }
}

pub async fn latest_release(call: RepoCall) -> Answer {
    let state = call.state("contents", Read)?;
    let tag = found(state.repos[&call.repo].releases.last())?;
    ok(release_json(tag))
}

pub async fn git_ref(call: RepoCall) -> Answer {
    let (history, name) = (history(&call)?, format!("refs/{}", call.params["ref"]));
    let sha = found(history.run(&["show-ref", "--verify", "--hash", &name]).await.ok())?;
    let kind = history.run(&["cat-file", "-t", &sha]).await?;
    ok(json!({"ref": name, "object": {"sha": sha, "type": kind}}))
}

pub async fn compare(call: RepoCall) -> Answer {
    let history = history(&call)?;
    let (base, head) = found(call.params["range"].split_once("..."))?;
    let base = found(history.0.resolve(base).await?)?;
    let head = found(history.0.resolve(head).await?)?;
    let merge_base = found(history.0.merge_base(&base, &head).await?)?;
    let status = match (merge_base == base, merge_base == head) {
        (true, true) => "identical",
        (true, false) => "ahead",
        (false, true) => "behind",
        (false, false) => "diverged",
    };
    let files = history.changes(&base, &head).await?;
    let files: Value = files.iter().take(MAX_COMPARED_FILES).map(file_json).collect();
    ok(json!({
        "status": status, "files": files,
        "base_commit": {"sha": base}, "merge_base_commit": {"sha": merge_base},
    }))
}

pub async fn contents(call: RepoCall, page: Page, headers: HeaderMap) -> Answer {
    let history = history(&call)?;
    let at: String = page.query("ref").unwrap_or("HEAD".into());
    let commit = found(history.0.resolve(&at).await?)?;
    let path = call.params["path"].trim_end_matches('/');
    let mut entry = found(entries(&history, commit.as_str(), path).await?.pop())?;
    if entry["type"] == "dir" {
        return ok(entries(&history, commit.as_str(), &format!("{path}/")).await?.into());
    }
    let bytes = history.bytes(&["cat-file", "blob", &format!("{commit}:{path}")]).await?;
    let mut accepted = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    if accepted.any(|value| value.contains(".raw")) {
        return Ok(bytes.into_response());
    }
    let inline = bytes.len() <= MAX_INLINE_BYTES;
    let lines = bytes.chunks(45).filter(|_| inline);
    entry["content"] =
        json!(lines.map(|line| BASE64_STANDARD.encode(line) + "\n").collect::<String>());
    entry["encoding"] = json!(if inline { "base64" } else { "none" });
    ok(entry)
}

async fn entries(history: &History, commit: &str, path: &str) -> Answer<Vec<Value>> {
    let listing = history.run(&["ls-tree", "-z", "--long", commit, "--", path]).await?;
    let entries = listing.split('\0').filter_map(|line| {
        let (facts, path) = line.split_once('\t')?;
        let [_, kind, sha, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(json!({
            "type": if kind == "tree" { "dir" } else { "file" }, "sha": sha, "path": path,
            "name": path.rsplit('/').next(), "size": size.parse::<u64>().unwrap_or(0),
        }))
    });
    Ok(entries.collect())
}
