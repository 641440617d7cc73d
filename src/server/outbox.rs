//! Bringing GitHub up to date with one pull request, in the order in which things happened.

use anyhow::Result;
use jiff::Timestamp;

use super::app::App;
use super::chronicle;
use super::publish::{IfDeleted, Publisher};
use super::trouble::Trouble;
use crate::bot::ids::{Home, JobId};
use crate::bot::job::{Job, State, StatusComment};
use crate::bot::words::comment::{self, Status};
use crate::bot::words::{check, label};
use crate::measure::RunFile;
use crate::store::Batch;
use crate::store::tables::{OUTBOX, Subject, home_prefix, repo_key};

#[tracing::instrument(name = "outbox", skip_all, fields(repo = home.repo.0, pr = home.pull))]
pub async fn drain(app: &App, home: Home) -> Result<Option<Timestamp>> {
    let retry_key = format!("outbox/{}", home_prefix(home));
    // News waits out the pause too: a write that timed out may still land, and must be found if it does.
    if let Some(next) = app
        .retries
        .next_try(&retry_key)
        .filter(|next| *next > app.now())
    {
        return Ok(Some(next));
    }
    let mut errands: Vec<(Subject, Vec<String>)> = Vec::new();
    for entry in app.store.scan(&OUTBOX, &home_prefix(home)) {
        let (key, errand) = entry?;
        // Each reply is its own, and there can be many.
        let mut merged = errands
            .iter_mut()
            .take_while(|_| !matches!(errand.subject, Subject::Reply { .. }));
        match merged.find(|(subject, _)| *subject == errand.subject) {
            Some((_, keys)) => keys.push(key),
            None => errands.push((errand.subject, vec![key])),
        }
    }
    errands.sort_by_key(|(subject, _)| *subject == Subject::Label);
    let mut round = Round {
        app,
        home,
        publisher: Publisher::new(app, home)?,
        checks_stuck: false,
    };
    let (mut stuck, mut trouble) = (Vec::new(), None);
    for (subject, keys) in errands {
        match round.run(&subject).await {
            Ok(()) => {
                // What fails from here on is a new trouble, with short pauses and its full patience.
                if stuck.is_empty() {
                    app.retries.forget(&retry_key);
                }
                remove(app, &keys, &subject).await?;
            }
            Err(error) => {
                trouble.get_or_insert(error);
                stuck.push((subject, keys));
            }
        }
    }
    let Some(trouble) = trouble.map(Trouble::owed) else {
        app.retries.forget(&retry_key);
        return Ok(None);
    };
    let next = app.retries.failed(&retry_key, &trouble, app.now());
    if next.is_some() {
        tracing::warn!(%trouble, "will try again");
    } else {
        tracing::error!(%trouble, "gave up");
        for (subject, keys) in stuck {
            remove(app, &keys, &subject).await?;
        }
    }
    Ok(next)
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
    checks_stuck: bool,
}

impl Round<'_> {
    async fn run(&mut self, subject: &Subject) -> Result<(), Trouble> {
        match subject {
            Subject::Record(job) => Ok(chronicle::record(self.app, *job).await?),
            Subject::Prune { branch } => {
                Ok(chronicle::prune(self.app, self.home.repo, branch).await?)
            }
            Subject::Tell(job) => chronicle::tell(self.app, *job).await,
            Subject::Job(id) => self.job(*id).await,
            Subject::Label => {
                self.publisher
                    .label(label::of(&self.app.store.docket(self.home)?))
                    .await
            }
            Subject::Reply { number, text } => {
                self.publisher
                    .comment(&reply_key(*number), text, IfDeleted::Leave)
                    .await
            }
            Subject::Acknowledge { comment } => self.publisher.acknowledge(*comment).await,
            Subject::SetupCheck { head, mistakes } => {
                let key = format!("setup:{}", repo_key(self.home.repo, head));
                self.publisher
                    .check(&key, &check::of_setup(head, mistakes))
                    .await
            }
        }
    }

    /// The check is written even if the comments cannot be, and the other way round.
    #[tracing::instrument(name = "job", skip_all, fields(job = id.0))]
    async fn job(&mut self, id: JobId) -> Result<(), Trouble> {
        let Some(job) = self.app.store.job(id)? else {
            return Ok(());
        };
        let run = matches!(job.state, State::Measured { .. })
            .then(|| self.app.files.run(id))
            .transpose()?;
        let comments = self.comments(&job, run.as_ref()).await;
        if self.checks_stuck {
            return Err(anyhow::anyhow!("an earlier check is yet to be written").into());
        }
        let Some(check) = check::of_job(&job, run.as_ref(), self.app.config.public_url.as_deref())
        else {
            return comments;
        };
        let checked = self.publisher.check(&format!("check:{id}"), &check).await;
        self.checks_stuck = checked.is_err();
        comments.and(checked)
    }

    async fn comments(&self, job: &Job, run: Option<&RunFile>) -> Result<(), Trouble> {
        if job.home.pull.is_none() {
            return Ok(());
        }
        if job.has_result() {
            let result = comment::result(job, run, self.app.config.public_url.as_deref());
            let body = if job.folded {
                comment::fold(job, &result)
            } else {
                result
            };
            let key = format!("result:{}", job.id);
            self.publisher
                .comment(&key, &body, IfDeleted::Leave)
                .await?;
            // A locked pull request takes no new comment, but one that is there can still be edited.
            if self
                .publisher
                .take_over(&key, &status_key(job.status_comment))
                .await?
            {
                self.publisher
                    .comment(&key, &body, IfDeleted::Leave)
                    .await?;
            }
        }
        let current = job.status_comment;
        match comment::status(job) {
            Status::Show(body) => {
                let if_deleted = if job.state.is_open() {
                    IfDeleted::PostAgain
                } else {
                    IfDeleted::Leave
                };
                self.publisher
                    .comment(&status_key(current), &body, if_deleted)
                    .await?;
            }
            Status::Remove => self.publisher.delete_comment(&status_key(current)).await?,
            Status::PassedOn => {}
        }
        for number in 0..current.number {
            self.publisher
                .delete_comment(&status_key(StatusComment { number, ..current }))
                .await?;
        }
        Ok(())
    }
}
