//! `export.csv`: a line for every sample, streamed.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde::Deserialize;

use super::csv::{Lines, Sheet};
use super::{Answer, Asked, blocking, jobs, streamed};
use crate::bot::ids::Repo;
use crate::bot::job::Job;
use crate::model::RunFile;
use crate::server::App;
use crate::web::visitor::Visitor;

const PIECE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
pub struct Selection {
    repo: String,
    pr: Option<u64>,
}

pub async fn csv(State(app): State<Arc<App>>, visitor: Visitor, asked: Asked<Selection>) -> Answer {
    let Selection { repo, pr } = asked?.0;
    let repo = visitor.repo(&repo).await?;
    let first_pass = measured(app.clone(), repo.clone(), pr);
    let sheet = Sheet::new(&repo.name, blocking(move || axes_of(first_pass)).await?);
    let (header, twin) = (sheet.header(), sheet.clone());
    let inserted = app.store.results(repo.id, None).take_while(move |_| pr.is_none());
    let inserted = inserted.map(move |run| run.map(|run| twin.of_inserted(run)));
    let jobs =
        measured(app, repo, pr).map(move |found| found.map(|(job, run)| sheet.of_job(&job, run)));
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"benchbot.csv\""),
    ];
    let body = streamed(pieces(iter::once(Ok(header)).chain(jobs).chain(inserted)));
    Ok((headers, body).into_response())
}

/// Newest first, one run file in memory at a time.
fn measured(
    app: Arc<App>,
    repo: Repo,
    pr: Option<u64>,
) -> impl Iterator<Item = Result<(Job, RunFile)>> {
    let mut before = None;
    let mut next = move || -> Result<Option<(Job, RunFile)>> {
        while let Some(job) = app.store.jobs_in(jobs::scope(&repo, pr), before, 1)?.pop() {
            before = Some(job.id);
            if job.has_run_file() {
                return app.files.run(job.id).map(|run| Some((job, run)));
            }
        }
        Ok(None)
    };
    iter::from_fn(move || next().transpose())
}

/// Each matrix axis is a column, so the header takes a first pass over the runs.
fn axes_of(jobs: impl Iterator<Item = Result<(Job, RunFile)>>) -> Result<BTreeSet<String>> {
    let mut axes = BTreeSet::new();
    for found in jobs {
        let (_, run) = found?;
        let explored = run.exploration.into_iter().flat_map(|found| found.scenarios);
        let scenarios = run.rows.into_iter().map(|row| row.key.scenario).chain(explored);
        axes.extend(scenarios.flat_map(|scenario| scenario.into_keys()));
    }
    Ok(axes)
}

/// An error breaks the download off, so that a part is never taken for the whole.
fn pieces(mut runs: impl Iterator<Item = Result<Lines>>) -> impl Iterator<Item = Result<Vec<u8>>> {
    let mut lines: Lines = Box::new(iter::empty());
    let mut next = move || -> Result<Option<Vec<u8>>> {
        let mut piece = Vec::new();
        while piece.len() < PIECE_BYTES {
            if let Some(line) = lines.next() {
                piece.extend(line.bytes());
            } else if let Some(run) = runs.next() {
                lines =
                    run.inspect_err(|error| tracing::error!("cannot finish an export: {error:#}"))?;
            } else {
                break;
            }
        }
        Ok((!piece.is_empty()).then_some(piece))
    };
    iter::from_fn(move || next().transpose())
}
