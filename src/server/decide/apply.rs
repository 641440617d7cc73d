//! Making one decision and storing all of it in one batch. Nothing else changes a job.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::facts::View;
use super::lookup::{Answers, Question};
use crate::bot::decide::{Decision, Effect, decide, decide_trunk};
use crate::bot::event::Event;
use crate::bot::ids::Home;
use crate::bot::job::{Job, State};
use crate::bot::messages::label;
use crate::bot::owner::Docket;
use crate::bot::pull::Pull;
use crate::bot::repo::Trunk;
use crate::server::app::App;
use crate::server::jobs::bisect::SEARCHES;
use crate::server::jobs::runner;
use crate::server::scheduler::Work;
use crate::store::Batch;
use crate::store::tables::{
    DURATIONS, Errand, INBOX, LEDGERS, Letter, OUTBOX, PEOPLE, REGRESSIONS, Subject, queue_key,
    repo_key,
};

pub enum Ruled {
    Done(Vec<Effect>),
    Needs(Question),
}

/// For the bot's own events, which need no look-up.
pub async fn tell(app: &Arc<App>, home: Home, event: &Event) -> Result<()> {
    match rule(app, home, event, &Answers::default(), None).await? {
        Ruled::Done(_) => Ok(()),
        Ruled::Needs(question) => bail!("{event:?} needed {question:?}"),
    }
}

/// `letter` leaves the inbox with the decision, so it is acted on exactly once.
pub async fn rule(
    app: &Arc<App>,
    home: Home,
    event: &Event,
    answers: &Answers,
    letter: Option<&str>,
) -> Result<Ruled> {
    let _alone = app.desk.lock().await;
    if matches!(event, Event::Offered(job) if !app.rota().offers_to(home).contains(job)) {
        return Ok(Ruled::Done(Vec::new()));
    }
    let mut filing = Filing { app, home, batch: Batch::default(), work: BTreeSet::new() };
    if let Some(key) = letter {
        filing.batch.remove(&INBOX, key);
    }
    let view = View::new(app, home, answers)?;
    if home.pull.is_some() {
        let before: Pull = app.store.docket(home)?;
        let Ok(decision) = decide(before.clone(), event, &view, app.now()) else {
            return view.missing().map(Ruled::Needs);
        };
        if label::of(&before) != label::of(&decision.docket) {
            filing.errand(Subject::Label)?;
        }
        filing.file(before, decision).await
    } else {
        let before: Trunk = app.store.docket(home)?;
        let Ok(decision) = decide_trunk(before.clone(), event, &view, app.now()) else {
            return view.missing().map(Ruled::Needs);
        };
        filing.file(before, decision).await
    }
}

fn changed<'a, D: Docket>(before: &'a D, after: &'a D) -> impl Iterator<Item = &'a Job> {
    after.jobs().iter().filter(|job| before.job(job.id) != Some(job))
}

struct Filing<'a> {
    app: &'a Arc<App>,
    home: Home,
    batch: Batch,
    work: BTreeSet<Work>,
}

impl Filing<'_> {
    async fn file<D: Docket>(mut self, before: D, decision: Decision<D>) -> Result<Ruled> {
        self.add(&before, &decision)?;
        let Filing { app, batch, work, .. } = self;
        // Not flushed: a crash loses it together with all that follows, and each act outside flushes first.
        app.store.apply(batch).await?;
        for job in changed(&before, &decision.docket) {
            follow_through(app, before.job(job.id), job);
        }
        work.into_iter().for_each(|work| app.agenda.wake(work));
        Ok(Ruled::Done(decision.effects))
    }

    fn add<D: Docket>(&mut self, before: &D, decision: &Decision<D>) -> Result<()> {
        let repo = self.home.repo;
        if decision.docket != *before {
            self.batch.put_docket(&decision.docket)?;
        }
        if let Some(ledger) = &decision.ledger {
            self.batch.put(&LEDGERS, &repo.to_string(), ledger)?;
        }
        for (user, person) in &decision.people {
            self.batch.put(&PEOPLE, &repo_key(repo, user), person)?;
        }
        for job in changed(before, &decision.docket) {
            self.batch.put_job(job, before.job(job.id).is_none())?;
            self.errand(Subject::Job(job.id))?;
            if job.ask.request.bisect && !job.state.is_open() {
                self.batch.remove(&SEARCHES, &job.id.to_string());
            }
            if let State::Measured { took, .. } = job.state {
                self.batch.put(&DURATIONS, &repo_key(repo, job.ask.request.check_name()), &took)?;
            }
        }
        for effect in &decision.effects {
            self.effect(effect)?;
        }

        Ok(())
    }

    fn effect(&mut self, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Reply(text) => {
                self.errand(Subject::Reply { number: self.app.next_number(), text: text.clone() })
            }
            Effect::Refused(why) => {
                tracing::info!(repo = self.home.repo.0, %why, "not started");
                Ok(())
            }
            Effect::Submitted(_) => Ok(()),
            Effect::Record(job) => self.errand(Subject::Record(*job)),
            Effect::Rewritten(branch) => self.errand(Subject::Prune { branch: branch.clone() }),
            Effect::Tell(job) => self.errand(Subject::Tell(*job)),
            Effect::SetupCheck { head, mistakes } => {
                self.errand(Subject::SetupCheck { head: head.clone(), mistakes: mistakes.clone() })
            }
            Effect::Gate { key, regression } => {
                self.batch.put(&REGRESSIONS, &repo_key(self.home.repo, key), regression)
            }
            Effect::Remind(due, event) => {
                let letter = Letter {
                    home: self.home,
                    event: event.clone(),
                    due: *due,
                    delivery: None,
                    urgent: false,
                };
                self.work.insert(Work::of(&letter));
                self.batch.put(&INBOX, &queue_key(self.home, self.app.next_number()), &letter)
            }
        }
    }

    fn errand(&mut self, subject: Subject) -> Result<()> {
        self.work.insert(Work::Outbox(self.home));
        self.batch.put(
            &OUTBOX,
            &queue_key(self.home, self.app.next_number()),
            &Errand { home: self.home, subject },
        )
    }
}

/// Starts and stops runners, so that one is at work exactly while its job is on a rig.
fn follow_through(app: &Arc<App>, before: Option<&Job>, job: &Job) {
    let mut rota = app.rota();
    rota.note(job);
    let was = before.map(|job| &job.state);
    match (was, &job.state) {
        (Some(State::OnRig { .. }), State::OnRig { .. }) => {}
        (_, State::OnRig { cleared, .. }) => {
            let stop = app.stopping.child_token();
            rota.start(job, stop.clone(), app.now());
            app.tasks.spawn(runner::run(app.clone(), job.clone(), cleared.clone(), stop));
        }
        _ => rota.stop(job.id),
    }
    if was.map(State::name) != Some(job.state.name()) {
        let (repo, pr, state) = (job.home.repo.0, job.home.pull, job.state.name());
        tracing::info!(job = job.id.0, repo, pr, head = %job.head, state, "job moved");
        if !job.state.is_open() {
            app.counters.job_ended(state);
        }
        app.agenda.wake(Work::Dispatch);
    }
}
