//! When to look at the data, and how much of the report's chance of error each look may spend.
//!
//! Whatever the noise, each paired ratio falls below the true median ratio by a coin's toss. So the
//! count of those below is a fair random walk, and the chance that it *ever* leaves a given corridor
//! can be worked out exactly. This is error spending (Lan and DeMets, 1983) for the sign test.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::estimate::detectable;
use super::summary::{quantile, sorted};

/// The chance that every interval of a report holds at every look.
pub const CONFIDENCE: f64 = 0.99;
/// With fewer, there is no interval.
pub const FEWEST_ROUNDS: usize = 3;

/// Looks for a large change, before ranks can say anything, with their shares of a row's risk.
const EARLY_LOOKS: [(usize, f64); 2] = [(7, 0.01), (10, 0.04)];
/// The share that ranks may spend before the last look. The rest waits, as a budget can end a run
/// at any round.
const INTERIM_SHARE: f64 = 0.1;
/// Of a ratio on a shared machine. It stands in until the run has shown its own.
const USUAL_NOISE: f64 = 0.05;
/// An interval that can set no outlier aside is wider than the normal one, and no use.
const USEFUL_RANK: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounds {
    /// Stop as soon as the answer is clear.
    UpTo(usize),
    /// Look once, at the end, with all of the risk.
    Exactly(usize),
}

impl Rounds {
    pub fn most(self) -> usize {
        let (Rounds::UpTo(most) | Rounds::Exactly(most)) = self;
        most
    }
}

/// How to draw an interval from the pairs so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Look {
    /// From the `rank`th smallest ratio to the `rank`th largest.
    Ranks { rank: usize },
    /// The neighbours' interval, of `z` standard errors. It needs sides of a like spread, and
    /// `rank` serves where they are not.
    Neighbours { z: f64, rank: usize },
    /// The mean, give or take `t` standard errors.
    Normal { t: f64 },
}

/// The plan for one report. Every row gets an equal share of the risk.
#[derive(Clone, Debug)]
pub struct Looks {
    row_risk: f64,
    /// By number of rounds: the look to take while more rounds can follow.
    interim: Vec<Option<Look>>,
    /// By number of rounds: the look to take if the run ends there.
    last: Vec<Option<Look>>,
}

impl Looks {
    /// `rows` is the number of rows in the report that get a verdict.
    pub fn new(rounds: Rounds, rows: usize) -> Looks {
        let row_risk = (1.0 - CONFIDENCE) / rows.max(1) as f64;
        let mut looks = Looks { row_risk, interim: vec![None], last: vec![None] };
        let mut walk = Walk::new();
        for n in 1..=rounds.most() {
            walk.step();
            let interim = match rounds {
                Rounds::UpTo(most) if n < most => walk.interim_look(n, most, row_risk),
                _ => None,
            };
            looks.interim.push(interim);
            looks.last.push(walk.last_look(n, row_risk));
        }
        looks
    }

    pub(super) fn interim(&self, rounds: usize) -> Option<Look> {
        self.interim.get(rounds).copied().flatten()
    }

    pub(super) fn last(&self, rounds: usize) -> Option<Look> {
        self.last.get(rounds).copied().flatten()
    }

    /// Whether noise is too unlikely to have kept two sides at different constants for this long.
    /// The worst case is a coarse clock that flips evenly between two readings.
    pub(super) fn constants_are_no_accident(&self, rounds: usize, last: bool) -> bool {
        let share = if last { 0.5 } else { EARLY_LOOKS[0].1 };
        2.0 * 0.25_f64.powf(rounds as f64) <= self.row_risk * share
    }

    /// The change that so many rounds would probably call, given some [`deviations`](super::Trial::deviations).
    pub fn detectable(&self, rounds: usize, deviations: &[f64]) -> Option<f64> {
        let Look::Normal { t } =
            (rounds >= FEWEST_ROUNDS).then(|| normal_look(rounds, self.row_risk))?
        else {
            return None;
        };
        let sizes = sorted(deviations.iter().map(|deviation| deviation.abs()));
        // Half of normal noise is smaller than 0.67 standard deviations.
        let noise = if sizes.len() < 5 { USUAL_NOISE } else { quantile(&sizes, 0.5) / 0.67 };
        let margin = t * noise / (rounds as f64).sqrt();
        Some(detectable([(-margin).exp_m1(), margin.exp_m1()]))
    }

    /// The number of standard errors that noise exceeds in one row with that row's whole risk.
    pub(super) fn z(&self) -> f64 {
        normal_limit(self.row_risk)
    }
}

