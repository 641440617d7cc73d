//! Writes to GitHub that are safe to repeat.
//!
//! Creating a comment or a check has no idempotency key. So the attempt is stored first, and after
//! a crash or a 502 the bot looks for what it may have made before it makes another.

use std::time::Duration;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::bot::ids::{OwnerId, Repo};
use crate::bot::messages::MARKER;
use crate::bot::messages::check::Check;
use crate::clock::after;
use crate::github::{Error, Notice, RepoApi};
use crate::server::app::App;
use crate::server::retry::RetryError;
use crate::store::Batch;
use crate::store::items::{Labels, PendingWrite, Posted};
use crate::store::tables::{LABELS, POSTED, owner_prefix};

/// GitHub ends a request that it has worked on for so long.
const LONGEST_REQUEST: Duration = Duration::from_secs(10);

#[derive(PartialEq)]
pub enum IfDeleted {
    PostAgain,
    Leave,
}

/// GitHub's last word on a write.
enum Written<T> {
    Done(T),
    /// What it was to change has been deleted.
    Missing,
    /// As for a comment on a locked pull request. Asking again would not help.
    Declined,
}

pub struct Publisher<'a> {
    app: &'a App,
    repo: Repo,
    owner: OwnerId,
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..12])
}

impl<'a> Publisher<'a> {
    pub fn new(app: &'a App, owner: OwnerId) -> anyhow::Result<Publisher<'a>> {
        Ok(Publisher { app, repo: app.repos.get(owner.repo)?, owner })
    }

    pub fn forget(batch: &mut Batch, key: &str) {
        batch.remove(&POSTED, key);
    }

    fn api(&self) -> RepoApi<'_> {
        self.app.repos.github.repo(&self.repo)
    }

    fn number(&self) -> Result<u64, RetryError> {
        self.owner.pull.ok_or_else(|| RetryError::lasting("there is no pull request to write on"))
    }

    async fn written<T>(&self, answer: Result<T, Error>) -> Result<Written<T>, RetryError> {
        match answer {
            Ok(value) => Ok(Written::Done(value)),
            Err(error) if error.passes() => Err(error.into()),
            Err(error) => {
                self.app.repos.confirm(&self.repo).await?;
                if matches!(error, Error::NotFound) {
                    return Ok(Written::Missing);
                }
                tracing::warn!(%error, "GitHub declined a write");
                Ok(Written::Declined)
            }
        }
    }

    async fn begin(
        &self,
        key: &str,
        posted: &mut Posted,
        makes: Option<&str>,
    ) -> Result<(), RetryError> {
        posted.digest.clear();
        posted.unconfirmed = Some(PendingWrite {
            makes: makes.map(str::to_owned),
            lands_by: after(self.app.now(), LONGEST_REQUEST),
        });
        Ok(self.app.store.put(&POSTED, key, posted).await?)
    }

    async fn end(&self, key: &str, mut posted: Posted, digest: String) -> Result<(), RetryError> {
        (posted.unconfirmed, posted.digest) = (None, digest);
        self.note(key, &posted).await
    }

    /// Not flushed: without it, a restart only looks on GitHub once more.
    async fn note(&self, key: &str, posted: &Posted) -> Result<(), RetryError> {
        let mut batch = Batch::default();
        batch.put(&POSTED, key, posted)?;
        Ok(self.app.store.apply(batch).await?)
    }

    /// Makes a comment or a check. If GitHub declines, `posted` is left with no id.
    async fn create(
        &self,
        key: &str,
        posted: &mut Posted,
        digest: &str,
        call: impl Future<Output = Result<u64, Error>>,
    ) -> Result<(), RetryError> {
        (posted.id, posted.completed_as) = (None, None);
        self.begin(key, posted, Some(digest)).await?;
        let error = match self.written(call.await).await {
            Ok(Written::Done(id)) => {
                posted.id = Some(id);
                return Ok(());
            }
            Ok(Written::Declined) => return Ok(()),
            // The repository is there, and GitHub does give a wrong 404 now and then.
            Ok(Written::Missing) => Error::NotFound.into(),
            Err(error) => error,
        };
        if let Some(unconfirmed) = &mut posted.unconfirmed {
            unconfirmed.lands_by = Timestamp::MIN;
        }
        self.note(key, posted).await.and(Err(error))
    }

