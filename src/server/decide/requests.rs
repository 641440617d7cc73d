//! What people ask for through the API. They wait for the answer, so nothing is queued or retried.

use std::sync::Arc;

use super::inbox;
use crate::bot::decide::Effect;
pub use crate::bot::event::Submission;
use crate::bot::event::{Event, RepoEvent};
use crate::bot::ids::{JobId, OwnerId, Repo, User};
use crate::bot::job::Job;
use crate::server::app::App;

/// Each holds a sentence for the caller.
#[derive(Debug, thiserror::Error)]
pub enum Denied {
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unavailable(String),
}

pub async fn submit(
    app: &Arc<App>,
    repo: &Repo,
    by: User,
    submission: Submission,
) -> Result<Job, Denied> {
    ask(
        app,
        OwnerId::repo_state(repo.id),
        Event::Repo(RepoEvent::Submitted(by, Box::new(submission))),
        None,
    )
    .await
}

pub async fn cancel(app: &Arc<App>, job: &Job, by: User) -> Result<Job, Denied> {
    ask(app, job.owner, Event::Withdrawn { job: job.id, by }, Some(job.id)).await
}

async fn ask(
    app: &Arc<App>,
    owner: OwnerId,
    event: Event,
    mut job: Option<JobId>,
) -> Result<Job, Denied> {
    let failed = |error: String| {
        tracing::warn!(error, "cannot decide on a request");
        Denied::Unavailable("GitHub or the server's disk did not answer; try again".to_owned())
    };
    // In a task of its own, so that a caller who hangs up cannot cut a decision short.
    let deciding = app.tasks.spawn({
        let app = app.clone();
        app.stopping.clone().run_until_cancelled_owned(async move {
            inbox::decide(&app, owner, &event, None).await
        })
    });
    let decided =
        deciding.await.ok().flatten().ok_or_else(|| failed("the server is stopping".to_owned()))?;
    for effect in decided.map_err(|error| failed(error.to_string()))? {
        match effect {
            Effect::Refused(refusal) if refusal.is_about_rights() => {
                return Err(Denied::Forbidden(refusal.to_string()));
            }
            Effect::Refused(refusal) => return Err(Denied::Invalid(refusal.to_string())),
            Effect::Submitted(id) => job = Some(id),
            _ => {}
        }
    }
    let stored =
        app.store.flush().await.and_then(|()| job.map_or(Ok(None), |id| app.store.job(id)));
    stored
        .map_err(|error| failed(format!("{error:#}")))?
        .ok_or_else(|| failed("no job was made".to_owned()))
}
