//! Writes to GitHub that are safe to repeat.
//!
//! Creating a comment or a check has no idempotency key. So the attempt is stored first, and after
//! a crash or a 502 the bot looks for what it may have made before it makes another.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::app::App;
use super::trouble::Trouble;
use crate::bot::ids::{Home, Repo};
use crate::bot::words::MARKER;
use crate::bot::words::check::Check;
use crate::github::{Error, RepoApi};
use crate::store::tables::home_prefix;
use crate::store::{Batch, Table};

const POSTED: Table<Posted> = Table::new("posted");
const LABELS: Table<Labels> = Table::new("labels");

/// What GitHub has of one comment or check.
#[derive(Default, Serialize, Deserialize)]
struct Posted {
    id: Option<u64>,
    /// A write was begun, and how it ended is unknown.
    in_doubt: bool,
    /// Of what was last written, so that nothing is written twice.
    digest: String,
    /// For a completed check, its `external_id`.
    completed_as: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Labels {
    maybe_on: BTreeSet<String>,
    surely_on: Option<String>,
}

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
    home: Home,
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..12])
}

impl<'a> Publisher<'a> {
    pub fn new(app: &'a App, home: Home) -> anyhow::Result<Publisher<'a>> {
        Ok(Publisher {
            app,
            repo: app.repo(home.repo)?,
            home,
        })
    }

    pub fn forget(batch: &mut Batch, key: &str) {
        batch.remove(&POSTED, key);
    }

    fn api(&self) -> RepoApi<'_> {
        self.app.github.repo(&self.repo)
    }

    fn number(&self) -> Result<u64, Trouble> {
        self.home
            .pull
            .ok_or_else(|| Trouble::lasting("there is no pull request to write on"))
    }

    async fn written<T>(&self, answer: Result<T, Error>) -> Result<Written<T>, Trouble> {
        match answer {
            Ok(value) => Ok(Written::Done(value)),
            Err(error) if error.passes() => Err(error.into()),
            Err(error) => {
                self.app.confirm(&self.repo).await?;
                if matches!(error, Error::NotFound) {
                    return Ok(Written::Missing);
                }
                tracing::warn!(%error, "GitHub declined a write");
                Ok(Written::Declined)
            }
        }
    }

    async fn begin(&self, key: &str, posted: &mut Posted) -> Result<(), Trouble> {
        (posted.in_doubt, posted.digest) = (true, String::new());
        Ok(self.app.store.put(&POSTED, key, posted).await?)
    }

    async fn end(&self, key: &str, posted: Posted, digest: String) -> Result<(), Trouble> {
        let mut batch = Batch::default();
        batch.put(
            &POSTED,
            key,
            &Posted {
                in_doubt: false,
                digest,
                ..posted
            },
        )?;
        Ok(self.app.store.apply(batch).await?)
    }

    async fn known_comment(&self, key: &str) -> Result<Posted, Trouble> {
        let mut posted = self.app.store.get(&POSTED, key)?.unwrap_or_default();
        if posted.in_doubt && posted.id.is_none() {
            let found = self
                .api()
                .find_comment(self.number()?, &format!("{MARKER}{key} -->"))
                .await;
            if let Written::Done(id) = self.written(found).await? {
                posted.id = id;
            }
        }
        Ok(posted)
    }

    pub async fn comment(
        &self,
        key: &str,
        text: &str,
        if_deleted: IfDeleted,
    ) -> Result<(), Trouble> {
        let body = format!("{text}\n\n{MARKER}{key} -->");
        let mut posted = self.known_comment(key).await?;
        if posted.digest == digest(&body) {
            return Ok(());
        }
        if let Some(id) = posted.id {
            self.begin(key, &mut posted).await?;
            let edited = self
                .written(self.api().edit_comment(id, &body).await)
                .await?;
            if matches!(edited, Written::Missing) && if_deleted == IfDeleted::PostAgain {
                posted.id = None;
            }
        }
        if posted.id.is_none() {
            self.begin(key, &mut posted).await?;
            if let Written::Done(id) = self
                .written(self.api().create_comment(self.number()?, &body).await)
                .await?
            {
                posted.id = Some(id);
            }
        }
        self.end(key, posted, digest(&body)).await
    }

    pub async fn issue(&self, key: &str, title: &str, text: &str) -> Result<(), Trouble> {
        let marker = format!("{MARKER}{key} -->");
        let mut posted = self.app.store.get(&POSTED, key)?.unwrap_or_default();
        if posted.in_doubt
            && let Written::Done(id) = self.written(self.api().find_issue(&marker).await).await?
        {
            posted.id = id;
        }
        if posted.id.is_none() {
            self.begin(key, &mut posted).await?;
            let body = format!("{text}\n\n{marker}");
            if let Written::Done(id) = self
                .written(self.api().open_issue(title, &body).await)
                .await?
            {
                posted.id = Some(id);
            }
        }
        self.end(key, posted, String::new()).await
    }

    pub async fn delete_comment(&self, key: &str) -> Result<(), Trouble> {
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

    pub async fn check(&self, key: &str, check: &Check) -> Result<(), Trouble> {
        let wanted = digest(&serde_json::json!(check).to_string());
        let mut posted = self.app.store.get(&POSTED, key)?.unwrap_or_default();
        if posted.digest == wanted {
            return Ok(());
        }
        if posted.in_doubt
            && let Written::Done(runs) = self.written(self.api().runs_of(check).await).await?
            && let Some(run) = runs
                .into_iter()
                .rfind(|run| check.is_like(run.external_id.as_deref()))
        {
            posted.id = Some(run.id);
            posted.completed_as = run.external_id.filter(|_| run.status == "completed");
        }
        // A completed check cannot be reopened.
        if posted
            .completed_as
            .as_ref()
            .is_some_and(|done| *done != check.external_id || check.conclusion.is_none())
        {
            posted.id = None;
        }
        self.begin(key, &mut posted).await?;
        if let Some(id) = posted.id
            && let Written::Missing = self
                .written(self.api().update_check(id, check).await)
                .await?
        {
            posted.id = None;
        }
        if posted.id.is_none()
            && let Written::Done(id) = self.written(self.api().create_check(check).await).await?
        {
            posted.id = Some(id);
        }
        posted.completed_as = check.conclusion.map(|_| check.external_id.clone());
        self.end(key, posted, wanted).await
    }

    pub async fn label(&self, wanted: Option<String>) -> Result<(), Trouble> {
        let key = home_prefix(self.home);
        let mut labels = self.app.store.get(&LABELS, &key)?.unwrap_or_default();
        let already_on = labels.surely_on.take() == wanted;
        labels.maybe_on.extend(wanted.clone());
        self.app.store.put(&LABELS, &key, &labels).await?;
        for stale in labels
            .maybe_on
            .iter()
            .filter(|label| Some(*label) != wanted.as_ref())
        {
            self.written(self.api().remove_label(self.number()?, stale).await)
                .await?;
        }
        if let Some(label) = wanted.as_ref().filter(|_| !already_on) {
            self.written(self.api().add_label(self.number()?, label).await)
                .await?;
        }
        let labels = Labels {
            maybe_on: wanted.iter().cloned().collect(),
            surely_on: wanted,
        };
        Ok(self.app.store.put(&LABELS, &key, &labels).await?)
    }

    pub async fn acknowledge(&self, comment: u64) -> Result<(), Trouble> {
        self.written(self.api().acknowledge(comment).await)
            .await
            .map(drop)
    }
}
