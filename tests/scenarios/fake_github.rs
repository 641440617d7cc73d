//! The other stories prove little unless the stand-in refuses what GitHub refuses.

use std::sync::Arc;
use std::time::Duration;

use benchbot::internals::fake_github::webhooks::sign;
use benchbot::internals::fake_github::{APP_ID, Edit, NewPr, Pr};
use benchbot::internals::git::Git;
use octocrab::EncodingKey;
use reqwest::{Client, Response, redirect};
use serde_json::{Value, json};

use crate::clock::ManualClock;
use crate::github::{Fault, TestGitHub};

const COMMENTS: &str = "POST /repos/acme/widget/issues/1/comments";

struct Caller {
    github: TestGitHub,
    clock: Arc<ManualClock>,
    key: EncodingKey,
    installation: u64,
    pr: Pr,
}

impl Caller {
    async fn new() -> Self {
        let clock = Arc::new(ManualClock::default());
        let github = TestGitHub::start(clock.clone()).await.unwrap();
        let dir = tempfile::tempdir().unwrap();
        github.credentials(dir.path(), &[]).unwrap();
        let pem = std::fs::read(dir.path().join("app.pem")).unwrap();
        let key = EncodingKey::from_rsa_pem(&pem).unwrap();
        let installation = github.install("acme").await;
        let repo =
            github.create_repo("acme", "widget", &Edit::file("doc/a", "first")).await.unwrap();
        let many = (0..120).fold(Edit::default(), |edit, n| edit.and(&format!("f{n}"), "x"));
        let pr = github.open_pr(repo, NewPr::by("nico", many)).await.unwrap();
        Caller { github, clock, key, installation, pr }
    }

    fn jwt(&self, app: u64) -> String {
        octocrab::auth::create_jwt(app.into(), &self.key).unwrap()
    }

    async fn token(&self, narrowing: Value) -> String {
        let line = format!("POST /app/installations/{}/access_tokens", self.installation);
        let answer = self.json(&self.jwt(APP_ID), &line, narrowing).await;
        answer["token"].as_str().unwrap().into()
    }

    async fn call(&self, token: &str, line: &str, body: Value) -> Response {
        let (method, path) = line.split_once(' ').unwrap();
        let client = Client::builder().no_proxy().user_agent("test");
        let client = client.redirect(redirect::Policy::none()).build().unwrap();
        let request = client.request(method.parse().unwrap(), self.github.api_url() + path);
        request.bearer_auth(token).json(&body).send().await.unwrap()
    }

    async fn status(&self, token: &str, line: &str, body: Value) -> u16 {
        self.call(token, line, body).await.status().as_u16()
    }

    async fn json(&self, token: &str, line: &str, body: Value) -> Value {
        let answer = self.call(token, line, body).await;
        answer.error_for_status().unwrap().json().await.unwrap()
    }

    async fn comment(&self, token: &str) -> u16 {
        self.status(token, COMMENTS, json!({"body": "hello"})).await
    }
}

#[test]
fn signatures_match_githubs_published_example() {
    assert_eq!(
        sign("It's a Secret to Everybody", b"Hello, World!"),
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    );
}

#[tokio::test]
async fn credentials_work_only_for_what_they_were_issued_for() {
    let app = Caller::new().await;
    let (jwt, token) = (app.jwt(APP_ID), app.token(json!({})).await);
    assert_eq!(app.status(&jwt, "GET /app", json!({})).await, 200);
    let forged = format!("{}AAAA", &jwt[..jwt.len() - 4]);
    for wrong in [&app.jwt(7), &token, &forged] {
        assert_eq!(app.status(wrong, "GET /app", json!({})).await, 401);
    }
    assert_eq!(app.comment(&jwt).await, 401);
    assert_eq!(app.comment(&token).await, 201);

    let narrow = app.token(json!({"permissions": {"contents": "read"}})).await;
    assert_eq!(app.comment(&narrow).await, 403);
    app.call(&narrow, "DELETE /installation/token", json!({})).await;
    assert_eq!(app.comment(&narrow).await, 401);

    app.github.set_suspended("acme", true).await;
    assert_eq!(app.comment(&token).await, 403);
    app.clock.advance(Duration::from_hours(1));
    assert_eq!(app.comment(&token).await, 401);
}

