//! Deciding on an owner's events, in order. One that fails waits without holding up the rest.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use jiff::Timestamp;
use tracing::Instrument;

use super::apply;
use crate::bot::decide::Effect;
use crate::bot::event::Event;
use crate::bot::ids::{JobId, OwnerId};
use crate::server::app::App;
use crate::server::retry::RetryError;
use crate::server::scheduler::Work;
use crate::store::items::InboxItem;
use crate::store::tables::{INBOX, owner_prefix};

pub async fn drain(app: &Arc<App>, owner: OwnerId, urgent: bool) -> Result<Option<Timestamp>> {
    let mut next = Vec::new();
    let items: Vec<_> = app.store.scan(&INBOX, &owner_prefix(owner)).collect::<Result<_>>()?;
    for (key, item) in items.iter().filter(|(_, item)| item.urgent == urgent) {
        let due = app.retries.next_try(key).unwrap_or(item.due);
        if due > app.now() {
            next.push(due);
            continue;
        }
        let span = tracing::info_span!(
            "event",
            repo = owner.repo.0,
            pr = owner.pull,
            delivery = item.delivery
        );
        next.extend(try_item(app, key, item).instrument(span).await?);
    }
    // Here, so that only one task at a time brings news of the pull request's head.
    let offers = if urgent { Vec::new() } else { app.slots().offers_to(owner) };
    for job in offers {
        offer(app, owner, job).instrument(tracing::info_span!("job", job = job.0)).await?;
    }
    Ok(next.into_iter().min())
}

/// Gives the time for another try, if one is needed.
async fn try_item(app: &Arc<App>, key: &str, item: &InboxItem) -> Result<Option<Timestamp>> {
    let Err(error) = decide(app, item.owner, &item.event, Some(key)).await else {
        app.retries.forget(key);
        return Ok(None);
    };
    if let Some(next) = app.retries.failed(key, &error, app.now()) {
        tracing::warn!(%error, "will try again");
        return Ok(Some(next));
    }
    tracing::error!(%error, "gave up");
    let last_word = match (&item.event, item.event.act()) {
        (_, Some(act)) => Some(Event::GaveUp { act: act.clone() }),
        // Nothing else would ever end its bake.
        (Event::Due, _) => Some(Event::Unreachable),
        _ => None,
    };
    if let Some(event) = last_word {
        apply::apply(app, item.owner, &event, Some(key)).await?;
    }
    app.store.remove(&INBOX, key).await?;
    Ok(None)
}

async fn offer(app: &Arc<App>, owner: OwnerId, job: JobId) -> Result<()> {
    let key = format!("offer/{job}");
    let retry = match decide(app, owner, &Event::Offered(job), None).await {
        Ok(_) => {
            app.retries.forget(&key);
            None
        }
        Err(error) => {
            tracing::warn!(%error, "cannot confirm the right to run");
            let retry = app.retries.failed(&key, &error, app.now());
            if retry.is_none() {
                apply::report(app, owner, &Event::Unreachable).await?;
            }
            retry
        }
    };
    app.slots().withdraw_offer(job, retry);
    app.scheduler.wake(Work::Dispatch);
    Ok(())
}

pub async fn decide(
    app: &Arc<App>,
    owner: OwnerId,
    event: &Event,
    item: Option<&str>,
) -> Result<Vec<Effect>, RetryError> {
    let deciding = async {
        if let Some(act) = event.act().filter(|act| act.by.bot)
            && act.by.login == app.repos.github.login().await?
        {
            // Nothing that the bot itself wrote or did is a request.
            if let Some(key) = item {
                app.store.remove(&INBOX, key).await?;
            }
            return Ok(Vec::new());
        }
        apply::apply(app, owner, event, item).await
    };
    AssertUnwindSafe(deciding)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(RetryError::lasting("a panic")))
}
