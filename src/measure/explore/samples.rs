//! The samples of an exploration, as they come in.

use std::time::Duration;

use indexmap::IndexMap;

use crate::config::{Benchmark, Suite};
use crate::formats::Parsed;
use crate::matrix;
use crate::measure::conclude::Findings;
use crate::measure::failure::{Failure, Reason};
use crate::measure::filter::Filter;
use crate::measure::note::Note;
use crate::measure::reading::is_usable;
use crate::measure::rules::Rules;
use crate::model::{
    Exploration, Mode, Reading, RowKey, SampleError, Scenario, Series, Side, Sides,
};

/// Each is analysed on its own, and stored with a value for every sample.
const MAX_SERIES: usize = 250;
/// A sample is given up as hung after this many times the slowest so far, and a minute.
const PATIENCE: u32 = 20;

pub struct Samples<'a> {
    suite: &'a Suite,
    filter: Option<&'a Filter>,
    scenarios: Vec<Scenario>,
    series: IndexMap<RowKey, Series>,
    errors: Vec<SampleError>,
    first_failure: Option<Failure>,
    slowest: Option<Duration>,
    is_crowded: bool,
}

impl<'a> Samples<'a> {
    pub fn new(suite: &'a Suite, filter: Option<&'a Filter>) -> Self {
        Samples {
            suite,
            filter,
            scenarios: Vec::new(),
            series: IndexMap::new(),
            errors: Vec::new(),
            first_failure: None,
            slowest: None,
            is_crowded: false,
        }
    }

    /// With one side there is no duet.
    pub fn rules(&self, benchmark: &'a Benchmark) -> Rules<'a> {
        let counts =
            self.suite.measure.mode == Some(Mode::Instructions) && benchmark.format.is_none();
        Rules {
            suite: self.suite,
            benchmark,
            // A series runs through all the scenarios.
            scenario: const { &Scenario::new() },
            mode: if counts { Mode::Instructions } else { Mode::Paired },
        }
    }

    pub fn count(&self) -> usize {
        self.scenarios.len()
    }

    /// So that one scenario that hangs does not take all the time that is `left`.
    pub fn patience(&self, left: Duration) -> Duration {
        let usual = self.slowest.map(|slowest| PATIENCE * slowest + Duration::from_secs(60));
        usual.unwrap_or(left / 2).min(left)
    }

    /// A sample that the timeout cut short would count against its scenario.
    pub fn time_needed(&self) -> Duration {
        let benchmarks = self.suite.benchmarks.len() as u32;
        2 * benchmarks * self.slowest.unwrap_or_default() + Duration::from_secs(1)
    }

    /// The sides to measure, in order. Scenarios come in random order, so taking turns is enough.
    pub fn sides(&self, has_release: bool) -> Vec<Side> {
        match (has_release, self.count() % 2) {
            (false, _) => vec![Side::Head],
            (true, 0) => vec![Side::Head, Side::Base],
            (true, _) => vec![Side::Base, Side::Head],
        }
    }

    /// Starts a sample. Readings and failures belong to the latest.
    pub fn begin(&mut self, scenario: &Scenario) {
        self.scenarios.push(scenario.clone());
    }

    /// The base, where it is measured, is the last release.
    pub fn record(&mut self, rules: Rules, sample: &Sides<Parsed>, took: Duration) {
        self.slowest = self.slowest.max(Some(took));
        let names = &sample.head.names() | &sample.base.names();
        let picked = self.filter.map(|filter| filter.among(rules, names));
        let picks = |name: &str| picked.as_ref().is_none_or(|picked| picked.contains(name));
        if let Some(failed) = sample.head.failed.iter().find(|failed| picks(&failed.benchmark)) {
            let reason =
                Reason::Marked { name: failed.benchmark.clone(), reason: failed.reason.clone() };
            self.fail(reason.of_benchmark(
                rules.benchmark.name.clone(),
                Some(Side::Head),
                String::new(),
            ));
        }
        let index = self.count() - 1;
        for side in [Side::Head, Side::Base] {
            let readings = sample[side].readings.iter();
            for reading in
                readings.filter(|reading| picks(&reading.benchmark) && is_usable(reading.value))
            {
                if let Some(series) = self.series_for(rules, reading) {
                    let values = match side {
                        Side::Head => &mut series.values,
                        Side::Base => &mut series.release_values,
                    };
                    values.resize(index, None);
                    values.push(Some(reading.value));
                }
            }
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        let what = failure.group.as_deref().unwrap_or("the build");
        self.errors.push(SampleError {
            sample: self.count() - 1,
            reason: format!("{what}: {}", failure.reason),
        });
        self.first_failure.get_or_insert(failure);
    }

    pub fn finish(self, wanted: usize) -> Findings {
        let taken = self.count();
        let fewer = (taken < wanted).then_some(Note::FewerSamples { taken, wanted });
        let notes =
            fewer.into_iter().chain(self.is_crowded.then_some(Note::TooManySeries(MAX_SERIES)));
        let mut series: Vec<Series> = self.series.into_values().collect();
        series.retain(|series| !series.values.is_empty());
        series.iter_mut().for_each(|series| series.values.resize(taken, None));
        let failure = self.first_failure.unwrap_or(Failure::of_run(Reason::NoSamples));
        let failures = Vec::from_iter(series.is_empty().then_some(failure));
        let mut exploration = Exploration {
            scenarios: self.scenarios,
            series,
            errors: self.errors,
            ..Exploration::default()
        };
        matrix::analyse(&mut exploration, self.suite);
        Findings {
            exploration: Some(exploration),
            failures,
            notes: notes.collect(),
            ..Findings::default()
        }
    }

    /// None for a metric that gets no verdict and that no hypothesis is about.
    fn series_for(&mut self, rules: Rules, reading: &Reading) -> Option<&mut Series> {
        let key = rules.key(&reading.benchmark, &reading.metric);
        if !self.series.contains_key(&key) {
            let setting = rules.setting(reading);
            let is_claimed =
                self.suite.hypotheses.iter().any(|claim| claim.metric == reading.metric);
            (setting.judged || is_claimed).then_some(())?;
            self.is_crowded |= self.series.len() == MAX_SERIES;
            (!self.is_crowded).then_some(())?;
            let series =
                Series::new(key.clone(), &reading.unit, setting.better, setting.criteria.threshold);
            self.series.insert(
                key.clone(),
                Series { direction_unknown: setting.direction_unknown, ..series },
            );
        }
        self.series.get_mut(&key).filter(|series| series.unit == reading.unit)
    }
}
