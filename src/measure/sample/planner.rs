//! Which benchmark gets the next round, and when each has had enough. Time is only ever passed in.

use std::time::Duration;

use super::admission::left_out;
use super::group::{Group, GroupResult};
use super::outlook::outlook;
use super::stop::StopReason;
use super::variation::Layout;
use crate::measure::batch::{Outcomes, Tried};
use crate::measure::failure::Reason;
use crate::measure::pass::Pass;
use crate::measure::play::Round;
use crate::measure::progress::Progress;
use crate::measure::sample_limit::SampleLimit;
use crate::model::Outlook;
use crate::stats::{FEWEST_ROUNDS, Looks, Rounds};

/// The most rows in one run.
const MAX_ROWS: usize = 20_000;
/// The most pairs that one run stores: 5,000 rows can still have 400 rounds.
const MAX_PAIRS: usize = 2_500_000;
/// A benchmark keeps the rig this long, so that its adjacent rounds meet the same conditions.
const TURN: Duration = Duration::from_secs(1);

/// A sample with a lower limit would hardly get to start.
const SHORTEST_TRIAL: Duration = Duration::from_millis(10);

/// A row whose change so far is this many times its threshold goes first, for up to this many rounds,
/// so that a large change is known early.
const URGENT: (f64, usize) = (6.0, 30);

pub struct RoundPlanner<'a> {
    pass: Pass<'a>,
    groups: Vec<Group<'a>>,
    /// Provisional until every group has had a round, as only then are the rows known.
    looks: Looks,
    rows_are_known: bool,
    /// Each group has run once, and those that the budget has no room for have ended.
    has_admitted: bool,
    spent: Duration,
    current: usize,
    turn_spent: Duration,
    layout: Layout,
}

impl<'a> RoundPlanner<'a> {
    /// `batches` has those of each of the pass's benchmarks, or none for one that runs whole.
    pub fn new(pass: Pass<'a>, batches: impl IntoIterator<Item = Option<Vec<Tried>>>) -> Self {
        let (mut groups, looks) = (Vec::new(), Looks::new(Rounds::UpTo(1), 1));
        for (rules, batches) in pass.benchmarks().zip(batches) {
            let seed = |groups: &[Group]| pass.seed.wrapping_add(groups.len() as u64);
            if batches.is_none() {
                groups.push(Group::new(rules, pass.filter, seed(&groups)));
            }
            for tried in batches.into_iter().flatten() {
                groups.push(Group::of_batch(rules, tried, seed(&groups), &looks));
            }
        }
        let layout = Layout { seed: pass.seed, number: 0 };
        RoundPlanner {
            pass,
            groups,
            looks,
            rows_are_known: false,
            has_admitted: false,
            spent: Duration::ZERO,
            current: 0,
            turn_spent: Duration::ZERO,
            layout,
        }
    }

    /// None when the run is over. `left` is the time until the job's timeout.
    pub fn next(&mut self, left: Duration) -> Option<Round> {
        self.end_groups(left);
        let current = self.groups.get(self.current)?;
        let has_turn =
            current.ending.is_none() && self.turn_spent < TURN && !current.variation.is_relinking();
        // A short budget may end before a group that waits has the rounds for any verdict.
        let has_too_few = |group: &Group| group.ending.is_none() && group.rounds < FEWEST_ROUNDS;
        let is_ahead = !has_too_few(current) && self.groups.iter().any(has_too_few);
        if !has_turn || is_ahead || !self.rows_are_known {
            self.current = self.neediest()?;
            self.turn_spent = Duration::ZERO;
        }
        let budget = self.pass.suite.measure.budget;
        let limit = SampleLimit::first(self.trial_time(), budget, self.budget_left());
        let group = &mut self.groups[self.current];
        self.layout.number += u64::from(group.variation.has_had(self.layout));
        Some(group.next_round(left, limit, self.layout))
    }

    /// First a warm-up and a round of each, then the urgent ones, then enough rounds of each for an answer, and then
    /// an equal share of the time for each benchmark. Those that have their answers wait for all that have not.
    fn neediest(&self) -> Option<usize> {
        let may_hurry =
            matches!(self.pass.rounds, Rounds::UpTo(_)) && self.spent < self.pass.budget / 4;
        let need = |group: &Group| {
            let mut rows = group.rows.judged();
            let is_urgent = may_hurry
                && group.rounds < URGENT.1
                && rows.any(|(_, trial)| trial.answer().is_none() && trial.lean() >= URGENT.0);
            match group.rounds {
                0 => (usize::from(group.has_run()), Duration::ZERO),
                _ if is_urgent => (2, group.spent_each),
                few @ ..FEWEST_ROUNDS => (2 + few, Duration::ZERO),
                _ => (2 + FEWEST_ROUNDS + usize::from(group.is_only_sizing()), group.spent_each),
            }
        };
        let open = self.groups.iter().enumerate().filter(|(_, group)| group.ending.is_none());
        let needs: Vec<_> = open.map(|(place, group)| (need(group), place)).collect();
        let ((rank, spent), neediest) = *needs.iter().min()?;
        // Before the next layout is linked, this one serves each group that is not far ahead. While time
        // is plentiful it serves each quick group, which would otherwise need a link of its own later.
        let is_plentiful = rank > 1 + FEWEST_ROUNDS && self.spent < self.pass.budget / 2;
        let unserved = needs.iter().filter(|((its_rank, its), place)| {
            let group = &self.groups[*place];
            let is_near = *its_rank == rank && *its <= spent + TURN;
            let is_quick = group.variation.is_relinking() && group.round_time() < TURN;
            (is_near || is_plentiful && is_quick) && !group.variation.has_had(self.layout)
        });
        Some(unserved.min().map_or(neediest, |(_, place)| *place))
    }

