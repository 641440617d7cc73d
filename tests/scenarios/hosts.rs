//! A token stays on the server that the operator named, wherever that server's answers point.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router};
use benchbot::internals::bot::ids::{Repo, RepoId};
use benchbot::internals::github::{Error, GitHub};
use serde_json::json;

async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

fn client_of(server: &str) -> (GitHub, Repo) {
    let github = GitHub::for_workflow(&format!("{server}/api/v3"), "secret".into()).unwrap();
    let (name, default_branch) = ("acme/widget".into(), "main".into());
    (github, Repo { id: RepoId(1), installation: 0, name, default_branch })
}

#[tokio::test]
async fn an_artifact_comes_from_another_server_which_never_sees_the_token() {
    let tokens = Arc::new(AtomicUsize::new(0));
    let counted = tokens.clone();
    let stored = async move |headers: HeaderMap| {
        counted.fetch_add(headers.get_all("authorization").iter().count(), Ordering::Relaxed);
        "archive"
    };
    let moved = async || Redirect::temporary("/1");
    let storage = serve(Router::new().route("/1", get(stored)).route("/2", get(moved))).await;
    let listed = async |Path(run): Path<u64>| Json(json!({"artifacts": [{"id": run}]}));
    let zip = async move |Path(id): Path<u64>| Redirect::temporary(&format!("{storage}/{id}"));
    let routes = Router::new()
        .route("/runs/{run}/artifacts", get(listed))
        .route("/artifacts/{id}/zip", get(zip));
    let server = serve(Router::new().nest("/api/v3/repos/acme/widget/actions", routes)).await;

    let (github, repo) = client_of(&server);
    assert_eq!(github.repo(&repo).artifact(1, "result").await.unwrap().unwrap(), "archive");
    assert!(matches!(github.repo(&repo).artifact(2, "result").await, Err(Error::NotFound)));
    assert_eq!(tokens.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn neither_a_link_to_the_next_page_nor_a_redirect_leads_to_another_server() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counted = visits.clone();
    let count = async move || _ = counted.fetch_add(1, Ordering::Relaxed);
    let elsewhere = serve(Router::new().fallback(count)).await;
    let link = format!("<{elsewhere}/comments?page=2>; rel=\"next\"");
    let comments = async move |headers: HeaderMap, Query(query): Query<HashMap<String, u64>>| {
        assert_eq!(headers["authorization"], "Bearer secret");
        let page = query.get("page").copied().unwrap_or(1);
        ((page == 1).then(|| [("link", link.clone())]), Json(json!([{"id": page}])))
    };
    let routes = Router::new()
        .route("/issues/1/comments", get(comments))
        .route("/pulls/1", get(async move || Redirect::temporary(&elsewhere)));
    let server = serve(Router::new().nest("/api/v3/repos/acme/widget", routes)).await;

    let (github, repo) = client_of(&server);
    let comments = github.repo(&repo).comments(1).await.unwrap();
    assert_eq!(Vec::from_iter(comments.iter().map(|comment| comment.id)), [1, 2]);
    assert!(matches!(github.repo(&repo).pull(1).await, Err(Error::NotFound)));
    assert_eq!(visits.load(Ordering::Relaxed), 0);
}
