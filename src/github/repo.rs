//! The calls that are made about one repository.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::client::{Answer, As, GitHub, read};
use super::error::{Error, optional};
use super::model::{Account, Comment, Id, PullRequest};
use super::transport::part;
use crate::bot::facts::{Access, Permission};
use crate::bot::ids::{Repo, User};
use crate::bot::messages::check::Check;
use crate::model::Sha;

pub struct RepoApi<'a> {
    github: &'a GitHub,
    repo: &'a Repo,
}

/// Where news goes that belongs to no pull request.
pub enum Notice<'a> {
    Issue {
        title: &'a str,
    },
    /// GitHub tells the commit's author.
    OnCommit(&'a Sha),
}

#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    name: String,
    pub external_id: Option<String>,
    pub status: String,
    conclusion: Option<String>,
    app: Option<Id>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
}

#[derive(Deserialize)]
struct Collaborator {
    permission: String,
    user: Option<Account>,
}

impl GitHub {
    pub fn repo<'a>(&'a self, repo: &'a Repo) -> RepoApi<'a> {
        RepoApi { github: self, repo }
    }
}

impl RepoApi<'_> {
    fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.repo.name)
    }

    async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        optional(self.github.get(As::Repo(self.repo), path).await)
    }

    async fn list<T: DeserializeOwned>(&self, rest: &str, query: &str) -> Result<Vec<T>, Error> {
        self.github.list(As::Repo(self.repo), &self.path(rest), query).await
    }

    pub async fn pull(&self, number: u64) -> Result<PullRequest, Error> {
        let pull: Option<PullRequest> = self.find(&self.path(&format!("/pulls/{number}"))).await?;
        // Another repository may have taken the name.
        pull.filter(|pull| pull.base.repo.as_ref().is_some_and(|repo| repo.id == self.repo.id))
            .ok_or(Error::NotFound)
    }

    async fn collaborator(&self, login: &str) -> Result<Option<Collaborator>, Error> {
        self.find(&self.path(&format!("/collaborators/{}/permission", part(login)))).await
    }

    /// GitHub answers by login, so the answer counts only if it is about the same id.
    pub async fn access(&self, user: &User) -> Result<Access, Error> {
        let theirs =
            |found: &Collaborator| found.user.as_ref().is_some_and(|account| account.id == user.id);
        let mut login = user.login.clone();
        let mut found = self.collaborator(&login).await?;
        if !found.as_ref().is_some_and(theirs) {
            let Some(account) = self.find::<Account>(&format!("/user/{}", user.id)).await? else {
                return Ok(Access { permission: Permission::None, login });
            };
            if account.login != login {
                login = account.login;
                found = self.collaborator(&login).await?;
            }
        }
        let found = found.filter(|found| found.user.is_none() || theirs(found));
        Ok(Access { permission: permission(found), login })
    }

    pub async fn login_can_write(&self, login: &str) -> Result<bool, Error> {
        Ok(permission(self.collaborator(login).await?) >= Permission::Write)
    }

    pub async fn user_named(&self, login: &str) -> Result<Option<User>, Error> {
        Ok(self.find(&format!("/users/{}", part(login))).await?.and_then(Account::user))
    }

    /// A team of another organization can own nothing here, and the token cannot see it.
    fn team_path(&self, org: &str, team: &str) -> Option<String> {
        let ours = self.repo.owner().eq_ignore_ascii_case(org);
        ours.then(|| format!("/orgs/{}/teams/{}", self.repo.owner(), part(&team.to_lowercase())))
    }

    pub async fn team_exists(&self, org: &str, team: &str) -> Result<bool, Error> {
        let Some(team) = self.team_path(org, team) else { return Ok(false) };
        Ok(self.find::<IgnoredAny>(&team).await?.is_some())
    }

    pub async fn team_has(&self, org: &str, team: &str, login: &str) -> Result<bool, Error> {
        let Some(team) = self.team_path(org, team) else { return Ok(false) };
        let membership: Option<Value> =
            self.find(&format!("{team}/memberships/{}", part(login))).await?;
        Ok(membership.is_some_and(|membership| membership["state"] == "active"))
    }

    /// On `commit`, or on the default branch.
    pub async fn has_path(&self, path: &str, commit: Option<&Sha>) -> Result<bool, Error> {
        let at = commit.map(|sha| format!("?ref={sha}")).unwrap_or_default();
        Ok(self.find::<IgnoredAny>(&self.path(&format!("/contents/{path}{at}"))).await?.is_some())
    }

    async fn check_runs(&self, head: &Sha, query: &str) -> Result<Vec<CheckRun>, Error> {
        let mut runs: Vec<CheckRun> =
            self.list(&format!("/commits/{head}/check-runs"), query).await?;
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    /// As for a required check: the latest run of a name counts, and neutral and skipped pass. A
    /// commit status counts too, and where both have one name both must pass.
    pub async fn passed_checks(&self, head: &Sha) -> Result<Vec<String>, Error> {
        let (runs, statuses) = tokio::try_join!(self.check_runs(head, ""), self.statuses(head))?;
        let has_passed = |run: &CheckRun| {
            matches!(run.conclusion.as_deref(), Some("success" | "neutral" | "skipped"))
        };
        let mut all: BTreeMap<_, _> =
            runs.iter().map(|run| (run.name.to_lowercase(), has_passed(run))).collect();
        for Status { context, state } in statuses {
            *all.entry(context.to_lowercase()).or_insert(true) &= state == "success";
        }
        Ok(all.into_iter().filter_map(|(name, passed)| passed.then_some(name)).collect())
    }

    /// The latest of each context. Empty if the installation lacks that permission, which `doctor` reports.
    async fn statuses(&self, head: &Sha) -> Result<Vec<Status>, Error> {
        match self.list(&format!("/commits/{head}/status"), "").await {
            Err(Error::Refused { status: 403, .. }) => Ok(Vec::new()),
            statuses => statuses,
        }
    }

    /// Our own runs of a check's name on its commit, oldest first.
    pub async fn runs_of(&self, check: &Check) -> Result<Vec<CheckRun>, Error> {
        let query = format!("&filter=all&check_name={}", part(&check.name));
        let mut runs = self.check_runs(&check.head, &query).await?;
        runs.retain(|run| {
            run.name == check.name
                && run.app.as_ref().is_none_or(|app| Some(app.id) == self.github.app_id)
        });
        Ok(runs)
    }

    pub async fn merged_pull_of(&self, commit: &Sha) -> Result<Option<u64>, Error> {
        let pulls: Vec<Value> =
            self.find(&self.path(&format!("/commits/{commit}/pulls"))).await?.unwrap_or_default();
        let ours = |pull: &&Value| {
            pull["merged_at"].is_string() && pull["base"]["repo"]["id"] == self.repo.id.0
        };
        Ok(pulls.iter().filter(ours).filter_map(|pull| pull["number"].as_u64()).min())
    }

    pub async fn comments(&self, number: u64) -> Result<Vec<Comment>, Error> {
        self.list(&format!("/issues/{number}/comments"), "").await
    }

    pub async fn find_comment(&self, number: u64, marker: &str) -> Result<Option<u64>, Error> {
        self.find_marked(&format!("/issues/{number}/comments"), "", marker).await
    }

    pub async fn has_issues(&self) -> Result<bool, Error> {
        let repo: Value = self.github.get(As::Repo(self.repo), &self.path("")).await?;
        Ok(repo["has_issues"] != false)
    }

    pub async fn find_notice(
        &self,
        notice: &Notice<'_>,
        marker: &str,
    ) -> Result<Option<u64>, Error> {
        match notice {
            Notice::Issue { .. } => {
                let query = format!("&state=all&creator={}", part(&self.github.login().await?));
                self.find_marked("/issues", &query, marker).await
            }
            Notice::OnCommit(sha) => {
                self.find_marked(&format!("/commits/{sha}/comments"), "", marker).await
            }
        }
    }

    /// Our own writing that ends in `marker`. Anyone can copy a marker, so the author counts too.
    async fn find_marked(
        &self,
        list: &str,
        query: &str,
        marker: &str,
    ) -> Result<Option<u64>, Error> {
        let login = self.github.login().await?;
        let ours = |comment: &Comment| {
            comment.user.as_ref().is_some_and(|user| user.login == login)
                && comment.body.as_ref().is_some_and(|body| body.trim_end().ends_with(marker))
        };
        let mut found = None;
        let take = |page: Vec<Comment>| {
            found = page.into_iter().filter(ours).map(|comment| comment.id).max().max(found);
            true
        };
        self.github.pages(As::Repo(self.repo), &self.path(list), query, take).await?;
        Ok(found)
    }

    /// The zip archive that a workflow's run uploaded last under `name`.
    pub async fn artifact(&self, run: u64, name: &str) -> Result<Option<Bytes>, Error> {
        let query = format!("&name={}", part(name));
        let all: Vec<Id> = self.list(&format!("/actions/runs/{run}/artifacts"), &query).await?;
        let Some(id) = all.iter().map(|artifact| artifact.id).max() else { return Ok(None) };
        let zip = self.call(Method::GET, format!("/actions/artifacts/{id}/zip"), None).await?;
        Ok(Some(zip.into_body().collect().await.map_err(Error::unreadable)?.to_bytes()))
    }

    async fn call(&self, verb: Method, rest: String, body: Option<Value>) -> Result<Answer, Error> {
        self.github.call(As::Repo(self.repo), verb, &self.path(&rest), body.as_ref()).await
    }

    async fn create(&self, rest: &str, body: Value) -> Result<u64, Error> {
        let answer = self.call(Method::POST, rest.to_owned(), Some(body)).await?;
        // Following a renamed repository's redirect turns the POST into a GET.
        if answer.status() != StatusCode::CREATED {
            return Err(Error::NotFound);
        }
        Ok(read::<Id>(answer).await?.id)
    }

    pub async fn create_comment(&self, number: u64, body: &str) -> Result<u64, Error> {
        self.create(&format!("/issues/{number}/comments"), json!({ "body": body })).await
    }

    pub async fn create_notice(&self, notice: &Notice<'_>, body: &str) -> Result<u64, Error> {
        let (route, body) = match notice {
            Notice::Issue { title } => ("/issues".into(), json!({ "title": title, "body": body })),
            Notice::OnCommit(sha) => (format!("/commits/{sha}/comments"), json!({ "body": body })),
        };
        self.create(&route, body).await
    }

    pub async fn edit_comment(&self, id: u64, body: &str) -> Result<(), Error> {
        let body = Some(json!({ "body": body }));
        self.call(Method::PATCH, format!("/issues/comments/{id}"), body).await.map(drop)
    }

    pub async fn delete_comment(&self, id: u64) -> Result<(), Error> {
        self.call(Method::DELETE, format!("/issues/comments/{id}"), None).await.map(drop)
    }

    pub async fn acknowledge(&self, comment: u64) -> Result<(), Error> {
        let route = format!("/issues/comments/{comment}/reactions");
        self.call(Method::POST, route, Some(json!({ "content": "eyes" }))).await.map(drop)
    }

    pub async fn create_check(&self, check: &Check) -> Result<u64, Error> {
        let mut body = json!(check);
        body["head_sha"] = json!(check.head);
        self.create("/check-runs", body).await
    }

    pub async fn update_check(&self, id: u64, check: &Check) -> Result<(), Error> {
        self.call(Method::PATCH, format!("/check-runs/{id}"), Some(json!(check))).await.map(drop)
    }

    pub async fn add_label(&self, number: u64, label: &str) -> Result<(), Error> {
        let body = Some(json!({ "labels": [label] }));
        self.call(Method::POST, format!("/issues/{number}/labels"), body).await.map(drop)
    }

    pub async fn remove_label(&self, number: u64, label: &str) -> Result<(), Error> {
        let route = format!("/issues/{number}/labels/{}", part(label));
        self.call(Method::DELETE, route, None).await.map(drop)
    }
}

/// `permission`, not `role_name`, which can be any custom name.
fn permission(found: Option<Collaborator>) -> Permission {
    match found.as_ref().map(|found| found.permission.as_str()) {
        Some("admin") => Permission::Admin,
        Some("write") => Permission::Write,
        _ => Permission::None,
    }
}
