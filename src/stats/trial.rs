//! One row's pairs, judged as they arrive.

use super::Pair;
use super::estimate::{Basis, Estimate};
use super::looks::{FEWEST_ROUNDS, Look, Looks};
use super::prospect::Prospect;
use super::shape::{Shape, Shapes};
use super::summary::{quantile, sorted};

/// While more rounds can be had, the normal assumption only calls a change known to exceed this.
const LARGE_CHANGE: f64 = 0.1;
/// A call needs an interval that stays this share of the threshold away from zero. Otherwise a true
/// change of half the threshold is called whenever noise lifts its estimate over the line.
const CLEARANCE: f64 = 0.25;
/// A change's size is known well enough when its interval is no wider than this share of it...
const KNOWN_WIDTH: f64 = 0.6;
/// ...or when the rounds that it took to call it have grown by this factor.
const SIZING_ROUNDS: usize = 2;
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
    /// Whether all of the interval lies beyond the threshold.
    is_certain: bool,
}

impl Judgement {
    /// A later look may still take it back.
    pub fn is_provisional(&self) -> bool {
        self.call != Call::Unchanged && !self.is_certain
    }

    fn is_sized(&self) -> bool {
        let widest = (KNOWN_WIDTH * self.estimate.rise.abs()).max(self.threshold);
        let is_narrow = self.estimate.bounds.is_some_and(|(_, [low, high])| high - low <= widest);
        self.call == Call::Unchanged || self.is_certain && is_narrow
    }
}

#[derive(Clone, Debug)]
pub struct Trial {
    criteria: Criteria,
    pairs: Vec<Pair>,
    /// The latest clear answer. All looks hold at once, so any of them may be reported, unless it was
    /// called for an estimate that has since moved.
    answer: Option<Judgement>,
    /// The round since which there has been an answer.
    answered_at: usize,
    shape_in_doubt: bool,
    is_hopeless: bool,
}

impl Trial {
    pub fn new(criteria: Criteria) -> Trial {
        let (pairs, answer, answered_at, shape_in_doubt, is_hopeless) = Default::default();
        Trial { criteria, pairs, answer, answered_at, shape_in_doubt, is_hopeless }
    }

    pub fn pairs(&self) -> &[Pair] {
        &self.pairs
    }

    pub fn record(&mut self, pair: Pair, looks: &Looks) {
        if self.pairs.last() != Some(&pair) {
            self.answer.take_if(|answer| answer.estimate.basis() == Some(Basis::Exact));
        }
        self.pairs.push(pair);
        let rounds = self.pairs.len();
        let (for_call, for_unchanged) =
            (looks.for_call.interim(rounds), looks.for_unchanged.interim(rounds));
        if for_call.or(for_unchanged).is_none() {
            return;
        }
        let judgement = self.judge(for_call, for_unchanged, looks, false);
        // Constants have no spread for the normal assumption to work with.
        let is_premature = judgement.estimate.basis() == Some(Basis::Normal) && self.is_constant();
        if is_clear_with_rounds_to_spare(&judgement) && !is_premature {
            if self.answer.replace(judgement).is_none_or(|before| before.call != judgement.call) {
                self.answered_at = rounds;
            }
        } else {
            self.answer.take_if(|answer| answer.is_provisional());
        }
        self.is_hopeless = self.answer.is_none()
            && prospect(&judgement, for_call, looks).is_some_and(|prospect| prospect.is_hopeless());
        self.shape_in_doubt = self.answer.is_some_and(|answer| answer.call == Call::Unchanged)
            && Shapes::of(&self.pairs, &self.criteria).in_doubt(looks.z());
    }

    /// Whether this row needs no more rounds.
    pub fn is_settled(&self) -> bool {
        let has_had_its_rounds = self.pairs.len() >= SIZING_ROUNDS * self.answered_at;
        self.answer.is_some_and(|answer| answer.is_sized() || has_had_its_rounds)
            && !self.shape_in_doubt
            || self.is_hopeless
    }

    /// Whether it has no answer, and is too noisy to get one in the rounds that are allowed.
    pub fn is_hopeless(&self) -> bool {
        self.is_hopeless
    }

    /// The answer so far. A trial that was stopped because it had settled gets no further look, since
    /// the data chose the moment.
    pub fn answer(&self) -> Option<Judgement> {
        self.answer
    }

    /// The answer when the rounds or the time have run out. None without any pairs.
    pub fn last_look(&self, looks: &Looks) -> Option<Judgement> {
        self.pairs.first()?;
        let rounds = self.pairs.len();
        let judgement =
            self.judge(looks.for_call.last(rounds), looks.for_unchanged.last(rounds), looks, true);
        match judgement.call {
            Call::Inconclusive => {
                self.answer.filter(|answer| !answer.is_provisional()).or(Some(judgement))
            }
            _ => Some(judgement),
        }
    }

