//! The state as GitHub's JSON, shared by the REST API and the webhooks.

use serde_json::{Value, json};

use super::history::ChangedFile;
use super::model::{CheckRun, Comment, Origin, Pr, RepoId, Role, State, UserId};
use super::webhooks::Delivery;
use super::{API, APP_ID, APP_SLUG};

impl State {
    pub fn user_json(&self, id: UserId) -> Value {
        let user = &self.users[&id];
        let login = if user.login == "copilot-swe-agent[bot]" { "Copilot" } else { &user.login };
        let url = format!("{}{API}/user/{id}", self.url);
        json!({
            "id": id, "node_id": format!("U_{id}"), "login": login, "type": user.kind,
            "site_admin": false, "url": url, "html_url": format!("{}/{}", self.url, user.login),
        })
    }

    pub fn app_json(&self) -> Value {
        json!({
            "id": APP_ID, "slug": APP_SLUG, "name": APP_SLUG, "client_id": super::CLIENT_ID,
            "html_url": format!("{}/apps/{APP_SLUG}", self.url),
            "permissions": self.app.manifest.default_permissions,
            "events": self.app.manifest.default_events,
            "installations_count": self.installations.len(),
            "owner": self.installations.values().next().map(|first| self.user_json(first.account)),
        })
    }

    pub fn installation_json(&self, id: u64) -> Value {
        let installation = &self.installations[&id];
        json!({
            "id": id, "app_id": APP_ID, "app_slug": APP_SLUG, "repository_selection": "all",
            "account": self.user_json(installation.account),
            "html_url": format!("{}/settings/installations/{id}", self.url),
            "permissions": self.app.manifest.default_permissions,
            "events": self.app.manifest.default_events,
            "suspended_at": installation.suspended_at,
            "suspended_by": installation.suspended_at.map(|_| self.user_json(installation.account)),
        })
    }

    pub fn repo_json(&self, id: RepoId) -> Value {
        self.copy_json(id, id, self.repos[&id].owner)
    }

    /// With what someone in `role` may do there.
    pub fn repo_json_for(&self, id: RepoId, role: Role) -> Value {
        let mut json = self.repo_json(id);
        json["role_name"] = json!(role);
        json["permissions"] = json!({
            "pull": true, "triage": role >= Role::Triage, "push": role >= Role::Write,
            "maintain": role >= Role::Maintain, "admin": role >= Role::Admin,
        });
        json
    }

    /// The repository `source`, or a fork of it.
    fn copy_json(&self, source: RepoId, id: RepoId, owner: UserId) -> Value {
        let repo = &self.repos[&source];
        let full_name = format!("{}/{}", self.users[&owner].login, repo.name);
        json!({
            "id": id, "node_id": format!("R_{}", id.0), "name": repo.name, "full_name": full_name,
            "owner": self.user_json(owner), "fork": id != source, "private": repo.private,
            "visibility": if repo.private { "private" } else { "public" },
            "default_branch": "main", "archived": false, "description": null,
            "has_issues": repo.has_issues,
            "license": {"key": "other", "name": "Other", "spdx_id": null, "url": null, "node_id": "L_0"},
            "url": format!("{}{API}/repos/{full_name}", self.url),
            "html_url": format!("{}/{full_name}", self.url),
            "clone_url": format!("{}/{full_name}.git", self.url),
        })
    }

    fn page_url(&self, pr: Pr) -> String {
        format!("{}/{}/pull/{}", self.url, self.full_name(pr.repo), pr.number)
    }

    /// What a pull request has in common with an issue.
    fn thread_json(&self, pr: Pr) -> Value {
        let pull = self.pull(pr);
        json!({
            "id": pull.id, "number": pr.number, "title": pull.title, "body": null,
            "user": self.user_json(pull.author), "author_association": "NONE",
            "state": if pull.closed_at.is_some() { "closed" } else { "open" },
            "locked": pull.locked, "draft": pull.draft, "labels": self.labels_json(pr),
            "created_at": pull.created_at, "updated_at": pull.updated_at,
            "closed_at": pull.closed_at, "html_url": self.page_url(pr),
        })
    }

    pub fn issue_json(&self, pr: Pr) -> Value {
        let mut issue = self.thread_json(pr);
        issue["pull_request"] = json!({"html_url": self.page_url(pr)});
        issue
    }

