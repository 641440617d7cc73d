//! Which factors, and pairs of factors, explain a set of values: a stepwise analysis of variance.
//!
//! Terms are fitted by backfitting, which is quick and, on a balanced sample, near exact. Where it
//! is not, it understates a new term, so it errs towards silence.

use std::collections::HashMap;

use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::summary::{mean_and_stddev, quantile, sorted};

const SWEEPS: usize = 12;
const MAX_TERMS: usize = 40;
/// In robust standard deviations. Normal noise goes this far in one value of two million.
const OUTLYING: f64 = 5.0;

/// The factors of one effect: one, or two that act together.
pub type Term = Vec<usize>;

pub struct Explanation {
    /// With each one's share of the variance.
    pub terms: Vec<(Term, f64)>,
    pub unexplained: f64,
    /// Each value, less what the terms predict.
    pub residuals: Vec<f64>,
    /// Indices of values, furthest first.
    pub outliers: Vec<usize>,
}

/// `levels` has, for each value, the level of each factor. `risk` is the chance of naming any term
/// in pure noise. An effect whose root mean square is under `least` is not worth naming.
pub fn explain(levels: &[&[usize]], values: &[f64], risk: f64, least: f64) -> Explanation {
    let all = Data::new(levels, values);
    let mut terms = all.select(risk, least);
    // Outliers can hide an effect, so the choice is made again without them.
    let wild = outliers(&all.residuals(&terms), least);
    if !wild.is_empty() {
        let tame = (0..values.len()).filter(|index| !wild.contains(index));
        let (levels, values): (Vec<_>, Vec<_>) = tame.map(|at| (levels[at], values[at])).unzip();
        terms = Data::new(&levels, &values).select(risk, least);
    }
    terms.sort_by_key(Vec::len);
    let left: Vec<f64> = (0..=terms.len()).map(|n| squares(&all.residuals(&terms[..n]))).collect();
    let total = left[0].max(f64::MIN_POSITIVE);
    let shares = left.windows(2).map(|two| (two[0] - two[1]).max(0.0) / total);
    let residuals = all.residuals(&terms);
    Explanation {
        unexplained: squares(&residuals) / total,
        terms: terms.into_iter().zip(shares).collect(),
        outliers: outliers(&residuals, least),
        residuals,
    }
}

struct Data {
    /// Less their mean.
    values: Vec<f64>,
    cells: HashMap<Term, Cells>,
    candidates: Vec<Term>,
}

/// The values, sorted into the combinations of a term's levels.
struct Cells {
    of_value: Vec<usize>,
    sizes: Vec<f64>,
}

impl Cells {
    fn new(levels: &[&[usize]], term: &Term) -> Cells {
        let mut numbers = HashMap::new();
        let mut cells = Cells { of_value: Vec::new(), sizes: Vec::new() };
        for levels in levels {
            let next = numbers.len();
            let cell =
                *numbers.entry((levels[term[0]], levels[term[term.len() - 1]])).or_insert(next);
            cells.sizes.resize(numbers.len(), 0.0);
            cells.sizes[cell] += 1.0;
            cells.of_value.push(cell);
        }
        cells
    }

    fn remove_means(&self, values: &mut [f64]) {
        let mut sums = vec![0.0; self.sizes.len()];
        for (cell, value) in self.of_value.iter().zip(&*values) {
            sums[*cell] += value;
        }
        for (cell, value) in self.of_value.iter().zip(values) {
            *value -= sums[*cell] / self.sizes[*cell];
        }
    }
}

impl Data {
    fn new(levels: &[&[usize]], values: &[f64]) -> Data {
        let factors = levels.first().map_or(0, |first| first.len());
        let pairs = (0..factors).flat_map(|b| (0..b).map(move |a| vec![a, b]));
        let candidates: Vec<Term> = (0..factors).map(|a| vec![a]).chain(pairs).collect();
        let cells =
            candidates.iter().map(|candidate| (candidate.clone(), Cells::new(levels, candidate)));
        let (mean, _) = mean_and_stddev(values);
        Data {
            values: values.iter().map(|value| value - mean).collect(),
            cells: cells.collect(),
            candidates,
        }
    }

