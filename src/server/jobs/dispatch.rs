//! Carrying out the rota's plan: offers go to the inbox, and places in the queue to the desk.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::bot::event::Event;
use crate::bot::job::Job;
use crate::server::app::App;
use crate::server::decide::apply;
use crate::server::scheduler::Work;
use crate::store::tables::{DURATIONS, repo_key};

/// For a suite that has never run.
const FIRST_GUESS: Duration = Duration::from_mins(10);

pub async fn fill_rigs(app: &Arc<App>) -> Result<Option<Timestamp>> {
    // A rig that has left the config still takes its jobs, so that they fail and say why.
    let capacity = |rig: &str| app.rigs.slots(rig).max(1);
    let expected = |job: &Job| {
        let last =
            app.store.get(&DURATIONS, &repo_key(job.home.repo, job.ask.request.check_name()));
        last.ok().flatten().unwrap_or(FIRST_GUESS).min(job.suite.timeout)
    };
    let plan = app.rota().plan(capacity, expected, app.now());
    for home in plan.offered {
        app.agenda.wake(Work::Inbox { home, urgent: false });
    }
    for (home, job, news) in plan.news {
        apply::tell(app, home, &Event::Rig(job, news)).await?;
    }
    Ok(plan.next)
}