/// The chance of each count of ratios below the true median, among the runs that no look has misled.
struct Walk {
    chances: Vec<f64>,
    spent_on_ranks: f64,
    spent_early: f64,
    next_look: usize,
}

impl Walk {
    fn new() -> Walk {
        Walk { chances: vec![1.0], spent_on_ranks: 0.0, spent_early: 0.0, next_look: 12 }
    }

    fn step(&mut self) {
        self.chances.push(0.0);
        for count in (1..self.chances.len()).rev() {
            self.chances[count] = (self.chances[count] + self.chances[count - 1]) / 2.0;
        }
        self.chances[0] /= 2.0;
    }

    fn interim_look(&mut self, n: usize, most: usize, risk: f64) -> Option<Look> {
        if let Some((_, share)) = EARLY_LOOKS.iter().find(|(at, _)| *at == n) {
            self.spent_early += risk * share;
            return Some(normal_look(n, risk * share));
        }
        if n < self.next_look {
            return None;
        }
        // Looks a tenth apart lose little, and keep a row's work in proportion to its rounds.
        self.next_look = n + n.div_ceil(10);
        let due = risk * INTERIM_SHARE * (n as f64 / most as f64).sqrt();
        let (rank, cost) = self.deepest_rank(due - self.spent_on_ranks);
        self.spent_on_ranks += cost;
        self.chances[..rank].fill(0.0);
        self.chances[n + 1 - rank..].fill(0.0);
        (rank > 0).then_some(Look::Ranks { rank })
    }

    fn last_look(&self, n: usize, risk: f64) -> Option<Look> {
        let left = risk - self.spent_on_ranks - self.spent_early;
        let z = normal_limit(left);
        match self.deepest_rank(left) {
            // A sum of n signs cannot score over the root of n, and is blunt until well short of it.
            (rank, _) if n as f64 >= 4.0 * z * z => Some(Look::Neighbours { z, rank }),
            (rank, _) if rank >= USEFUL_RANK => Some(Look::Ranks { rank }),
            _ => (n >= FEWEST_ROUNDS).then(|| normal_look(n, left)),
        }
    }

    /// The narrowest interval whose added chance of missing, on either side, is within `risk`.
    fn deepest_rank(&self, risk: f64) -> (usize, f64) {
        let (mut rank, mut cost) = (0, 0.0);
        while cost + 2.0 * self.chances[rank] <= risk {
            cost += 2.0 * self.chances[rank];
            rank += 1;
        }
        (rank, cost)
    }
}

fn normal_limit(risk: f64) -> f64 {
    -Normal::standard().inverse_cdf(risk / 2.0)
}

fn normal_look(n: usize, risk: f64) -> Look {
    let students = StudentsT::new(0.0, 1.0, (n - 1) as f64).expect("there are several rounds");
    Look::Normal { t: -students.inverse_cdf(risk / 2.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn misses(look: Option<Look>, below: usize, n: usize) -> bool {
        matches!(look, Some(Look::Ranks { rank }) if below < rank || n - below < rank)
    }

    #[test]
    fn over_every_possible_run_ranks_miss_the_median_within_their_risk() {
        let most = 18;
        let looks = Looks::new(Rounds::UpTo(most), 1);
        let misled = (0..1_u32 << most).filter(|signs| {
            let below = |n: usize| (signs & ((1 << n) - 1)).count_ones() as usize;
            (1..most).any(|n| misses(looks.interim(n), below(n), n))
                || misses(looks.last(most), below(most), most)
        });
        let chance = misled.count() as f64 / f64::from(1 << most);
        assert!((0.005..=0.0095).contains(&chance), "{chance}");
    }

    #[test]
    fn a_fixed_number_of_rounds_gives_the_textbook_intervals() {
        let looks = Looks::new(Rounds::Exactly(100), 1);
        assert!((0..=100).all(|n| looks.interim(n).is_none()));
        assert_eq!(looks.last(20), Some(Look::Ranks { rank: 4 }));
        assert!(
            matches!(looks.last(100), Some(Look::Neighbours { z, rank: 37 }) if (z - 2.576).abs() < 1e-3)
        );
        assert!(matches!(looks.last(3), Some(Look::Normal { t }) if (t - 9.925).abs() < 1e-3));
        assert_eq!(looks.last(2), None);
    }

    #[test]
    fn the_largest_report_still_gets_finite_limits() {
        let looks = Looks::new(Rounds::UpTo(400), 100_000);
        // With two degrees of freedom, t is the root of one over the risk.
        assert!(matches!(looks.last(3), Some(Look::Normal { t }) if (t - 3162.3).abs() < 1.0));
        assert!(matches!(looks.last(400), Some(Look::Neighbours { rank, .. }) if rank > 140));
    }
}
