//! The rows of one `[[benchmark]]`, as their samples come in.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::formats::Parsed;
use crate::measure::reading::is_usable;
use crate::measure::rules::Rules;
use crate::model::{Reading, Row, Side, Sides, Summary, Verdict};
use crate::stats::{Call, Judgement, Looks, Pair, Trial, detectable};

pub struct Rows<'a> {
    rules: Rules<'a>,
    /// By benchmark and metric.
    rows: IndexMap<(String, String), RowSamples>,
    /// Benchmarks that the harness marked as failed, and why.
    failed: IndexMap<String, Sides<Option<String>>>,
    rounds: usize,
}

struct RowSamples {
    row: Row,
    judged: bool,
    /// The report's risk is shared out among the rows that its first round paired.
    has_share: bool,
    trial: Trial,
    /// It had settled, and so was left out of later rounds.
    has_stopped: bool,
    /// Values from rounds in which the other side had none.
    alone: Sides<Vec<f64>>,
    /// To which the harness rounds the values.
    step: f64,
}

impl<'a> Rows<'a> {
    pub fn new(rules: Rules<'a>) -> Self {
        Rows { rules, rows: IndexMap::new(), failed: IndexMap::new(), rounds: 0 }
    }

    /// `was` gives the base's name of each renamed benchmark.
    pub fn record(&mut self, round: &Sides<Parsed>, was: &HashMap<&str, &str>, looks: &Looks) {
        let mut values = IndexMap::<usize, Sides<Option<f64>>>::new();
        for side in [Side::Head, Side::Base] {
            for reading in &round[side].readings {
                let index = self.place_of(reading, was);
                if self.rows[index].admits(reading) {
                    values.entry(index).or_default()[side] = Some(reading.value);
                }
            }
        }
        for (index, values) in values {
            self.rows[index].record(values, self.rounds == 0, looks);
        }
        self.record_failed(round);
        self.rounds += 1;
    }

    /// A benchmark that failed even once is failed, in a warm-up too.
    pub fn record_failed(&mut self, round: &Sides<Parsed>) {
        for side in Side::BOTH {
            for failed in &round[side].failed {
                let reasons = self.failed.entry(failed.benchmark.clone()).or_default();
                reasons[side].get_or_insert_with(|| failed.reason.clone());
            }
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len() + self.failed.len()
    }

    /// The rows that will get a verdict.
    pub fn judged(&self) -> impl Iterator<Item = (&Row, &Trial)> {
        let judged = self.rows.values().filter(|samples| {
            samples.gets_verdict()
                && samples.row.error.is_none()
                && !self.failed.contains_key(samples.row.key.harness_name())
        });
        judged.map(|samples| (&samples.row, &samples.trial))
    }

    /// For each of those, whether it is settled.
    pub fn settled(&self) -> impl Iterator<Item = bool> {
        self.judged().map(|(_, trial)| trial.is_settled())
    }

    /// The benchmarks that need more rounds. All others are to get none.
    pub fn keep_open(&mut self) -> HashSet<String> {
        let open = self.judged().filter(|(_, trial)| !trial.is_settled());
        let open: HashSet<String> =
            open.map(|(row, _)| row.key.harness_name().to_owned()).collect();
        for samples in self.rows.values_mut().filter(|_| !open.is_empty()) {
            samples.has_stopped = !open.contains(samples.row.key.harness_name());
        }
        open
    }

    /// The benchmarks that fail on the head alone, and that no rule ignores.
    pub fn broken_by_head(&self) -> impl Iterator<Item = &str> {
        let broken = self.failed.iter();
        let broken = broken.filter(|(_, why)| why.head.is_some() && why.base.is_none());
        let names = broken.map(|(name, _)| name.as_str());
        names.filter(|name| self.rules.setting(&placeholder(name)).judged)
    }

    /// `ran_out` says that the limits ended the benchmark, and not its own results.
    pub fn into_rows(mut self, looks: &Looks, ran_out: bool) -> Vec<Row> {
        self.fail_changed_kinds();
        let known: HashSet<String> = self.rows.keys().map(|(name, _)| name.clone()).collect();
        let unseen = self.failed.keys().filter(|name| !known.contains(*name));
        for reading in unseen.map(|name| placeholder(name)).collect::<Vec<_>>() {
            self.place_of(&reading, &HashMap::new());
        }
        let rows = self.rows.into_values().map(|mut samples| {
            let marked = self.failed.get(samples.row.key.harness_name()).map(explain_failure);
            samples.row.error = marked.or(samples.row.error);
            samples.into_row(looks, ran_out)
        });
        rows.collect()
    }

    fn place_of(&mut self, reading: &Reading, was: &HashMap<&str, &str>) -> usize {
        let Reading { benchmark, metric, unit, .. } = reading;
        let entry = self.rows.entry((benchmark.clone(), metric.clone()));
        let index = entry.index();
        entry.or_insert_with(|| {
            let setting = self.rules.setting(reading);
            RowSamples {
                row: Row {
                    better: setting.better,
                    direction_unknown: setting.direction_unknown,
                    threshold: setting.criteria.threshold,
                    was: was.get(benchmark.as_str()).map(|old| old.to_string()),
                    ..Row::new(self.rules.key(benchmark, metric), unit)
                },
                judged: setting.judged,
                has_share: false,
                has_stopped: false,
                trial: Trial::new(setting.criteria),
                alone: Sides::default(),
                step: reading.step,
            }
        });
        index
    }

    /// Some formats name the metric after the unit. There, a change from seconds to bytes must not
    /// pass as one row removed and another added.
    fn fail_changed_kinds(&mut self) {
        let mut by_benchmark = IndexMap::<&str, Vec<(usize, &RowSamples)>>::new();
        for (index, samples) in self.rows.values().enumerate() {
            let rows = by_benchmark.entry(samples.row.key.harness_name()).or_default();
            rows.push((index, samples));
        }
        let only_on = |samples: &RowSamples, side: Side| samples.only_side() == Some(side);
        let mut errors = HashMap::new();
        for rows in by_benchmark.values() {
            if let [(new, head), (old, base)] = rows[..]
                && only_on(head, Side::Head)
                && only_on(base, Side::Base)
            {
                errors.insert(new, None);
                errors.insert(old, Some(incompatible(&base.row.unit, &head.row.unit)));
            }
        }
        let mut index = 0..;
        self.rows.retain(|_, samples| {
            match index.next().and_then(|index| errors.remove(&index)) {
                Some(None) => return false,
                Some(error) => samples.row.error = error,
                None => (),
            }
            true
        });
    }
}

impl RowSamples {
    fn gets_verdict(&self) -> bool {
        self.judged && self.has_share
    }

