//! The facts as a decision sees them: what has been looked up so far, and the store.

use std::cell::Cell;

use anyhow::{Result, anyhow};

use super::answers::{Answers, Question};
use super::app::App;
use crate::bot::facts::{
    Access, Branch, Change, Facts, Grant, Known, NamedBase, PullInfo, Unknown,
};
use crate::bot::ids::{JobId, PullId, Repo, User, UserId};
use crate::bot::job::Cause;
use crate::bot::records::{Ledger, Person, Regression};
use crate::commit::Sha;
use crate::config::Project;
use crate::store::tables::{LEDGERS, PEOPLE, REGRESSIONS, repo_key};

pub struct View<'a> {
    app: &'a App,
    pull: PullId,
    repo: Repo,
    grant: Grant,
    answers: &'a Answers,
    missing: Cell<Option<Result<Question>>>,
}

impl<'a> View<'a> {
    pub fn new(app: &'a App, pull: PullId, answers: &'a Answers) -> Result<View<'a>> {
        let repo = app.repo(pull.repo)?;
        let grant = Grant {
            rigs: app.config.rigs_of(&repo.name),
            max_timeout: app.config.max_timeout_of(&repo.name),
        };
        Ok(View {
            app,
            pull,
            repo,
            grant,
            answers,
            missing: Cell::new(None),
        })
    }

    /// What the decision stopped at.
    pub fn missing(self) -> Result<Question> {
        self.missing
            .into_inner()
            .unwrap_or_else(|| Err(anyhow!("a decision stopped with no question")))
    }

    fn stop(&self, at: Result<Question>) -> Unknown {
        self.missing.set(Some(at));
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
        self.or_ask(self.answers.access.get(&user.id), || {
            Question::Access(user.clone())
        })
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
        self.or_ask(self.answers.teams.get(&key).copied(), || {
            Question::TeamExists(key.0, key.1)
        })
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

    fn has_setup(&self, head: &Sha) -> Known<bool> {
        self.or_ask(self.answers.has_setup, || Question::HasSetup(head.clone()))
    }

    fn default_branch(&self) -> Known<&Project> {
        let branch = self.branch(&self.repo.default_branch)?;
        self.stored(
            branch
                .map(|branch| &branch.project)
                .ok_or_else(|| anyhow!("the default branch is missing")),
        )
    }

    fn branch(&self, name: &str) -> Known<Option<&Branch>> {
        self.or_ask(self.answers.branches.get(name).map(Option::as_ref), || {
            Question::Branch(name.to_owned())
        })
    }

    fn project_at(&self, head: &Sha) -> Known<&Project> {
        self.or_ask(self.answers.projects.get(head), || {
            Question::ProjectAt(head.clone())
        })
    }

    fn change(&self, branch: &str, head: &Sha) -> Known<Option<&Change>> {
        let key = (branch.to_owned(), head.clone());
        self.or_ask(self.answers.changes.get(&key).map(Option::as_ref), || {
            Question::Change(key.0, key.1)
        })
    }

    fn base_named(&self, branch: &str, name: &str) -> Known<Option<&NamedBase>> {
        let key = (branch.to_owned(), name.to_owned());
        self.or_ask(self.answers.bases.get(&key).map(Option::as_ref), || {
            Question::BaseNamed(key.0, key.1)
        })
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
        self.stored(
            self.app
                .store
                .get(&REGRESSIONS, &repo_key(self.repo.id, key)),
        )
    }

    fn open_elsewhere(&self, user: UserId, unasked_too: bool) -> usize {
        let rota = self.app.rota();
        let elsewhere = rota
            .jobs()
            .filter(|job| job.pull.repo == self.pull.repo && job.pull != self.pull);
        elsewhere
            .filter(|job| job.ask.by.id == user && (unasked_too || job.ask.cause != Cause::Auto))
            .count()
    }

    fn next_job(&self) -> Known<JobId> {
        self.stored(self.app.store.next_job())
    }
}
