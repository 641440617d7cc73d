//! Bringing GitHub up to date with one pull request, in the order in which things happened.

use std::collections::HashMap;

use anyhow::Result;
use futures::TryFutureExt;
use jiff::Timestamp;

use super::writes::{IfDeleted, Publisher};
use crate::bot::ids::{Home, JobId};
use crate::bot::job::{Job, State, StatusComment};
use crate::bot::messages::comment::{
    Status, {self},
};
use crate::bot::messages::{check, label};
use crate::model::{RunFile, Sha};
use crate::server::app::App;
use crate::server::history::record;
use crate::server::retry::Trouble;
use crate::store::Batch;
use crate::store::tables::{OUTBOX, Subject, home_prefix, repo_key};

/// When to try again, or None if there is nothing more to do.
type Again = Option<Timestamp>;

/// An errand that fails waits without holding up the rest.
#[tracing::instrument(name = "outbox", skip_all, fields(repo = home.repo.0, pr = home.pull))]
pub async fn drain(app: &App, home: Home) -> Result<Again> {
    let mut round =
        Round { app, home, publisher: Publisher::new(app, home)?, stuck_checks: HashMap::new() };
    let mut next = None;
    for (subject, keys) in errands(app, home)? {
        match round.run(&format!("outbox/{}", keys[0]), &subject).await? {
            None => remove(app, &keys, &subject).await?,
            again => next = sooner(next, again),
        }
    }
    Ok(next)
}

/// Each subject once, with the keys of all its errands.
fn errands(app: &App, home: Home) -> Result<Vec<(Subject, Vec<String>)>> {
    let mut errands: Vec<(Subject, Vec<String>)> = Vec::new();
    for entry in app.store.scan(&OUTBOX, &home_prefix(home)) {
        let (key, errand) = entry?;
        let same = match errand.subject {
            // Each is its own, and there can be many.
            Subject::Reply { .. } => None,
            _ => errands.iter_mut().find(|(subject, _)| *subject == errand.subject),
        };
        match same {
            Some((_, keys)) => keys.push(key),
            None => errands.push((errand.subject, vec![key])),
        }
    }
    errands.sort_by_key(|(subject, _)| *subject == Subject::Label);
    Ok(errands)
}

fn sooner(one: Again, other: Again) -> Again {
    one.into_iter().chain(other).min()
}

/// `key` names the errand from one try to the next.
async fn attempt(app: &App, key: &str, errand: impl Future<Output = Result<(), Trouble>>) -> Again {
    // News waits out the pause too: a write that timed out may still land, and must be found if it does.
    if let Some(next) = app.retries.next_try(key).filter(|next| *next > app.now()) {
        return Some(next);
    }
    let Err(trouble) = errand.await.map_err(Trouble::owed) else {
        app.retries.forget(key);
        return None;
    };
    let again = app.retries.failed(key, &trouble, app.now());
    match again {
        Some(_) => tracing::warn!(%trouble, "will try again"),
        None => tracing::error!(%trouble, "gave up"),
    }
    again
}

async fn remove(app: &App, keys: &[String], subject: &Subject) -> Result<()> {
    let mut batch = Batch::default();
    keys.iter().for_each(|key| batch.remove(&OUTBOX, key));
    if let Subject::Reply { number, .. } = subject {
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

struct Round<'a> {
    app: &'a App,
    home: Home,
    publisher: Publisher<'a>,
    /// GitHub shows the newest check of a name, so an older job's must not be made after a newer one's.
    stuck_checks: HashMap<(String, Sha), Timestamp>,
}

impl Round<'_> {
    async fn run(&mut self, key: &str, subject: &Subject) -> Result<Again> {
        let (app, repo, publisher) = (self.app, self.home.repo, &self.publisher);
        Ok(match subject {
            Subject::Job(id) => self.job(key, *id).await?,
            Subject::Record(job) => attempt(app, key, record::record(app, *job).err_into()).await,
            Subject::Prune { branch } => {
                attempt(app, key, record::prune(app, repo, branch).err_into()).await
            }
            Subject::Tell(job) => attempt(app, key, record::tell(app, *job)).await,
            Subject::Label => {
                let label = label::of(&app.store.docket(self.home)?);
                attempt(app, key, publisher.label(label)).await
            }
            Subject::Reply { number, text } => {
                let reply = reply_key(*number);
                attempt(app, key, publisher.comment(&reply, text, IfDeleted::Leave)).await
            }
            Subject::Acknowledge { comment } => {
                attempt(app, key, publisher.acknowledge(*comment)).await
            }
            Subject::SetupCheck { head, mistakes } => {
                let name = format!("setup:{}", repo_key(repo, head));
                let check = check::of_setup(head, mistakes);
                attempt(app, key, publisher.check(&name, &check)).await
            }
        })
    }

    /// The check is written even if the comments cannot be, and the other way round.
    #[tracing::instrument(name = "job", skip_all, fields(job = id.0))]
    async fn job(&mut self, key: &str, id: JobId) -> Result<Again> {
        let app = self.app;
        let Some(job) = app.store.job(id)? else {
            return Ok(None);
        };
        let measured = matches!(job.state, State::Measured { .. });
        let run = match measured.then(|| app.files.run(id)).transpose() {
            Ok(run) => run,
            Err(error) => return Ok(attempt(app, key, async { Err(error.into()) }).await),
        };
        let comments = attempt(app, key, self.comments(&job, run.as_ref())).await;
        let Some(check) = check::of_job(&job, run.as_ref(), app.config.public_url.as_deref())
        else {
            return Ok(comments);
        };
        let place = (check.name.clone(), check.head.clone());
        let mut checked = self.stuck_checks.get(&place).copied();
        if checked.is_none() {
            let name = format!("check:{id}");
            checked =
                attempt(app, &format!("{key}/check"), self.publisher.check(&name, &check)).await;
            self.stuck_checks.extend(checked.map(|again| (place, again)));
        }
        Ok(sooner(comments, checked))
    }

    async fn comments(&self, job: &Job, run: Option<&RunFile>) -> Result<(), Trouble> {
        if job.home.pull.is_none() {
            return Ok(());
        }
        if job.has_result() {
            let result = comment::result(job, run, self.app.config.public_url.as_deref());
            let body = if job.folded { comment::fold(job, &result) } else { result };
            let key = format!("result:{}", job.id);
            self.publisher.comment(&key, &body, IfDeleted::Leave).await?;
            // A locked pull request takes no new comment, but one that is there can still be edited.
            if self.publisher.take_over(&key, &status_key(job.status_comment)).await? {
                self.publisher.comment(&key, &body, IfDeleted::Leave).await?;
            }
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
