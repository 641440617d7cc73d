//! Whether the samples bear out what a suite claims.

use std::collections::BTreeMap;

use crate::config::{Hypothesis, Suite};
use crate::model::{Better, Exploration, Scenario, Series, Status, Tested};
use crate::stats::{Call, Criteria, Looks, Pair, Rounds, Trial};

/// The standard errors within which two values of an axis must be known to agree.
const AGREEMENT_Z: f64 = 3.0;

type Answer = (Status, Option<Scenario>);
const OPEN: Answer = (Status::Open, None);
const HELD: Answer = (Status::Held, None);

/// `noises` has, for each series, the relative standard deviation that no factor explains.
pub fn test(exploration: &Exploration, suite: &Suite, noises: &[f64]) -> Vec<Tested> {
    let mut tested = Vec::new();
    for hypothesis in &suite.hypotheses {
        let result = |benchmark, (status, scenario): Answer| Tested {
            benchmark,
            claim: claim(hypothesis),
            status,
            scenario,
        };
        let before = tested.len();
        for (series, noise) in exploration.series.iter().zip(noises) {
            if is_about(hypothesis, series, suite) {
                let answer = answer(hypothesis, exploration, series, *noise);
                tested.push(result(Some(series.key.benchmark.clone()), answer));
            }
        }
        if tested.len() == before {
            tested.push(result(None, OPEN));
        }
    }
    tested
}

fn is_about(hypothesis: &Hypothesis, series: &Series, suite: &Suite) -> bool {
    let key = &series.key;
    let group = suite.benchmarks.iter().find(|group| group.name == key.group);
    let short = group.and_then(|group| Some(group.format.as_ref()?.short_name(&key.benchmark)));
    let mut names = [&*key.group, &*key.benchmark].into_iter().chain(short);
    let glob = hypothesis.benchmark.as_ref();
    hypothesis.metric == key.metric && glob.is_none_or(|glob| names.any(|name| glob.matches(name)))
}

fn claim(hypothesis: &Hypothesis) -> String {
    let metric = &hypothesis.metric;
    match (hypothesis.at_least, hypothesis.at_most, &hypothesis.independent_of) {
        (Some(least), ..) => format!("{metric} is at least {least} in every scenario"),
        (_, Some(most), _) => format!("{metric} is at most {most} in every scenario"),
        (.., Some(axis)) => format!("{metric} is independent of {axis}"),
        _ => format!("{metric} is no worse than in the last release"),
    }
}

fn answer(hypothesis: &Hypothesis, all: &Exploration, series: &Series, noise: f64) -> Answer {
    match (hypothesis.at_least, hypothesis.at_most, &hypothesis.independent_of) {
        (Some(least), ..) => bounded(all, series, |value| least - value),
        (_, Some(most), _) => bounded(all, series, |value| value - most),
        (.., Some(axis)) => independent(all, series, axis, noise),
        _ => no_worse(all, series),
    }
}

/// A scenario that gave no value leaves the claim open.
fn bounded(all: &Exploration, series: &Series, excess: impl Fn(f64) -> f64) -> Answer {
    let samples = series.values.iter().zip(&all.scenarios);
    let excesses = samples.filter_map(|(value, scenario)| Some((excess((*value)?), scenario)));
    match excesses.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((excess, scenario)) if excess > 0.0 => (Status::Refuted, Some(scenario.clone())),
        _ if series.values.contains(&None) => OPEN,
        _ => HELD,
    }
}

/// To have seen no effect only counts if one of the threshold's size would have shown.
fn independent(all: &Exploration, series: &Series, axis: &String, noise: f64) -> Answer {
    let mut factors = all.factors.iter().filter(|factor| factor.key == series.key);
    if let Some(factor) = factors.find(|factor| factor.axes.contains(axis)) {
        return (Status::Refuted, Some(factor.worst.clone()));
    }
    let mut counts = BTreeMap::<_, u32>::new();
    for (value, scenario) in series.values.iter().zip(&all.scenarios) {
        *counts.entry(scenario.get(axis)).or_default() += u32::from(value.is_some());
    }
    let fewest = counts.into_values().min().unwrap_or(0);
    let margin = AGREEMENT_Z * noise * (2.0 / f64::from(fewest)).sqrt();
    match series.idle_axes.contains(axis) && fewest >= 3 && margin <= series.threshold {
        true => HELD,
        false => OPEN,
    }
}

/// Each value of each axis is judged as a row of its own, so that a slowdown under one of them is
/// not outvoted by the rest.
fn no_worse(all: &Exploration, series: &Series) -> Answer {
    let mut subsets = BTreeMap::<_, Vec<Pair>>::new();
    let samples = series.release_values.iter().zip(&series.values);
    for ((base, head), scenario) in samples.zip(&all.scenarios) {
        if let (&Some(base), &Some(head)) = (base, head) {
            for value in scenario {
                subsets.entry(value).or_default().push(Pair { base, head });
            }
        }
    }
    let criteria = Criteria {
        higher_is_worse: series.better == Better::Lower,
        ..Criteria::with_threshold(series.threshold)
    };
    let looks = Looks::new(Rounds::Exactly(series.values.len()), subsets.len());
    let judged = subsets.iter().filter_map(|(value, pairs)| {
        let mut trial = Trial::new(criteria);
        pairs.iter().for_each(|pair| trial.record(*pair, &looks));
        Some((trial.last_look(&looks)?, *value))
    });
    let judged: Vec<_> = judged.collect();
    if series.direction_unknown && judged.iter().any(|(answer, _)| answer.call != Call::Unchanged) {
        return OPEN;
    }
    let worse = judged.iter().filter(|(answer, _)| answer.call == Call::Worse);
    let size = |change: Option<f64>| change.map_or(f64::INFINITY, f64::abs);
    match worse.max_by(|a, b| size(a.0.estimate.change()).total_cmp(&size(b.0.estimate.change()))) {
        Some((_, (axis, value))) => {
            let scenario = Scenario::from([((*axis).clone(), (*value).clone())]);
            (Status::Refuted, Some(scenario))
        }
        None if judged.is_empty()
            || judged.iter().any(|(answer, _)| answer.call == Call::Inconclusive) =>
        {
            OPEN
        }
        None => HELD,
    }
}
