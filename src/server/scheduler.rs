//! What is to be done when. One piece of work never runs twice at once, and no repository crowds out another.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::mem::{Discriminant, discriminant};
use std::sync::Mutex;

use jiff::Timestamp;
use tokio::sync::Notify;

use crate::bot::ids::{OwnerId, RepoId};
use crate::clock::Clock;
use crate::store::items::InboxItem;
use crate::sync::lock;

/// For each kind of work in each repository. As many again are for work that someone waits on.
const AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Work {
    Inbox { owner: OwnerId, urgent: bool },
    Outbox(OwnerId),
    Dispatch,
    Missed,
    Discover,
    Sweep,
    Tidy,
}

type Group = (Discriminant<Work>, Option<RepoId>, bool);

impl Work {
    pub fn of(item: &InboxItem) -> Work {
        Work::Inbox { owner: item.owner, urgent: item.urgent }
    }

    fn group(self) -> Group {
        match self {
            Work::Inbox { owner, urgent } => (discriminant(&self), Some(owner.repo), urgent),
            Work::Outbox(owner) => (discriminant(&self), Some(owner.repo), false),
            _ => (discriminant(&self), None, false),
        }
    }
}

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
    woken: Notify,
    finished: Notify,
}

#[derive(Default)]
struct State {
    timers: BTreeSet<(Timestamp, Work)>,
    timer_of: HashMap<Work, Timestamp>,
    stages: HashMap<Work, WorkStage>,
    queues: HashMap<Group, Queue>,
    awaited: HashSet<Work>,
}

#[derive(PartialEq)]
enum WorkStage {
    Waiting,
    Running,
    /// It may have read the store before what it was woken for was there.
    RunningAndWoken,
}

#[derive(Default)]
struct Queue {
    running: usize,
    waiting: VecDeque<Work>,
}

impl Queue {
    fn start(&mut self, awaited: &mut HashSet<Work>) -> Option<Work> {
        let mut waiting =
            self.waiting.iter().take_while(|_| self.running < 2 * AT_ONCE && !awaited.is_empty());
        let first = waiting.position(|work| awaited.contains(work));
        let work = self.waiting.remove(first.or((self.running < AT_ONCE).then_some(0))?)?;
        awaited.remove(&work);
        self.running += 1;
        Some(work)
    }
}

impl State {
    fn set_timer(&mut self, work: Work, at: Timestamp) {
        let earliest = self.timer_of.entry(work).or_insert(at);
        self.timers.remove(&(*earliest, work));
        *earliest = at.min(*earliest);
        self.timers.insert((*earliest, work));
    }

    fn next(&self) -> Option<(Timestamp, Work)> {
        self.timers.first().copied()
    }
}

impl Scheduler {
    pub fn wake(&self, work: Work) {
        lock(&self.state).set_timer(work, Timestamp::MIN);
        self.woken.notify_one();
    }

    /// For work that a person or a rig waits on.
    pub fn wake_first(&self, work: Work) {
        lock(&self.state).awaited.insert(work);
        self.wake(work);
    }

    /// The caller starts each, and calls [`Scheduler::finish`] for it.
    pub fn take_due(&self, now: Timestamp) -> Vec<Work> {
        let state = &mut *lock(&self.state);
        while let Some((_, work)) = state.next().filter(|(at, _)| *at <= now) {
            state.timers.pop_first();
            state.timer_of.remove(&work);
            match state.stages.get_mut(&work) {
                Some(WorkStage::Waiting) => {}
                Some(running) => *running = WorkStage::RunningAndWoken,
                None => {
                    state.stages.insert(work, WorkStage::Waiting);
                    state.queues.entry(work.group()).or_default().waiting.push_back(work);
                }
            }
        }
        let mut due = Vec::new();
        state.queues.retain(|_, queue| {
            due.extend(std::iter::from_fn(|| queue.start(&mut state.awaited)));
            queue.running > 0
        });
        state.stages.extend(due.iter().map(|work| (*work, WorkStage::Running)));
        due
    }

    pub fn finish(&self, work: Work, next: Option<Timestamp>) {
        let mut state = lock(&self.state);
        state.queues.entry(work.group()).and_modify(|queue| queue.running -= 1);
        let woken = state.stages.remove(&work) == Some(WorkStage::RunningAndWoken);
        if let Some(at) = woken.then_some(Timestamp::MIN).or(next) {
            state.set_timer(work, at);
        }
        drop(state);
        self.woken.notify_one();
        self.finished.notify_waiters();
    }

    /// Ends when something may be due.
    pub async fn wait(&self, clock: &dyn Clock) {
        let next = lock(&self.state).next().map_or(Timestamp::MAX, |(at, _)| at);
        tokio::select! {
            () = self.woken.notified() => {}
            () = clock.sleep_until(next) => {}
        }
    }

    pub fn is_clear(&self, now: Timestamp) -> bool {
        let state = lock(&self.state);
        state.stages.is_empty() && state.next().is_none_or(|(at, _)| now < at)
    }

    /// Looks again each time that a piece of work finishes.
    pub async fn until(&self, reached: impl Fn() -> bool) {
        loop {
            let finished = self.finished.notified();
            if reached() {
                return;
            }
            finished.await;
        }
    }
}
