//! Entering scheduled results in a branch's history, and following up the steps that show there.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::bot::event::{Event, Suspicion, TrunkEvent};
use crate::bot::ids::{Home, JobId, RepoId};
use crate::bot::job::Job;
use crate::bot::messages::{comment, finding};
use crate::history::{
    Entry, Line, Suspect, {self},
};
use crate::model::{Finding, RowKey, RunFile};
use crate::server::app::App;
use crate::server::decide::lookup::read_project;
use crate::server::publish::writes::{IfDeleted, Publisher};
use crate::server::retry::Trouble;
use crate::server::scheduler::Work;
use crate::store::tables::{INBOX, Letter, queue_key, repo_key};
use crate::store::{Batch, Table};

/// By repository, then line.
const INQUIRIES: Table<Vec<Inquiry>> = Table::new("inquiries");
/// By repository, suite and commit: the job whose finding was passed on.
const TOLD: Table<JobId> = Table::new("told");

/// A step that has been bisected. Its range can shift as results arrive, so overlap is what counts.
#[derive(Serialize, Deserialize)]
struct Inquiry {
    focus: RowKey,
    after_depth: u64,
    up_to_depth: u64,
}

pub async fn record(app: &App, id: JobId) -> Result<()> {
    let job = app.store.job(id)?.context("the job is gone")?;
    let (git, branch) =
        (app.mirrors.git(job.home.repo.0), job.branch.clone().context("the job has no branch")?);
    // A force-push can have come between the job's end and now.
    if let Some(tip) = git.branch_tip(&branch).await?
        && !git.reaches(&tip, &job.head).await?
    {
        return Ok(());
    }
    let run = app.files.run(id)?;
    let entry = Entry {
        depth: git.depth(&job.head).await?,
        committed_at: git
            .line(&job.head, 1)
            .await?
            .first()
            .map_or(job.made, |commit| commit.committed),
        job: Some(id),
        setup: setup(app, &job, &run).await?,
    };
    let line = Line { repo: job.home.repo, branch, suite: job.ask.request.title() };
    history::record(&app.store, &line, entry, &run).await?;
    inquire(app, &job, &line).await
}

/// Changes when a step in the numbers need not be the code's doing.
async fn setup(app: &App, job: &Job, run: &RunFile) -> Result<String> {
    let project = read_project(&app.mirrors.git(job.home.repo.0), &job.suite.commit).await?;
    let suite = project.suites.get(&job.ask.request.suite).and_then(|suite| suite.as_ref().ok());
    let machine = ["cpu", "cores", "instance_type"].map(|fact| run.rig.facts.get(fact));
    Ok(hex::encode(&Sha256::digest(serde_json::to_vec(&(&job.suite.rig, machine, suite))?)[..8]))
}

async fn inquire(app: &App, job: &Job, line: &Line) -> Result<()> {
    let key = repo_key(line.repo, line.id());
    let mut inquiries = app.store.get(&INQUIRIES, &key)?.unwrap_or_default();
    let depths: HashMap<_, _> = history::commits(&app.store, line)?
        .into_iter()
        .map(|commit| (commit.sha, commit.depth))
        .collect();
    let mut suspects = history::suspects(&app.store, line)?;
    suspects.sort_by(|a, b| {
        a.change
            .map(f64::abs)
            .partial_cmp(&b.change.map(f64::abs))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    // Rows that stepped together are one search, which follows the largest.
    let mut new = BTreeMap::new();
    for Suspect { group, benchmark, metric, good, bad, .. } in suspects {
        let Some(&up_to_depth) = depths.get(&bad) else {
            continue;
        };
        let after_depth = depths.get(&good).copied().unwrap_or(up_to_depth.saturating_sub(1));
        let focus = RowKey { group, benchmark, metric };
        let overlaps = |old: &Inquiry| {
            old.focus == focus && old.after_depth < up_to_depth && after_depth < old.up_to_depth
        };
        if !inquiries.iter().any(overlaps) {
            new.insert((good, bad), focus.clone());
            inquiries.push(Inquiry { focus, after_depth, up_to_depth });
        }
    }
    if new.is_empty() {
        return Ok(());
    }
    let mut batch = Batch::default();
    batch.put(&INQUIRIES, &key, &inquiries)?;
    for ((good, bad), focus) in new {
        let suspicion = Suspicion {
            branch: line.branch.clone(),
            request: job.ask.request.clone(),
            good,
            bad,
            focus,
        };
        let event = Event::Trunk(TrunkEvent::Suspected(Box::new(suspicion)));
        let letter =
            Letter { home: job.home, event, due: app.now(), delivery: None, urgent: false };
        batch.put(&INBOX, &queue_key(job.home, app.next_number()), &letter)?;
    }
    app.store.commit(batch).await?;
    app.agenda.wake(Work::Inbox { home: job.home, urgent: false });
    Ok(())
}

/// Takes out of a branch's history what a force-push took off the branch.
pub async fn prune(app: &App, repo: RepoId, branch: &str) -> Result<()> {
    let git = app.mirrors.git(repo.0);
    let Some(tip) = git.branch_tip(branch).await? else {
        return Ok(());
    };
    let kept = git.ancestors(&tip).await?;
    for line in history::lines(&app.store, repo)?.iter().filter(|line| line.branch == branch) {
        let (mut gone, mut stays) = (Vec::new(), 0);
        for commit in history::commits(&app.store, line)? {
            match kept.contains(&commit.sha) {
                true => stays = commit.depth,
                false => gone.push(commit.sha),
            }
        }
        // New commits will take the depths of the old ones.
        let key = repo_key(repo, line.id());
        let mut inquiries = app.store.get(&INQUIRIES, &key)?.unwrap_or_default();
        inquiries.retain(|inquiry| inquiry.up_to_depth <= stays);
        app.store.put(&INQUIRIES, &key, &inquiries).await?;
        history::drop_commits(&app.store, line, &gone).await?;
    }
    Ok(())
}

/// Tells the pull request that brought a regression or, without one, opens an issue. Once for each commit.
pub async fn tell(app: &App, id: JobId) -> Result<(), Trouble> {
    let job = app.store.job(id)?.context("the job is gone")?;
    let (bad, is_exact) = match &job.finding {
        Some(Finding::Commit { sha, .. }) => (sha, true),
        Some(Finding::Range { bad, .. }) => (bad, false),
        _ => return Ok(()),
    };
    let told = repo_key(job.home.repo, format!("{}/{bad}", job.ask.request.suite));
    if app.store.get(&TOLD, &told)?.is_some() {
        return Ok(());
    }
    let body = comment::result(&job, Some(&app.files.run(id)?), app.config.public_url.as_deref());
    let (repo, key) = (app.repo(job.home.repo)?, format!("finding:{told}"));
    let pull = if is_exact { app.github.repo(&repo).merged_pull_of(bad).await? } else { None };
    let publisher = Publisher::new(app, Home { repo: repo.id, pull })?;
    match pull {
        Some(_) => publisher.comment(&key, &body, IfDeleted::Leave).await?,
        None => publisher.issue(&key, &finding::title(&job), &body).await?,
    }
    Ok(app.store.put(&TOLD, &told, &id).await?)
}
