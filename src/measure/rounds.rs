//! Which benchmark gets the next round, and when each has had enough. Time is only ever passed in.

use std::time::Duration;

use super::Progress;
use super::group::{Group, Results, Round, StopReason};
use super::rules::Rules;
use crate::config::{NameGlob, Suite};
use crate::model::{Mode, Scenario, Sides};
use crate::rig::Outcome;
use crate::stats::{FEWEST_ROUNDS, Looks, Rounds};

/// The most rows in one run.
pub const MAX_ROWS: usize = 20_000;
/// The most pairs that one run stores: 5,000 rows can still have 400 rounds.
const MAX_PAIRS: usize = 2_500_000;
/// A benchmark keeps the rig this long, so that its adjacent rounds meet the same conditions.
const TURN: Duration = Duration::from_secs(1);

/// One pass over a suite.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub suite: &'a Suite,
    pub scenarios: &'a [Scenario],
    /// The report has this many passes like this one, which share its risk and its limits.
    pub builds: usize,
    pub mode: Mode,
    pub filter: Option<&'a NameGlob>,
    pub rounds: Rounds,
    /// No round starts once the measured ones have taken this long.
    pub budget: Duration,
    pub seed: u64,
}

pub struct RoundPlanner<'a> {
    pass: Pass<'a>,
    groups: Vec<Group<'a>>,
    /// Provisional until every group has had a round, as only then are the rows known.
    looks: Looks,
    rows_are_known: bool,
    current: usize,
    turn_spent: Duration,
}

impl<'a> RoundPlanner<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        let Pass { suite, filter, .. } = pass;
        let each = |benchmark| pass.scenarios.iter().map(move |it| (benchmark, it));
        let groups = (0..).zip(suite.benchmarks.iter().flat_map(each));
        let groups = groups.filter_map(|(index, (benchmark, scenario))| {
            // A harness times itself, and both other modes would distort its figures.
            let mode = if benchmark.is_one_command() { pass.mode } else { Mode::Paired };
            let rules = Rules { suite, benchmark, scenario, mode };
            let picked = filter.is_none_or(|glob| rules.picks_whole(glob));
            (picked || !benchmark.is_one_command())
                .then(|| Group::new(rules, filter, pass.seed.wrapping_add(index)))
        });
        RoundPlanner {
            pass,
            groups: groups.collect(),
            looks: Looks::new(Rounds::UpTo(1), 1),
            rows_are_known: false,
            current: 0,
            turn_spent: Duration::ZERO,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// None when the run is over. `left` is the time until the job's timeout.
    pub fn next(&mut self, left: Duration) -> Option<Round> {
        self.end_groups(left);
        let has_turn = self.groups.get(self.current)?.ending.is_none() && self.turn_spent < TURN;
        if !has_turn || !self.rows_are_known {
            // First enough rounds of each for an answer, then an equal share of the time.
            let groups = self.groups.iter().enumerate();
            let open = groups.filter(|(_, group)| group.ending.is_none());
            let need = |group: &Group| match group.rounds {
                few @ ..FEWEST_ROUNDS => (few, Duration::ZERO),
                _ => (FEWEST_ROUNDS, group.spent),
            };
            (self.current, _) = open.min_by_key(|(_, group)| need(group))?;
            self.turn_spent = Duration::ZERO;
        }
        Some(self.groups[self.current].next_round(left))
    }

    /// Of the round that `next` gave.
    pub fn progress(&self) -> Progress {
        let group = &self.groups[self.current];
        let rows = || self.groups.iter().flat_map(|group| group.rows.settled());
        Progress::Measuring {
            group: group.name().to_owned(),
            round: group.rounds + usize::from(!group.is_warming_up()),
            settled: rows().filter(|settled| *settled).count(),
            rows: rows().count(),
        }
    }

    pub fn record(&mut self, outcomes: &Sides<Option<Outcome>>, took: Duration) {
        self.turn_spent += took;
        self.groups[self.current].record(outcomes, took, &self.looks);
        if self.groups.iter().map(|it| it.rows.len()).sum::<usize>() * self.pass.builds > MAX_ROWS {
            let group = &mut self.groups[self.current];
            group.fail(format!("took the run over its limit of {MAX_ROWS} rows"));
        }
    }

    pub fn finish(self) -> Vec<Results> {
        let groups = self.groups.into_iter();
        groups.map(|group| group.finish(&self.looks)).collect()
    }

    fn end_groups(&mut self, left: Duration) {
        let spent: Duration = self.groups.iter().map(|group| group.spent).sum();
        let pairs = self.groups.iter().map(|it| it.rows.len() * it.rounds);
        let is_full = pairs.sum::<usize>() * self.pass.builds >= MAX_PAIRS;
        let Pass { rounds, budget, .. } = self.pass;
        for group in self.groups.iter_mut().filter(|it| it.ending.is_none()) {
            if group.rounds == 0 {
                if left.is_zero() {
                    group.fail("was not reached before the suite's `timeout`".to_owned());
                }
                continue;
            }
            let may_settle = matches!(rounds, Rounds::UpTo(_)) || group.rows.len() == 0;
            // Rows without a verdict still deserve enough samples to be read.
            let is_readable = group.rounds >= FEWEST_ROUNDS || group.rows.len() == 0;
            let endings = [
                (StopReason::Rounds, group.rounds >= rounds.most()),
                (StopReason::Budget, spent >= budget),
                // A round that the timeout cut short would count against its side.
                (StopReason::Timeout, left <= 2 * group.round_time() + TURN / 4),
                (StopReason::Full, is_full),
                (
                    StopReason::Settled,
                    may_settle && is_readable && group.rows.settled().all(|settled| settled),
                ),
            ];
            group.ending = endings.into_iter().find_map(|(why, is)| is.then_some(why));
        }
        let has_begun = |group: &Group| group.rounds > 0 || group.ending.is_some();
        if !self.rows_are_known && self.groups.iter().all(has_begun) {
            let rows = self.groups.iter().flat_map(|group| group.rows.settled());
            self.looks = Looks::new(rounds, rows.count() * self.pass.builds);
            self.rows_are_known = true;
        }
    }
}
