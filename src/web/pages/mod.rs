//! The dashboard. Each page's file finds what its visitor may read, and draws it.
//! Templates escape whatever they are given.

mod address;
mod badge;
mod compare;
mod front;
mod job;
mod job_list;
mod links;
mod overview;
mod page;
mod results;
mod run;
mod run_form;
mod search;
mod sign_in;
mod steps;
mod stress;
mod timeline;
mod timeline_choice;
mod visit;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};

pub(super) use self::visit::explain_refusal;
use super::site::Site;
use crate::github::oauth::CALLBACK;
use crate::report::html::chart::flame;

pub fn routes() -> Router<Site> {
    let script = |text: &'static str| {
        get(async move || ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], text))
    };
    Router::new()
        .route("/", get(front::show))
        .route(page::SCRIPT_PATH, script(page::SCRIPT))
        .route(run::FLAME_SCRIPT_PATH, script(flame::SCRIPT))
        .route(timeline::SCRIPT_PATH, script(timeline::SCRIPT))
        .route("/login", get(sign_in::begin))
        .route(&format!("/{CALLBACK}"), get(sign_in::finish))
        .route("/logout", post(sign_in::sign_out))
        .route("/jobs/{id}", get(job::show))
        .route("/jobs/{id}/cancel", post(job::cancel))
        .route("/compare", get(compare::show))
        .route("/repos/{owner}/{name}", get(overview::show).post(run_form::submit))
        .route("/repos/{owner}/{name}/run", get(run_form::show))
        .route("/repos/{owner}/{name}/timeline", get(timeline::show))
        .route("/repos/{owner}/{name}/timeline/points", get(timeline::show_points))
        .route("/repos/{owner}/{name}/chart.svg", get(timeline::show_image))
        .route("/repos/{owner}/{name}/badge.svg", get(badge::show))
        .route("/repos/{owner}/{name}/stress", get(stress::show))
        .route("/repos/{owner}/{name}/results", get(results::show))
        .fallback(async || axum::http::StatusCode::NOT_FOUND)
}
