//! Whose turn it is: repositories take turns, and within each, people do.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;

use super::ids::{JobId, RepoId, UserId};
use super::job::QueuePlace;
use crate::clock::{after, between};

#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    pub job: JobId,
    pub repo: RepoId,
    pub person: UserId,
    /// Turns are taken only within a rank.
    pub rank: u8,
    pub expected: Duration,
}

/// When each repository and person last had a rig.
#[derive(Default)]
pub struct Turns {
    count: u64,
    repos: HashMap<RepoId, u64>,
    people: HashMap<(RepoId, UserId), u64>,
}

impl Turns {
    pub fn take(&mut self, repo: RepoId, person: UserId) {
        self.count += 1;
        self.repos.insert(repo, self.count);
        self.people.insert((repo, person), self.count);
    }

    /// The order in which the jobs will start, if no more arrive.
    pub fn order(&self, waiting: impl IntoIterator<Item = Waiting>) -> Vec<Waiting> {
        let mut ranks: BTreeMap<u8, Vec<Waiting>> = BTreeMap::new();
        for job in waiting {
            ranks.entry(job.rank).or_default().push(job);
        }
        ranks.into_values().flat_map(|jobs| self.take_turns(jobs)).collect()
    }

    fn take_turns(&self, waiting: Vec<Waiting>) -> Vec<Waiting> {
        let mut repos: BTreeMap<RepoId, BTreeMap<UserId, Vec<Waiting>>> = BTreeMap::new();
        for job in waiting {
            repos.entry(job.repo).or_default().entry(job.person).or_default().push(job);
        }
        let within = |people: BTreeMap<UserId, Vec<Waiting>>| {
            let lines = people.into_values().map(|mut jobs| {
                jobs.sort_by_key(|job| job.job);
                jobs
            });
            interleave(lines, |job| self.people.get(&(job.repo, job.person)))
        };
        interleave(repos.into_values().map(within), |job| self.repos.get(&job.repo))
    }
}

/// One from each line in turn, starting with the line that was served longest ago.
fn interleave<'a>(
    lines: impl Iterator<Item = Vec<Waiting>>,
    last_turn: impl Fn(&Waiting) -> Option<&'a u64>,
) -> Vec<Waiting> {
    let mut lines: Vec<VecDeque<Waiting>> = lines.map(VecDeque::from).collect();
    lines.sort_by_key(|line| line.front().map(|job| (last_turn(job), job.job)));
    let mut lines = VecDeque::from(lines);
    let mut order = Vec::new();
    while let Some(mut line) = lines.pop_front() {
        if let Some(job) = line.pop_front() {
            order.push(job);
            lines.push_back(line);
        }
    }
    order
}

/// Each job's place, given when each of the rig's slots is expected to be free.
pub fn forecast(
    order: &[Waiting],
    free_at: impl IntoIterator<Item = Timestamp>,
) -> Vec<QueuePlace> {
    let mut slots: BinaryHeap<_> = free_at.into_iter().map(Reverse).collect();
    let place = |(ahead, job): (usize, &Waiting)| {
        let Reverse(expected_start) = slots.pop()?;
        slots.push(Reverse(after(expected_start, job.expected)));
        Some(QueuePlace { position: ahead + 1, expected_start })
    };
    order.iter().enumerate().map_while(place).collect()
}

/// Whether a new place is worth an edit: the position has changed fourfold or is among the first three,
/// or the wait has changed by half.
pub fn is_news(shown: Option<QueuePlace>, new: QueuePlace, now: Timestamp) -> bool {
    let Some(shown) = shown else { return true };
    let (told, wait) = (between(now, shown.expected_start), between(now, new.expected_start));
    let (low, high) = (shown.position.min(new.position), shown.position.max(new.position));
    let has_moved = high >= 4 * low || low != high && new.position <= 3;
    let is_off = told.abs_diff(wait) >= (told / 2).max(Duration::from_mins(15));
    is_off || has_moved && wait >= Duration::from_mins(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn jobs(owners: &[(u64, u64)]) -> Vec<Waiting> {
        let job = |(job, &(repo, person))| Waiting {
            job: JobId(job),
            repo: RepoId(repo),
            person: UserId(person),
            rank: 0,
            expected: MINUTE,
        };
        (1..).zip(owners).map(job).collect()
    }

    fn ids(order: &[Waiting]) -> Vec<u64> {
        order.iter().map(|job| job.job.0).collect()
    }

    #[test]
    fn a_flood_from_one_person_holds_up_nobody_else() {
        let waiting = jobs(&[(1, 1), (1, 1), (1, 1), (1, 2), (2, 3), (2, 3)]);
        assert_eq!(ids(&Turns::default().order(waiting)), [1, 5, 4, 6, 2, 3]);
    }

    #[test]
    fn the_forecast_order_is_the_order_in_which_jobs_start() {
        let mut waiting = jobs(&[(1, 1), (1, 1), (2, 1), (1, 2), (2, 3), (3, 3), (1, 1)]);
        let mut turns = Turns::default();
        turns.take(RepoId(1), UserId(1));
        let promised = ids(&turns.order(waiting.clone()));
        let mut started = Vec::new();
        while let Some(next) = turns.order(waiting.clone()).first().copied() {
            turns.take(next.repo, next.person);
            waiting.retain(|job| job.job != next.job);
            started.push(next);
        }
        assert_eq!(ids(&started), promised);
    }

    #[test]
    fn draining_a_long_queue_takes_a_few_edits_of_each_comment() {
        let (all, mut shown, mut edits) = (jobs(&[(1, 1); 172]), [None; 172], 0);
        for done in 0..all.len() {
            let now = after(Timestamp::UNIX_EPOCH, MINUTE * done as u32);
            for (shown, place) in shown[done..].iter_mut().zip(forecast(&all[done..], [now])) {
                if is_news(*shown, place, now) {
                    edits += usize::from(shown.replace(place).is_some());
                }
                assert!(shown.is_some_and(|shown| shown.position < 4 * place.position.max(3)));
            }
        }
        assert!(edits < 4 * all.len(), "{edits}");
    }

    #[test]
    fn each_job_is_expected_on_the_slot_that_is_free_first() {
        let start = Timestamp::UNIX_EPOCH;
        let places = forecast(&jobs(&[(1, 1); 3]), [after(start, MINUTE / 2), start]);
        let seconds: Vec<_> = places.iter().map(|place| place.expected_start.as_second()).collect();
        assert_eq!(seconds, [0, 30, 60]);
    }
}