    fn budget_left(&self) -> Duration {
        self.pass.budget.saturating_sub(self.spent)
    }

    fn untried(&self) -> usize {
        self.groups.iter().filter(|group| group.ending.is_none() && !group.has_run()).count()
    }

    /// What the base may take in a group's first round. Once half the budget has gone to such rounds, the
    /// rest of them get a quarter of what is left, which still lets in any quick benchmarks.
    fn trial_time(&self) -> Duration {
        match self.groups.len() {
            1 => self.budget_left(),
            _ if self.spent < self.pass.budget / 2 => SampleLimit::affordable(self.pass.budget),
            _ => self.budget_left() / 8 / self.untried().max(1) as u32,
        }
    }

    /// Ends the groups that the budget has no room for.
    fn admit(&mut self) {
        let (has_time, left) = (self.trial_time() >= SHORTEST_TRIAL, self.budget_left());
        if self.has_admitted || has_time && self.untried() > 0 {
            return;
        }
        let open = self.groups.iter_mut().filter(|group| group.ending.is_none());
        let (mut tried, untried): (Vec<_>, Vec<_>) = open.partition(|group| group.has_run());
        untried.into_iter().for_each(|group| group.ending = Some(StopReason::NoTime));
        let costs = Vec::from_iter(tried.iter().map(|group| group.cost()));
        for place in left_out(&costs, left, self.pass.rounds.most()) {
            tried[place].ending = Some(StopReason::NoTime);
        }
        self.has_admitted = true;
    }

    /// None until each group has had a round.
    pub fn outlook(&self, left: Duration) -> Option<Outlook> {
        let left = left.min(self.budget_left());
        self.rows_are_known
            .then(|| outlook(&self.groups, &self.looks, self.pass.rounds.most(), left))
    }

    /// The name of the group that `next` gave a round, if that is its first.
    pub fn newcomer(&self) -> Option<&str> {
        Some(&self.groups[self.current]).filter(|group| !group.has_run()).map(Group::name)
    }

    /// Whether the latest round has left a row of its group called.
    pub fn has_call(&self) -> bool {
        self.groups[self.current].has_call()
    }

    /// Of the round that `next` gave.
    pub fn progress(&self) -> Progress {
        let group = &self.groups[self.current];
        let rows = || self.groups.iter().flat_map(|group| group.rows.judged());
        Progress::Measuring {
            group: group.name().to_owned(),
            round: group.rounds + usize::from(!group.is_warming_up()),
            settled: rows().filter(|(_, trial)| trial.is_settled() && !trial.is_hopeless()).count(),
            rows: rows().count(),
        }
    }

    pub fn record(&mut self, outcomes: &Outcomes, took: Duration) {
        self.turn_spent += took;
        self.spent += took;
        self.groups[self.current].record(outcomes, took, &self.looks);
        if matches!(self.pass.rounds, Rounds::UpTo(_)) {
            self.groups[self.current].adjust_length();
            self.groups[self.current].drop_settled();
        }
        if self.groups.iter().map(|group| group.rows.len()).sum::<usize>() * self.pass.builds
            > MAX_ROWS
        {
            let group = &mut self.groups[self.current];
            group.fail(Reason::TooManyRows(MAX_ROWS));
        }
    }

    pub fn finish(self) -> Vec<GroupResult> {
        let groups = self.groups.into_iter();
        groups.map(|group| group.finish(&self.looks)).collect()
    }

    fn end_groups(&mut self, left: Duration) {
        self.admit();
        let budget_left = self.budget_left();
        let pairs = self.groups.iter().map(|group| group.rows.len() * group.rounds);
        let is_full = pairs.sum::<usize>() * self.pass.builds >= MAX_PAIRS;
        let rounds = self.pass.rounds;
        for group in self.groups.iter_mut().filter(|group| group.ending.is_none()) {
            // So the last round ends about half a round, or one sample, after the budget.
            let is_spent = budget_left <= group.round_time() / 2;
            if group.rounds == 0 {
                if left.is_zero() {
                    group.fail(Reason::NotReached);
                } else if is_spent {
                    group.ending = Some(StopReason::NoTime);
                }
                continue;
            }
            let may_settle = matches!(rounds, Rounds::UpTo(_)) || group.rows.len() == 0;
            // Rows without a verdict still deserve enough samples to be read.
            let is_readable = group.rounds >= FEWEST_ROUNDS || group.rows.len() == 0;
            let endings = [
                (StopReason::Rounds, group.rounds >= rounds.most()),
                (StopReason::Budget, is_spent),
                // A round that the timeout cut short would count against its side.
                (StopReason::Timeout, left <= 2 * group.round_time() + TURN / 4),
                (StopReason::Full, is_full),
                (StopReason::Settled, may_settle && is_readable && group.is_settled()),
            ];
            let reasons = || endings.into_iter().filter_map(|(why, is)| is.then_some(why));
            let has_time =
                reasons().all(|why| matches!(why, StopReason::Rounds | StopReason::Settled));
            group.end(reasons().next(), has_time);
        }
        let has_begun = |group: &Group| group.rounds > 0 || group.ending.is_some();
        if !self.rows_are_known && self.groups.iter().all(has_begun) {
            let rows = self.groups.iter().flat_map(|group| group.rows.settled());
            let looks = Looks::new(rounds, rows.count() * self.pass.builds);
            self.looks = if self.pass.is_for_history { looks.for_history() } else { looks };
            self.rows_are_known = true;
        }
    }
}
