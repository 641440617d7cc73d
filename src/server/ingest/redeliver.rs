//! Fetching the deliveries that never got a 2xx. GitHub does not resend them.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::accept;
use crate::clock::after;
use crate::github::{Attempt, Error, webhook};
use crate::server::app::App;
use crate::store::tables::UPKEEP;

const EVERY: Duration = Duration::from_mins(1);
/// An attempt can be listed minutes after it was made, and the two clocks can differ.
const OVERLAP: Duration = Duration::from_mins(15);
/// GitHub keeps deliveries for 3 days, and Enterprise Server for 7.
pub const WINDOW: Duration = Duration::from_hours(7 * 24);
const CHECKPOINT: &str = "missed-deliveries";

pub async fn recover(app: &App) -> Result<Option<Timestamp>> {
    let now = app.now();
    let checkpoint = app.store.get(&UPKEEP, CHECKPOINT)?;
    let since = (now - WINDOW).max(checkpoint.map_or(Timestamp::MIN, |last| last - OVERLAP));
    let (mut answered, mut failed) = (HashSet::new(), Vec::new());
    let sort = |attempt: Attempt| match attempt.status_code {
        _ if !webhook::matters(&attempt.event) => {}
        200..=299 => _ = answered.insert(attempt.guid),
        _ => failed.push(attempt),
    };
    app.repos.github.attempts_since(since, sort).await?;
    let mut complete = true;
    for attempt in failed.iter().rev().filter(|attempt| !answered.contains(&attempt.guid)) {
        if let Err(error) = fetch(app, attempt).await {
            tracing::warn!(
                delivery = attempt.guid,
                error = format!("{error:#}"),
                "cannot recover a delivery"
            );
            complete = false;
            if let Some(Error::Limited(until)) = error.downcast_ref() {
                return Ok(Some(*until));
            }
        }
    }
    if complete {
        app.store.put(&UPKEEP, CHECKPOINT, &now).await?;
    }
    Ok(Some(after(now, EVERY)))
}

/// Taken from the API, so it works even while GitHub cannot reach the bot.
async fn fetch(app: &App, attempt: &Attempt) -> Result<()> {
    if accept::has_seen(app, &attempt.guid)? {
        return Ok(());
    }
    let payload = match app.repos.github.payload_of(attempt).await {
        // Asking for ever would keep every later search as long as GitHub's whole list.
        Err(Error::NotFound) if after(attempt.delivered_at, OVERLAP) < app.now() => return Ok(()),
        payload => payload?,
    };
    let receipt = accept::receipt(app);
    if let Ok(Some(delivery)) = webhook::read(&attempt.event, &payload, receipt) {
        let taken = accept::take(app, &attempt.guid, delivery, receipt).await?;
        tracing::info!(delivery = attempt.guid, ?taken, "recovered a delivery");
    }
    accept::mark_seen(app, &attempt.guid).await
}
