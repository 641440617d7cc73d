//! The heads of any two runs, side by side.

use std::collections::HashMap;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::address::{Address, Fields};
use super::links::RepoLinks;
use super::page::{Page, name, table};
use super::run;
use super::visit::Visit;
use crate::bot::ids::JobId;
use crate::bot::job::Job;
use crate::config::{MAX_FILE_BYTES, Project};
use crate::model::{Row, RunFile, Summary};
use crate::report::html::run::distributions;
use crate::report::units::quantity;
use crate::report::{self, units};
use crate::server::App;
use crate::web::error::HttpError;

const MAX_ROWS: usize = 2000;
const MAX_CHARTS: usize = 24;

#[derive(Deserialize)]
pub struct Pair {
    from: JobId,
    to: JobId,
}

pub async fn show(
    visit: Visit,
    Query(pair): Query<Pair>,
    Query(fields): Query<Fields>,
) -> Response {
    let page = async {
        let (from, to) = (visit.visitor.job(pair.from).await?, visit.visitor.job(pair.to).await?);
        if let Some((job, _)) = [&from, &to].into_iter().find(|(job, _)| !job.has_run_file()) {
            return Err(HttpError(
                StatusCode::NOT_FOUND,
                format!("Job {} has measured nothing.", job.id),
            ));
        }
        let suites = [suite_file(&visit.app, &from.0).await, suite_file(&visit.app, &to.0).await];
        let has_suite_changed = matches!(&suites, [Some(one), Some(other)] if one != other);
        let draw = move |app: &App| {
            let (first, second) = (app.files.run(pair.from)?, app.files.run(pair.to)?);
            Ok(page(
                &Run { place: RepoLinks::new(app, &from.1), job: pair.from, file: &first },
                &Run { place: RepoLinks::new(app, &to.1), job: pair.to, file: &second },
                has_suite_changed,
                &Address::new("/compare".to_owned(), fields),
            ))
        };
        visit.draw(draw).await
    };
    visit.answer(page.await)
}

/// None if the mirror no longer has it.
async fn suite_file(app: &App, job: &Job) -> Option<Vec<u8>> {
    let path = Project::suite_file(&job.ask.request.suite);
    app.repos.git(job.owner.repo).file(&job.suite.commit, &path, MAX_FILE_BYTES).await.ok()?
}

struct Run<'a> {
    place: RepoLinks<'a>,
    job: JobId,
    file: &'a RunFile,
}

fn page(from: &Run<'_>, to: &Run<'_>, has_suite_changed: bool, address: &Address) -> Page {
    let title = format!("Job {} to job {}", from.job, to.job);
    let about = |run: &Run<'_>| {
        html! {
            (run.place.commit(&run.file.head.sha)) " in " a href={ "/jobs/" (run.job) } { "job " (run.job) }
            " (suite " (name(&run.file.suite)) @if let Some(rig) = &run.file.rig.name { ", rig " (name(rig)) } ")"
        }
    };
    let (first, second) = (from.file, to.file);
    let is_paired = second.base.sha == first.head.sha
        && (&first.suite, &first.rig.name, first.mode)
            == (&second.suite, &second.rig.name, second.mode);
    let body = html! {
        h1 { (title) }
        p { "From " (about(from)) " to " (about(to)) "." }
        @if is_paired {
            p.notice { strong { "Paired." } " Job " (to.job) " measured these two commits side by side, and this is its result." }
            (run::result(second, address))
        } @else {
            p.notice {
                strong { "Unpaired." }
                " These were measured at different times, so the machine may have caused any difference, and no row has a verdict."
            }
            @if has_suite_changed { p.notice { strong { "The suite differs" } " between the two, so they may not have measured the same thing." } }
            @for run in [from, to].into_iter().filter(|run| !run.file.failures.is_empty()) {
                p.notice { strong { "Job " (run.job) " failed" } ", so its rows may be missing: " (report::headline(run.file)) "." }
            }
            (unpaired(from, to))
        }
    };
    Page::new(title, body)
}

fn unpaired(from: &Run<'_>, to: &Run<'_>) -> Markup {
    let rows = joined(from.file, to.file);
    let [first, second] = [from, to].map(|run| format!("job {}", run.job));
    let median = |row: &Row, side: &Option<Summary>| {
        side.as_ref().map_or("–".to_owned(), |side| quantity(side.median, &row.unit))
    };
    let cells = html! {
        @for row in rows.iter().take(MAX_ROWS) {
            tr {
                td { (row.change.map_or("–".to_owned(), units::change)) }
                td { code { (name(&row.key.benchmark)) } }
                td { (name(&row.key.metric)) @if !units::is_known(&row.unit) { " (" (name(&row.unit)) ")" } }
                td { (name(&row.key.group)) }
                td { (median(row, &row.base)) }
                td { (median(row, &row.head)) }
            }
        }
    };
    html! {
        @if !rows.iter().any(|row| row.base.is_some() && row.head.is_some()) { p.notice { strong { "The two runs share no rows, so there is nothing to compare." } } }
        (table("Medians", &["Difference", "Benchmark", "Metric", "Group", &first, &second], cells))
        @if rows.len() > MAX_ROWS { p.quiet { (rows.len() - MAX_ROWS) " rows with smaller differences are not shown." } }
        @for row in rows.iter().take(MAX_CHARTS) { (distributions(row, [&first, &second])) }
    }
}

/// Rows whose base is `from`'s head, with the largest difference first. Rows in two units stay apart.
fn joined(from: &RunFile, to: &RunFile) -> Vec<Row> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for (run, is_base) in [(from, true), (to, false)] {
        for row in run.rows.iter().filter(|row| row.head.is_some()) {
            let place = *places.entry((&row.key, &row.unit)).or_insert_with(|| {
                rows.push(Row::new(row.key.clone(), &row.unit));
                rows.len() - 1
            });
            let side = if is_base { &mut rows[place].base } else { &mut rows[place].head };
            side.clone_from(&row.head);
        }
    }
    for row in &mut rows {
        let ratio = row
            .base
            .as_ref()
            .zip(row.head.as_ref())
            .map(|(base, head)| head.median / base.median - 1.0);
        row.change = ratio.filter(|change| change.is_finite());
    }
    let size = |row: &Row| row.change.map_or(0.0, f64::abs);
    rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    rows
}
