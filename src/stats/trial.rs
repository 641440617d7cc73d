//! One row's pairs, judged as they arrive.

use super::Pair;
use super::estimate::{Basis, Estimate};
use super::looks::{FEWEST_ROUNDS, Look, Looks};
use super::shape::{Shape, Shapes};

/// While more rounds can be had, the normal assumption only calls a change known to exceed this.
const LARGE_CHANGE: f64 = 0.1;
/// So that 100 to 102 reaches a threshold of 2%, however the division rounds.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Criteria {
    /// Smaller changes are not called.
    pub threshold: f64,
    /// Nor are differences below this, in the metric's unit.
    pub floor: f64,
    /// The step in which the instrument reads, in the metric's unit. Zero if it counts exactly.
    pub grain: f64,
    pub higher_is_worse: bool,
}

impl Criteria {
    /// For a finely measured time.
    pub fn with_threshold(threshold: f64) -> Criteria {
        Criteria { threshold, floor: 0.0, grain: 0.0, higher_is_worse: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Worse,
    Better,
    Unchanged,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judgement {
    pub call: Call,
    pub estimate: Estimate,
    /// The criteria's threshold, or their floor where that is more.
    pub threshold: f64,
    /// The rounds that it rests on. Any later ones gave no clear answer of their own.
    pub rounds: usize,
}

#[derive(Clone, Debug)]
pub struct Trial {
    criteria: Criteria,
    pairs: Vec<Pair>,
    /// The latest clear answer. All looks hold at once, so any of them may be reported.
    answer: Option<Judgement>,
    shape_in_doubt: bool,
}

impl Trial {
    pub fn new(criteria: Criteria) -> Trial {
        Trial { criteria, pairs: Vec::new(), answer: None, shape_in_doubt: false }
    }

    pub fn pairs(&self) -> &[Pair] {
        &self.pairs
    }

    pub fn record(&mut self, pair: Pair, looks: &Looks) {
        if self.pairs.last() != Some(&pair) {
            self.answer.take_if(|answer| answer.estimate.basis() == Some(Basis::Exact));
        }
        self.pairs.push(pair);
        let Some(look) = looks.interim(self.pairs.len()) else {
            return;
        };
        let judgement = self.judge(Some(look), looks, false);
        // Constants have no spread for the normal assumption to work with.
        let is_premature = judgement.estimate.basis() == Some(Basis::Normal) && self.is_constant();
        if is_clear_with_rounds_to_spare(&judgement) && !is_premature {
            self.answer = Some(judgement);
        }
        self.shape_in_doubt = self.answer.is_some_and(|it| it.call == Call::Unchanged)
            && Shapes::of(&self.pairs, &self.criteria).in_doubt(looks.z());
    }

    /// Whether this row needs no more rounds.
    pub fn is_settled(&self) -> bool {
        self.answer.is_some() && !self.shape_in_doubt
    }

    /// The answer of a settled trial that was stopped for that reason. It gets no further look,
    /// since the data chose the moment.
    pub fn answer(&self) -> Option<Judgement> {
        self.answer
    }

    /// The answer when the rounds or the time have run out. None without any pairs.
    pub fn last_look(&self, looks: &Looks) -> Option<Judgement> {
        self.pairs.first()?;
        let judgement = self.judge(looks.last(self.pairs.len()), looks, true);
        match judgement.call {
            Call::Inconclusive => self.answer.or(Some(judgement)),
            _ => Some(judgement),
        }
    }

    pub fn shape(&self, looks: &Looks) -> Option<Shape> {
        self.pairs.first()?;
        Shapes::of(&self.pairs, &self.criteria).change(looks.z())
    }

    fn judge(&self, look: Option<Look>, looks: &Looks, last: bool) -> Judgement {
        let estimate = match self.is_exact(looks, last) {
            true => Estimate::exact(self.pairs[0]),
            false => Estimate::of(&self.pairs, look, self.criteria.grain),
        };
        let Criteria { threshold, floor, .. } = self.criteria;
        // No fraction of zero is a threshold, so from zero any difference above the floor counts.
        let (limit, threshold) = match estimate.base.abs() {
            0.0 => (floor, threshold),
            base => (threshold.max(floor / base), threshold.max(floor / base)),
        };
        Judgement {
            call: call(&estimate, limit, self.criteria.higher_is_worse),
            estimate,
            threshold,
            rounds: self.pairs.len(),
        }
    }

    fn is_constant(&self) -> bool {
        self.pairs.iter().all(|pair| *pair == self.pairs[0])
    }

    /// Constants are believed once chance cannot explain them, or when no more rounds can be had
    /// and the instrument has no grain to hide noise in.
    fn is_exact(&self, looks: &Looks, last: bool) -> bool {
        let rounds = self.pairs.len();
        let taken_on_trust = last && rounds >= FEWEST_ROUNDS && self.criteria.grain == 0.0;
        self.is_constant() && (taken_on_trust || looks.constants_are_no_accident(rounds, last))
    }
}

fn call(estimate: &Estimate, limit: f64, higher_is_worse: bool) -> Call {
    let Some((_, [low, high])) = estimate.bounds else {
        return Call::Inconclusive;
    };
    let excludes_zero = low > 0.0 || high < 0.0;
    if excludes_zero && estimate.rise.abs() >= limit * (1.0 - ROUNDING) {
        match (estimate.rise > 0.0) == higher_is_worse {
            true => Call::Worse,
            false => Call::Better,
        }
    } else if -limit <= low && high <= limit {
        Call::Unchanged
    } else {
        Call::Inconclusive
    }
}

fn is_clear_with_rounds_to_spare(judgement: &Judgement) -> bool {
    match (judgement.call, judgement.estimate.bounds) {
        (Call::Inconclusive, _) | (Call::Unchanged, Some((Basis::Normal, _))) => false,
        (_, Some((Basis::Normal, [low, high]))) => low.abs().min(high.abs()) > LARGE_CHANGE,
        _ => true,
    }
}
