//! From a workflow's event to its runs.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::api::{Account, Api, Pull};
use super::comment::Outcome;
use super::request::{Trigger, is_allowed_author};
use crate::bot::decide::{named, suites_for_change};
use crate::bot::messages::reply::Refusal;
use crate::cli::local::{HeldRig, Place, other_repos};
use crate::config::{Project, Repository};
use crate::files::Scratch;
use crate::git::mirror::{ALL_BRANCHES, Mirrors};
use crate::git::{Git, Source, read_project};
use crate::measure::Plan;
use crate::model::{LAST_RELEASE, Request, RunFile, Sha, Sides};
use crate::paths::is_documentation;

/// The repository's number among our mirrors.
const ONLY: u64 = 0;

struct Job<'a> {
    api: &'a Api,
    trigger: Trigger,
    pull: Pull,
    git: Git,
    scratch: &'a Scratch,
    /// For a request that names none.
    suites: &'a [String],
    has_write_access: bool,
}

/// None where nothing is to be said on the pull request.
pub async fn measure(
    api: &Api,
    event: &Value,
    suites: &[String],
    rig: &mut HeldRig,
) -> Result<Option<Outcome>> {
    let nothing = |why: &str| {
        println!("Nothing to measure: {why}.");
        Ok(None)
    };
    let Some((trigger, number)) = Trigger::of(event) else {
        return nothing("this event asks for no run");
    };
    let pull: Pull = match trigger {
        Trigger::Comment { .. } => api.pull(number).await?,
        _ => serde_json::from_value(event["pull_request"].clone())?,
    };
    if pull.state != "open" {
        return nothing("the pull request is closed");
    }
    let scratch = Scratch::within(&super::runner_temp())?;
    let mirrors = Mirrors::new(scratch.path());
    mirrors.fetch_branches(ONLY, &api.remote(), ALL_BRANCHES).await?;
    let git = mirrors.git(ONLY);
    let default_branch =
        &pull.base.repo.as_ref().context("the event has no base repository")?.default_branch;
    let config = read_project(&git, &tip(&git, default_branch).await?).await?.config;

    let asker: Account = serde_json::from_value(event["sender"].clone())?;
    let is_push = matches!(trigger, Trigger::Push);
    let has_write_access = !is_push && api.has_write_access(&asker).await?;
    if !is_push
        && !has_write_access
        && !config.as_ref().is_ok_and(|it| is_allowed_author(&asker, &pull, &it.policy))
    {
        return nothing(
            "only those with write access may ask, and those in `allow` for their own pull requests",
        );
    }
    mirrors.fetch_head(ONLY, &api.remote(), number, &pull.head.sha).await?;
    let (head, mut runs) = (pull.head.sha.clone(), Vec::new());
    let mut job = Job { api, trigger, pull, git, scratch: &scratch, suites, has_write_access };
    let done = async { job.run(&config?, rig, &mut runs).await }.await;
    match done.err().map(|error| format!("{error:#}")) {
        None if runs.is_empty() => nothing("no suite is for this label or these files"),
        problem => Ok(Some(Outcome { pull: number, head, runs, problem })),
    }
}

async fn tip(git: &Git, branch: &str) -> Result<Sha> {
    git.branch_tip(branch).await?.with_context(|| format!("the branch `{branch}` is gone"))
}

fn refused(refusal: Refusal) -> anyhow::Error {
    anyhow!("{refusal}")
}

impl Job<'_> {
    async fn run(
        &mut self,
        config: &Repository,
        rig: &mut HeldRig,
        runs: &mut Vec<RunFile>,
    ) -> Result<()> {
        let plans = self.plans(config).await?;
        if self.pull.is_from_fork() && !plans.is_empty() {
            if self.api.can_write(self.pull.number).await? {
                bail!(
                    "Nothing ran: this workflow's token can write, so a fork's code must not run beside it. `benchbot init --actions` writes a safe pair of workflows."
                );
            }
            // Asked again, since the time of a push may be recorded after its commit.
            self.pull.head.repo = self.api.pull(self.pull.number).await?.head.repo;
        }
        self.trigger.check_commit(&self.pull, &config.policy)?;
        for plan in plans {
            let mut run = rig.measure(&plan, &Place::Here(None), None).await?;
            run.rig.name = Some("GitHub Actions".to_owned());
            runs.push(run);
        }
        Ok(())
    }

    /// If one is wrong, none starts.
    async fn plans(&self, config: &Repository) -> Result<Vec<Plan>> {
        let (git, head, branch) = (&self.git, &self.pull.head.sha, &self.pull.base.branch);
        let tip = tip(git, branch).await?;
        let merge_base = git
            .merge_base(&tip, head)
            .await?
            .ok_or_else(|| refused(Refusal::NoBase(branch.clone())))?;
        let changed = git.changed_files(&merge_base, head).await?;
        let is_push = matches!(self.trigger, Trigger::Push);
        let mut plans = Vec::new();
        if is_push && changed.iter().all(|path| is_documentation(path)) {
            return Ok(plans);
        }
        for (typed, request) in self.trigger.wanted(config)? {
            let project = self.project(&tip, &request).await?;
            let typed = if typed.is_empty() { self.suites } else { &typed };
            let names = match suites_for_change(config, &project, typed, &changed) {
                Err(Refusal::NoSuiteTouched(_)) if is_push => continue,
                names => names.map_err(refused)?,
            };
            let base = match request.base.as_deref() {
                None => Some(merge_base.clone()),
                Some(LAST_RELEASE) => git.last_release(&tip).await?.map(|it| it.sha),
                Some(name) => git.own_commit(name).await?,
            };
            let base = base.ok_or_else(|| {
                refused(Refusal::NoSuchBase(request.base.clone().unwrap_or_default()))
            })?;
            let source = |sha: &Sha| Source {
                git: git.clone(),
                sha: sha.clone(),
                origin: Some(self.api.remote().url),
            };
            for suite in names {
                let request = Request { suite, ..request.clone() };
                let suite = named(&project, &request).map_err(refused)?.clone();
                let fetch = |repo, commit| other_repos::fetch(self.scratch.path(), repo, commit);
                plans.push(
                    Plan::with_other_repos(
                        request,
                        suite,
                        Sides { base: source(&base), head: source(head) },
                        fetch,
                    )
                    .await?,
                );
            }
        }
        Ok(plans)
    }

    /// The base branch's, unless the pull request brings the first suites and is the repository's own.
    async fn project(&self, tip: &Sha, request: &Request) -> Result<Project> {
        if request.suite_from_head && !self.has_write_access {
            return Err(refused(Refusal::ApproversOnly("use `suite-from=head`")));
        }
        let project = read_project(&self.git, tip).await?;
        match request.suite_from_head || project.suites.is_empty() && !self.pull.is_from_fork() {
            true => read_project(&self.git, &self.pull.head.sha).await,
            false => Ok(project),
        }
    }
}
