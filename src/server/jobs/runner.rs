//! One try at one job, from taking a rig to giving it back. It has a thread to itself, and may block.

use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{bisect, plan};
use crate::bot::event::{Event, RigEvent, Setback};
use crate::bot::ids::{JobId, Repo};
use crate::bot::job::{Job, JobOutcome, Phase};
use crate::bot::policy::Cleared;
use crate::clock::{after, between};
use crate::measure::Progress;
use crate::model::{JobKind, RunFile, Shortfall, Side, Verdict};
use crate::rig::{Claim, Lease, RigError};
use crate::server::app::App;
use crate::server::decide::apply;
use crate::server::scheduler::Work;
use crate::{history, measure};

const EDIT_EVERY: Duration = Duration::from_mins(1);
const NEWS_EVERY: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_secs(30);
const RECORDING_ATTEMPTS: usize = 20;
const OUR_FAULT: &str = "benchbot itself failed; the server's log has the cause";

#[tracing::instrument(name = "job", skip_all, fields(job = job.id.0))]
pub async fn run(app: Arc<App>, job: Job, cleared: Cleared, stop: CancellationToken) {
    let started = app.now();
    // Kept out here, so that the rig is released however the try ends.
    let mut lease = None;
    let trying = AssertUnwindSafe(try_once(&app, &job, &cleared, &mut lease)).catch_unwind();
    let tried = stop.run_until_cancelled(trying).await;
    let cost = match lease {
        Some(lease) => lease.release().await,
        None => None,
    };
    if let Err(error) = app.files.pack_log(job.id) {
        tracing::warn!(error = format!("{error:#}"), "cannot compress the log");
    }
    let mut slot = Some(job.id);
    if let Some(tried) = tried {
        let mut tried = tried.unwrap_or_else(|_| Err(RigError::Failed(OUR_FAULT.to_owned())));
        tried.iter_mut().for_each(|run| run.cost = cost);
        let took = between(started, app.now());
        let recording = async {
            let mut failures = 0;
            while let Err(error) = record(&app, &job, &tried, took).await {
                tracing::error!(error = format!("{error:#}"), "cannot record the job's end");
                let again = after(app.now(), PAUSE);
                vacate(&app, slot.take());
                // A full disk delays a result but does not lose it.
                failures += usize::from(app.store.check_room().is_ok());
                if failures == RECORDING_ATTEMPTS {
                    tried = Err(RigError::Refused(OUR_FAULT.to_owned()));
                }
                app.clock.sleep_until(again).await;
            }
        };
        app.stopping.run_until_cancelled(recording).await;
    }
    vacate(&app, slot);
}

fn vacate(app: &App, job: Option<JobId>) {
    let mut slots = app.slots();
    app.scheduler.wake(Work::Dispatch);
    job.into_iter().for_each(|job| slots.vacate(job));
}

async fn record(
    app: &Arc<App>,
    job: &Job,
    tried: &Result<RunFile, RigError>,
    took: Duration,
) -> anyhow::Result<()> {
    let id = job.id;
    let news = match tried {
        Ok(run) => {
            app.files.save_run(id, run)?;
            match job.ask.request.is_bisection() {
                true => bisect::learn(app, job, run, took).await?,
                false => RigEvent::Measured { outcome: outcome(job, run), took },
            }
        }
        Err(error) => {
            tracing::warn!(%error, "the rig did not run the job");
            let setback = match error.clone() {
                RigError::Wait { reason, retry_after } => Setback::MustWait { reason, retry_after },
                RigError::Failed(error) => Setback::RigFailed(error),
                RigError::Refused(error) => Setback::RigRefused(error),
            };
            RigEvent::SetBack(setback)
        }
    };
    apply::report(app, job.owner, &Event::Rig(id, news)).await?;
    app.store.flush().await
}

fn outcome(job: &Job, run: &RunFile) -> JobOutcome {
    let blames_base = run.failures.iter().any(|failure| failure.side == Some(Side::Base));
    let shortfall = run.shortfall();
    match run.verdict {
        // A failure elsewhere must not make a regression into a doubt, which a re-run could clear.
        Verdict::Failed
            if job.gated && job.owner.pull.is_some() && shortfall == Some(Shortfall::Regressed) =>
        {
            JobOutcome::Regressed
        }
        Verdict::Failed if blames_base => JobOutcome::BaseFailed,
        Verdict::Failed => JobOutcome::Failed,
        _ if job.ask.request.kind == JobKind::Calibrate => JobOutcome::NothingCalled,
        _ if shortfall == Some(Shortfall::Regressed) => JobOutcome::Regressed,
        _ if shortfall.is_some() && job.ask.request.compares() => JobOutcome::Unproven,
        Verdict::Improved => JobOutcome::Improved,
        Verdict::Unchanged if job.ask.request.compares() => JobOutcome::Unchanged,
        Verdict::Inconclusive if job.ask.request.compares() => JobOutcome::Inconclusive,
        _ => JobOutcome::NothingCalled,
    }
}

