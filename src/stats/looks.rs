//! When to look at the data, and how many standard errors each look asks for.
//!
//! There are two promises, and each has its own [`Boundary`]. A call must be rare in a whole report, so
//! the rows share that risk. `unchanged` can be wrong only for a row that did change, so each row has
//! the whole of that one.

use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

use super::estimate::detectable;
use super::summary::{quantile, sorted};

/// The chance that a report has no false call, and that a changed row is not taken for unchanged.
pub const CONFIDENCE: f64 = 0.99;
/// With fewer, there is no interval.
pub const FEWEST_ROUNDS: usize = 3;

/// Looks for a large change, before ranks can say anything, with their shares of the risk.
const EARLY_LOOKS: [(usize, f64); 2] = [(7, 0.01), (10, 0.04)];
/// Ranks are first looked at after so many rounds, and again whenever those have grown by a tenth.
const FIRST_LOOK: usize = 12;
const GROWTH: usize = 10;
/// What those looks share equally. The rest waits for a last one, as a budget can end a run at any round.
const INTERIM_SHARE: f64 = 0.8;
/// Calls keep more for the last look, which is where a small change on a noisy machine is found.
const INTERIM_SHARE_OF_CALLS: f64 = 0.4;
/// Of a ratio on a shared machine. It stands in until the run has shown its own.
const USUAL_NOISE: f64 = 0.05;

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
    /// By the ranks of neighbouring samples, to `z` standard errors.
    Ranks { z: f64 },
    /// The mean, give or take `t` standard errors.
    Normal { t: f64 },
}

/// The plan for one report.
#[derive(Clone, Debug)]
pub struct Looks {
    pub(super) for_call: Boundary,
    pub(super) for_unchanged: Boundary,
    /// The rounds by which a noisy row's prospects are judged. With none, no row is given up.
    pub(super) most_rounds: Option<usize>,
}

impl Looks {
    /// `rows` is the number of rows in the report that get a verdict.
    pub fn new(rounds: Rounds, rows: usize) -> Looks {
        let risk = 1.0 - CONFIDENCE;
        Looks {
            for_call: Boundary::new(
                rounds,
                risk / 2.0 / rows.max(1) as f64,
                INTERIM_SHARE_OF_CALLS,
            ),
            for_unchanged: Boundary::new(rounds, risk, INTERIM_SHARE),
            most_rounds: Some(rounds.most()),
        }
    }

    /// For a run that enters a history, which adds up changes too small to be called. That takes
    /// sharper estimates than a verdict does, so `unchanged` asks for as much evidence as a call.
    pub fn for_history(self) -> Looks {
        Looks { for_unchanged: self.for_call.clone(), most_rounds: None, ..self }
    }

    /// Whether noise is too unlikely to have kept two sides at different constants for this long.
    /// The worst case is a coarse clock that flips evenly between two readings.
    pub(super) fn constants_are_no_accident(&self, rounds: usize, last: bool) -> bool {
        let share = if last { 0.5 } else { EARLY_LOOKS[0].1 };
        0.25_f64.powf(rounds as f64) <= self.for_call.risk * share
    }

    /// The change that so many rounds would probably call, given some [`deviations`](super::Trial::deviations).
    pub fn detectable(&self, rounds: usize, deviations: &[f64]) -> Option<f64> {
        let t = (rounds >= FEWEST_ROUNDS).then(|| students_limit(rounds, self.for_call.risk))?;
        let sizes = sorted(deviations.iter().map(|deviation| deviation.abs()));
        // Half of normal noise is smaller than 0.67 standard deviations.
        let noise = if sizes.len() < 5 { USUAL_NOISE } else { quantile(&sizes, 0.5) / 0.67 };
        let margin = t * noise / (rounds as f64).sqrt();
        Some(detectable([(-margin).exp_m1(), margin.exp_m1()]))
    }

    /// The number of standard errors that noise exceeds in one row with that row's whole risk.
    pub(super) fn z(&self) -> f64 {
        normal_limit(self.for_call.risk)
    }
}

/// The looks for one promise. Over all of them, each end of an interval is wrong with a chance of `risk`.
#[derive(Clone, Debug)]
pub(super) struct Boundary {
    risk: f64,
    /// No look before the last is taken from this round on.
    interim_until: usize,
    /// Of every look by ranks but the last (Pocock, 1977).
    z: f64,
}

impl Boundary {
    fn new(rounds: Rounds, risk: f64, interim_share: f64) -> Boundary {
        let interim_until = if let Rounds::UpTo(most) = rounds { most } else { 0 };
        let mut limits = (0..).map(|step| normal_limit(risk) + 0.01 * f64::from(step));
        let z = limits.find(|z| chance_of_crossing(*z, interim_until) <= interim_share * risk);
        Boundary { risk, interim_until, z: z.expect("the chance falls to zero") }
    }

