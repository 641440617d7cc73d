//! A repository, and which files it has.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::response::Response;
use serde_json::{Value, json};

use super::page::Page;
use super::{Params, RepoCall, found, ok, repo_in};
use crate::fake_github::Hub;
use crate::fake_github::auth::AsUser;
use crate::fake_github::history::History;
use crate::fake_github::refusal::Answer;
use crate::github::manifest::Level::Read;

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

pub async fn contents(call: RepoCall, page: Page) -> Answer {
    let history = call.state("contents", Read)?.repos[&call.repo].history.clone();
    let at: String = page.query("ref").unwrap_or("HEAD".into());
    let commit = found(history.0.resolve(&at).await?)?;
    let path = call.params["path"].trim_end_matches('/');
    let entry = found(entries(&history, commit.as_str(), path).await?.pop())?;
    if entry["type"] == "dir" {
        return ok(entries(&history, commit.as_str(), &format!("{path}/")).await?.into());
    }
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
