//! The facts as a decision sees them: what has been looked up so far, and the store.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, anyhow};

use super::lookup::{Answers, Question};
use crate::bot::facts::{Access, Branch, Change, Facts, Grant, Known, PullInfo, Refs, Unknown};
use crate::bot::ids::{Home, JobId, Repo, User, UserId};
use crate::bot::job::{Cause, Job};
use crate::bot::records::{Ledger, Person, Regression};
use crate::config::Project;
use crate::model::{OwnCommit, Sha};
use crate::server::app::App;
use crate::store::tables::{LEDGERS, PEOPLE, REGRESSIONS, repo_key};
use crate::sync::lock;

pub struct View<'a> {
    app: &'a App,
    home: Home,
    repo: Repo,
    grant: Grant,
    answers: &'a Answers,
    missing: Mutex<Option<Result<Question>>>,
}

impl<'a> View<'a> {
    pub fn new(app: &'a App, home: Home, answers: &'a Answers) -> Result<View<'a>> {
        let repo = app.repo(home.repo)?;
        let rigs = app.config.rigs_of(&repo.name);
        let grant = Grant {
            idle_rigs: rigs
                .iter()
                .filter(|rig| app.config.rigs[*rig].takes_idle_work())
                .cloned()
                .collect(),
            rigs,
            max_timeout: app.config.max_timeout_of(&repo.name),
        };
        Ok(View { app, home, repo, grant, answers, missing: Mutex::new(None) })
    }

    /// What the decision stopped at.
    pub fn missing(self) -> Result<Question> {
        lock(&self.missing)
            .take()
            .unwrap_or_else(|| Err(anyhow!("a decision stopped with no question")))
    }

    fn stop(&self, at: Result<Question>) -> Unknown {
        *lock(&self.missing) = Some(at);
        Unknown
    }

    fn or_ask<T>(&self, answer: Option<T>, question: impl FnOnce() -> Question) -> Known<T> {
        answer.ok_or_else(|| self.stop(Ok(question())))
    }

    fn stored<T>(&self, read: Result<T>) -> Known<T> {
        read.map_err(|error| self.stop(Err(error)))
    }
}

impl Facts for View<'_> {
    fn pull(&self) -> Known<&PullInfo> {
        self.or_ask(self.answers.pull.as_ref(), || Question::Pull)
    }

    fn access(&self, user: &User) -> Known<&Access> {
        self.or_ask(self.answers.access.get(&user.id), || Question::Access(user.clone()))
    }

    fn login_can_write(&self, login: &str) -> Known<bool> {
        self.or_ask(self.answers.writers.get(login).copied(), || {
            Question::LoginCanWrite(login.to_owned())
        })
    }

    fn user_named(&self, login: &str) -> Known<Option<&User>> {
        self.or_ask(self.answers.users.get(login).map(Option::as_ref), || {
            Question::UserNamed(login.to_owned())
        })
    }

    fn team_exists(&self, org: &str, team: &str) -> Known<bool> {
        let key = (org.to_owned(), team.to_owned());
        self.or_ask(self.answers.teams.get(&key).copied(), || Question::TeamExists(key.0, key.1))
    }

    fn team_has(&self, org: &str, team: &str, login: &str) -> Known<bool> {
        let key = (org.to_owned(), team.to_owned(), login.to_owned());
        self.or_ask(self.answers.members.get(&key).copied(), || {
            Question::TeamHas(key.0, key.1, key.2)
        })
    }

    fn passed_checks(&self, head: &Sha) -> Known<&[String]> {
        self.or_ask(self.answers.checks.get(head).map(Vec::as_slice), || {
            Question::PassedChecks(head.clone())
        })
    }

    fn has_setup(&self, head: Option<&Sha>) -> Known<bool> {
        self.or_ask(self.answers.has_setup, || Question::HasSetup(head.cloned()))
    }

    fn default_branch(&self) -> Known<&Branch> {
        let branch = self.branch(&self.repo.default_branch)?;
        self.stored(branch.ok_or_else(|| anyhow!("the default branch is missing")))
    }

    fn branch(&self, name: &str) -> Known<Option<&Branch>> {
        self.or_ask(self.answers.branches.get(name).map(Option::as_ref), || {
            Question::Branch(name.to_owned())
        })
    }

    fn project_at(&self, head: &Sha) -> Known<&Project> {
        self.or_ask(self.answers.projects.get(head), || Question::ProjectAt(head.clone()))
    }

    fn change(&self, branch: &str, head: &Sha) -> Known<Option<&Change>> {
        let key = (branch.to_owned(), head.clone());
        self.or_ask(self.answers.changes.get(&key).map(Option::as_ref), || {
            Question::Change(key.0, key.1)
        })
    }

    fn own_commit(&self, branch: &str, name: &str) -> Known<Option<&OwnCommit>> {
        let key = (branch.to_owned(), name.to_owned());
        self.or_ask(self.answers.bases.get(&key).map(Option::as_ref), || {
            Question::BaseNamed(key.0, key.1)
        })
    }

    fn reaches(&self, tip: &Sha, commit: &Sha) -> Known<bool> {
        let key = (tip.clone(), commit.clone());
        self.or_ask(self.answers.reached.get(&key).copied(), || Question::Reaches(key.0, key.1))
    }

    fn grant(&self) -> &Grant {
        &self.grant
    }

    fn person(&self, user: UserId) -> Known<Person> {
        self.stored(self.app.store.get(&PEOPLE, &repo_key(self.repo.id, user)))
            .map(Option::unwrap_or_default)
    }

    fn ledger(&self) -> Known<Ledger> {
        self.stored(self.app.store.get(&LEDGERS, &self.repo.id.to_string()))
            .map(Option::unwrap_or_default)
    }

    fn regression(&self, key: &str) -> Known<Option<Regression>> {
        self.stored(self.app.store.get(&REGRESSIONS, &repo_key(self.repo.id, key)))
    }

    fn open_elsewhere(&self, user: UserId, unasked_too: bool) -> usize {
        let rota = self.app.rota();
        let elsewhere =
            rota.jobs().filter(|job| job.home.repo == self.home.repo && job.home != self.home);
        elsewhere
            .filter(|job| job.ask.by.id == user && (unasked_too || job.ask.cause != Cause::Auto))
            .count()
    }

    fn next_job(&self) -> Known<JobId> {
        self.stored(self.app.store.next_job())
    }
}

impl Refs for View<'_> {
    fn default_name(&self) -> &str {
        &self.repo.default_branch
    }

    fn branches(&self) -> Known<&BTreeMap<String, Sha>> {
        self.or_ask(self.answers.tips.as_ref(), || Question::Branches)
    }

    fn line(&self, tip: &Sha) -> Known<&[OwnCommit]> {
        self.or_ask(self.answers.lines.get(tip).map(Vec::as_slice), || Question::Line(tip.clone()))
    }

    fn releases(&self, tag: &str) -> Known<&[OwnCommit]> {
        self.or_ask(self.answers.releases.get(tag).map(Vec::as_slice), || {
            Question::Releases(tag.to_owned())
        })
    }

    fn jobs_on(&self, head: &Sha) -> Known<Vec<Job>> {
        self.stored(self.app.store.jobs_on(self.repo.id, head))
    }
}
