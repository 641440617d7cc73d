//! What GitHub keeps outside Git: releases' assets, workflows' artifacts and LFS files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Extension, Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};
use benchbot::internals::fake_github::auth::Token;
use benchbot::internals::fake_github::refusal::{Answer, Refusal};
use benchbot::internals::fake_github::smart_http::admit;
use benchbot::internals::fake_github::{API, Hub};
use benchbot::internals::github::manifest::Level;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::TestGitHub;

/// By their paths below `/storage/`, which like GitHub's signed addresses need no token.
pub type Files = Arc<Mutex<HashMap<String, Vec<u8>>>>;

impl TestGitHub {
    fn keep(&self, path: String, bytes: Vec<u8>) {
        self.files.lock().unwrap().insert(path, bytes);
    }

    pub fn add_asset(&self, repo: &str, tag: &str, name: &str, bytes: Vec<u8>) {
        self.keep(format!("{repo}/{tag}/{name}"), bytes);
    }

    /// A run has one at most, which has the run's id.
    pub fn add_artifact(&self, run: u64, zip: Vec<u8>) {
        self.keep(format!("artifacts/{run}"), zip);
    }

    /// Gives the pointer that a commit has in its place.
    pub fn add_lfs_file(&self, text: &str) -> String {
        let id = hex::encode(Sha256::digest(text));
        self.keep(format!("lfs/{id}"), text.into());
        format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize {}\n",
            text.len()
        )
    }
}

pub fn routes(files: Files) -> Router<Arc<Hub>> {
    let actions = format!("{API}/repos/{{owner}}/{{repo}}/actions");
    Router::new()
        .route("/storage/{*path}", get(stored))
        .route("/{owner}/{repo}/releases/download/{tag}/{name}", get(asset))
        .route("/{owner}/{repo}/info/lfs/objects/batch", post(lfs_batch))
        .route(&format!("{actions}/runs/{{run}}/artifacts"), get(artifacts))
        .route(&format!("{actions}/artifacts/{{id}}/zip"), get(artifact))
        .layer(Extension(files))
}

async fn stored(Extension(files): Extension<Files>, Path(path): Path<String>) -> Answer<Vec<u8>> {
    files.lock().unwrap().get(&path).cloned().ok_or_else(Refusal::not_found)
}

async fn asset(Path(parts): Path<Vec<String>>) -> Redirect {
    Redirect::temporary(&format!("/storage/{}", parts.join("/")))
}

async fn artifacts(
    Extension(files): Extension<Files>,
    Path((_, _, run)): Path<(String, String, u64)>,
    token: Token,
) -> Answer<Json<Value>> {
    token.need("actions", Level::Read)?;
    let exists = files.lock().unwrap().contains_key(&format!("artifacts/{run}"));
    let all = Vec::from_iter(exists.then(|| json!({"id": run, "name": "benchbot-result"})));
    Ok(Json(json!({"total_count": all.len(), "artifacts": all})))
}

async fn artifact(Path((_, _, id)): Path<(String, String, u64)>, token: Token) -> Answer {
    token.need("actions", Level::Read)?;
    Ok(Redirect::temporary(&format!("/storage/artifacts/{id}")).into_response())
}

async fn lfs_batch(
    State(hub): State<Arc<Hub>>,
    Path((owner, repo)): Path<(String, String)>,
    headers: HeaderMap,
    Json(mut batch): Json<Value>,
) -> Answer<Json<Value>> {
    let state = hub.state();
    admit(&state, &format!("{owner}/{}", repo.trim_end_matches(".git")), &headers)?;
    for object in batch["objects"].as_array_mut().into_iter().flatten() {
        let href = format!("{}/storage/lfs/{}", state.url, object["oid"].as_str().unwrap());
        object["actions"] = json!({"download": {"href": href}});
    }
    Ok(Json(json!({"objects": batch["objects"]})))
}
