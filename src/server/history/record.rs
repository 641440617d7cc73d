//! Entering scheduled results in a branch's timeline, and taking out what a force-push removed.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::describe::describe_one;
use super::suspects::bisect_new_steps;
use crate::bot::ids::{JobId, RepoId};
use crate::bot::job::Job;
use crate::bot::repo::RELEASES;
use crate::config::{MAX_FILE_BYTES, Project};
use crate::git::Git;
use crate::history;
use crate::history::{CommitInfo, Timeline};
use crate::model::RunFile;
use crate::server::app::App;
use crate::store::tables::{BISECTED_STEPS, repo_key};
use crate::sync::blocking;
use crate::text::decode;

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
    let files = app.files.clone();
    let run = blocking(move || files.run(id)).await?;
    let info = describe_one(app, job.owner.repo, &job.head, branch == RELEASES).await?;
    let (depth, setups) = (git.depth(&job.head).await?, setups(&git, &job, &run).await?);
    let entry = CommitInfo { depth, job: Some(id), setups, ..info };
    let timeline = Timeline { repo: job.owner.repo, branch, suite: job.ask.request.title() };
    history::record(&app.store, &timeline, vec![(entry, run)]).await?;
    bisect_new_steps(app, &job, &timeline).await
}

pub async fn setups(git: &Git, job: &Job, run: &RunFile) -> Result<BTreeMap<String, String>> {
    let path = Project::suite_file(&job.ask.request.suite);
    let file =
        git.file(&job.suite.commit, &path, MAX_FILE_BYTES).await?.context("the suite is gone")?;
    Ok(history::setups(&job.suite.rig, &decode(&file).parse()?, run))
}

/// Takes out of a branch's history what a force-push took off the branch.
pub async fn prune(app: &App, repo: RepoId, branch: &str) -> Result<()> {
    let git = app.repos.git(repo);
    let Some(tip) = git.branch_tip(branch).await? else {
        return Ok(());
    };
    let kept = git.ancestors(&tip).await?;
    let timelines = history::timelines(&app.store, repo)?;
    for timeline in
        timelines.iter().filter(|timeline| timeline.branch == branch && !timeline.is_inserted())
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
