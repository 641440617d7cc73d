//! Deciding on a pull request's letters, in order. One that fails waits without holding up the rest.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use jiff::Timestamp;
use tracing::Instrument;

use super::agenda::Work;
use super::answers::Answers;
use super::app::App;
use super::desk::{self, Ruled};
use super::trouble::Trouble;
use crate::bot::event::Event;
use crate::bot::ids::{JobId, PullId};
use crate::store::tables::{Errand, INBOX, Letter, OUTBOX, Subject, pull_prefix, queue_key};

/// A repository's first fetch can take minutes. Past this, a reaction shows that the command was heard.
const SILENCE: Duration = Duration::from_millis(700);

pub async fn drain(app: &Arc<App>, pull: PullId, urgent: bool) -> Result<Option<Timestamp>> {
    let mut next = Vec::new();
    let letters: Vec<_> = app
        .store
        .scan(&INBOX, &pull_prefix(pull))
        .collect::<Result<_>>()?;
    for (key, letter) in letters.iter().filter(|(_, letter)| letter.urgent == urgent) {
        let due = app.retries.next_try(key).unwrap_or(letter.due);
        if due > app.now() {
            next.push(due);
            continue;
        }
        let span = tracing::info_span!(
            "event",
            repo = pull.repo.0,
            pr = pull.number,
            delivery = letter.delivery
        );
        next.extend(open(app, key, letter).instrument(span).await?);
    }
    // Here, so that only one task at a time brings news of the pull request's head.
    let offers = if urgent {
        Vec::new()
    } else {
        app.rota().offers_to(pull)
    };
    for job in offers {
        offer(app, pull, job)
            .instrument(tracing::info_span!("job", job = job.0))
            .await?;
    }
    Ok(next.into_iter().min())
}

/// Gives the time for another try, if one is needed.
async fn open(app: &Arc<App>, key: &str, letter: &Letter) -> Result<Option<Timestamp>> {
    let Err(trouble) = decide(app, letter.pull, &letter.event, Some(key)).await else {
        app.retries.forget(key);
        return Ok(None);
    };
    if let Some(next) = app.retries.failed(key, &trouble, app.now()) {
        tracing::warn!(%trouble, "will try again");
        return Ok(Some(next));
    }
    tracing::error!(%trouble, "gave up");
    let last_word = match (&letter.event, letter.event.act()) {
        (_, Some(act)) => Some(Event::GaveUp { act: act.clone() }),
        // Nothing else would ever end its bake.
        (Event::Due, _) => Some(Event::Unreachable),
        _ => None,
    };
    if let Some(event) = last_word {
        desk::rule(app, letter.pull, &event, &Answers::default(), Some(key)).await?;
    }
    app.store.remove(&INBOX, key).await?;
    Ok(None)
}

async fn offer(app: &Arc<App>, pull: PullId, job: JobId) -> Result<()> {
    let key = format!("offer/{job}");
    let retry = match decide(app, pull, &Event::Offered(job), None).await {
        Ok(()) => {
            app.retries.forget(&key);
            None
        }
        Err(trouble) => {
            tracing::warn!(%trouble, "cannot confirm the right to run");
            let retry = app.retries.failed(&key, &trouble, app.now());
            if retry.is_none() {
                desk::tell(app, pull, &Event::Unreachable).await?;
            }
            retry
        }
    };
    app.rota().withdraw_offer(job, retry);
    app.agenda.wake(Work::Dispatch);
    Ok(())
}

/// Looks up whatever the decision asks for, until it asks for no more.
async fn decide(
    app: &Arc<App>,
    pull: PullId,
    event: &Event,
    letter: Option<&str>,
) -> Result<(), Trouble> {
    let deciding = async {
        let mut answers = Answers::default();
        while let Ruled::Needs(question) = desk::rule(app, pull, event, &answers, letter).await? {
            let comment = event
                .act()
                .and_then(|act| act.order.comment)
                .filter(|_| question.may_clone(app, pull));
            let mut learning = Box::pin(answers.learn(app, pull, question));
            match (tokio::time::timeout(SILENCE, &mut learning).await, comment) {
                (Ok(learnt), _) => learnt?,
                (Err(_), Some(comment)) => {
                    acknowledge(app, pull, comment).await?;
                    learning.await?;
                }
                (Err(_), None) => learning.await?,
            }
        }
        Ok(())
    };
    AssertUnwindSafe(deciding)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(Trouble::lasting("a panic")))
}

async fn acknowledge(app: &App, pull: PullId, comment: u64) -> Result<()> {
    let errand = Errand {
        pull,
        subject: Subject::Acknowledge { comment },
    };
    app.store
        .put(&OUTBOX, &queue_key(pull, app.next_number()), &errand)
        .await?;
    app.agenda.wake(Work::Outbox(pull));
    Ok(())
}
