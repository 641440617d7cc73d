//! Starting runners, offering free slots to queued jobs, and telling the rest their places.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::runtime::Handle;

use super::runner;
use crate::bot::event::Event;
use crate::bot::job::Job;
use crate::server::app::App;
use crate::server::decide::apply;
use crate::server::scheduler::Work;
use crate::store::tables::{DURATIONS, repo_key};

/// For a suite that has never run.
const FIRST_GUESS: Duration = Duration::from_mins(10);

pub async fn fill_rigs(app: &Arc<App>) -> Result<Option<Timestamp>> {
    for (job, cleared, stop) in std::mem::take(&mut app.slots().starting) {
        // On a thread of its own, as reading a harness's output and judging it can take seconds.
        let (running, runtime) = (runner::run(app.clone(), job, cleared, stop), Handle::current());
        app.tasks.spawn_blocking(move || runtime.block_on(running));
    }
    let expected = |job: &Job| {
        let last =
            app.store.get(&DURATIONS, &repo_key(job.owner.repo, job.ask.request.check_name()));
        last.ok().flatten().unwrap_or(FIRST_GUESS).min(job.suite.timeout)
    };
    let plan = app.slots().plan(|rig| app.capacity(rig), expected, app.now());
    for owner in plan.offered {
        app.scheduler.wake_first(Work::Inbox { owner, urgent: false });
    }
    for (owner, job, news) in plan.news {
        apply::report(app, owner, &Event::Rig(job, news)).await?;
    }
    Ok(plan.next)
}
