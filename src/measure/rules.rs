//! How a row is judged: the defaults for its metric, then the suite's rules in order.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::load::{LOADER_BUSY, SERVICE_CPU, SERVICE_RSS};
use super::note::Note;
use crate::config::{Benchmark, NameGlob, Rule, Suite};
use crate::model::scenario::qualified;
use crate::model::{Better, Mode, Reading, Row, RowKey, Scenario, Sides};
use crate::stats::Criteria;

/// Linux counts resident pages in batches of 32.
const RSS_GRAIN: f64 = 128.0 * 1024.0;
/// Two copies of one program can differ steadily by a few batches, as the page cache maps them.
const RSS_FLOOR: f64 = 4.0 * RSS_GRAIN;
const MILLISECOND: f64 = 1e6;

/// The rules as they apply to one `[[benchmark]]`, in one scenario.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub suite: &'a Suite,
    pub benchmark: &'a Benchmark,
    pub scenario: &'a Scenario,
    pub mode: Mode,
}

pub struct Setting {
    pub judged: bool,
    pub better: Better,
    pub direction_unknown: bool,
    pub criteria: Criteria,
}

impl Rules<'_> {
    pub fn key(&self, name: &str, metric: &str) -> RowKey {
        RowKey::new(&self.benchmark.name, name, metric, self.scenario)
    }

    /// A suite that names its mode gets exactly that.
    pub fn leaves_out_waits(&self) -> bool {
        self.suite.measure.mode.is_none() && self.mode == Mode::Paired
    }

    pub fn setting(&self, reading: &Reading) -> Setting {
        let metric = reading.metric.as_str();
        let is_command = self.benchmark.format.is_none();
        let mut judged = match metric {
            "cpu" if is_command => self.mode == Mode::Duet,
            "io_read" | "io_write" => !is_command,
            // At full load, more of either is no worse.
            SERVICE_CPU | LOADER_BUSY if self.benchmark.service.is_some() => false,
            _ => true,
        };
        let mut better =
            self.benchmark.better.or((!reading.direction_unknown).then_some(reading.better));
        let mut criteria = Criteria::with_threshold(self.suite.measure.threshold.fraction());
        if is_command && metric == "max_rss" || metric == SERVICE_RSS {
            (criteria.grain, criteria.floor) = (RSS_GRAIN, RSS_FLOOR);
        } else if reading.unit == "ns" && reading.value % MILLISECOND == 0.0 {
            criteria.grain = MILLISECOND;
        }
        let mut ignored = false;
        for rule in self.matching(reading) {
            // To set a rule for a metric is to ask for its verdict.
            let asks = rule.metric.is_some() && rule.was.is_none();
            judged |= asks;
            ignored = rule.ignore.unwrap_or(ignored);
            better = rule.better.or(better);
            if let Some(threshold) = rule.threshold {
                criteria.threshold = threshold.fraction();
                if asks {
                    criteria.floor = 0.0;
                }
            }
        }
        let (direction_unknown, better) = (better.is_none(), better.unwrap_or(reading.better));
        criteria.higher_is_worse = better == Better::Lower;
        Setting { judged: judged && !ignored, better, direction_unknown, criteria }
    }

    /// The head's name for each benchmark that a rule knows by another name on the base.
    /// Once the new name has reached the base, the rule no longer applies.
    pub fn renames(&self, Sides { base, head }: &Sides<IndexSet<&str>>) -> HashMap<String, String> {
        let mut renames = HashMap::new();
        for rule in &self.suite.rules {
            let (Some(glob), Some(was)) = (&rule.benchmark, &rule.was) else {
                continue;
            };
            let old = base.iter().find(|name| **name == was || self.short(name) == was);
            let new = head.iter().find(|name| self.is_named(glob, name) && !base.contains(**name));
            let is_gone = |old: &&&str| !head.contains(**old);
            if let (Some(old), Some(new)) = (old.filter(is_gone), new) {
                renames.retain(|_, taken| taken != new);
                renames.insert(old.to_string(), new.to_string());
            }
        }
        renames
    }

    /// Whether `glob` picks the benchmark that the harness calls `name`, with or without its scenario.
    pub fn picks(&self, glob: &NameGlob, name: &str) -> bool {
        let names = [&self.benchmark.name, name, self.short(name)];
        names
            .into_iter()
            .any(|name| glob.matches(name) || glob.matches(&qualified(name, self.scenario)))
    }

    fn is_named(&self, glob: &NameGlob, name: &str) -> bool {
        glob.matches(name) || glob.matches(self.short(name))
    }

    pub fn short<'n>(&self, name: &'n str) -> &'n str {
        let format = self.benchmark.format.as_ref();
        format.map_or(name, |format| format.short_name(name))
    }

    fn matching(&self, reading: &Reading) -> impl Iterator<Item = &Rule> {
        self.suite
            .rules
            .iter()
            .filter(|rule| self.applies(rule, &reading.benchmark, &reading.metric))
    }

    fn applies(&self, rule: &Rule, benchmark: &str, metric: &str) -> bool {
        // Only a pattern that names a value sees the scenario: `*gc*` must not ignore a whole matrix.
        let picks = |glob: &NameGlob| match glob.as_str().contains('=') {
            true => self.picks(glob, benchmark),
            false => glob.matches(&self.benchmark.name) || self.is_named(glob, benchmark),
        };
        rule.benchmark.as_ref().is_none_or(picks)
            && rule.metric.as_ref().is_none_or(|glob| glob.matches(metric))
    }
}

/// A note for each rule that matched no row of a whole run, since its author believes that it applies.
pub fn unused(suite: &Suite, mode: Mode, rows: &[Row]) -> Vec<Note> {
    let is_used = |rule: &Rule| {
        suite.benchmarks.iter().any(|benchmark| {
            let rules = Rules { suite, benchmark, scenario: &Scenario::new(), mode };
            let mut rows = rows.iter().filter(|row| row.key.group.starts_with(&benchmark.name));
            rows.any(|row| rules.applies(rule, &row.key.benchmark, &row.key.metric))
        })
    };
    let unused = suite.rules.iter().zip(1..).filter(|(rule, _)| !is_used(rule));
    unused.map(|(_, number)| Note::UnusedRule(number)).collect()
}
