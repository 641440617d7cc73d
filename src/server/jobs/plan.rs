//! From a job to the plan that a rig carries out: its suite, and commits that are all in the mirrors.

use anyhow::{Context, anyhow};

use super::{bisect, other_repos};
use crate::bot::job::Job;
use crate::bot::policy::Cleared;
use crate::config::NameGlob;
use crate::git::Source;
use crate::measure::Plan;
use crate::measure::bisect::Step;
use crate::model::{Sha, Sides};
use crate::rig::RigError;
use crate::server::app::App;
use crate::server::decide::lookup::read_project;

pub async fn plan(app: &App, job: &Job, cleared: &Cleared) -> Result<Plan, RigError> {
    let repo = app.repo(job.home.repo)?;
    if !app.config.rigs_of(&repo.name).contains(&job.suite.rig) {
        return Err(RigError::Refused(
            "the operator no longer gives this repository that rig".to_owned(),
        ));
    }
    // The mirror is not in a backup.
    for commit in [cleared.commit(), &job.base, &job.suite.commit] {
        if !app.mirrors.has(repo.id.0, commit).await {
            let fetched = app.fetch(&repo, job.home.pull.map(|number| (number, commit))).await;
            fetched
                .map_err(|trouble| RigError::Failed(format!("cannot fetch {commit}: {trouble}")))?;
        }
    }
    let (git, request) = (app.mirrors.git(repo.id.0), &job.ask.request);
    let suite = read_project(&git, &job.suite.commit).await?.suites.remove(&request.suite);
    let mut suite = suite
        .context("the suite is gone")?
        .map_err(|mistake| RigError::Refused(mistake.to_string()))?;
    if let Some(extends) = &suite.extends {
        let other = other_repos::source(app, &repo, &extends.repo, &extends.commit).await?;
        suite = other
            .extended(extends)
            .await?
            .map_err(|mistake| RigError::Refused(mistake.to_string()))?;
    }
    suite.rig.clone_from(&job.suite.rig);
    let mut siblings = Vec::new();
    for checkout in &suite.checkouts {
        let source = other_repos::source(app, &repo, &checkout.repo, &checkout.commit).await?;
        siblings.push((checkout.path.clone(), source));
    }
    if request.smoke {
        suite = suite.smoke();
    }
    let (mut base, mut head, mut filter) =
        (job.base.clone(), cleared.commit().clone(), request.filter.clone());
    if request.bisect {
        // Every commit of a search is an ancestor of the one that was cleared.
        let search = bisect::load(app, job).await?;
        let Step::Compare { base: good, head: probe } = search.next() else {
            return Err(anyhow!("the search has nothing to compare").into());
        };
        (base, head) = (good, probe);
        let is_harness = |group: &str| {
            suite.benchmarks.iter().any(|entry| entry.name == group && entry.format.is_some())
        };
        let narrowed = search.focus().map(|focus| {
            globset::escape(if is_harness(&focus.group) { &focus.benchmark } else { &focus.group })
        });
        filter = narrowed.filter(|glob| glob.parse::<NameGlob>().is_ok()).or(filter);
    }
    let source = |sha: Sha| Source { git: git.clone(), sha, origin: Some(app.clone_url(&repo)) };
    Ok(Plan {
        name: request.suite.clone(),
        suite,
        sources: Sides { base: source(base), head: source(head) },
        siblings,
        filter,
        rounds: request.rounds,
        // Small enough for any JSON reader to get exactly.
        seed: rand::random::<u32>().into(),
        calibrate: request.calibrate,
        axes: request.axes.clone(),
        explore: request.explore,
    })
}
