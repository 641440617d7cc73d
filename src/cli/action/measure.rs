//! From a workflow's event to its runs.

use std::collections::BTreeSet;

use anstream::println;
use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::Value;

use super::comment::Outcome;
use super::repo::WorkflowRepo;
use super::request::Trigger;
use super::{permissions, prefetch};
use crate::bot::decide::{named, suites_for_change};
use crate::bot::ids::account_name;
use crate::bot::messages::reply::Refusal;
use crate::cli::local::{HeldRig, Place, other_repos};
use crate::config::{Project, Repository};
use crate::files::Scratch;
use crate::git::mirror::{ALL_BRANCHES, Mirrors};
use crate::git::{Git, Source, read_project};
use crate::github::{Account, PullRequest};
use crate::measure::Plan;
use crate::model::{LAST_RELEASE, Request, RunFile, Sha, Side, Sides};
use crate::paths::is_documentation;

/// The repository's number among our mirrors.
const ONLY: u64 = 0;
const MAY_NOT_ASK: &str = "only those with write access may ask for a run. People listed in `allow` may ask on their own pull requests";

/// What is to be merged, and into what.
struct Change {
    head: Sha,
    base_branch: String,
    /// None for a merge group.
    pull: Option<PullRequest>,
}

struct Job<'a> {
    repo: &'a WorkflowRepo,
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
    repo: &WorkflowRepo,
    event: &Value,
    suites: &[String],
    rig: &mut HeldRig,
) -> Result<Option<Outcome>> {
    let nothing = |why: &str| {
        println!("Nothing to measure: {why}.");
        Ok(None)
    };
    let Some(trigger) = Trigger::of(event) else { return nothing("this event asks for no run") };
    let change = Change::of(repo, event).await?;
    if change.pull.as_ref().is_some_and(|pull| !pull.is_open()) {
        return nothing("the pull request is closed");
    }
    // A push or a merge queue needs nobody's permission.
    let is_request = !matches!(trigger, Trigger::Push);
    let asker = is_request.then(|| Account::deserialize(&event["sender"])).transpose()?;
    let has_write_access = repo.can_write(asker.clone()).await?;
    let outsider = asker.filter(|_| !has_write_access);
    let author = change.pull.as_ref().and_then(|pull| Some(pull.user.as_ref()?.id));
    if outsider.as_ref().is_some_and(|outsider| Some(outsider.id) != author) {
        return nothing(MAY_NOT_ASK);
    }
    let scratch = Scratch::within(&super::runner_temp())?;
    let (mirrors, remote) = (Mirrors::new(scratch.path()), repo.remote());
    // `allow` is on the default branch. The others are fetched only for someone who may ask.
    mirrors.fetch_branches(ONLY, &remote, &[repo.default_branch()]).await?;
    let git = mirrors.git(ONLY);
    let config = read_project(&git, &tip(&git, repo.default_branch()).await?).await?.config;
    let mut allow = config.iter().flat_map(|config| &config.policy.allow);
    let outsider = outsider.as_ref().map(|outsider| account_name(&outsider.login));
    if outsider.is_some_and(|name| !allow.any(|login| account_name(login) == name)) {
        return nothing(MAY_NOT_ASK);
    }
    mirrors.fetch_branches(ONLY, &remote, ALL_BRANCHES).await?;
    if let Some(pull) = &change.pull {
        mirrors.fetch_head(ONLY, &remote, pull.number, &change.head).await?;
    }
    let mut outcome = Outcome {
        pull: change.pull.as_ref().map(|pull| pull.number),
        head: change.head.clone(),
        subject: config.as_ref().ok().and_then(|config| trigger.subject(config)),
        runs: Vec::new(),
        problem: None,
    };
    let job = Job { repo, trigger, change, git, scratch: &scratch, suites, has_write_access };
    let done = async { job.run(&config?, rig, &mut outcome.runs).await }.await;
    match done.err().map(|error| format!("{error:#}")) {
        None if outcome.runs.is_empty() => {
            nothing("no suite is set up for this label, or for the files that changed")
        }
        problem => Ok(Some(Outcome { problem, ..outcome })),
    }
}

impl Change {
    async fn of(repo: &WorkflowRepo, event: &Value) -> Result<Change> {
        // A queue can merge those ahead on this group's check alone, so they count as part of it.
        if let Some(base) = event["merge_group"]["base_ref"].as_str() {
            let head = serde_json::from_value(event["merge_group"]["head_sha"].clone())?;
            let base_branch = base.strip_prefix("refs/heads/").unwrap_or(base).to_owned();
            return Ok(Change { head, base_branch, pull: None });
        }
        let pull = match event["issue"]["number"].as_u64() {
            Some(number) => repo.pull(number).await?,
            None => PullRequest::deserialize(&event["pull_request"])?,
        };
        let (head, base_branch) = (pull.head.sha.clone(), pull.base.branch.clone());
        Ok(Change { head, base_branch, pull: Some(pull) })
    }

    fn is_from_fork(&self) -> bool {
        self.pull.as_ref().is_some_and(PullRequest::is_from_fork)
    }
}

async fn tip(git: &Git, branch: &str) -> Result<Sha> {
    let gone = || format!("cannot compare with the branch `{branch}`, which no longer exists");
    git.branch_tip(branch).await?.with_context(gone)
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
            let pull = self.repo.pull(pull.number).await?;
            self.trigger.check_commit(&pull, &self.change.head, &config.policy)?;
        }
        let sides = plans.iter().flat_map(|plan| Side::BOTH.map(|side| &plan.sources[side].sha));
        for commit in BTreeSet::from_iter(sides) {
            prefetch::for_commit(&self.git, &self.repo.remote(), commit).await?;
        }
        for plan in plans {
            let mut run = rig.measure(&plan, &Place::Here(None), None, &mut drop).await?;
            run.rig.name = Some("GitHub Actions".to_owned());
            runs.push(run);
        }
        Ok(())
    }

    /// All are made before any runs, so that a mistake in one request starts nothing.
    async fn plans(&self, config: &Repository) -> Result<Vec<Plan>> {
        let (git, head, branch) = (&self.git, &self.change.head, &self.change.base_branch);
        let tip = tip(git, branch).await?;
        let merge_base = git.merge_base(&tip, head).await?;
        let merge_base = merge_base.ok_or_else(|| refused(Refusal::NoBase(branch.clone())))?;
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
                Some(LAST_RELEASE) => git.last_release(&tip).await?.map(|release| release.sha),
                Some(name) => git.own_commit(name).await?,
            };
            let base = base.ok_or_else(|| {
                refused(Refusal::NoSuchBase(request.base.clone().unwrap_or_default()))
            })?;
            let source = |sha: &Sha| Source {
                git: git.clone(),
                sha: sha.clone(),
                origin: Some(self.repo.remote().url),
            };
            for suite in names {
                let request = Request { suite, ..request.clone() };
                let suite = named(&project, &request).map_err(refused)?.clone();
                let fetch = |repo, commit| other_repos::fetch(self.scratch.path(), repo, commit);
                let sources = Sides { base: source(&base), head: source(head) };
                plans.push(Plan::with_other_repos(request, suite, sources, fetch).await?);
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
