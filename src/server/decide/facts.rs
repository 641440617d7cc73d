//! How the server knows each fact. One from GitHub or the mirror stops the decision until it is looked up.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use futures::future::BoxFuture;

use super::lookup::{Lookup, find_base, read_branch, read_change, read_pull};
use crate::bot::facts::{Access, Branch, Change, Facts, Grant, Known, PullInfo, Unknown};
use crate::bot::gate::Gate;
use crate::bot::ids::{JobId, OwnerId, User, UserId};
use crate::bot::job::{Cause, Job};
use crate::bot::pull::PullState;
use crate::bot::records::{Person, Regression, RepoRecord};
use crate::config::{Project, Repository};
use crate::git::read_project;
use crate::model::{OwnCommit, Sha};

use crate::server::retry::RetryError;
use crate::store::Store;
use crate::store::tables::{PEOPLE, REGRESSIONS, REPO_RECORDS, repo_key};
use crate::sync::lock;

/// How far back a branch is searched for the last measured commit, or for idle work.
const MAX_PARENTS: usize = 1000;

/// The code that looks a fact up, and its arguments.
type Question = (TypeId, String);
type Answer = Box<dyn Any + Send + Sync>;
type Asking = BoxFuture<'static, Result<(Question, Answer), RetryError>>;

/// What has been looked up for one event. Nothing outlives that event.
pub struct KnownFacts {
    at: Lookup,
    grant: Grant,
    answers: HashMap<Question, Answer>,
    /// What the decision stopped at.
    missing: Mutex<Option<Asking>>,
}

impl KnownFacts {
    pub fn new(at: Lookup) -> KnownFacts {
        KnownFacts { grant: grant(&at), at, answers: HashMap::new(), missing: Mutex::default() }
    }

    pub fn at(&self) -> &Lookup {
        &self.at
    }

    /// Looks up the fact that the last decision stopped at.
    pub async fn learn(&mut self) -> Result<(), RetryError> {
        let missing = lock(&self.missing).take().context("a decision stopped with no question")?;
        self.answers.extend([missing.await?]);
        // The look-up may have shown that the repository has changed.
        self.at.repo = self.at.app.repos.get(self.at.repo.id)?;
        self.grant = grant(&self.at);
        Ok(())
    }

    /// `find` must go by its two arguments alone, as its answer is kept under them.
    fn look_up<A: Debug, T: Any + Send + Sync, F>(
        &self,
        arguments: A,
        find: impl FnOnce(Lookup, A) -> F + 'static,
    ) -> Known<&T>
    where
        F: Future<Output = Result<T, RetryError>> + Send + 'static,
    {
        let question = (TypeId::of::<F>(), format!("{arguments:?}"));
        if let Some(answer) = self.answers.get(&question).and_then(|boxed| boxed.downcast_ref()) {
            return Ok(answer);
        }
        let finding = find(self.at.clone(), arguments);
        let answer = async { Ok((question, Box::new(finding.await?) as Answer)) };
        *lock(&self.missing) = Some(Box::pin(answer));
        Err(Unknown)
    }

    fn stored<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Known<T> {
        read(&self.at.app.store).map_err(|error| {
            *lock(&self.missing) = Some(Box::pin(async { Err(error.into()) }));
            Unknown
        })
    }
}

fn grant(Lookup { app, repo, .. }: &Lookup) -> Grant {
    let rigs = app.config.rigs_of(&repo.name);
    let idle_rigs = rigs.iter().filter(|rig| app.config.rigs[*rig].takes_idle_work()).cloned();
    Grant {
        idle_rigs: idle_rigs.collect(),
        max_timeout: app.config.max_timeout_of(&repo.name),
        rigs,
    }
}

impl Facts for KnownFacts {
    fn pull(&self) -> Known<&PullInfo> {
        self.look_up((), async |at, ()| {
            let number = at.owner.pull.context("there is no pull request")?;
            let info = read_pull(&at.app, &at.repo, number).await?;
            at.base.get_or_init(|| info.base_branch.clone());
            Ok(info)
        })
    }

    fn access(&self, user: &User) -> Known<&Access> {
        self.look_up(user.clone(), async |at, user| Ok(at.api().access(&user).await?))
    }

    fn login_can_write(&self, login: &str) -> Known<bool> {
        self.look_up(login.to_owned(), async |at, login| {
            Ok(at.api().login_can_write(&login).await?)
        })
        .copied()
    }

    fn user_named(&self, login: &str) -> Known<Option<&User>> {
        self.look_up(login.to_owned(), async |at, login| Ok(at.api().user_named(&login).await?))
            .map(Option::as_ref)
    }

    fn team_exists(&self, org: &str, team: &str) -> Known<bool> {
        let names = [org, team].map(str::to_owned);
        self.look_up(names, async |at, [org, team]| Ok(at.api().team_exists(&org, &team).await?))
            .copied()
    }

    fn team_has(&self, org: &str, team: &str, login: &str) -> Known<bool> {
        self.look_up([org, team, login].map(str::to_owned), async |at, [org, team, login]| {
            Ok(at.api().team_has(&org, &team, &login).await?)
        })
        .copied()
    }

