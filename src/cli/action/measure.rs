//! From a workflow's event to its runs.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::api::{Account, Api, Pull};
use super::comment::Outcome;
use super::request::{Trigger, is_allowed_author};
use super::{permissions, prefetch};
use crate::bot::decide::{named, suites_for_change};
use crate::bot::messages::reply::Refusal;
use crate::cli::local::{HeldRig, Place, other_repos};
use crate::config::{Project, Repository};
use crate::files::Scratch;
use crate::git::mirror::{ALL_BRANCHES, Mirrors};
use crate::git::{Git, Source, read_project};
use crate::measure::Plan;
use crate::model::{LAST_RELEASE, Request, RunFile, Sha, Side, Sides};
use crate::paths::is_documentation;

/// The repository's number among our mirrors.
const ONLY: u64 = 0;

/// What is to be merged, and into what.
struct Change {
    head: Sha,
    base_branch: String,
    /// None for a merge group.
    pull: Option<Pull>,
}

struct Job<'a> {
    api: &'a Api,
    trigger: Trigger,
    change: Change,
    git: Git,
    scratch: &'a Scratch,
    /// For a request that names none.
    suites: &'a [String],
    has_write_access: bool,
}

/// None where there is nothing to report.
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
    let Some(trigger) = Trigger::of(event) else {
        return nothing("this event asks for no run");
    };
    let change = Change::of(api, event).await?;
    if change.pull.as_ref().is_some_and(|pull| pull.state != "open") {
        return nothing("the pull request is closed");
    }
    let scratch = Scratch::within(&super::runner_temp())?;
    let mirrors = Mirrors::new(scratch.path());
    mirrors.fetch_branches(ONLY, &api.remote(), ALL_BRANCHES).await?;
    let git = mirrors.git(ONLY);
    let default_branch = event["repository"]["default_branch"].as_str();
    let default_branch = default_branch.context("the event names no default branch")?;
    let config = read_project(&git, &tip(&git, default_branch).await?).await?.config;

    let mut has_write_access = false;
    if let Some(pull) = &change.pull {
        if !matches!(trigger, Trigger::Push) {
            let asker: Account = serde_json::from_value(event["sender"].clone())?;
            has_write_access = api.has_write_access(&asker).await?;
            let is_allowed = |config: &Repository| is_allowed_author(&asker, pull, &config.policy);
            if !has_write_access && !config.as_ref().is_ok_and(is_allowed) {
                return nothing(
                    "only those with write access may ask, and those in `allow` for their own pull requests",
                );
            }
        }
        mirrors.fetch_head(ONLY, &api.remote(), pull.number, &change.head).await?;
    }
    let mut outcome = Outcome {
        pull: change.pull.as_ref().map(|pull| pull.number),
        head: change.head.clone(),
        subject: config.as_ref().ok().and_then(|config| trigger.subject(config)),
        runs: Vec::new(),
        problem: None,
    };
    let job = Job { api, trigger, change, git, scratch: &scratch, suites, has_write_access };
    let done = async { job.run(&config?, rig, &mut outcome.runs).await }.await;
    match done.err().map(|error| format!("{error:#}")) {
        None if outcome.runs.is_empty() => nothing("no suite is for this label or these files"),
        problem => Ok(Some(Outcome { problem, ..outcome })),
    }
}

impl Change {
    async fn of(api: &Api, event: &Value) -> Result<Change> {
        // A queue can merge those ahead on this group's check alone, so they count as part of it.
        if let Some(base) = event["merge_group"]["base_ref"].as_str() {
            let head = serde_json::from_value(event["merge_group"]["head_sha"].clone())?;
            let base_branch = base.strip_prefix("refs/heads/").unwrap_or(base).to_owned();
            return Ok(Change { head, base_branch, pull: None });
        }
        let pull: Pull = match event["issue"]["number"].as_u64() {
            Some(number) => api.pull(number).await?,
            None => serde_json::from_value(event["pull_request"].clone())?,
        };
        let (head, base_branch) = (pull.head.sha.clone(), pull.base.branch.clone());
        Ok(Change { head, base_branch, pull: Some(pull) })
    }

    fn is_from_fork(&self) -> bool {
        self.pull.as_ref().is_some_and(Pull::is_from_fork)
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
        &self,
        config: &Repository,
        rig: &mut HeldRig,
        runs: &mut Vec<RunFile>,
    ) -> Result<()> {
        let plans = self.plans(config).await?;
        // Of the events that run a fork's code, GitHub makes the token read-only for all but a comment.
        if let (Trigger::Comment { .. }, Some(pull)) = (&self.trigger, &self.change.pull) {
            if pull.is_from_fork() {
                permissions::ensure_read_only(&self.git).await?;
            }
            // Asked again, since the time of a push may be recorded after its commit.
            let mut pull = self.api.pull(pull.number).await?;
            pull.head.sha = self.change.head.clone();
            self.trigger.check_commit(&pull, &config.policy)?;
        }
        let sides = plans.iter().flat_map(|plan| Side::BOTH.map(|side| &plan.sources[side].sha));
        for commit in BTreeSet::from_iter(sides) {
            prefetch::for_commit(&self.git, &self.api.remote(), commit).await?;
        }
        for plan in plans {
            let mut run = rig.measure(&plan, &Place::Here(None), None).await?;
            run.rig.name = Some("GitHub Actions".to_owned());
            runs.push(run);
        }
        Ok(())
    }

    /// If one is wrong, none starts.
    async fn plans(&self, config: &Repository) -> Result<Vec<Plan>> {
        let (git, head, branch) = (&self.git, &self.change.head, &self.change.base_branch);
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
        match request.suite_from_head || project.suites.is_empty() && !self.change.is_from_fork() {
            true => read_project(&self.git, &self.change.head).await,
            false => Ok(project),
        }
    }
}