async fn try_once(
    app: &Arc<App>,
    job: &Job,
    cleared: &Cleared,
    lease: &mut Option<Lease>,
) -> Result<RunFile, RigError> {
    let wait = |reason: String| RigError::Wait { reason, retry_after: PAUSE };
    app.store.check_room().map_err(|error| wait(error.to_string()))?;
    app.store.flush().await?;
    let mut plan = plan::plan(app, job, cleared).await?;
    plan.is_for_history = job.ask.cause.branch().is_some();
    // A timeline needs its points.
    plan.stages.skip_identical &= !plan.is_for_history;
    let claim = Claim {
        job: job.id.0,
        repo: job.owner.repo.0,
        pr: job.owner.pull,
        root: job.suite.root,
        timeout: job.suite.timeout,
        idle: job.ask.cause.is_idle(),
        machine_count: plan.suite.machine_count(),
    };
    let agent = lease.insert(app.rigs.acquire(&job.suite.rig, &claim).await?).agent();
    let mut log = app.files.start_log(job.id)?;
    let (phase, phases) = watch::channel(Phase::Provisioning);
    let mut pass_on = move |progress| match progress {
        Progress::Building(side) => _ = phase.send_replace(Phase::Building(side)),
        Progress::Measuring { round, .. } => phase.send_modify(|phase| match phase {
            Phase::Measuring { round: shown, .. } => *shown = round as u32,
            _ => *phase = Phase::Measuring { round: round as u32, outlook: None },
        }),
        Progress::Outlook(latest) => phase.send_modify(|phase| {
            if let Phase::Measuring { outlook, .. } = phase {
                *outlook = Some(latest)
            }
        }),
        // Only a pull request has a comment to post early. Whoever waits for a job gets its causes too.
        Progress::Verdict(run) if job.owner.pull.is_some() => {
            if with_context(app, job, *run)
                .is_ok_and(|run| app.files.save_run(job.id, &run).is_ok())
            {
                phase.send_replace(Phase::Profiling);
            }
        }
        Progress::Verdict(_) => {}
        Progress::Profiling(name) => _ = writeln!(log, "Profiling {name}"),
        // Losing log is better than losing the run.
        Progress::Log(text) => _ = log.write_all(text.as_bytes()),
        Progress::Artifact { name, bytes } => _ = app.files.save_artifact(job.id, name, &bytes),
    };
    let mut last_outlook = None;
    let mut observe = move |mut progress| {
        if let Progress::Outlook(outlook) = &mut progress {
            *outlook = outlook.clone().following(last_outlook.as_ref());
            last_outlook = Some(outlook.clone());
        }
        if let Some(activity) = app.slots().activity(job.id) {
            activity.hear(&progress, app.now());
        }
        pass_on(progress)
    };
    // Not on this thread, which could keep it waiting with the lock on all decisions.
    let reporting =
        app.tasks.spawn(report_progress(app.clone(), job.clone(), phases).in_current_span());
    let run = measure::compare(agent, &plan, &mut observe).await;
    drop(observe);
    reporting.await.ok();
    with_context(app, job, run?)
}

/// Adds what only the server knows.
fn with_context(app: &App, job: &Job, mut run: RunFile) -> Result<RunFile, RigError> {
    if job.owner.pull.is_some() {
        history::note_noise(&app.store, job.owner.repo, &mut run)?;
    }
    run.base.label.clone_from(&job.base_name);
    let source_url = |repo: Repo| format!("{}/{}/blob/", app.config.github.web_url, repo.name);
    run.source_url = app.repos.get(job.owner.repo).ok().map(source_url);
    Ok(run)
}

/// A new phase is reported at once, and so is the first outlook of a long run. Later news waits a
/// little, and a new round longer.
async fn report_progress(app: Arc<App>, job: Job, mut phases: watch::Receiver<Phase>) {
    let (mut shown, mut shown_at) = (Phase::Provisioning, app.now());
    while phases.changed().await.is_ok() {
        let mut phase = phases.borrow_and_update().clone();
        match (&shown, &mut phase) {
            (Phase::Measuring { outlook: told, .. }, Phase::Measuring { outlook, .. }) => {
                let pause = match (told, outlook) {
                    (None, Some(first)) if first.seconds_left >= NEWS_EVERY.as_secs_f64() => {
                        Duration::ZERO
                    }
                    (Some(told), Some(latest)) if latest.is_news_after(Some(told)) => NEWS_EVERY,
                    _ => EDIT_EVERY,
                };
                if app.now() < after(shown_at, pause) {
                    continue;
                }
            }
            (_, Phase::Measuring { round, .. }) => *round = 0,
            _ => {}
        }
        (shown, shown_at) = (phase.clone(), app.now());
        if let Err(error) =
            apply::report(&app, job.owner, &Event::Rig(job.id, RigEvent::Progressed(phase))).await
        {
            tracing::warn!(error = format!("{error:#}"), "cannot record progress");
        }
    }
}