    fn passed_checks(&self, head: &Sha) -> Known<&[String]> {
        self.look_up(head.clone(), async |at, head| Ok(at.api().passed_checks(&head).await?))
            .map(Vec::as_slice)
    }

    fn has_setup(&self, head: Option<&Sha>) -> Known<bool> {
        self.look_up(head.cloned(), async |at, head| {
            Ok(at.app.repos.mirrors.exists(at.repo.id.0)
                || at.api().has_path(Repository::FILE, None).await?
                || (head.is_some() && at.api().has_path(Project::FOLDER, head.as_ref()).await?))
        })
        .copied()
    }

    fn default_name(&self) -> &str {
        &self.at.repo.default_branch
    }

    fn default_branch(&self) -> Known<&Branch> {
        let branch = self.branch(self.default_name())?;
        self.stored(|_| branch.ok_or_else(|| anyhow!("the default branch is missing")))
    }

    fn branch(&self, name: &str) -> Known<Option<&Branch>> {
        self.look_up(name.to_owned(), async |at, name| {
            Ok(read_branch(&at.git_with_branch(&name).await?, &name).await?)
        })
        .map(Option::as_ref)
    }

    fn branches(&self) -> Known<&BTreeMap<String, Sha>> {
        self.look_up((), async |at, ()| Ok(at.fresh_git().await?.branches().await?))
    }

    fn project_at(&self, head: &Sha) -> Known<&Project> {
        self.look_up(head.clone(), async |at, head| {
            Ok(read_project(&at.git_with(&at.repo.default_branch, &head).await?, &head).await?)
        })
    }

    fn change(&self, branch: &str, head: &Sha) -> Known<Option<&Change>> {
        self.look_up((branch.to_owned(), head.clone()), async |at, (branch, head)| {
            Ok(read_change(&at.git_with(&branch, &head).await?, &branch, &head).await?)
        })
        .map(Option::as_ref)
    }

    fn own_commit(&self, branch: &str, name: &str) -> Known<Option<&OwnCommit>> {
        self.look_up([branch, name].map(str::to_owned), async |at, [branch, name]| {
            Ok(find_base(&at.fresh_git().await?, &branch, &name).await?)
        })
        .map(Option::as_ref)
    }

    fn reaches(&self, tip: &Sha, commit: &Sha) -> Known<bool> {
        let commits = [tip, commit].map(Sha::clone);
        self.look_up(commits, async |at, [tip, commit]| Ok(at.git().reaches(&tip, &commit).await?))
            .copied()
    }

    fn first_parents(&self, tip: &Sha) -> Known<&[OwnCommit]> {
        self.look_up(tip.clone(), async |at, tip| {
            Ok(at.git().first_parents(&tip, MAX_PARENTS).await?)
        })
        .map(Vec::as_slice)
    }

    fn version_tags(&self) -> Known<&[String]> {
        self.look_up((), async |at, ()| Ok(at.fresh_git().await?.version_tags().await?))
            .map(Vec::as_slice)
    }

    fn releases(&self, tag: &str) -> Known<&[OwnCommit]> {
        self.look_up(tag.to_owned(), async |at, tag| {
            Ok(at.fresh_git().await?.release_and_previous(&tag).await?)
        })
        .map(Vec::as_slice)
    }

    fn grant(&self) -> &Grant {
        &self.grant
    }

    fn person(&self, user: UserId) -> Known<Person> {
        let key = repo_key(self.at.repo.id, user);
        self.stored(|store| Ok(store.get(&PEOPLE, &key)?.unwrap_or_default()))
    }

    fn record(&self) -> Known<RepoRecord> {
        self.stored(|store| {
            Ok(store.get(&REPO_RECORDS, &self.at.repo.id.to_string())?.unwrap_or_default())
        })
    }

    fn regression(&self, key: &str) -> Known<Option<Regression>> {
        self.stored(|store| store.get(&REGRESSIONS, &repo_key(self.at.repo.id, key)))
    }

    fn proposed_for(&self, head: &Sha) -> Known<Vec<String>> {
        let others = self.stored(|store| store.other_proposals(self.at.owner, head))?;
        Ok(others.into_iter().map(|(_, branch)| branch).collect())
    }

    fn gates(&self, pull: u64) -> Known<Vec<Gate>> {
        self.stored(|store| Ok(store.owner::<PullState>(OwnerId::of(self.at.repo.id, pull))?.gates))
    }

    fn jobs_on(&self, head: &Sha) -> Known<Vec<Job>> {
        self.stored(|store| store.jobs_on(self.at.repo.id, head))
    }

    fn open_elsewhere(&self, user: UserId, unasked_too: bool) -> usize {
        let (slots, here) = (self.at.app.slots(), self.at.owner);
        let elsewhere = slots.jobs().filter(|job| job.owner.repo == here.repo && job.owner != here);
        elsewhere
            .filter(|job| job.ask.by.id == user && (unasked_too || job.ask.cause != Cause::Auto))
            .count()
    }

    fn next_job(&self) -> Known<JobId> {
        self.stored(Store::next_job)
    }
}
