//! The form that starts a run.

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, Query};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::links::{RepoLinks, Tab, with_query};
use super::page::Page;
use super::visit::{Visit, to_job};
use super::{page, sign_in};
use crate::bot::event::Submission;
use crate::bot::ids::Repo;
use crate::git::read_project;
use crate::report::html::markdown;
use crate::server::App;
use crate::text::code;
use crate::web::error::HttpError;

/// A browser sends a field that was left empty as an empty string.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    head: String,
    base: String,
    suite: String,
}

/// As of the last fetch. They are only suggestions, so none will do.
pub async fn suites(app: &App, repo: &Repo) -> Vec<String> {
    let git = app.repos.git(repo.id);
    let read = async || -> Result<Vec<String>> {
        let Some(tip) = git.branch_tip(&repo.default_branch).await? else { return Ok(Vec::new()) };
        Ok(read_project(&git, &tip).await?.suites.into_keys().collect())
    };
    read().await.unwrap_or_default()
}

/// `problem` goes under the field whose value it quotes, or else above them all.
pub fn draw(action: &str, suites: &[String], fields: &Fields, problem: Option<&str>) -> Markup {
    let inputs = [
        ("Head", "head", &fields.head, "branch, tag or commit"),
        ("Base", "base", &fields.base, "optional"),
        ("Suite", "suite", &fields.suite, "optional"),
    ];
    let at_fault = problem.and_then(|text| {
        inputs.iter().filter_map(|input| Some((text.find(&code(input.2))?, input.1))).min()
    });
    let message =
        html! { #problem.bad role="alert" { (markdown::to_html(problem.unwrap_or_default())) } };
    html! {
        h2 { "Start a run" }
        @if problem.is_some() && at_fault.is_none() { (message) }
        form.fields.stacked[problem.is_some()] method="post" action=(action) {
            @for (title, name, value, hint) in inputs {
                @let is_wrong = at_fault.is_some_and(|(_, field)| field == name);
                label {
                    (title)
                    input name=(name) value=(value) placeholder=(hint) required[name == "head"] list=[(name == "suite").then_some("suites")]
                        autofocus[is_wrong] aria-invalid=(is_wrong) aria-describedby=[is_wrong.then_some("problem")];
                }
                @if is_wrong { (message) }
            }
            datalist #suites { @for suite in suites { option value=(suite) {} } }
            button { "Run" }
        }
    }
}

/// The form alone, filled in from the address. It is where signing in leads back to.
pub async fn show(
    visit: Visit,
    Path(name): Path<(String, String)>,
    address: Uri,
    Query(fields): Query<Fields>,
) -> Response {
    let action = address.path().strip_suffix("/run").unwrap_or_default();
    let refusal = (!visit.signed_in()).then(|| HttpError(StatusCode::UNAUTHORIZED, String::new()));
    page(visit, name, action, &fields, refusal).await
}

pub async fn submit(
    visit: Visit,
    Path(name): Path<(String, String)>,
    address: Uri,
    Form(fields): Form<Fields>,
) -> Response {
    let given = |field: &str| Some(field.trim().to_owned()).filter(|field| !field.is_empty());
    let (head, base, suite) =
        (fields.head.trim().to_owned(), given(&fields.base), given(&fields.suite));
    let submitted = visit
        .visitor
        .submit(&format!("{}/{}", name.0, name.1), Submission { head, base, suite, is_once: true })
        .await;
    match submitted {
        Ok((job, _)) => to_job(job.id),
        Err(refusal) => page(visit, name, address.path(), &fields, Some(refusal)).await,
    }
}

/// It keeps what was typed whatever went wrong. Without a repository that the visitor may read, it
/// shows only what the request itself holds.
async fn page(
    visit: Visit,
    name: (String, String),
    action: &str,
    fields: &Fields,
    refusal: Option<HttpError>,
) -> Response {
    let typed = [("head", &*fields.head), ("base", &fields.base), ("suite", &fields.suite)];
    let visit = visit.returning_to(with_query(&format!("{action}/run"), typed));
    let asked_for = page::name(&format!("{}/{}", name.0, name.1));
    let (heading, suites) = match visit.repo(name).await {
        Ok(repo) => (
            RepoLinks::new(&visit.app, &repo).heading(Tab::Overview),
            suites(&visit.app, &repo).await,
        ),
        Err(_) => (html! { h1 { (asked_for) } }, Vec::new()),
    };
    let (status, problem) = match &refusal {
        Some(HttpError(StatusCode::UNAUTHORIZED, _)) => (StatusCode::UNAUTHORIZED, None),
        Some(HttpError(status, problem)) => (*status, Some(problem.as_str())),
        None => (StatusCode::OK, None),
    };
    let body = html! {
        (heading)
        @if status == StatusCode::UNAUTHORIZED { (sign_in::needed(&visit, "No run was started")) }
        (draw(action, &suites, fields, problem))
    };
    visit.send(status, Page::new("Start a run", body))
}
