//! From a webhook's payload to what it means for the bot. Pure.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{IgnoredAny, IntoDeserializer, value};

use super::model::{Account, Id, Label, Repository};
use crate::bot::command::Command;
use crate::bot::event::{About, Act, Button, Event, Order, RepoEvent};
use crate::bot::ids::{JobId, Repo, RepoId, User};
use crate::bot::messages::{check, label};
use crate::bot::{command, gate};
use crate::clock::after;
use crate::model::Sha;

/// Whether an event of this kind can change anything.
pub fn matters(kind: &str) -> bool {
    matches!(
        kind,
        "issue_comment"
            | "pull_request"
            | "pull_request_review"
            | "merge_group"
            | "push"
            | "release"
            | "check_run"
            | "check_suite"
            | "status"
            | "installation"
            | "installation_repositories"
    )
}

pub enum Delivery {
    About(Repo, RepoChange),
    /// The App may have repositories that it has not heard of.
    AccessGiven,
    /// `repos` is None for all of them.
    AccessEnded {
        installation: u64,
        repos: Option<Vec<RepoId>>,
    },
}

pub enum RepoChange {
    /// `source` names a comment or review: no header is signed, so a replay can bear a new GUID.
    Pull {
        number: u64,
        events: Vec<Event>,
        source: Option<String>,
    },
    Click {
        job: JobId,
        button: Button,
        by: User,
    },
    /// One of GitHub's own links, for one check or for all on the commit.
    Rerun {
        head: Sha,
        only: Option<JobId>,
        by: User,
    },
    Repo(RepoEvent),
    CheckDone {
        head: Sha,
    },
}

/// When a delivery reached us, and its place among the others.
#[derive(Clone, Copy)]
pub struct Receipt {
    pub at: Timestamp,
    pub arrival: u64,
}

impl Receipt {
    /// GitHub's times are cut to whole seconds, and its clock may be ahead of ours.
    pub fn act(
        self,
        by: User,
        written: Option<Timestamp>,
        comment: Option<u64>,
        about: About,
    ) -> Act {
        let at =
            written.map_or(self.at, |written| after(written, Duration::from_secs(1)).min(self.at));
        Act { by, order: Order { comment, at, arrival: self.arrival }, about }
    }
}

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    sender: Option<Account>,
    repository: Option<Repository>,
    installation: Option<Id>,
    issue: Option<Issue>,
    comment: Option<Writing>,
    review: Option<Writing>,
    pull_request: Option<PullRequest>,
    #[serde(rename = "ref")]
    pushed_ref: Option<String>,
    release: Option<Release>,
    merge_group: Option<MergeGroup>,
    before: Option<String>,
    after: Option<Sha>,
    sha: Option<Sha>,
    label: Option<Label>,
    changes: Option<Changes>,
    check_run: Option<Check>,
    check_suite: Option<Check>,
    requested_action: Option<RequestedAction>,
    repositories_removed: Option<Vec<Id>>,
}

#[derive(Deserialize)]
struct Release {
    tag_name: String,
}

#[derive(Deserialize)]
struct MergeGroup {
    head_sha: Sha,
    head_ref: String,
    base_sha: Sha,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    pull_request: Option<IgnoredAny>,
}

/// A comment or a review.
#[derive(Deserialize)]
struct Writing {
    id: u64,
    user: Option<Account>,
    body: Option<String>,
    #[serde(alias = "submitted_at")]
    created_at: Option<Timestamp>,
    state: Option<String>,
    commit_id: Option<Sha>,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    user: Option<Account>,
    head: Head,
    merged: Option<bool>,
    updated_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
}

#[derive(Deserialize)]
struct Changes {
    base: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Check {
    head_sha: Sha,
    external_id: Option<String>,
}

#[derive(Deserialize)]
struct RequestedAction {
    identifier: String,
}

/// None for a delivery that can change nothing.
pub fn read(kind: &str, json: &[u8], receipt: Receipt) -> serde_json::Result<Option<Delivery>> {
    if !matters(kind) {
        return Ok(None);
    }
    Ok(serde_json::from_slice::<Payload>(json)?.delivery(kind, receipt))
}

impl Payload {
    fn delivery(mut self, kind: &str, receipt: Receipt) -> Option<Delivery> {
        let installation = self.installation.take()?.id;
        let ended = |repos| Some(Delivery::AccessEnded { installation, repos });
        match (kind, self.action.as_str()) {
            ("installation", "deleted" | "suspend") => return ended(None),
            ("installation", "created" | "unsuspend") | ("installation_repositories", "added") => {
                return Some(Delivery::AccessGiven);
            }
            ("installation_repositories", "removed") => {
                return ended(Some(
                    self.repositories_removed?.iter().map(|repo| RepoId(repo.id)).collect(),
                ));
            }
            _ => {}
        }
        let repo = self.repository.take()?.through(installation);
        Some(Delivery::About(repo, self.news(kind, receipt)?))
    }