    fn only_side(&self) -> Option<Side> {
        let alone = |side: &Side| self.alone[side.other()].is_empty();
        let side = Side::BOTH.into_iter().find(alone);
        side.filter(|_| self.trial.pairs().is_empty())
    }

    /// The formats have converted every unit that can be, so any difference left is an error.
    fn admits(&mut self, reading: &Reading) -> bool {
        if reading.unit != self.row.unit {
            self.row.error = Some(incompatible(&reading.unit, &self.row.unit));
        } else if !is_usable(reading.value) {
            self.row.error = Some(format!("{:e} is out of range", reading.value));
        }
        self.row.error.is_none()
    }

    fn record(&mut self, values: Sides<Option<f64>>, first_round: bool, looks: &Looks) {
        if let (Some(base), Some(head)) = (values.base, values.head) {
            self.has_share |= first_round;
            self.trial.record(Pair { base, head }, looks);
        } else {
            self.alone.base.extend(values.base);
            self.alone.head.extend(values.head);
        }
    }

    fn into_row(self, looks: &Looks, ran_out: bool) -> Row {
        let verdict = |verdict| self.judged.then_some(verdict);
        if self.row.error.is_some() {
            return Row { verdict: verdict(Verdict::Failed), ..self.row };
        }
        let settled = self.trial.answer().filter(|_| !ran_out || self.has_stopped);
        let Some(judgement) = settled.or_else(|| self.trial.last_look(looks)) else {
            return Row {
                verdict: verdict(match self.only_side() {
                    Some(Side::Base) => Verdict::Removed,
                    Some(Side::Head) => Verdict::Added,
                    None => Verdict::Inconclusive,
                }),
                rounds: self.alone.base.len().max(self.alone.head.len()),
                base: Summary::of(self.alone.base),
                head: Summary::of(self.alone.head),
                ..self.row
            };
        };
        let is_late = self.judged && !self.has_share;
        let step = self.step;
        let row = self.compared_row(judgement, looks).allowing_for_rounding(step);
        match is_late {
            true => Row {
                verdict: Some(Verdict::Inconclusive),
                error: Some(
                    "no verdict, because this result was missing from the first round".to_owned(),
                ),
                ..row
            },
            false => row,
        }
    }

    fn compared_row(self, judgement: Judgement, looks: &Looks) -> Row {
        let verdict = self.gets_verdict().then_some(match judgement.call {
            Call::Worse | Call::Better if self.row.direction_unknown => Verdict::Changed,
            call => call.into(),
        });
        let steady = matches!(verdict, Some(Verdict::Unchanged | Verdict::Inconclusive));
        let detectable = judgement.estimate.interval().map(detectable);
        let detectable = detectable.filter(|_| verdict == Some(Verdict::Inconclusive));
        let pairs = self.trial.pairs();
        Row {
            verdict,
            change: judgement.estimate.change(),
            interval: judgement.estimate.interval(),
            difference: Some(judgement.estimate.difference()),
            threshold: judgement.threshold,
            rounds: pairs.len(),
            judged_rounds: judgement.rounds,
            basis: judgement.estimate.basis(),
            detectable: detectable.map(|change| change.max(judgement.threshold)),
            shape: steady.then(|| self.trial.shape(looks)).flatten(),
            base: Summary::of(pairs.iter().map(|pair| pair.base).collect()),
            head: Summary::of(pairs.iter().map(|pair| pair.head).collect()),
            ..self.row
        }
    }
}

/// Stands for a benchmark that never gave a number.
pub fn placeholder(benchmark: &str) -> Reading {
    Reading::cost(benchmark, "time", "ns", 0.0)
}

fn incompatible(one: &str, other: &str) -> String {
    format!("the units \"{one}\" and \"{other}\" cannot be compared")
}

fn explain_failure(reasons: &Sides<Option<String>>) -> String {
    match (&reasons.base, &reasons.head) {
        (Some(_), Some(reason)) => format!("failed on both sides: {reason}"),
        (Some(reason), None) => format!("failed on base: {reason}"),
        (None, reason) => format!("failed on head: {}", reason.as_deref().unwrap_or_default()),
    }
}
