//! Changes in spread or in the tail, which a median does not show.

use serde::{Deserialize, Serialize};

use super::summary::{quantile, sorted};
use super::{Criteria, Pair};

/// Head over base, less 1, of a feature other than the median.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Shape {
    /// The mean distance of a sample from its side's median. None where the base's is zero.
    Spread { change: Option<f64> },
    /// The mean of the worst tenth of the samples.
    Tail { change: f64 },
}

/// Two outliers on one side score just over this, and a single one cannot.
const SUSPICIOUS_SCORE: f64 = 1.4;

/// Both sides' samples, turned so that larger is worse.
pub(super) struct Shapes {
    base: Profile,
    head: Profile,
    threshold: f64,
    /// The least difference worth a mention, in the metric's unit.
    matters: f64,
}

struct Profile {
    /// Each sample's distance above the median, in the order taken.
    offsets: Vec<f64>,
    median: f64,
    spread: f64,
    quartile_range: f64,
    worst_tenth: f64,
}

impl Profile {
    fn of(values: Vec<f64>) -> Profile {
        let ordered = sorted(values.iter().copied());
        let median = quantile(&ordered, 0.5);
        let offsets: Vec<f64> = values.iter().map(|value| value - median).collect();
        let tenth = ordered.len().div_ceil(10);
        Profile {
            median,
            spread: offsets.iter().map(|offset| offset.abs()).sum::<f64>() / values.len() as f64,
            quartile_range: quantile(&ordered, 0.75) - quantile(&ordered, 0.25),
            worst_tenth: ordered.iter().rev().take(tenth).sum::<f64>() / tenth as f64,
            offsets,
        }
    }
}

impl Shapes {
    pub(super) fn of(pairs: &[Pair], criteria: &Criteria) -> Shapes {
        let turn = if criteria.higher_is_worse { 1.0 } else { -1.0 };
        let base = Profile::of(pairs.iter().map(|pair| turn * pair.base).collect());
        Shapes {
            head: Profile::of(pairs.iter().map(|pair| turn * pair.head).collect()),
            threshold: criteria.threshold,
            matters: (criteria.threshold * base.median.abs()).max(criteria.floor),
            base,
        }
    }

    /// A change that is large enough to matter, and scores at least `z`.
    pub(super) fn change(&self, z: f64) -> Option<Shape> {
        let (base, head) = (&self.base, &self.head);
        let spread_changed = self.spread_differs(2.0) && self.spread_score() >= z;
        let spread =
            Shape::Spread { change: (base.spread > 0.0).then(|| head.spread / base.spread - 1.0) };
        if spread_changed && apart(base.quartile_range, head.quartile_range, 2.0) {
            return Some(spread);
        }
        self.tail_change(z).or(spread_changed.then_some(spread))
    }

    /// Whether more rounds may well prove a change.
    pub(super) fn in_doubt(&self, z: f64) -> bool {
        self.spread_differs(3.0) && (SUSPICIOUS_SCORE..z).contains(&self.spread_score())
    }

    fn spread_differs(&self, factor: f64) -> bool {
        let (base, head) = (self.base.spread, self.head.spread);
        apart(base, head, factor) && (head - base).abs() > self.matters / 2.0
    }

    fn spread_score(&self) -> f64 {
        self.score(f64::abs)
    }

    fn tail_change(&self, z: f64) -> Option<Shape> {
        let (base, head) = (self.base.worst_tenth, self.head.worst_tenth);
        let pooled = sorted(self.base.offsets.iter().chain(&self.head.offsets).copied());
        let edge = quantile(&pooled, 0.9);
        let change = head / base - 1.0;
        let matters = (head - base).abs() > self.matters && change.abs() >= self.threshold;
        let proven = self.score(|offset| (offset - edge).max(0.0)) >= z;
        (base != 0.0 && matters && proven).then_some(Shape::Tail { change })
    }

    /// How far a feature of the samples differs between the sides. If they are alike, the coin
    /// decides the sign of each round's term, and the sum is about standard normal at worst.
    fn score(&self, feature: impl Fn(f64) -> f64) -> f64 {
        let (mut sum, mut squares) = (0.0_f64, 0.0_f64);
        for (base, head) in self.base.offsets.iter().zip(&self.head.offsets) {
            let term = feature(*head) - feature(*base);
            sum += term;
            squares += term * term;
        }
        sum.abs() / squares.sqrt().max(f64::MIN_POSITIVE)
    }
}

fn apart(a: f64, b: f64, factor: f64) -> bool {
    a.max(b) > factor * a.min(b)
}
