//! Deciding on a pull request's letters, in order. One that fails waits without holding up the rest.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use jiff::Timestamp;
use tracing::Instrument;

use super::apply::{
    Ruled, {self},
};
use super::lookup::Answers;
use crate::bot::decide::Effect;
use crate::bot::event::Event;
use crate::bot::ids::{Home, JobId};
use crate::server::app::App;
use crate::server::retry::Trouble;
use crate::server::scheduler::Work;
use crate::store::tables::{Errand, INBOX, Letter, OUTBOX, Subject, home_prefix, queue_key};

/// A repository's first fetch can take minutes. Past this, a reaction shows that the command was heard.
const SILENCE: Duration = Duration::from_millis(700);

pub async fn drain(app: &Arc<App>, home: Home, urgent: bool) -> Result<Option<Timestamp>> {
    let mut next = Vec::new();
    let letters: Vec<_> = app.store.scan(&INBOX, &home_prefix(home)).collect::<Result<_>>()?;
    for (key, letter) in letters.iter().filter(|(_, letter)| letter.urgent == urgent) {
        let due = app.retries.next_try(key).unwrap_or(letter.due);
        if due > app.now() {
            next.push(due);
            continue;
        }
        if !urgent {
            app.rush.give_way().await;
        }
        let span = tracing::info_span!(
            "event",
            repo = home.repo.0,
            pr = home.pull,
            delivery = letter.delivery
        );
        next.extend(open(app, key, letter).instrument(span).await?);
    }
    // Here, so that only one task at a time brings news of the pull request's head.
    let offers = if urgent { Vec::new() } else { app.rota().offers_to(home) };
    for job in offers {
        offer(app, home, job).instrument(tracing::info_span!("job", job = job.0)).await?;
    }
    Ok(next.into_iter().min())
}

/// Gives the time for another try, if one is needed.
async fn open(app: &Arc<App>, key: &str, letter: &Letter) -> Result<Option<Timestamp>> {
    let Err(trouble) = decide(app, letter.home, &letter.event, Some(key)).await else {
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
        apply::rule(app, letter.home, &event, &Answers::default(), Some(key)).await?;
    }
    app.store.remove(&INBOX, key).await?;
    Ok(None)
}

async fn offer(app: &Arc<App>, home: Home, job: JobId) -> Result<()> {
    let key = format!("offer/{job}");
    let retry = match decide(app, home, &Event::Offered(job), None).await {
        Ok(_) => {
            app.retries.forget(&key);
            None
        }
        Err(trouble) => {
            tracing::warn!(%trouble, "cannot confirm the right to run");
            let retry = app.retries.failed(&key, &trouble, app.now());
            if retry.is_none() {
                apply::tell(app, home, &Event::Unreachable).await?;
            }
            retry
        }
    };
    app.rota().withdraw_offer(job, retry);
    app.agenda.wake(Work::Dispatch);
    Ok(())
}

/// Looks up whatever the decision asks for, until it asks for no more.
pub async fn decide(
    app: &Arc<App>,
    home: Home,
    event: &Event,
    letter: Option<&str>,
) -> Result<Vec<Effect>, Trouble> {
    let deciding = async {
        if let Some(act) = event.act().filter(|act| act.by.bot)
            && act.by.login == app.github.login().await?
        {
            // Nothing that the bot itself wrote or did is a request.
            if let Some(key) = letter {
                app.store.remove(&INBOX, key).await?;
            }
            return Ok(Vec::new());
        }
        let mut answers = Answers::default();
        loop {
            let question = match apply::rule(app, home, event, &answers, letter).await? {
                Ruled::Done(effects) => return Ok(effects),
                Ruled::Needs(question) => question,
            };
            let comment = event
                .act()
                .and_then(|act| act.order.comment)
                .filter(|_| question.may_clone(app, home));
            let mut learning = Box::pin(answers.learn(app, home, question));
            match (tokio::time::timeout(SILENCE, &mut learning).await, comment) {
                (Ok(learnt), _) => learnt?,
                (Err(_), Some(comment)) => {
                    acknowledge(app, home, comment).await?;
                    learning.await?;
                }
                (Err(_), None) => learning.await?,
            }
        }
    };
    AssertUnwindSafe(deciding)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(Trouble::lasting("a panic")))
}

async fn acknowledge(app: &App, home: Home, comment: u64) -> Result<()> {
    let errand = Errand { home, subject: Subject::Acknowledge { comment } };
    app.store.put(&OUTBOX, &queue_key(home, app.next_number()), &errand).await?;
    app.agenda.wake(Work::Outbox(home));
    Ok(())
}