    pub fn pull_json(&self, pr: Pr) -> Value {
        let pull = self.pull(pr);
        let base_repo = self.repo_json(pr.repo);
        let head_repo = match pull.origin {
            Origin::SameRepo => base_repo.clone(),
            Origin::Fork { id, owner } => self.copy_json(pr.repo, id, owner),
            Origin::DeletedFork => Value::Null,
        };
        let end = |repo: Value, branch: &str, sha| {
            let label = repo["owner"]["login"].as_str().map(|login| format!("{login}:{branch}"));
            json!({"label": label, "ref": branch, "sha": sha, "user": repo["owner"], "repo": repo})
        };
        let mut json = self.thread_json(pr);
        json["head"] = end(head_repo, &pull.head_ref(), &pull.head);
        if let Some(repo) = json["head"]["repo"].as_object_mut() {
            repo.insert("pushed_at".to_owned(), json!(pull.pushed_at));
        }
        json["base"] = end(base_repo, &pull.base_ref, &pull.base_sha);
        json["merged"] = json!(pull.merged_as.is_some());
        json["merge_commit_sha"] = json!(pull.merged_as);
        json["merged_at"] = json!(pull.closed_at.filter(|_| pull.merged_as.is_some()));
        json["mergeable"] = Value::Null;
        json["changed_files"] = json!(pull.files.len());
        json
    }

    pub fn labels_json(&self, pr: Pr) -> Value {
        self.pull(pr).labels.iter().map(|name| label_json(name)).collect()
    }

    pub fn comment_json(&self, repo: RepoId, comment: &Comment) -> Value {
        let (id, number) = (comment.id, comment.number);
        let ours = self.users[&comment.author].login == super::BOT;
        json!({
            "id": id, "node_id": format!("IC_{id}"), "body": comment.body,
            "user": self.user_json(comment.author), "author_association": "NONE",
            "created_at": comment.created_at, "updated_at": comment.updated_at,
            "html_url": format!("{}#issuecomment-{id}", self.page_url(Pr { repo, number })),
            "performed_via_github_app": ours.then(|| self.app_json()),
        })
    }

    pub fn check_json(&self, repo: RepoId, check: &CheckRun) -> Value {
        // GitHub leaves out pull requests from forks.
        let pulls = self.repos[&repo].pulls.iter();
        let pulls: Vec<_> = pulls
            .filter(|(_, pull)| pull.head == check.head_sha && pull.origin == Origin::SameRepo)
            .map(|(number, pull)| json!({"id": pull.id, "number": number}))
            .collect();
        let app = if check.ours { self.app_json() } else { json!({"id": 1, "slug": "other-ci"}) };
        let output = &check.output;
        json!({
            "id": check.id, "name": check.name, "head_sha": check.head_sha,
            "external_id": check.external_id, "details_url": check.details_url,
            "html_url": format!("{}/{}/runs/{}", self.url, self.full_name(repo), check.id),
            "status": if check.is_open() { check.state() } else { "completed" },
            "conclusion": check.completed_at.map(|_| check.state()),
            "started_at": check.started_at, "completed_at": check.completed_at,
            "output": {
                "title": output.title, "summary": output.summary, "text": output.text,
                "annotations_count": output.annotations.len(),
            },
            "check_suite": {"id": 1, "head_sha": check.head_sha, "pull_requests": pulls},
            "app": app, "pull_requests": pulls,
        })
    }
}

pub fn label_json(name: &str) -> Value {
    json!({"id": 1, "name": name, "color": "ededed", "default": false, "description": null})
}

pub fn file_json(file: &ChangedFile) -> Value {
    let mut json = json!({"filename": file.path, "status": file.status});
    if let Some(previous) = &file.previous {
        json["previous_filename"] = json!(previous);
    }
    json
}

pub fn delivery_json(delivery: &Delivery) -> Value {
    let webhook = &delivery.webhook;
    let status = match delivery.status {
        0 => "timed out".into(),
        200..300 => "OK".into(),
        code => format!("Invalid HTTP Response: {code}"),
    };
    json!({
        "id": delivery.id, "guid": webhook.guid, "delivered_at": delivery.at, "duration": 0.01,
        "redelivery": delivery.redelivery, "status": status, "status_code": delivery.status,
        "event": webhook.event, "action": webhook.payload["action"], "throttled_at": null,
        "installation_id": webhook.payload["installation"]["id"],
        "repository_id": webhook.payload["repository"]["id"],
    })
}
