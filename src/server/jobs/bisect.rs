//! A bisection between its turns on a rig. Each turn is one comparison, so pull requests can go between.

use std::time::Duration;

use anyhow::Result;

use crate::bot::event::{RigEvent, Setback};
use crate::bot::job::{Job, JobOutcome};
use crate::measure::bisect::{Bisection, Next};
use crate::model::{JobKind, RunFile};
use crate::server::app::App;
use crate::store::tables::BISECTIONS;

pub async fn load(app: &App, job: &Job) -> Result<Bisection> {
    if let Some(search) = app.store.get(&BISECTIONS, &job.id.to_string())? {
        return Ok(search);
    }
    let commits = app.repos.git(job.owner.repo).between(&job.base, &job.head).await?;
    let row = match &job.ask.request.kind {
        JobKind::Bisect { row } => row.clone(),
        _ => None,
    };
    Ok(Bisection::new(commits, row))
}

/// The search is stored only while it has more to do, so a crash at worst repeats a comparison.
pub async fn learn(app: &App, job: &Job, run: &RunFile, took: Duration) -> Result<RigEvent> {
    let mut search = load(app, job).await?;
    search.learn(run);
    if let Next::Done(finding) = search.next() {
        let outcome = JobOutcome::Bisected { finding, row: search.row().cloned() };
        return Ok(RigEvent::Measured { outcome, took });
    }
    app.store.put(&BISECTIONS, &job.id.to_string(), &search).await?;
    Ok(RigEvent::SetBack(Setback::Yielded))
}
