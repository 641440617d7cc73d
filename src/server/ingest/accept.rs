//! Storing a delivery, once, as items in the inbox.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::bot::event::{About, Button, Event};
use crate::bot::ids::{OwnerId, RepoId, User};
use crate::bot::job::{Job, State};
use crate::github::webhook::{Delivery, Receipt, RepoChange};
use crate::model::Sha;
use crate::server::app::App;
use crate::server::scheduler::Work;
use crate::server::transaction::Transaction;
use crate::store::items::InboxItem;
use crate::store::tables::{REPOS, SEEN};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Taken {
    Stored,
    Repeated,
    Ignored,
}

pub fn receipt(app: &App) -> Receipt {
    Receipt { at: app.now(), arrival: app.store.next_number() }
}

/// On success, whatever the delivery asks for will survive a crash. Not to be dropped half way.
pub async fn take(app: &App, guid: &str, delivery: Delivery, receipt: Receipt) -> Result<Taken> {
    let mut transaction = Transaction::new(app);
    let mut marks = vec![format!("delivery:{guid}")];
    let events = match delivery {
        Delivery::About(repo, _) if !app.config.serves(repo.owner()) => Vec::new(),
        Delivery::About(repo, news) => {
            let key = repo.id.to_string();
            if app.store.get(&REPOS, &key)?.as_ref() != Some(&repo) {
                transaction.batch.put(&REPOS, &key, &repo)?;
            }
            if let RepoChange::Pull { source: Some(source), .. } = &news {
                marks.push(format!("{}/{source}", repo.id));
            }
            events_of(app, repo.id, news, receipt)?
        }
        Delivery::AccessGiven => {
            app.scheduler.wake(Work::Discover);
            Vec::new()
        }
        Delivery::AccessEnded { installation, repos } => {
            let mut lost = app.repos.all()?;
            lost.retain(|repo| {
                repo.installation == installation
                    && repos.as_ref().is_none_or(|ids| ids.contains(&repo.id))
            });
            let owners = owners_with(app, |job| lost.iter().any(|repo| repo.id == job.owner.repo));
            owners.into_iter().map(|owner| (owner, Event::Unreachable)).collect()
        }
    };
    if events.is_empty() {
        return Ok(Taken::Ignored);
    }

    for (owner, event) in events {
        transaction.is_awaited |= event.act().is_some();
        let urgent = event.stops_jobs() && app.slots().jobs().any(|job| job.owner == owner);
        transaction.add_to_inbox(InboxItem {
            owner,
            event,
            due: receipt.at,
            delivery: Some(guid.to_owned()),
            urgent,
        })?;
    }
    // The marks are stored with the work, so a delivery that failed can be sent again.
    let is_new = transaction.commit_once(&marks).await?;
    Ok(if is_new { Taken::Stored } else { Taken::Repeated })
}

pub fn has_seen(app: &App, guid: &str) -> Result<bool> {
    Ok(app.store.get(&SEEN, &format!("delivery:{guid}"))?.is_some())
}

pub async fn mark_seen(app: &App, guid: &str) -> Result<()> {
    app.store.put(&SEEN, &format!("delivery:{guid}"), &app.now()).await
}

fn events_of(
    app: &App,
    repo: RepoId,
    news: RepoChange,
    receipt: Receipt,
) -> Result<Vec<(OwnerId, Event)>> {
    let click = |job: Job, button, by: &User, about: fn(Sha) -> About| {
        let act = receipt.act(by.clone(), None, None, about(job.head));
        (job.owner, Event::Clicked { act, button, job: job.id, request: job.ask.request })
    };
    Ok(match news {
        RepoChange::Pull { number, events, .. } => {
            events.into_iter().map(|event| (OwnerId::of(repo, number), event)).collect()
        }
        RepoChange::Repo(event) => vec![(OwnerId::repo_state(repo), Event::Repo(event))],
        RepoChange::Click { job, button, by } => {
            let job = app.store.job(job)?.filter(|job| job.owner.repo == repo);
            job.map(|job| click(job, button, &by, About::Commit)).into_iter().collect()
        }
        RepoChange::Rerun { head, only, by } => {
            let jobs = app.store.jobs_on(repo, &head)?;
            let latest: BTreeMap<_, _> = jobs
                .into_iter()
                .rev()
                .filter(|job| job.owner.pull.is_some() && only.is_none_or(|id| id == job.id))
                .map(|job| (job.ask.request.check_name(), job))
                .collect();
            let ended = latest.into_values().filter(|job| !job.state.is_open());
            ended.map(|job| click(job, Button::Rerun, &by, About::Checks)).collect()
        }
        RepoChange::CheckDone { head } => {
            let held = |job: &Job| matches!(&job.state, State::Baking { checks, .. } if !checks.is_empty());
            let owners =
                owners_with(app, |job| job.owner.repo == repo && job.head == head && held(job));
            owners.into_iter().map(|owner| (owner, Event::Changed)).collect()
        }
    })
}

fn owners_with(app: &App, open_job: impl Fn(&Job) -> bool) -> BTreeSet<OwnerId> {
    app.slots().jobs().filter(|job| open_job(job)).map(|job| job.owner).collect()
}
