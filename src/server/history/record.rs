//! Entering scheduled results in a branch's timeline, and taking out what a force-push removed.

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::suspects::bisect_new_steps;
use crate::bot::ids::{JobId, RepoId};
use crate::bot::job::Job;
use crate::history;
use crate::history::{CommitInfo, Timeline};
use crate::model::RunFile;
use crate::server::app::App;
use crate::server::repos::read_project;
use crate::store::tables::{BISECTED_STEPS, repo_key};

pub async fn record(app: &App, id: JobId) -> Result<()> {
    let job = app.store.job(id)?.context("the job is gone")?;
    let (git, branch) = (
        app.repos.git(job.owner.repo),
        job.ask.cause.branch().context("the job has no branch")?.to_owned(),
    );
    // A force-push can have come between the job's end and now.
    if let Some(tip) = git.branch_tip(&branch).await?
        && !git.reaches(&tip, &job.head).await?
    {
        return Ok(());
    }
    let run = app.files.run(id)?;
    let entry = CommitInfo {
        depth: git.depth(&job.head).await?,
        committed_at: git
            .first_parents(&job.head, 1)
            .await?
            .first()
            .map_or(job.made, |commit| commit.committed),
        job: Some(id),
        setup: setup(app, &job, &run).await?,
    };
    let timeline = Timeline { repo: job.owner.repo, branch, suite: job.ask.request.title() };
    history::record(&app.store, &timeline, vec![(entry, run)]).await?;
    bisect_new_steps(app, &job, &timeline).await
}

/// Changes when a step in the numbers need not be the code's doing.
async fn setup(app: &App, job: &Job, run: &RunFile) -> Result<String> {
    let project = read_project(&app.repos.git(job.owner.repo), &job.suite.commit).await?;
    let suite = project.suites.get(&job.ask.request.suite).and_then(|suite| suite.as_ref().ok());
    let machine = ["cpu", "cores", "instance_type"].map(|fact| run.rig.facts.get(fact));
    let relinked = run.rows.iter().any(|row| row.relinked);
    let setup = serde_json::to_vec(&(&job.suite.rig, machine, suite, relinked))?;
    Ok(hex::encode(&Sha256::digest(setup)[..8]))
}

/// Takes out of a branch's history what a force-push took off the branch.
pub async fn prune(app: &App, repo: RepoId, branch: &str) -> Result<()> {
    let git = app.repos.git(repo);
    let Some(tip) = git.branch_tip(branch).await? else {
        return Ok(());
    };
    let kept = git.ancestors(&tip).await?;
    for timeline in
        history::timelines(&app.store, repo)?.iter().filter(|timeline| timeline.branch == branch)
    {
        let (mut gone, mut stays) = (Vec::new(), 0);
        for commit in history::commits(&app.store, timeline)? {
            match kept.contains(&commit.sha) {
                true => stays = commit.depth,
                false => gone.push(commit.sha),
            }
        }
        // New commits will take the depths of the old ones.
        let key = repo_key(repo, timeline.id());
        let mut bisected = app.store.get(&BISECTED_STEPS, &key)?.unwrap_or_default();
        bisected.retain(|step| step.up_to_depth <= stays);
        app.store.put(&BISECTED_STEPS, &key, &bisected).await?;
        history::drop_commits(&app.store, timeline, &gone).await?;
    }
    Ok(())
}
