//! The open jobs, and which of them hold a rig's slot. Rebuilt from the store at start.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::bot::event::{RigEvent, Setback};
use crate::bot::ids::{JobId, OwnerId};
use crate::bot::job::{Cause, Job, State};
use crate::bot::policy::Cleared;
use crate::bot::queue;
use crate::bot::queue::{Turns, Waiting};
use crate::clock::after;

/// How long a slot waits for GitHub to confirm a job's right to run, before it goes to the next.
const OFFER_LASTS: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Slots {
    open: BTreeMap<JobId, Job>,
    slots: HashMap<JobId, Slot>,
    /// Jobs whose right to run could not be confirmed, and when to try again.
    passed_over: HashMap<JobId, Timestamp>,
    turns: Turns,
    /// Jobs that have taken a slot and have no runner yet, each with the token that stops it.
    pub starting: Vec<(Job, Cleared, CancellationToken)>,
}

struct Slot {
    rig: String,
    owner: OwnerId,
    since: Timestamp,
    /// None while it is only offered. A stopped runner keeps its slot until the rig is clear.
    runner: Option<CancellationToken>,
}

type SlotEvent = (OwnerId, JobId, RigEvent);

/// What a look at the queue calls for.
#[derive(Default)]
pub struct Dispatch {
    pub offered: Vec<OwnerId>,
    pub news: Vec<SlotEvent>,
    pub next: Option<Timestamp>,
}

impl Slots {
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.open.values()
    }

    pub fn note(&mut self, job: &Job) {
        if job.state.is_open() {
            self.open.insert(job.id, job.clone());
        } else {
            self.open.remove(&job.id);
            self.passed_over.remove(&job.id);
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.slots.is_empty()
    }

    pub fn offers_to(&self, owner: OwnerId) -> Vec<JobId> {
        let offers =
            self.slots.iter().filter(|(_, slot)| slot.owner == owner && slot.runner.is_none());
        let mut jobs: Vec<_> = offers.map(|(job, _)| *job).collect();
        jobs.sort();
        jobs
    }

    /// Does nothing if the job took the offer.
    pub fn withdraw_offer(&mut self, job: JobId, not_before: Option<Timestamp>) {
        self.slots.retain(|holder, slot| *holder != job || slot.runner.is_some());
        self.passed_over.extend(not_before.map(|at| (job, at)));
    }

    pub fn start(&mut self, job: &Job, cleared: &Cleared, stop: CancellationToken, now: Timestamp) {
        self.starting.push((job.clone(), cleared.clone(), stop.clone()));
        self.turns.take(job.owner.repo, job.ask.by.id);
        self.slots.insert(job.id, Slot::of(job, now, Some(stop)));
    }

    pub fn stop(&mut self, job: JobId) {
        if let Some(Slot { runner: Some(stop), .. }) = self.slots.get(&job) {
            stop.cancel();
        }
    }

    pub fn vacate(&mut self, job: JobId) {
        self.slots.remove(&job);
    }

    /// Offers each free slot to whoever's turn it is.
    pub fn plan(
        &mut self,
        capacity: impl Fn(&str) -> usize,
        expected: impl Fn(&Job) -> Duration,
        now: Timestamp,
    ) -> Dispatch {
        let stale = |slot: &Slot| slot.runner.is_none() && after(slot.since, OFFER_LASTS) <= now;
        for (job, _) in self.slots.extract_if(|_, slot| stale(slot)) {
            self.passed_over.insert(job, after(now, 3 * OFFER_LASTS));
        }
        self.passed_over.retain(|_, until| now < *until);
        let mut plan = Dispatch::default();
        let mut queues: BTreeMap<String, Vec<Waiting>> = BTreeMap::new();
        let mut wake: Vec<_> = self.passed_over.values().copied().collect();
        for job in self.open.values().filter(|job| {
            !self.slots.contains_key(&job.id) && !self.passed_over.contains_key(&job.id)
        }) {
            match &job.state {
                State::Queued { hold: Some(hold), .. } if now < hold.until => wake.push(hold.until),
                State::Queued { .. } => {
                    queues.entry(job.suite.rig.clone()).or_default().push(Waiting {
                        job: job.id,
                        repo: job.owner.repo,
                        person: job.ask.by.id,
                        rank: job.ask.cause.rank(),
                        expected: expected(job),
                    })
                }
                _ => {}
            }
        }
        for (rig, waiting) in queues {
            let order = self.turns.order(waiting);
            let taken = self.slots.values().filter(|slot| slot.rig == rig).count();
            let (starting, behind) =
                order.split_at(capacity(&rig).saturating_sub(taken).min(order.len()));
            for job in starting.iter().map(|waiting| &self.open[&waiting.job]) {
                self.slots.insert(job.id, Slot::of(job, now, None));
                plan.offered.push(job.owner);
            }
            plan.news.extend(self.yields(&rig, behind));
            plan.news.extend(self.places(&rig, behind, &expected, now));
        }
        let offers = self.slots.values().filter(|slot| slot.runner.is_none());
        plan.next = wake.into_iter().chain(offers.map(|slot| after(slot.since, OFFER_LASTS))).min();
        plan
    }

    /// Idle work gives up as many slots as other work waits for.
    fn yields(&self, rig: &str, behind: &[Waiting]) -> impl Iterator<Item = SlotEvent> {
        let runners = self
            .slots
            .iter()
            .filter(|(_, slot)| slot.rig == rig)
            .filter_map(|(job, slot)| Some((job, slot.runner.as_ref()?)));
        let (leaving, staying): (Vec<_>, Vec<_>) =
            runners.partition(|(_, stop)| stop.is_cancelled());
        let waiting = behind.iter().filter(|job| job.rank < Cause::IDLE_RANK).count();
        let idle = staying
            .into_iter()
            .filter_map(|(job, _)| self.open.get(job))
            .filter(|job| job.ask.cause.is_idle());
        idle.take(waiting.saturating_sub(leaving.len()))
            .map(|job| (job.owner, job.id, RigEvent::SetBack(Setback::Yielded)))
    }

    /// Only a pull request has a comment to show its place in.
    fn places(
        &self,
        rig: &str,
        behind: &[Waiting],
        expected: impl Fn(&Job) -> Duration,
        now: Timestamp,
    ) -> Vec<SlotEvent> {
        let free_at = |(job, slot): (&JobId, &Slot)| match self.open.get(job) {
            Some(job) if !job.ask.cause.is_idle() => after(slot.since, expected(job)).max(now),
            _ => now,
        };
        let forecast = queue::forecast(
            behind,
            self.slots.iter().filter(|(_, slot)| slot.rig == rig).map(free_at),
        );
        let news = |(waiting, place): (&Waiting, _)| {
            let job = self.open.get(&waiting.job).filter(|job| job.owner.pull.is_some())?;
            let is_news = matches!(job.state, State::Queued { place: shown, .. } if queue::is_news(shown, place));
            is_news.then_some((job.owner, job.id, RigEvent::Placed(place)))
        };
        behind.iter().zip(forecast).filter_map(news).collect()
    }
}

impl Slot {
    fn of(job: &Job, since: Timestamp, runner: Option<CancellationToken>) -> Slot {
        Slot { rig: job.suite.rig.clone(), owner: job.owner, since, runner }
    }
}
