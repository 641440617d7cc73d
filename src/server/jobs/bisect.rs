//! A bisection between its turns on a rig. Each turn is one comparison, so pull requests can go between.

use std::time::Duration;

use anyhow::Result;

use crate::bot::event::{RigNews, Setback};
use crate::bot::job::Job;
use crate::measure::bisect::{Bisection, Step};
use crate::model::RunFile;
use crate::server::app::App;
use crate::store::Table;

/// By job, while it is open.
pub const SEARCHES: Table<Bisection> = Table::new("searches");

pub async fn load(app: &App, job: &Job) -> Result<Bisection> {
    if let Some(search) = app.store.get(&SEARCHES, &job.id.to_string())? {
        return Ok(search);
    }
    let commits = app.mirrors.git(job.home.repo.0).between(&job.base, &job.head).await?;
    Ok(Bisection::new(commits, job.focus.clone()))
}

/// The search is stored only while it has more to do, so a crash at worst repeats a comparison.
pub async fn learn(app: &App, job: &Job, run: &RunFile, took: Duration) -> Result<RigNews> {
    let mut search = load(app, job).await?;
    search.learn(run);
    if let Step::Done(finding) = search.next() {
        return Ok(RigNews::Bisected { finding, focus: search.focus().cloned(), took });
    }
    app.store.put(&SEARCHES, &job.id.to_string(), &search).await?;
    Ok(RigNews::SetBack(Setback::Yielded))
}
