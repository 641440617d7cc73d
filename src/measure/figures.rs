//! Whether two ways of running a benchmark give clearly different speeds.
//!
//! Each side is compared only with itself, so the change between the sides plays no part.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::formats::Parsed;
use crate::model::{Side, is_speed};
use crate::stats::{quantile, sorted};

/// Of the usual samples at each end, this share is left out as noise.
const TAIL: f64 = 0.05;

/// A benchmark's share of a busy machine can be this much less than its whole process's.
const UNEVEN: f64 = 1.5;

/// In bytes for each nanosecond. At this rate a benchmark touches new pages every half millisecond.
const MUCH_ALLOCATION: f64 = 0.01;

/// A side, a benchmark and a metric.
type Key = (Side, String, String);

/// The speeds that one way of running gave, over its rounds.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    speeds: BTreeMap<Key, Vec<f64>>,
    failed: BTreeSet<(Side, String)>,
    /// The benchmarks that allocate much for their time.
    allocating: BTreeSet<String>,
}

impl Figures {
    /// Takes each benchmark's first speed, and its CPU time, which a busy machine disturbs less.
    pub fn add(&mut self, side: Side, sample: &Parsed) {
        self.add_stretched(side, sample, 1.0);
    }

    /// For a process that other work has made take `stretch` times as long. A harness's clock may have
    /// caught none of that, or more than its share, so each speed stands for a range.
    pub fn add_stretched(&mut self, side: Side, sample: &Parsed, stretch: f64) {
        let mut seen = BTreeSet::new();
        for reading in sample.readings.iter().filter(|reading| is_speed(&reading.unit)) {
            if seen.insert(&reading.benchmark) || reading.metric == "cpu" {
                let key = (side, reading.benchmark.clone(), reading.metric.clone());
                let speeds = self.speeds.entry(key).or_default();
                speeds.push(reading.value);
                if stretch > 1.0 && reading.metric != "cpu" {
                    let power = if reading.unit == "ns" { -1 } else { 1 };
                    speeds.push(reading.value * (UNEVEN * stretch).powi(power));
                }
            }
        }
        for reading in sample.readings.iter().filter(|reading| reading.metric == "alloc_bytes") {
            let time = self.least_time(side, &reading.benchmark);
            if time.is_some_and(|time| reading.value > MUCH_ALLOCATION * time.as_nanos() as f64) {
                self.allocating.insert(reading.benchmark.clone());
            }
        }
        self.failed.extend(sample.failed.iter().map(|failed| (side, failed.benchmark.clone())));
    }

    pub fn joined<'a>(all: impl Iterator<Item = &'a Figures>) -> Figures {
        let mut joined = Figures::default();
        for figures in all {
            for (key, speeds) in &figures.speeds {
                joined.speeds.entry(key.clone()).or_default().extend(speeds);
            }
            joined.allocating.extend(figures.allocating.iter().cloned());
        }
        joined
    }

    pub fn has(&self, side: Side, name: &str) -> bool {
        self.has_speed(side, name) || self.has_failed(side, name)
    }

    pub fn has_speed(&self, side: Side, name: &str) -> bool {
        self.speeds_of(side, name).next().is_some()
    }

    pub fn allocates(&self, name: &str) -> bool {
        self.allocating.contains(name)
    }

    /// Of one iteration.
    pub fn least_time(&self, side: Side, name: &str) -> Option<Duration> {
        let times = self.speeds.get(&(side, name.to_owned(), "time".to_owned()))?;
        Some(Duration::from_nanos(times.iter().copied().reduce(f64::min)? as u64))
    }

    pub fn has_failed(&self, side: Side, name: &str) -> bool {
        self.failed.contains(&(side, name.to_owned()))
    }

    fn speeds_of(&self, side: Side, name: &str) -> impl Iterator<Item = (&Key, &Vec<f64>)> {
        let later = self.speeds.range((side, name.to_owned(), String::new())..);
        later.take_while(move |((its_side, its_name, _), _)| {
            (*its_side, &**its_name) == (side, name)
        })
    }

    /// Whether the benchmark fails only here, `usual` lacks it, or its samples all lie beyond `usual`'s
    /// by more than `factor`. One sample that agrees is enough, as the others may be noise.
    pub fn is_unlike(&self, usual: &Figures, side: Side, name: &str, factor: f64) -> bool {
        let is_apart = |(key, own): (&Key, &Vec<f64>)| {
            usual.speeds.get(key).is_none_or(|usual| {
                let usual = sorted(usual.iter().copied());
                let (low, high) = (quantile(&usual, TAIL), quantile(&usual, 1.0 - TAIL));
                own.iter().all(|value| *value > high + (factor - 1.0) * high.abs())
                    || own.iter().all(|value| *value < low - (1.0 - 1.0 / factor) * low.abs())
            })
        };
        self.speeds_of(side, name).any(is_apart)
            || self.has_failed(side, name) && !usual.has_failed(side, name)
    }

    pub fn any_is_unlike(&self, usual: &Figures, factor: f64) -> bool {
        let timed = self.speeds.keys().map(|(side, name, _)| (side, name));
        let mut all = timed.chain(self.failed.iter().map(|(side, name)| (side, name)));
        all.any(|(side, name)| self.is_unlike(usual, *side, name, factor))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::Reading;

    fn figures(times: impl IntoIterator<Item = f64>) -> Figures {
        let mut figures = Figures::default();
        for time in times {
            let readings = vec![Reading::cost("parse", "time", "ns", time)];
            figures.add(Side::Head, &Parsed { readings, ..Parsed::default() });
        }
        figures
    }

    fn differ(own: &Figures, usual: &Figures) -> bool {
        own.any_is_unlike(usual, 1.25)
    }

    #[test]
    fn one_disturbed_sample_neither_hides_a_difference_nor_makes_one() {
        let usual = figures([100.0; 30].into_iter().chain([400.0]));
        assert!(differ(&figures([300.0, 310.0]), &usual));
        assert!(!differ(&figures([300.0, 110.0]), &usual));
        assert!(differ(&figures([100.0]), &Figures::default()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn samples_agree_with_themselves_and_not_with_twice_their_size(
            scale in 1e-3..1e12,
            noise in proptest::collection::vec(1.0..1.5, 1..40),
        ) {
            let times = |factor: f64| figures(noise.iter().map(|noise: &f64| noise * scale * factor));
            prop_assert!(!differ(&times(1.0), &times(1.0)));
            prop_assert!(differ(&times(2.0), &times(1.0)) && differ(&times(1.0), &times(2.0)));
        }
    }
}
