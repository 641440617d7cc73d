//! Making one decision and storing all of it in one transaction. Nothing else changes a job.

use std::sync::Arc;

use anyhow::Result;

use super::facts::KnownFacts;
use super::lookup::Lookup;
use crate::bot::decide::{Decision, Effect, decide, decide_repo};
use crate::bot::event::Event;
use crate::bot::ids::OwnerId;
use crate::bot::job::{Job, State};
use crate::bot::messages::label;
use crate::bot::owner::JobOwner;
use crate::bot::pull::PullState;
use crate::bot::repo::RepoState;
use crate::model::Sha;
use crate::server::app::App;
use crate::server::retry::RetryError;
use crate::server::scheduler::Work;
use crate::server::transaction::Transaction;
use crate::store::items::{InboxItem, OutboxAction};
use crate::store::tables::{
    BISECTIONS, DURATIONS, INBOX, PEOPLE, PROPOSALS, REGRESSIONS, REPO_RECORDS, proposal_key,
    repo_key,
};

/// Looks up whatever the decision asks for, until it asks for no more. The item `inbox_key` leaves
/// the inbox together with the decision, so it is acted on exactly once.
pub async fn apply(
    app: &Arc<App>,
    owner: OwnerId,
    event: &Event,
    inbox_key: Option<&str>,
) -> Result<Vec<Effect>, RetryError> {
    let (repo, comment) =
        (app.repos.get(owner.repo)?, event.act().and_then(|act| act.order.comment));
    let (base, fetched) = Default::default();
    let mut facts =
        KnownFacts::new(Lookup { app: app.clone(), owner, repo, comment, base, fetched });
    loop {
        match attempt(&facts, event, inbox_key).await? {
            Some(effects) => return Ok(effects),
            None => facts.learn().await?,
        }
    }
}

/// For the bot's own events, which need no look-up.
pub async fn report(app: &Arc<App>, owner: OwnerId, event: &Event) -> Result<()> {
    Ok(apply(app, owner, event, None).await.map(drop)?)
}

/// None if a fact is missing.
async fn attempt(
    facts: &KnownFacts,
    event: &Event,
    inbox_key: Option<&str>,
) -> Result<Option<Vec<Effect>>> {
    let (app, owner) = (&facts.at().app, facts.at().owner);
    let _alone = app.deciding.lock().await;
    if owner.pull.is_some() {
        let before: PullState = app.store.owner(owner)?;
        let Ok(decision) = decide(before.clone(), event, facts, app.now()) else {
            return Ok(None);
        };
        let mut transaction = begin(app, event, inbox_key);
        if label::of(&before) != label::of(&decision.state) {
            transaction.add_to_outbox(owner, OutboxAction::Label)?;
        }
        store(app, transaction, before, decision).await.map(Some)
    } else {
        let before: RepoState = app.store.owner(owner)?;
        let Ok(decision) = decide_repo(before.clone(), event, facts, app.now()) else {
            return Ok(None);
        };
        store(app, begin(app, event, inbox_key), before, decision).await.map(Some)
    }
}

fn begin<'a>(app: &'a App, event: &Event, inbox_key: Option<&str>) -> Transaction<'a> {
    let mut transaction = Transaction::new(app);
    transaction.is_awaited = event.act().is_some();
    inbox_key.iter().for_each(|key| transaction.batch.remove(&INBOX, key));
    transaction
}