    /// Takes in what a search begun at `searched` found of something that may have been made.
    fn settle_making(
        posted: &mut Posted,
        found: Option<u64>,
        searched: Timestamp,
    ) -> Result<(), RetryError> {
        let Some(PendingWrite { makes: Some(digest), lands_by }) = &posted.unconfirmed else {
            return Ok(());
        };
        match found {
            Some(_) => (posted.id, posted.digest) = (found, digest.clone()),
            None if searched < *lands_by => {
                return Err(RetryError::until(
                    "a write from before the restart may yet land",
                    *lands_by,
                ));
            }
            None => {}
        }
        Ok(())
    }

    async fn find_comment(&self, key: &str) -> Result<Option<u64>, RetryError> {
        let marker = format!("{MARKER}{key} -->");
        let found = self.api().find_comment(self.number()?, &marker).await;
        match self.written(found).await? {
            Written::Done(id) => Ok(id),
            Written::Missing | Written::Declined => {
                Err(RetryError::lasting("cannot list the comments"))
            }
        }
    }

    async fn known_comment(&self, key: &str) -> Result<Posted, RetryError> {
        let mut posted = self.app.store.get(&POSTED, key)?.unwrap_or_default();
        if posted.unconfirmed.is_some() && posted.id.is_none() {
            let searched = self.app.now();
            Self::settle_making(&mut posted, self.find_comment(key).await?, searched)?;
        }
        Ok(posted)
    }

    pub async fn comment(
        &self,
        key: &str,
        text: &str,
        if_deleted: IfDeleted,
    ) -> Result<(), RetryError> {
        let body = format!("{text}\n\n{MARKER}{key} -->");
        let wanted = digest(&body);
        let mut posted = self.known_comment(key).await?;
        let (api, again) = (self.api(), if_deleted == IfDeleted::PostAgain);
        let is_needed = match posted.id {
            _ if posted.digest == wanted => false,
            Some(id) => {
                self.begin(key, &mut posted, None).await?;
                let edited = self.written(api.edit_comment(id, &body).await).await?;
                let missing = matches!(edited, Written::Missing);
                if missing && self.find_comment(key).await?.is_some() {
                    return Err(Error::NotFound.into());
                }
                missing && again
            }
            // One that was declined is old news by the time that it changes.
            None => posted.digest.is_empty() || again,
        };
        if is_needed {
            let call = api.create_comment(self.number()?, &body);
            self.create(key, &mut posted, &wanted, call).await?;
        }
        self.end(key, posted, wanted).await
    }

    /// If GitHub declined to make the comment `key`, gives it the place of the comment `from`.
    pub async fn take_over(&self, key: &str, from: &str) -> Result<bool, RetryError> {
        if self.app.store.get(&POSTED, key)?.is_none_or(|posted| posted.id.is_some()) {
            return Ok(false);
        }
        let id = self.known_comment(from).await?.id;
        if id.is_some() {
            let mut batch = Batch::default();
            batch.put(&POSTED, key, &Posted { id, ..Posted::default() })?;
            batch.remove(&POSTED, from);
            self.app.store.apply(batch).await?;
        }
        Ok(id.is_some())
    }

    pub async fn notice(
        &self,
        key: &str,
        notice: &Notice<'_>,
        text: &str,
    ) -> Result<(), RetryError> {
        let marker = format!("{MARKER}{key} -->");
        let mut posted = self.app.store.get(&POSTED, key)?.unwrap_or_default();
        if posted.unconfirmed.is_some() {
            let searched = self.app.now();
            if let Written::Done(id) =
                self.written(self.api().find_notice(notice, &marker).await).await?
            {
                Self::settle_making(&mut posted, id, searched)?;
            }
        }
        let (api, body) = (self.api(), format!("{text}\n\n{marker}"));
        if posted.id.is_none() {
            self.create(key, &mut posted, &digest(&body), api.create_notice(notice, &body)).await?;
        }
        self.end(key, posted, digest(&body)).await
    }

