//! The open jobs, and which of them hold a rig's slot. Rebuilt from the store at start.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::activity::Activity;
use crate::bot::event::{RigEvent, Setback};
use crate::bot::ids::{JobId, OwnerId};
use crate::bot::job::{Cause, Job, State};
use crate::bot::policy::Cleared;
use crate::bot::queue;
use crate::bot::queue::{Turns, Waiting};
use crate::clock::{after, between};

/// How long a free slot is kept for a job while GitHub confirms its right to run. Then the next job is
/// offered it too, and whichever is confirmed first has it.
const HEAD_START: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Slots {
    open: BTreeMap<JobId, Job>,
    slots: HashMap<JobId, Slot>,
    offers: BTreeMap<JobId, Offer>,
    /// The longer head starts of jobs that were confirmed too late, or a busy rig would never take them.
    head_starts: HashMap<JobId, Duration>,
    /// Jobs whose right to run could not be confirmed, and when to try again.
    passed_over: HashMap<JobId, Timestamp>,
    turns: Turns,
    /// Jobs that have taken a slot and have no runner yet, each with the token that stops it.
    pub starting: Vec<(Job, Cleared, CancellationToken)>,
}

/// A stopped runner keeps its slot until the rig is clear.
struct Slot {
    rig: String,
    since: Timestamp,
    stop: CancellationToken,
    activity: Activity,
}

struct Offer {
    rig: String,
    owner: OwnerId,
    since: Timestamp,
    /// None once its head start is over.
    kept_until: Option<Timestamp>,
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
            self.head_starts.remove(&job.id);
            self.offers.remove(&job.id);
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.slots.is_empty() || !self.offers.is_empty()
    }

    pub fn offers_to(&self, owner: OwnerId) -> Vec<JobId> {
        let theirs = self.offers.iter().filter(|(_, offer)| offer.owner == owner);
        theirs.map(|(job, _)| *job).collect()
    }

    /// Whether the job, which has just been confirmed, may start.
    pub fn accept_offer(&mut self, job: JobId, capacity: usize, now: Timestamp) -> bool {
        let Some(offer) = self.offers.get(&job) else { return false };
        let is_free = self.slots.values().filter(|slot| slot.rig == offer.rig).count() < capacity;
        if !is_free {
            self.head_starts.insert(job, HEAD_START.max(2 * between(offer.since, now)));
        }
        is_free
    }

    /// Does nothing if the job took the offer.
    pub fn withdraw_offer(&mut self, job: JobId, not_before: Option<Timestamp>) {
        self.offers.remove(&job);
        if let Some(at) = not_before {
            self.passed_over.insert(job, at);
            self.head_starts.remove(&job);
        }
    }

    pub fn start(&mut self, job: &Job, cleared: &Cleared, stop: CancellationToken, now: Timestamp) {
        self.starting.push((job.clone(), cleared.clone(), stop.clone()));
        self.turns.take(job.owner.repo, job.ask.by.id);
        self.offers.remove(&job.id);
        let (rig, activity) = (job.suite.rig.clone(), Activity::default());
        self.slots.insert(job.id, Slot { rig, since: now, stop, activity });
    }

    /// None unless the job holds a slot.
    pub fn activity(&mut self, job: JobId) -> Option<&mut Activity> {
        Some(&mut self.slots.get_mut(&job)?.activity)
    }

    pub fn stop(&mut self, job: JobId) {
        self.slots.get(&job).inspect(|slot| slot.stop.cancel());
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
        for (job, offer) in &mut self.offers {
            if offer.kept_until.take_if(|until| *until <= now).is_some() {
                tracing::warn!(
                    job = job.0,
                    "GitHub is slow to confirm the right to run; other jobs may go first"
                );
            }
        }
        self.passed_over.retain(|_, until| now < *until);
        let mut plan = Dispatch::default();
        let mut queues: BTreeMap<String, Vec<Waiting>> = BTreeMap::new();
        let mut wake: Vec<_> = self.passed_over.values().copied().collect();
        for job in self.open.values().filter(|job| {
            !self.slots.contains_key(&job.id)
                && !self.offers.contains_key(&job.id)
                && !self.passed_over.contains_key(&job.id)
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
        let late = self.offers.values().filter(|offer| offer.kept_until.is_none());
        let slow_repos: HashSet<_> = late.map(|offer| offer.owner.repo).collect();
        for (rig, waiting) in queues {
            let mut order = self.turns.order(waiting);
            let free = capacity(&rig).saturating_sub(self.holders(&rig).count());
            // The other jobs of a slow repository would only keep the slot as long again.
            let starting = order.extract_if(.., |job| !slow_repos.contains(&job.repo)).take(free);
            for Waiting { job, .. } in starting {
                let (owner, head_start) = (self.open[&job].owner, self.head_starts.get(&job));
                let kept_until = Some(after(now, *head_start.unwrap_or(&HEAD_START)));
                self.offers.insert(job, Offer { rig: rig.clone(), owner, since: now, kept_until });
                plan.offered.push(owner);
            }
            plan.news.extend(self.places(&rig, &order, &expected, now));
            order.retain(|job| !slow_repos.contains(&job.repo));
            plan.news.extend(self.yields(&rig, &order));
        }
        plan.next =
            wake.into_iter().chain(self.offers.values().flat_map(|offer| offer.kept_until)).min();
        plan
    }

    /// The jobs that have one of the rig's slots or that one is kept for, and since when.
    fn holders(&self, rig: &str) -> impl Iterator<Item = (&JobId, Timestamp)> {
        let kept = self
            .offers
            .iter()
            .filter(move |(_, offer)| offer.rig == rig && offer.kept_until.is_some());
        let taken = self.slots.iter().filter(move |(_, slot)| slot.rig == rig);
        kept.map(|(job, offer)| (job, offer.since))
            .chain(taken.map(|(job, slot)| (job, slot.since)))
    }

    /// Idle work gives up as many slots as other work waits for.
    fn yields(&self, rig: &str, behind: &[Waiting]) -> impl Iterator<Item = SlotEvent> {
        let runners = self
            .slots
            .iter()
            .filter(|(_, slot)| slot.rig == rig)
            .map(|(job, slot)| (job, &slot.stop));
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
        let free_at = |(job, since): (&JobId, Timestamp)| match self.open.get(job) {
            Some(job) if !job.ask.cause.is_idle() => after(since, expected(job)).max(now),
            _ => now,
        };
        let forecast = queue::forecast(behind, self.holders(rig).map(free_at));
        let news = |(waiting, place): (&Waiting, _)| {
            let job = self.open.get(&waiting.job).filter(|job| job.owner.pull.is_some())?;
            let is_news = matches!(job.state, State::Queued { place: shown, .. } if queue::is_news(shown, place, now));
            is_news.then_some((job.owner, job.id, RigEvent::Placed(place)))
        };
        behind.iter().zip(forecast).filter_map(news).collect()
    }
}
