//! Bringing GitHub up to date with one pull request, in the order in which things happened.

use std::collections::HashMap;

use anyhow::Result;
use futures::TryFutureExt;
use jiff::Timestamp;

use super::finding;
use super::writes::{IfDeleted, Publisher};
use crate::bot::ids::{JobId, OwnerId};
use crate::bot::job::{Job, StatusComment};
use crate::bot::messages::check::Check;
use crate::bot::messages::comment::Status;
use crate::bot::messages::{check, comment, label};
use crate::model::Sha;
use crate::server::app::App;
use crate::server::history;
use crate::server::retry::RetryError;
use crate::store::Batch;
use crate::store::items::OutboxAction;
use crate::store::tables::{OUTBOX, owner_prefix, repo_key};
use crate::sync::blocking;

/// When to try again, or None if there is nothing more to do.
type RetryAt = Option<Timestamp>;

/// An item that fails waits without holding up the rest.
#[tracing::instrument(name = "outbox", skip_all, fields(repo = owner.repo.0, pr = owner.pull))]
pub async fn drain(app: &App, owner: OwnerId) -> Result<RetryAt> {
    let mut round =
        Round { app, owner, publisher: Publisher::new(app, owner)?, stuck_checks: HashMap::new() };
    let mut next = None;
    for (action, keys) in items(app, owner)? {
        match round.run(&format!("outbox/{}", keys[0]), &action).await? {
            None => remove(app, &keys, &action).await?,
            again => next = sooner(next, again),
        }
    }
    Ok(next)
}

/// Each action once, with the keys of all its items.
fn items(app: &App, owner: OwnerId) -> Result<Vec<(OutboxAction, Vec<String>)>> {
    let mut items: Vec<(OutboxAction, Vec<String>)> = Vec::new();
    for entry in app.store.scan(&OUTBOX, &owner_prefix(owner)) {
        let (key, item) = entry?;
        let same = match item.action {
            // Each is its own, and there can be many.
            OutboxAction::Reply { .. } => None,
            _ => items.iter_mut().find(|(action, _)| *action == item.action),
        };
        match same {
            Some((_, keys)) => keys.push(key),
            None => items.push((item.action, vec![key])),
        }
    }
    items.sort_by_key(|(action, _)| *action == OutboxAction::Label);
    Ok(items)
}

fn sooner(one: RetryAt, other: RetryAt) -> RetryAt {
    one.into_iter().chain(other).min()
}

/// `key` names the item from one try to the next.
async fn attempt(
    app: &App,
    key: &str,
    item: impl Future<Output = Result<(), RetryError>>,
) -> RetryAt {
    // News waits out the pause too: a write that timed out may still land, and must be found if it does.
    if let Some(next) = app.retries.next_try(key).filter(|next| *next > app.now()) {
        return Some(next);
    }
    let Err(error) = item.await.map_err(RetryError::owed) else {
        app.retries.forget(key);
        return None;
    };
    let again = app.retries.failed(key, &error, app.now());
    match again {
        Some(_) => tracing::warn!(%error, "will try again"),
        None => tracing::error!(%error, "gave up"),
    }
    again
}

async fn remove(app: &App, keys: &[String], action: &OutboxAction) -> Result<()> {
    let mut batch = Batch::default();
    keys.iter().for_each(|key| batch.remove(&OUTBOX, key));
    if let OutboxAction::Reply { number, .. } = action {
        Publisher::forget(&mut batch, &reply_key(*number));
    }
    app.store.apply(batch).await
}

fn reply_key(number: u64) -> String {
    format!("reply:{number}")
}

fn status_key(comment: StatusComment) -> String {
    format!("status:{}:{}", comment.job, comment.number)
}

/// The job's result comment, and its check.
async fn render(app: &App, job: &Job) -> Result<(Option<String>, Option<Check>)> {
    let (files, job, url) = (app.files.clone(), job.clone(), app.config.public_url.clone());
    blocking(move || {
        let run =
            (job.has_run_file() || job.is_profiling()).then(|| files.run(job.id)).transpose()?;
        let (run, url) = (run.as_ref(), url.as_deref());
        let has_result = job.owner.pull.is_some() && comment::has_news(&job, run);
        Ok((has_result.then(|| comment::result(&job, run, url)), check::of_job(&job, run, url)))
    })
    .await
}