    pub async fn delete_comment(&self, key: &str) -> Result<(), RetryError> {
        if self.app.store.get(&POSTED, key)?.is_none() {
            return Ok(());
        }
        // The decision that calls for this must be on disk first, or a crash could bring the job back.
        self.app.store.flush().await?;
        if let Some(id) = self.known_comment(key).await?.id {
            self.written(self.api().delete_comment(id).await).await?;
        }
        Ok(self.app.store.remove(&POSTED, key).await?)
    }

    async fn known_check(&self, key: &str, check: &Check) -> Result<Posted, RetryError> {
        let mut posted = self.app.store.get(&POSTED, key)?.unwrap_or_default();
        if posted.unconfirmed.is_none() {
            return Ok(posted);
        }
        let searched = self.app.now();
        let runs = match self.written(self.api().runs_of(check).await).await? {
            Written::Done(runs) => runs,
            Written::Missing => return Err(Error::NotFound.into()),
            // The commit is gone, and its checks with it.
            Written::Declined => Vec::new(),
        };
        let ours = runs.into_iter().rfind(|run| check.is_like(run.external_id.as_deref()));
        // One from before an approval is not the one that was being made.
        let made = ours.as_ref().filter(|run| {
            run.status != "completed" || run.external_id.as_ref() == Some(&check.external_id)
        });
        Self::settle_making(&mut posted, made.map(|run| run.id), searched)?;
        posted.id = ours.as_ref().map(|run| run.id);
        posted.completed_as =
            ours.filter(|run| run.status == "completed").and_then(|run| run.external_id);
        Ok(posted)
    }

    pub async fn check(&self, key: &str, check: &Check) -> Result<(), RetryError> {
        let wanted = digest(&serde_json::json!(check).to_string());
        let mut posted = self.known_check(key, check).await?;
        // A completed check cannot be reopened.
        let closed = posted
            .completed_as
            .as_ref()
            .is_some_and(|done| *done != check.external_id || check.conclusion.is_none());
        let api = self.api();
        match posted.id.filter(|_| !closed) {
            _ if posted.digest == wanted => {}
            Some(id) => {
                self.begin(key, &mut posted, None).await?;
                // The next try lists the commit's checks, and so learns whether it is really gone.
                if let Written::Missing = self.written(api.update_check(id, check).await).await? {
                    return Err(Error::NotFound.into());
                }
            }
            None => self.create(key, &mut posted, &wanted, api.create_check(check)).await?,
        }
        posted.completed_as = check.conclusion.map(|_| check.external_id.clone());
        self.end(key, posted, wanted).await
    }

    pub async fn label(&self, wanted: Option<String>) -> Result<(), RetryError> {
        let key = owner_prefix(self.owner);
        let mut labels = self.app.store.get(&LABELS, &key)?.unwrap_or_default();
        let already_on = labels.surely_on.take() == wanted;
        labels.maybe_on.extend(wanted.clone());
        self.app.store.put(&LABELS, &key, &labels).await?;
        for stale in labels.maybe_on.iter().filter(|label| Some(*label) != wanted.as_ref()) {
            self.written(self.api().remove_label(self.number()?, stale).await).await?;
        }
        if let Some(label) = wanted.as_ref().filter(|_| !already_on) {
            self.written(self.api().add_label(self.number()?, label).await).await?;
        }
        let labels = Labels { maybe_on: wanted.iter().cloned().collect(), surely_on: wanted };
        Ok(self.app.store.put(&LABELS, &key, &labels).await?)
    }

    pub async fn acknowledge(&self, comment: u64) -> Result<(), RetryError> {
        self.written(self.api().acknowledge(comment).await).await.map(drop)
    }
}