#[tokio::test]
async fn writes_meet_githubs_limits() {
    let app = Caller::new().await;
    let token = app.token(json!({})).await;
    assert_eq!(app.status(&token, COMMENTS, json!({"body": "x".repeat(65_537)})).await, 422);
    app.github.set_locked(app.pr, "mara", true).await;
    assert_eq!(app.comment(&token).await, 403);

    let checks = "POST /repos/acme/widget/check-runs";
    let check = json!({"name": "n", "head_sha": app.github.head(app.pr), "conclusion": "neutral"});
    for (key, value) in [
        ("output", json!({"title": "t", "summary": "é".repeat(40_000)})),
        ("output", json!({"summary": "no title"})),
        ("actions", json!([{"label": "l", "description": "d", "identifier": "i".repeat(21)}])),
        ("head_sha", json!("0".repeat(40))),
        ("conclusion", json!("stale")),
    ] {
        let mut wrong = check.clone();
        wrong[key] = value;
        assert_eq!(app.status(&token, checks, wrong).await, 422, "{key}");
    }
    let id = &app.json(&token, checks, check).await["id"];
    let line = format!("PATCH /repos/acme/widget/check-runs/{id}");
    let reopened = app.json(&token, &line, json!({"status": "in_progress"})).await;
    assert_eq!(reopened["status"], "completed");
}

#[tokio::test]
async fn lists_come_in_pages_and_an_old_name_redirects() {
    let app = Caller::new().await;
    let token = app.token(json!({})).await;
    let files = "GET /repos/acme/widget/pulls/1/files?per_page=500";
    let first = app.call(&token, files, json!({})).await;
    assert!(first.headers()["link"].to_str().unwrap().contains("page=2"));
    assert_eq!(first.json::<Vec<Value>>().await.unwrap().len(), 100);
    let listing = app.json(&token, "GET /repos/acme/widget/contents/doc", json!({})).await;
    assert_eq!(listing[0]["path"], "doc/a");

    app.github.move_repo(app.pr.repo, "acme", "gadget");
    assert_eq!(app.comment(&token).await, 307);
    let moved = app.call(&token, "GET /repos/acme/widget", json!({})).await;
    let to = moved.headers()["location"].to_str().unwrap();
    let repo = app.json(&token, &to.replace(&app.github.api_url(), "GET "), json!({})).await;
    assert_eq!(repo["full_name"], "acme/gadget");
}

#[tokio::test]
async fn faults_strike_as_injected() {
    let app = Caller::new().await;
    let token = app.token(json!({})).await;
    app.github.inject("POST */comments", Fault::Fail(500), 1);
    app.github.inject("POST */comments", Fault::ApplyThenFail, 1);
    app.github.inject("*", Fault::SecondaryLimit(Duration::from_mins(1)), 1);
    for status in [500, 502, 403, 403] {
        assert_eq!(app.comment(&token).await, status);
    }
    assert_eq!(app.github.bot_comments(app.pr).len(), 1);
    app.clock.advance(Duration::from_mins(1));
    assert_eq!(app.comment(&token).await, 201);
}

#[tokio::test]
async fn a_private_repository_is_fetched_only_with_a_token() {
    let app = Caller::new().await;
    app.github.make_private(app.pr.repo);
    let dir = tempfile::tempdir().unwrap();
    let git = Git::new(dir.path());
    git.run(["init"]).await.unwrap();
    let url = app.github.web_url() + "/acme/widget.git";
    assert!(git.run(["fetch", &url, "refs/pull/1/head"]).await.is_err());

    let token = app.token(json!({})).await;
    let url = url.replace("//", &format!("//x-access-token:{token}@"));
    git.run(["-c", "credential.helper=", "fetch", &url, "refs/pull/1/head"]).await.unwrap();
    assert_eq!(git.resolve("FETCH_HEAD").await.unwrap(), Some(app.github.head(app.pr)));
}
