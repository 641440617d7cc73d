//! The dashboard. Each page's file finds what its visitor may read, and draws it.
//! Templates escape whatever they are given.

mod address;
mod badge;
mod chart;
mod compare;
mod front;
mod job;
mod job_list;
mod links;
mod markdown;
mod overview;
mod page;
mod results;
mod run;
mod run_form;
mod steps;
mod stress;
mod timeline;
mod timeline_choice;
mod visit;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};

pub use self::run::standalone;
use super::site::Site;

pub fn routes(site: &Site) -> Router<Site> {
    let script = |text: &'static str| {
        get(async move || ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], text))
    };
    Router::new()
        .route("/", get(front::show))
        .route(page::SCRIPT_PATH, script(page::SCRIPT))
        .route(chart::flame::SCRIPT_PATH, script(chart::flame::SCRIPT))
        .route(timeline::SCRIPT_PATH, script(timeline::SCRIPT))
        .route("/jobs/{id}", get(job::show))
        .route("/jobs/{id}/cancel", post(job::cancel))
        .route("/compare", get(compare::show))
        .route("/repos/{owner}/{name}", get(overview::show).post(run_form::submit))
        .route("/repos/{owner}/{name}/timeline", get(timeline::show))
        .route("/repos/{owner}/{name}/timeline/points", get(timeline::show_points))
        .route("/repos/{owner}/{name}/chart.svg", get(timeline::show_image))
        .route("/repos/{owner}/{name}/badge.svg", get(badge::show))
        .route("/repos/{owner}/{name}/stress", get(stress::show))
        .route("/repos/{owner}/{name}/results", get(results::show))
        .fallback(async || axum::http::StatusCode::NOT_FOUND)
        .layer(axum::middleware::from_fn_with_state(site.clone(), visit::explain_refusal))
}
