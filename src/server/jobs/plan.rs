//! From a job to the plan that a rig carries out: its suite, and commits that are all in the mirrors.

use anyhow::{Context, anyhow};

use super::{bisect, other_repos};
use crate::bot::job::Job;
use crate::bot::policy::Cleared;
use crate::git::mirror::ALL_BRANCHES;
use crate::git::{Source, read_project};
use crate::measure::Plan;
use crate::measure::bisect::Next;
use crate::model::{JobKind, Request, Sha, Sides};
use crate::rig::RigError;
use crate::server::app::App;
use crate::server::repos::Wanted;

pub async fn plan(app: &App, job: &Job, cleared: &Cleared) -> Result<Plan, RigError> {
    let repo = app.repos.get(job.owner.repo)?;
    if !app.config.rigs_of(&repo.name).contains(&job.suite.rig) {
        return Err(RigError::Refused(
            "the operator no longer gives this repository that rig".to_owned(),
        ));
    }
    // The mirror is not in a backup.
    for commit in [cleared.commit(), &job.base, &job.suite.commit] {
        let head = job.owner.pull.map(|number| Wanted::Head(number, commit));
        for wanted in [Wanted::Branches(ALL_BRANCHES)].into_iter().chain(head) {
            if !app.repos.mirrors.has(repo.id.0, commit).await {
                let fetched = app.repos.fetch(&repo, wanted).await;
                fetched
                    .map_err(|error| RigError::Failed(format!("cannot fetch {commit}: {error}")))?;
            }
        }
    }
    let (git, request) = (app.repos.git(repo.id), &job.ask.request);
    let suite = read_project(&git, &job.suite.commit).await?.suites.remove(&request.suite);
    let suite = suite
        .context("the suite is gone")?
        .map_err(|mistake| RigError::Refused(mistake.to_string()))?;
    let mut request = Request { rig: Some(job.suite.rig.clone()), ..request.clone() };
    let (mut base, mut head) = (job.base.clone(), cleared.commit().clone());
    let mut is_reported = true;
    if request.is_bisection() {
        // Every commit of a search is an ancestor of the one that was cleared.
        let search = bisect::load(app, job).await?;
        let Next::Compare { base: good, head: probe } = search.next() else {
            return Err(anyhow!("the search has nothing to compare").into());
        };
        is_reported = search.may_end();
        (base, head, request.kind) = (good, probe, JobKind::Bisect { row: search.row().cloned() });
    }
    let source =
        |sha: Sha| Source { git: git.clone(), sha, origin: Some(app.repos.clone_url(&repo)) };
    let sources = Sides { base: source(base), head: source(head) };
    let fetch = |name, commit| other_repos::source(app, &repo, name, commit);
    let mut plan = Plan::with_other_repos(request, suite, sources, fetch).await?;
    plan.stages.explain &= is_reported;
    Ok(plan)
}
