//! From the samples of an exploration to what they show.

use std::collections::BTreeMap;

use super::{failures, hypotheses};
use crate::config::{Space, Suite};
use crate::model::{Better, EffectSize, Exploration, Factor, Outlier, Scenario, Series};
use crate::stats::{CONFIDENCE, Explanation, contrast, explain, median};

/// An effect that moves a value by less than this fraction, on average, is not named.
const LEAST_EFFECT: f64 = 0.0025;
/// Of one series.
const MAX_OUTLIERS: usize = 3;

/// Fills in everything that follows from `scenarios`, `series` and `errors`.
pub fn analyse(exploration: &mut Exploration, suite: &Suite) {
    let space = suite.space();
    let levels = |scenario| space.point(scenario).into_iter().flatten().collect();
    let points: Vec<Vec<usize>> = exploration.scenarios.iter().map(levels).collect();
    let risk = (1.0 - CONFIDENCE) / exploration.series.len().max(1) as f64;
    let mut noises = Vec::new();
    for series in &mut exploration.series {
        let fit = Fit::new(series, &points, risk);
        exploration.factors.extend(fit.factors(series, &space));
        exploration.outliers.extend(fit.outliers(series, &exploration.scenarios));
        series.unexplained = fit.explanation.unexplained;
        series.idle_axes = fit.idle_axes(&space);
        noises.push(fit.noise());
    }
    exploration.size = space.size();
    exploration.failure_patterns = failures::patterns(&space, &points, &exploration.errors);
    exploration.hypotheses = hypotheses::test(exploration, suite, &noises);
}

/// One series, on a scale where a difference is a fraction of the value.
struct Fit<'a> {
    samples: Vec<usize>,
    levels: Vec<&'a [usize]>,
    scaled: Vec<f64>,
    /// What values are divided by, or None for their logarithm: effects on time mostly multiply.
    divisor: Option<f64>,
    explanation: Explanation,
}

impl<'a> Fit<'a> {
    fn new(series: &Series, points: &'a [Vec<usize>], risk: f64) -> Self {
        let values = series.values.iter().enumerate();
        let (samples, values): (Vec<usize>, Vec<f64>) =
            values.filter_map(|(sample, value)| Some((sample, (*value)?))).unzip();
        let size = values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64;
        let divisor =
            values.iter().any(|value| *value <= 0.0).then_some(size.max(f64::MIN_POSITIVE));
        let scaled: Vec<f64> =
            values.iter().map(|value| divisor.map_or(value.ln(), |by| value / by)).collect();
        let levels: Vec<&[usize]> = samples.iter().map(|sample| &points[*sample][..]).collect();
        Fit {
            explanation: explain(&levels, &scaled, risk, LEAST_EFFECT),
            samples,
            levels,
            scaled,
            divisor,
        }
    }

    fn factors(&self, series: &Series, space: &Space) -> Vec<Factor> {
        let mut terms: Vec<_> = self.explanation.terms.iter().collect();
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        let factors = terms.into_iter().map(|(term, share)| {
            let mut ends = self.extremes(term);
            if series.better == Better::Higher {
                ends.reverse();
            }
            let [best, worst] = ends.map(|sample| {
                let levels = self.levels[sample].iter().enumerate();
                space.scenario(
                    &levels
                        .map(|(axis, level)| term.contains(&axis).then_some(*level))
                        .collect::<Vec<_>>(),
                )
            });
            Factor {
                key: series.key.clone(),
                axes: best.keys().cloned().collect(),
                share: *share,
                best,
                worst,
                size: Some(self.size(series, term, ends)),
            }
        });
        factors.collect()
    }

    /// For each sample, the first that has the same values of the axes in `term`.
    fn cells(&self, term: &[usize]) -> Vec<usize> {
        let mut first = BTreeMap::<Vec<usize>, usize>::new();
        let levels =
            self.levels.iter().map(|levels| term.iter().map(|axis| levels[*axis]).collect());
        levels.zip(0..).map(|(cell, sample)| *first.entry(cell).or_insert(sample)).collect()
    }

    /// The cells with the lowest mean, and with the highest.
    fn extremes(&self, term: &[usize]) -> [usize; 2] {
        let mut cells = BTreeMap::<usize, (f64, f64)>::new();
        for (cell, value) in self.cells(term).into_iter().zip(&self.scaled) {
            let (sum, count) = cells.entry(cell).or_default();
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        let mut means: Vec<_> = cells.iter().map(|(at, (sum, n))| (sum / n, *at)).collect();
        means.sort_by(|a, b| a.0.total_cmp(&b.0));
        [means[0].1, means[means.len() - 1].1]
    }

    fn size(&self, series: &Series, term: &[usize], ends: [usize; 2]) -> EffectSize {
        let others = self.explanation.terms.iter().map(|(other, _)| &other[..]);
        let others = others.filter(|other| !other.iter().any(|axis| term.contains(axis)));
        let groupings: Vec<_> =
            [term].into_iter().chain(others).map(|grouped| self.cells(grouped)).collect();
        let [best_median, worst_median] = ends.map(|end| {
            let samples = self.samples.iter().zip(&groupings[0]).filter(|(_, cell)| **cell == end);
            median(&samples.filter_map(|(sample, _)| series.values[*sample]).collect::<Vec<_>>())
        });
        let (gap, reach) = contrast(&self.scaled, &groupings, ends);
        let change = |gap: f64| if self.divisor.is_some() { gap } else { gap.exp_m1() };
        let interval = reach.map(|reach| [gap - reach, gap + reach].map(change));
        let interval = interval.filter(|ends| ends.iter().all(|end| end.is_finite()));
        EffectSize { best_median, worst_median, change: change(gap), interval }
    }

    fn outliers(&self, series: &Series, scenarios: &[Scenario]) -> Vec<Outlier> {
        let unscale = |value: f64| self.divisor.map_or(value.exp(), |by| value * by);
        let furthest = self.explanation.outliers.iter().take(MAX_OUTLIERS);
        let outliers = furthest.filter_map(|at| {
            let scenario = &scenarios[self.samples[*at]];
            Some(Outlier {
                key: series.key.clone(),
                scenario: scenario.clone(),
                value: series.values[self.samples[*at]]?,
                expected: unscale(self.scaled[*at] - self.explanation.residuals[*at]),
                pin: format!("[[pin]]\n{}", toml::to_string(scenario).ok()?),
            })
        });
        outliers.collect()
    }

    fn idle_axes(&self, space: &Space) -> Vec<String> {
        let varied =
            |axis: usize| self.levels.iter().any(|level| level[axis] != self.levels[0][axis]);
        let matters =
            |axis: usize| self.explanation.terms.iter().any(|found| found.0.contains(&axis));
        let idle = (0..space.axes.len()).filter(|axis| varied(*axis) && !matters(*axis));
        idle.map(|axis| space.axes[axis].0.clone()).collect()
    }

    /// The standard deviation that is left.
    fn noise(&self) -> f64 {
        let residuals = &self.explanation.residuals;
        (residuals.iter().map(|residual| residual * residual).sum::<f64>() / residuals.len() as f64)
            .sqrt()
    }
}
