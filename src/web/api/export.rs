//! `export.csv`: a line for every sample, streamed.
//!
//! All exports together have one run file in memory. A slow reader's rows wait on the disk.

use std::collections::BTreeSet;
use std::io::{BufReader, BufWriter, Seek};
use std::iter;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::csv::{Lines, Sheet, of_row};
use super::{Answer, Asked, jobs};
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::Job;
use crate::model::Scenario;
use crate::server::App;
use crate::sync::blocking;
use crate::web::error::HttpError;
use crate::web::visitor::Visitor;

const PIECE_BYTES: usize = 64 << 10;
const MAX_EXPORTS: usize = 32;

static EXPORTS: Semaphore = Semaphore::const_new(MAX_EXPORTS);
/// They take turns, which leaves the other cores to the bot.
static TURN: Semaphore = Semaphore::const_new(1);

type Parts = Box<dyn Iterator<Item = Result<Lines>> + Send>;

#[derive(Deserialize)]
pub struct Selection {
    repo: String,
    pr: Option<u64>,
    job: Option<JobId>,
}

pub async fn csv(State(app): State<Arc<App>>, visitor: Visitor, asked: Asked<Selection>) -> Answer {
    let Selection { repo, pr, job } = asked?.0;
    let repo = visitor.repo(&repo).await?;
    if let Some(id) = job
        && app.store.job(id)?.is_none_or(|job| job.owner.repo != repo.id)
    {
        return Err(HttpError::not_found("This repository has no such job."));
    }
    let place = EXPORTS.try_acquire().map_err(|_| {
        HttpError(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("The server is busy with {MAX_EXPORTS} other exports. Try again later."),
        )
    })?;
    let body = async move {
        // Each matrix axis is a column, so the header takes a first pass over the runs.
        let reader = app.clone();
        let axes = measured(app.clone(), repo.clone(), pr, job)
            .map(move |job| Ok(stream::iter(axes_of(&reader, &job?)).map(anyhow::Ok)));
        let sheet = Sheet::new(&repo.name, in_turns(axes).try_flatten().try_collect().await?);
        let (header, twin) = (sheet.header(), sheet.clone());
        let inserted =
            app.store.results(repo.id, None).take_while(move |_| pr.is_none() && job.is_none());
        let inserted = inserted.map(move |run| run.map(|run| twin.of_inserted(run)));
        let jobs = measured(app.clone(), repo, pr, job).flat_map(move |job| {
            job.and_then(|job| of_job(&app, &sheet, &job))
                .unwrap_or_else(|error| Box::new(iter::once(Err(error))))
        });
        anyhow::Ok(in_turns(pieces(iter::once(Ok(header)).chain(jobs).chain(inserted))))
    };
    // An error breaks the download off, so that a part is never taken for the whole.
    let body = stream::once(body).try_flatten().inspect_err(move |error| {
        let _held_to_the_end = &place;
        tracing::error!("cannot finish an export: {error:#}")
    });
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"benchbot.csv\""),
    ];
    Ok((headers, Body::from_stream(body)).into_response())
}

fn in_turns<T: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
) -> impl Stream<Item = Result<T>> {
    stream::try_unfold(items, async |mut items| {
        let turn = TURN.acquire().await;
        blocking(move || {
            let _turn = turn;
            Ok(items.next().transpose()?.map(|item| (item, items)))
        })
        .await
    })
}

/// Newest first.
fn measured(
    app: Arc<App>,
    repo: Repo,
    pr: Option<u64>,
    only: Option<JobId>,
) -> impl Iterator<Item = Result<Job>> {
    let mut before = only.map(|id| JobId(id.0 + 1));
    let next = move || {
        let job = app.store.jobs_in(jobs::scope(&repo, pr), before, 1).map(|mut one| one.pop());
        job.transpose().inspect(|job| before = job.as_ref().ok().map(|job| job.id))
    };
    let is_asked =
        move |job: &Result<Job>| only.zip(job.as_ref().ok()).is_none_or(|(id, job)| job.id == id);
    iter::from_fn(next)
        .take_while(is_asked)
        .filter(|job| job.as_ref().map_or(true, Job::has_run_file))
}

fn axes_of(app: &App, job: &Job) -> BTreeSet<String> {
    let Ok(run) = app.files.run(job.id) else { return BTreeSet::new() };
    let explored = run.exploration.into_iter().flat_map(|found| found.scenarios);
    let scenarios = run.rows.into_iter().map(|row| row.key.scenario).chain(explored);
    scenarios.flat_map(Scenario::into_keys).collect()
}

fn of_job(app: &App, sheet: &Sheet, job: &Job) -> Result<Parts> {
    let run = match app.files.run(job.id) {
        Ok(run) => run,
        Err(error) => {
            tracing::error!(job = job.id.0, error = format!("{error:#}"), "a run file is damaged");
            return Ok(Box::new(iter::once(Ok(sheet.of_damaged(job)))));
        }
    };
    let (sides, folder) = (sheet.of_job(job, &run), &app.config.data_dir);
    let (scenarios, series) =
        run.exploration.map(|explored| (explored.scenarios, explored.series)).unwrap_or_default();
    let (head, scenarios) = (sides.head.clone(), Arc::<[Scenario]>::from(scenarios));
    let explored = set_aside(series, folder)?
        .map(move |series| Ok(head.of_series(series?, scenarios.clone())));
    Ok(Box::new(
        set_aside(run.rows, folder)?.map(move |row| Ok(of_row(&sides, row?))).chain(explored),
    ))
}

/// Gives them back one at a time, from a nameless file.
fn set_aside<T: Serialize + DeserializeOwned>(
    items: Vec<T>,
    folder: &Path,
) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
    let mut file = BufWriter::new(tempfile::tempfile_in(folder)?);
    items.into_iter().try_for_each(|item| serde_json::to_writer(&mut file, &item))?;

    file.rewind()?;
    let items = serde_json::Deserializer::from_reader(BufReader::new(file.into_parts().0));
    Ok(items.into_iter().map(|item| Ok(item?)))
}

fn pieces(mut parts: impl Iterator<Item = Result<Lines>>) -> impl Iterator<Item = Result<Vec<u8>>> {
    let mut lines: Lines = Box::new(iter::empty());
    let mut next = move || -> Result<Option<Vec<u8>>> {
        let mut piece = Vec::new();
        while piece.len() < PIECE_BYTES {
            if let Some(line) = lines.next() {
                piece.extend(line.bytes());
            } else if let Some(part) = parts.next() {
                lines = part?;
            } else {
                break;
            }
        }
        Ok((!piece.is_empty()).then_some(piece))
    };
    iter::from_fn(move || next().transpose())
}
