//! Storing a delivery, once, as letters in the inbox.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::bot::event::{About, Button, Event};
use crate::bot::ids::{Home, RepoId, User};
use crate::bot::job::{Job, State};
use crate::github::webhook::{Delivery, News, Receipt};
use crate::server::app::App;
use crate::server::scheduler::Work;
use crate::store::Batch;
use crate::store::tables::{INBOX, Letter, REPOS, SEEN, queue_key};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Taken {
    Stored,
    Repeated,
    Ignored,
}

pub fn receipt(app: &App) -> Receipt {
    Receipt { at: app.now(), arrival: app.next_number() }
}

/// On success, whatever the delivery asks for will survive a crash. Not to be dropped half way.
pub async fn take(app: &App, guid: &str, delivery: Delivery, receipt: Receipt) -> Result<Taken> {
    let mut batch = Batch::default();
    let mut marks = vec![format!("delivery:{guid}")];
    let events = match delivery {
        Delivery::About(repo, _) if !app.config.serves(repo.owner()) => Vec::new(),
        Delivery::About(repo, news) => {
            let key = repo.id.to_string();
            if app.store.get(&REPOS, &key)?.as_ref() != Some(&repo) {
                batch.put(&REPOS, &key, &repo)?;
            }
            if let News::Pull { source: Some(source), .. } = &news {
                marks.push(format!("{}/{source}", repo.id));
            }
            events_of(app, repo.id, news, receipt)?
        }
        Delivery::AccessGiven => {
            app.agenda.wake(Work::Discover);
            Vec::new()
        }
        Delivery::AccessEnded { installation, repos } => {
            let mut lost = app.repos()?;
            lost.retain(|repo| {
                repo.installation == installation
                    && repos.as_ref().is_none_or(|ids| ids.contains(&repo.id))
            });
            let homes = homes_with(app, |job| lost.iter().any(|repo| repo.id == job.home.repo));
            homes.into_iter().map(|home| (home, Event::Unreachable)).collect()
        }
    };
    if events.is_empty() {
        return Ok(Taken::Ignored);
    }
    let mut work = BTreeSet::new();
    for (home, event) in events {
        let urgent = event.stops_jobs() && app.rota().jobs().any(|job| job.home == home);
        let letter =
            Letter { home, event, due: receipt.at, delivery: Some(guid.to_owned()), urgent };
        batch.put(&INBOX, &queue_key(home, app.next_number()), &letter)?;
        work.insert(Work::of(&letter));
    }
    // The marks are stored with the work, so a delivery that failed can be sent again.
    let is_new = app.store.commit_once(batch, &SEEN, &marks, &receipt.at).await?;
    work.into_iter().for_each(|work| app.agenda.wake(work));
    Ok(if is_new { Taken::Stored } else { Taken::Repeated })
}

pub fn has_seen(app: &App, guid: &str) -> Result<bool> {
    Ok(app.store.get(&SEEN, &format!("delivery:{guid}"))?.is_some())
}

pub async fn mark_seen(app: &App, guid: &str) -> Result<()> {
    app.store.put(&SEEN, &format!("delivery:{guid}"), &app.now()).await
}

fn events_of(app: &App, repo: RepoId, news: News, receipt: Receipt) -> Result<Vec<(Home, Event)>> {
    let click = |job: Job, button, by: &User| {
        let act = receipt.act(by.clone(), None, None, About::Commit(job.head));
        (job.home, Event::Clicked { act, button, job: job.id, request: job.ask.request })
    };
    Ok(match news {
        News::Pull { number, events, .. } => {
            events.into_iter().map(|event| (Home::of(repo, number), event)).collect()
        }
        News::Trunk(event) => vec![(Home::trunk(repo), Event::Trunk(event))],
        News::Click { job, button, by } => {
            let job = app.store.job(job)?.filter(|job| job.home.repo == repo);
            job.map(|job| click(job, button, &by)).into_iter().collect()
        }
        News::RerunAll { head, by } => {
            let jobs = app.store.jobs_on(repo, &head)?;
            let latest: BTreeMap<_, _> = jobs
                .into_iter()
                .rev()
                .filter(|job| job.home.pull.is_some())
                .map(|job| (job.ask.request.check_name(), job))
                .collect();
            latest.into_values().map(|job| click(job, Button::Rerun, &by)).collect()
        }
        News::CheckDone { head } => {
            let held = |job: &Job| matches!(&job.state, State::Baking { checks, .. } if !checks.is_empty());
            let homes =
                homes_with(app, |job| job.home.repo == repo && job.head == head && held(job));
            homes.into_iter().map(|home| (home, Event::Changed)).collect()
        }
    })
}

fn homes_with(app: &App, open_job: impl Fn(&Job) -> bool) -> BTreeSet<Home> {
    app.rota().jobs().filter(|job| open_job(job)).map(|job| job.home).collect()
}