struct Round<'a> {
    app: &'a App,
    owner: OwnerId,
    publisher: Publisher<'a>,
    /// GitHub shows the newest check of a name, so an older job's must not be made after a newer one's.
    stuck_checks: HashMap<(String, Sha), Timestamp>,
}

impl Round<'_> {
    async fn run(&mut self, key: &str, action: &OutboxAction) -> Result<RetryAt> {
        let (app, repo, publisher) = (self.app, self.owner.repo, &self.publisher);
        Ok(match action {
            OutboxAction::Job(id) => self.job(key, *id).await?,
            OutboxAction::Record(job) => {
                attempt(app, key, history::record(app, *job).err_into()).await
            }
            OutboxAction::Prune { branch } => {
                attempt(app, key, history::prune(app, repo, branch).err_into()).await
            }
            OutboxAction::PostFinding(job) => attempt(app, key, finding::post(app, *job)).await,
            OutboxAction::Label => {
                let label = label::of(&app.store.owner(self.owner)?);
                attempt(app, key, publisher.label(label)).await
            }
            OutboxAction::Reply { number, text } => {
                let reply = reply_key(*number);
                attempt(app, key, publisher.comment(&reply, text, IfDeleted::Leave)).await
            }
            OutboxAction::Acknowledge { comment } => {
                attempt(app, key, publisher.acknowledge(*comment)).await
            }
            OutboxAction::Gate { number, gate } => {
                let name =
                    format!("gate:{}{}/{}", owner_prefix(self.owner), gate.commit, gate.suite);
                self.check(key, &name, &check::of_gate(gate, *number)).await
            }
            OutboxAction::SetupCheck { head, mistakes } => {
                let name = format!("setup:{}", repo_key(repo, head));
                let check = check::of_setup(head, mistakes);
                attempt(app, key, publisher.check(&name, &check)).await
            }
        })
    }

    /// The check is written even if the comments cannot be, and the other way round.
    #[tracing::instrument(name = "job", skip_all, fields(job = id.0))]
    async fn job(&mut self, key: &str, id: JobId) -> Result<RetryAt> {
        let app = self.app;
        let Some(job) = app.store.job(id)? else {
            return Ok(None);
        };
        let (result, check) = match render(app, &job).await {
            Ok(texts) => texts,
            Err(error) => return Ok(attempt(app, key, async { Err(error.into()) }).await),
        };
        let comments = attempt(app, key, self.comments(&job, result)).await;
        let Some(check) = check else {
            return Ok(comments);
        };
        Ok(sooner(
            comments,
            self.check(&format!("{key}/check"), &format!("check:{id}"), &check).await,
        ))
    }

    async fn check(&mut self, key: &str, name: &str, check: &Check) -> RetryAt {
        let place = (check.name.clone(), check.head.clone());
        if let Some(again) = self.stuck_checks.get(&place) {
            return Some(*again);
        }
        let again = attempt(self.app, key, self.publisher.check(name, check)).await;
        self.stuck_checks.extend(again.map(|again| (place, again)));
        again
    }

    async fn comments(&self, job: &Job, result: Option<String>) -> Result<(), RetryError> {
        if job.owner.pull.is_none() {
            return Ok(());
        }
        let key = format!("result:{}", job.id);
        if let Some(result) = result {
            let body = if job.folded { comment::fold(job, &result) } else { result };
            self.publisher.comment(&key, &body, IfDeleted::Leave).await?;
            // A locked pull request takes no new comment, but one that is there can still be edited.
            if job.has_result()
                && self.publisher.take_over(&key, &status_key(job.status_comment)).await?
            {
                self.publisher.comment(&key, &body, IfDeleted::Leave).await?;
            }
        } else {
            // A job that was stopped while it was being profiled has no result after all.
            self.publisher.delete_comment(&key).await?;
        }
        let current = job.status_comment;
        match comment::status(job, self.app.config.public_url.as_deref()) {
            Status::Show(body) => {
                let if_deleted =
                    if job.state.is_open() { IfDeleted::PostAgain } else { IfDeleted::Leave };
                self.publisher.comment(&status_key(current), &body, if_deleted).await?;
            }
            Status::Remove => self.publisher.delete_comment(&status_key(current)).await?,
            Status::PassedOn => {}
        }
        for number in 0..current.number {
            self.publisher.delete_comment(&status_key(StatusComment { number, ..current })).await?;
        }
        Ok(())
    }
}