    /// Adds the clearest term while any is clear, then drops those that later ones explained.
    fn select(&self, risk: f64, least: f64) -> Vec<Term> {
        let risk = risk / self.candidates.len() as f64;
        let mut terms: Vec<Term> = Vec::new();
        while terms.len() < MAX_TERMS {
            let residuals = tamed(self.residuals(&terms));
            let open = self.candidates.iter().filter(|candidate| !is_covered(candidate, &terms));
            let tested = open.filter_map(|candidate| {
                Some((self.test(candidate, &terms, &residuals, risk, least)?, candidate))
            });
            // A factor on its own goes before any pair, which would otherwise claim its effect.
            let best = tested.max_by(|a, b| b.1.len().cmp(&a.1.len()).then(a.0.total_cmp(&b.0)));
            let Some((_, term)) = best else { break };
            terms.push(term.clone());
        }
        for term in terms.clone() {
            let others: Vec<Term> = terms.iter().filter(|other| **other != term).cloned().collect();
            let rivals: Vec<Term> =
                others.iter().filter(|other| !includes(other, &term)).cloned().collect();
            let residuals = tamed(self.residuals(&rivals));
            if self.test(&term, &rivals, &residuals, risk, least).is_none() {
                terms = others;
            }
        }
        terms
    }

    /// The F statistic of `term` on what `model` has left, if it is clear and large enough.
    fn test(
        &self,
        term: &Term,
        model: &[Term],
        residuals: &[f64],
        risk: f64,
        least: f64,
    ) -> Option<f64> {
        let mut left = residuals.to_vec();
        let parts: Vec<Term> =
            term.iter().filter(|_| term.len() > 1).map(|axis| vec![*axis]).collect();
        self.backfit(&parts, &mut left);
        let before = squares(&left);
        self.cells[term].remove_means(&mut left);
        let (after, n) = (squares(&left), residuals.len() as f64);
        let with_term: Vec<Term> = model.iter().chain([term]).cloned().collect();
        let (used, spare) = (self.freedom(term), n - 1.0 - self.model_freedom(&with_term));
        let f = (before - after) / used / (after / spare).max(f64::MIN_POSITIVE);
        let is_large = before - after > n * least * least;
        let noise = FisherSnedecor::new(used, spare).ok().filter(|_| is_large)?;
        (f.is_infinite() || noise.sf(f) <= risk).then_some(f)
    }

    /// The degrees of freedom of a term, beyond those of its factors alone.
    fn freedom(&self, term: &Term) -> f64 {
        let cells = |term: &Term| self.cells[term].sizes.len() as f64 - 1.0;
        match term[..] {
            [a, b] => cells(term) - cells(&vec![a]) - cells(&vec![b]),
            _ => cells(term),
        }
    }

    fn model_freedom(&self, model: &[Term]) -> f64 {
        let used = self.candidates.iter().filter(|candidate| is_covered(candidate, model));
        used.map(|term| self.freedom(term).max(0.0)).sum()
    }

    fn residuals(&self, model: &[Term]) -> Vec<f64> {
        let mut residuals = self.values.clone();
        self.backfit(model, &mut residuals);
        residuals
    }

    fn backfit(&self, model: &[Term], values: &mut [f64]) {
        for term in model.iter().cycle().take(SWEEPS * model.len()) {
            self.cells[term].remove_means(values);
        }
    }
}

fn includes(whole: &Term, part: &Term) -> bool {
    part.iter().all(|factor| whole.contains(factor))
}

fn is_covered(term: &Term, model: &[Term]) -> bool {
    model.iter().any(|larger| includes(larger, term))
}

fn squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

/// Cuts the two largest down to the third, since one wild value can make its small cell look real.
fn tamed(mut residuals: Vec<f64>) -> Vec<f64> {
    let sizes = sorted(residuals.iter().map(|residual| residual.abs()));
    if let Some(limit) = sizes.iter().rev().nth(2) {
        residuals.iter_mut().for_each(|residual| *residual = residual.clamp(-limit, *limit));
    }
    residuals
}

fn outliers(residuals: &[f64], least: f64) -> Vec<usize> {
    if residuals.is_empty() {
        return Vec::new();
    }
    // Half of normal noise lies within 0.6745 standard deviations.
    let sigma = quantile(&sorted(residuals.iter().map(|residual| residual.abs())), 0.5) / 0.6745;
    let limit = OUTLYING * sigma.max(least);
    let mut wild: Vec<usize> =
        (0..residuals.len()).filter(|at| residuals[*at].abs() > limit).collect();
    wild.sort_by(|a, b| residuals[*b].abs().total_cmp(&residuals[*a].abs()));
    wild
}