    fn news(self, kind: &str, receipt: Receipt) -> Option<RepoChange> {
        match (kind, self.action.as_str()) {
            // Not `edited`: anyone with write access can edit another's comment.
            ("issue_comment", "created") => {
                let issue = self.issue.filter(|issue| issue.pull_request.is_some())?;
                let comment = self.comment?;
                let source = format!("comment:{}", comment.id);
                news_of(issue.number, said(comment.id.into(), comment, receipt)?, Some(source))
            }
            ("pull_request_review", "submitted") => {
                let review = self.review?;
                let source = format!("review:{}", review.id);
                news_of(self.pull_request?.number, said(None, review, receipt)?, Some(source))
            }
            ("pull_request", _) => {
                news_of(self.pull_request.as_ref()?.number, self.pull_events(receipt)?, None)
            }
            ("merge_group", action @ ("checks_requested" | "destroyed")) => {
                let MergeGroup { head_sha: head, head_ref, base_sha: base } = self.merge_group?;
                let event = if action == "destroyed" {
                    Event::Ungrouped(head)
                } else {
                    Event::Grouped { head, base }
                };
                news_of(gate::queued_pull(&head_ref)?, vec![event], None)
            }
            ("push", _) => {
                let name = self.pushed_ref?;
                let event = match name.strip_prefix("refs/tags/") {
                    Some(tag) => RepoEvent::Tagged(tag.to_owned()),
                    None => RepoEvent::Pushed {
                        branch: name.strip_prefix("refs/heads/")?.to_owned(),
                        after: self.after?,
                    },
                };
                Some(RepoChange::Repo(event))
            }
            ("release", "created" | "published") => {
                Some(RepoChange::Repo(RepoEvent::Tagged(self.release?.tag_name)))
            }
            ("status", _) => Some(RepoChange::CheckDone { head: self.sha? }),
            ("check_run", "completed") => {
                Some(RepoChange::CheckDone { head: self.check_run?.head_sha })
            }
            ("check_run", "requested_action") => {
                let name = self.requested_action?.identifier.into_deserializer();
                Some(RepoChange::Click {
                    job: check::job_of(&self.check_run?.external_id?)?,
                    button: Button::deserialize(name).map_err(|_: value::Error| ()).ok()?,
                    by: self.sender?.user()?,
                })
            }
            ("check_run", "rerequested") => {
                let Check { head_sha: head, external_id } = self.check_run?;
                let only = Some(check::job_of(&external_id?)?);
                Some(RepoChange::Rerun { head, only, by: self.sender?.user()? })
            }
            ("check_suite", "rerequested") => Some(RepoChange::Rerun {
                head: self.check_suite?.head_sha,
                only: None,
                by: self.sender?.user()?,
            }),
            _ => None,
        }
    }

    fn pull_events(self, receipt: Receipt) -> Option<Vec<Event>> {
        let pull = self.pull_request?;
        let by = self.sender.and_then(Account::user);
        Some(match self.action.as_str() {
            "opened" | "synchronize" => {
                let before = self.before.and_then(|sha| sha.parse().ok());
                let after = self.after.unwrap_or(pull.head.sha);
                vec![Event::Pushed { before, after, by, at: receipt.at }, Event::Changed]
            }
            "closed" => {
                let author =
                    pull.user.and_then(Account::user).filter(|_| pull.merged == Some(true));
                author
                    .map(|author| Event::Merged { author })
                    .into_iter()
                    .chain([Event::Changed])
                    .collect()
            }
            "reopened" | "ready_for_review" | "converted_to_draft" => vec![Event::Changed],
            "edited" => self.changes?.base.map(|_| vec![Event::Changed])?,
            action @ ("labeled" | "unlabeled") => {
                let label = self.label.filter(|added| !added.name.starts_with(label::PREFIX))?.name;
                let act = receipt.act(by?, pull.updated_at, None, About::HeadThen(pull.head.sha));
                vec![if action == "labeled" {
                    Event::Labelled { act, label }
                } else {
                    Event::Unlabelled { act, label }
                }]
            }
            _ => return None,
        })
    }
}

fn news_of(number: u64, events: Vec<Event>, source: Option<String>) -> Option<RepoChange> {
    (!events.is_empty()).then_some(RepoChange::Pull { number, events, source })
}

fn said(comment: Option<u64>, writing: Writing, receipt: Receipt) -> Option<Vec<Event>> {
    let body = writing.body?;
    let by = writing.user?.user()?;
    let may_approve = comment.is_some()
        || writing.state.is_some_and(|state| state.eq_ignore_ascii_case("approved"));
    let act = receipt.act(
        by,
        writing.created_at,
        comment,
        writing.commit_id.map_or(About::Unnamed, About::Commit),
    );
    let commands = command::parse(&body).into_iter();
    let commands =
        commands.filter(|command| may_approve || !matches!(command, Ok(Command::Approve { .. })));
    let event = |(command, place): (Result<Command, command::CommandError>, u64)| {
        let mut act = act.clone();
        act.order.arrival += place;
        Event::Said { act, command: command.map_err(|error| error.to_string()) }
    };
    Some(commands.zip(0..).map(event).collect())
}