    /// The change so far, in thresholds and without a sign. It proves nothing.
    pub fn lean(&self) -> f64 {
        let Some(estimate) = self.pairs.first().map(|_| Estimate::of(&self.pairs, None, 0.0))
        else {
            return 0.0;
        };
        let Criteria { threshold, floor, .. } = self.criteria;
        if estimate.difference().abs() <= floor { 0.0 } else { estimate.rise.abs() / threshold }
    }

    /// Each round's log ratio, less their median once there are enough for one.
    pub fn deviations(&self) -> impl Iterator<Item = f64> {
        let ratios = self.pairs.iter().map(|pair| (pair.head / pair.base).ln());
        let ratios = sorted(ratios.filter(|ratio| ratio.is_finite()));
        let centre = if ratios.len() > FEWEST_ROUNDS { quantile(&ratios, 0.5) } else { 0.0 };
        ratios.into_iter().map(move |ratio| ratio - centre)
    }

    /// The usual scatter of the ratios in so many `rounds`, before the `latest` ones, in thresholds.
    pub fn noise(&self, latest: usize, rounds: usize) -> Option<f64> {
        let pairs = &self.pairs[self.pairs.len().checked_sub(latest + rounds)?..][..rounds];
        let ratios = sorted(pairs.iter().map(|pair| (pair.head / pair.base).ln()));
        // Normal noise has 70% of its values within a standard deviation.
        let noise = (quantile(&ratios, 0.85) - quantile(&ratios, 0.15)) / 2.0;
        Some(noise / self.criteria.threshold).filter(|noise| noise.is_normal())
    }

    pub fn shape(&self, looks: &Looks) -> Option<Shape> {
        self.pairs.first()?;
        Shapes::of(&self.pairs, &self.criteria).change(looks.z())
    }

    /// An unchanged row has the narrower interval that showed it to be so. Any other has the wider one.
    fn judge(
        &self,
        for_call: Option<Look>,
        for_unchanged: Option<Look>,
        looks: &Looks,
        last: bool,
    ) -> Judgement {
        if self.is_exact(looks, last) {
            return self.judgement(Estimate::exact(self.pairs[0]));
        }
        let by = |look| self.judgement(Estimate::of(&self.pairs, look, self.criteria.grain));
        match by(for_call) {
            wide if wide.call == Call::Inconclusive => Some(by(for_unchanged))
                .filter(|narrow| narrow.call == Call::Unchanged)
                .unwrap_or(wide),
            wide => wide,
        }
    }

    fn judgement(&self, estimate: Estimate) -> Judgement {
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
            is_certain: estimate
                .bounds
                .is_some_and(|(_, [low, high])| low.max(-high) >= limit * (1.0 - ROUNDING)),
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
    let is_apart = low > CLEARANCE * limit || high < -CLEARANCE * limit;
    if is_apart && estimate.rise.abs() >= limit * (1.0 - ROUNDING) {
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

/// None while a large change is still possible, since ruling that out is worth the rounds too.
fn prospect(judgement: &Judgement, look: Option<Look>, looks: &Looks) -> Option<Prospect> {
    let (Judgement { estimate, threshold, rounds, .. }, most) = (judgement, looks.most_rounds?);
    let z = |look| if let Some(Look::Ranks { z }) = look { Some(z) } else { None };
    let (_, [low, high]) =
        estimate.bounds.filter(|(_, [low, high])| high.max(-low) < LARGE_CHANGE)?;
    let error = (high - low) / 2.0 / z(look)?;
    let last_error = error * (*rounds as f64 / most as f64).sqrt();
    let [for_call, for_unchanged] =
        [&looks.for_call, &looks.for_unchanged].map(|boundary| z(boundary.last(most)));
    Some(Prospect {
        change: estimate.rise,
        error,
        last_error,
        least_called: threshold.max(CLEARANCE * threshold + for_call? * last_error),
        most_unchanged: threshold - for_unchanged? * last_error,
    })
}

fn is_clear_with_rounds_to_spare(judgement: &Judgement) -> bool {
    match (judgement.call, judgement.estimate.bounds) {
        (Call::Inconclusive, _) | (Call::Unchanged, Some((Basis::Normal, _))) => false,
        (_, Some((Basis::Normal, [low, high]))) => low.abs().min(high.abs()) > LARGE_CHANGE,
        _ => true,
    }
}
