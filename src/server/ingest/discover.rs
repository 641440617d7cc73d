//! Reading each repository's schedules at start and once a day, as a quiet one sends no webhook.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::bot::event::Event;
use crate::bot::ids::{OwnerId, Repo};
use crate::clock::after;
use crate::server::app::App;
use crate::server::scheduler::Work;
use crate::store::Batch;
use crate::store::items::InboxItem;
use crate::store::tables::{INBOX, REPOS, queue_key};

pub async fn find_schedules(app: &App) -> Result<Option<Timestamp>> {
    let mut pause = Duration::from_hours(24);
    let mut installations = app.repos.github.installations().await?;
    installations.retain(|found| {
        found.suspended_at.is_none()
            && found.account().is_some_and(|account| app.config.serves(&account.login))
    });
    for installation in installations.iter().map(|found| found.id) {
        match app.repos.github.repos_of(installation).await {
            Ok(repos) => {
                for (repo, _) in repos {
                    refresh(app, repo).await?;
                }
            }
            Err(error) => {
                tracing::warn!(installation, %error, "cannot list repositories");
                pause = Duration::from_hours(1);
            }
        }
    }
    Ok(Some(after(app.now(), pause)))
}

async fn refresh(app: &App, repo: Repo) -> Result<()> {
    let owner = OwnerId::repo_state(repo.id);
    let item = InboxItem::new(owner, Event::Changed, app.now());
    let mut batch = Batch::default();
    batch.put(&REPOS, &repo.id.to_string(), &repo)?;
    // Under one key, so that restarts do not pile them up.
    batch.put(&INBOX, &queue_key(owner, 0), &item)?;
    app.store.apply(batch).await?;
    app.scheduler.wake(Work::of(&item));
    Ok(())
}