    /// The look to take while more rounds can follow.
    pub(super) fn interim(&self, rounds: usize) -> Option<Look> {
        if rounds >= self.interim_until {
            return None;
        }
        match EARLY_LOOKS.iter().find(|(at, _)| *at == rounds) {
            Some((_, share)) => Some(Look::Normal { t: students_limit(rounds, self.risk * share) }),
            None => (looks_by_ranks(self.z).find(|at| *at >= rounds) == Some(rounds))
                .then_some(Look::Ranks { z: self.z }),
        }
    }

    /// The look to take if the run ends here, with all the risk that is left.
    pub(super) fn last(&self, rounds: usize) -> Option<Look> {
        let until = self.interim_until.min(rounds + 1);
        let early = EARLY_LOOKS.iter().filter(|(at, _)| *at < until).map(|(_, share)| share);
        let left = self.risk * (1.0 - early.sum::<f64>()) - chance_of_crossing(self.z, until);
        let z = normal_limit(left);
        // With fewer rounds, ranks can set no outlier aside, and give a wider interval than the mean does.
        match rounds as f64 >= 1.5 * z * z {
            true => Some(Look::Ranks { z }),
            false => {
                (rounds >= FEWEST_ROUNDS).then(|| Look::Normal { t: students_limit(rounds, left) })
            }
        }
    }
}

/// The rounds after which ranks are looked at. The ranks of n rounds cannot score over the root of n.
fn looks_by_ranks(z: f64) -> impl Iterator<Item = usize> {
    let all = std::iter::successors(Some(FIRST_LOOK), |at| Some(at + at.div_ceil(GROWTH)));
    all.skip_while(move |at| (*at as f64) < z * z + 1.0)
}

/// The chance that noise scores over `z` at any look before the round `until`. This is Siegmund's
/// approximation for a repeated significance test (Sequential Analysis, 1985, chapter 4).
fn chance_of_crossing(z: f64, until: usize) -> f64 {
    let looks = looks_by_ranks(z).take_while(|at| *at < until).count();
    let (normal, step) = (Normal::standard(), (1.0 / GROWTH as f64).ln_1p());
    let each = z / 2.0 * normal.pdf(z) * step * (-0.583 * z * step.sqrt()).exp();
    looks.checked_sub(1).map_or(0.0, |later| normal.sf(z) + later as f64 * each)
}

fn normal_limit(risk: f64) -> f64 {
    -Normal::standard().inverse_cdf(risk)
}

fn students_limit(rounds: usize, risk: f64) -> f64 {
    let students = StudentsT::new(0.0, 1.0, (rounds - 1) as f64).expect("there are several rounds");
    -students.inverse_cdf(risk)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sum of coin tosses is the coarsest score that ranks give, and its chances are known exactly.
    #[test]
    fn over_every_possible_run_of_coin_tosses_an_end_is_wrong_within_its_risk() {
        for (most, risk) in [(30, 0.01), (400, 0.01), (400, 1e-4), (2000, 0.005)] {
            let boundary = Boundary::new(Rounds::UpTo(most), risk, INTERIM_SHARE);
            let (mut chances, mut wrong) = (vec![1.0], 0.0);
            for n in 1..=most {
                let of = |heads: usize| chances.get(heads).copied().unwrap_or_default();
                chances =
                    (0..=n).map(|heads| (of(heads) + of(heads.wrapping_sub(1))) / 2.0).collect();
                let look = if n < most { boundary.interim(n) } else { boundary.last(n) };
                let Some(Look::Ranks { z }) = look else { continue };
                let fewest = ((n as f64 + z * (n as f64).sqrt()) / 2.0) as usize + 1;
                wrong += chances[fewest..].iter_mut().map(std::mem::take).sum::<f64>();
            }
            assert!((0.4 * risk..=0.95 * risk).contains(&wrong), "{wrong} in {most} rounds");
        }
    }

    #[test]
    fn a_fixed_number_of_rounds_gives_the_textbook_intervals() {
        let Looks { for_call, for_unchanged, .. } = Looks::new(Rounds::Exactly(100), 1);
        assert!((0..=100).all(|n| for_call.interim(n).is_none()));
        assert!(matches!(for_call.last(100), Some(Look::Ranks { z }) if (z - 2.576).abs() < 1e-3));
        assert!(
            matches!(for_unchanged.last(100), Some(Look::Ranks { z }) if (z - 2.326).abs() < 1e-3)
        );
        assert!(matches!(for_call.last(3), Some(Look::Normal { t }) if (t - 9.925).abs() < 1e-3));
        assert_eq!(for_call.last(2), None);
    }

    #[test]
    fn the_largest_report_still_gets_finite_limits() {
        let looks = Looks::new(Rounds::UpTo(400), 100_000).for_call;
        // With two degrees of freedom, t is the root of one over the risk.
        assert!(matches!(looks.last(3), Some(Look::Normal { t }) if (t - 3162.3).abs() < 1.0));
        assert!(matches!(looks.last(400), Some(Look::Ranks { z }) if z < 6.0));
    }
}