async fn store<D: JobOwner>(
    app: &App,
    mut transaction: Transaction<'_>,
    before: D,
    decision: Decision<D>,
) -> Result<Vec<Effect>> {
    let (owner, batch) = (before.owner(), &mut transaction.batch);
    if decision.state != before {
        batch.put_owner(&decision.state)?;
    }
    if let Some(record) = &decision.record {
        batch.put(&REPO_RECORDS, &owner.repo.to_string(), record)?;
    }
    for (user, person) in &decision.people {
        batch.put(&PEOPLE, &repo_key(owner.repo, user), person)?;
    }
    let jobs = decision.state.jobs().iter().map(|job| (before.job(job.id), job));
    let changed: Vec<_> = jobs.filter(|(was, job)| *was != Some(job)).collect();
    let is_on_rig = |job: &Job| matches!(job.state, State::OnRig { .. });
    for &(was, job) in &changed {
        // The slot may have gone to another job during the look-ups.
        if is_on_rig(job)
            && !was.is_some_and(is_on_rig)
            && !app.slots().accept_offer(job.id, app.capacity(&job.suite.rig), app.now())
        {
            return Ok(Vec::new());
        }
        transaction.add_to_outbox(owner, OutboxAction::Job(job.id))?;
        let batch = &mut transaction.batch;
        batch.put_job(job, was.is_none())?;
        if job.ask.request.is_bisection() && !job.state.is_open() {
            batch.remove(&BISECTIONS, &job.id.to_string());
        }
        if let State::Measured { took, .. } = job.state {
            batch.put(&DURATIONS, &repo_key(owner.repo, job.ask.request.check_name()), &took)?;
        }
    }
    for effect in &decision.effects {
        add_effect(app, &mut transaction, owner, effect)?;
    }
    transaction
        .apply(|| changed.into_iter().for_each(|(was, job)| update_slots(app, was, job)))
        .await?;
    Ok(decision.effects)
}

fn add_effect(
    app: &App,
    transaction: &mut Transaction,
    owner: OwnerId,
    effect: &Effect,
) -> Result<()> {
    let action = match effect {
        Effect::Reply(text) => {
            OutboxAction::Reply { number: app.store.next_number(), text: text.clone() }
        }
        Effect::Record(job) => OutboxAction::Record(*job),
        Effect::Rewritten(branch) => OutboxAction::Prune { branch: branch.clone() },
        Effect::PostFinding(job) => OutboxAction::PostFinding(*job),
        Effect::SetupCheck { head, mistakes } => {
            OutboxAction::SetupCheck { head: head.clone(), mistakes: mistakes.clone() }
        }
        Effect::Gate { key, regression } => {
            return transaction.batch.put(&REGRESSIONS, &repo_key(owner.repo, key), regression);
        }
        Effect::ShowGate(gate) => {
            OutboxAction::Gate { number: app.store.next_number(), gate: gate.clone() }
        }
        Effect::Propose(head, branch) => {
            return propose(app, transaction, owner, head, branch.as_ref());
        }
        Effect::Remind(due, event) => {
            return transaction.add_to_inbox(InboxItem::new(owner, (**event).clone(), *due));
        }
        Effect::Refused(why) => {
            tracing::info!(repo = owner.repo.0, %why, "not started");
            return Ok(());
        }
        Effect::Submitted(_) => return Ok(()),
    };
    transaction.add_to_outbox(owner, action)
}

/// Any change is news to the other pull requests with this head.
fn propose(
    app: &App,
    transaction: &mut Transaction,
    owner: OwnerId,
    head: &Sha,
    branch: Option<&String>,
) -> Result<()> {
    let key = proposal_key(owner, head);
    match branch {
        Some(branch) => transaction.batch.put(&PROPOSALS, &key, branch)?,
        None => transaction.batch.remove(&PROPOSALS, &key),
    }
    if app.store.get(&PROPOSALS, &key)?.as_ref() != branch {
        for (other, _) in app.store.other_proposals(owner, head)? {
            transaction.add_to_inbox(InboxItem::new(other, Event::Rivalled, app.now()))?;
        }
    }
    Ok(())
}

/// Has a runner at work exactly while its job is on a rig.
fn update_slots(app: &App, before: Option<&Job>, job: &Job) {
    let mut slots = app.slots();
    slots.note(job);
    let was = before.map(|job| &job.state);
    match (was, &job.state) {
        (Some(State::OnRig { .. }), State::OnRig { .. }) => {}
        (_, State::OnRig { cleared, .. }) => {
            slots.start(job, cleared, app.stopping.child_token(), app.now())
        }
        _ => slots.stop(job.id),
    }
    if was.map(State::name) != Some(job.state.name()) {
        let (repo, pr, state) = (job.owner.repo.0, job.owner.pull, job.state.name());
        tracing::info!(job = job.id.0, repo, pr, head = %job.head, state, "job moved");
        if !job.state.is_open() {
            app.metrics.job_ended(state);
        }
        app.scheduler.wake(Work::Dispatch);
    }
}
