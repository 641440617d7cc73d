//! From each benchmark's results to the verdict on the whole run.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use crate::measure::caveat::CaveatKind;
use crate::measure::failure::{Failure, Reason, in_words};
use crate::measure::note::{Note, Remark, add_notes};
use crate::measure::sample::GroupResult;
use crate::model::{Better, Exploration, Row, RunFile, Status, Verdict};
use crate::stats::geometric_mean;

const ERROR_METRICS: [&str; 2] = ["errors", "error_rate"];
const MAX_DIRECTION_NOTES: usize = 10;

pub fn add_groups(run: &mut RunFile, groups: Vec<GroupResult>, about_machine: Vec<CaveatKind>) {
    let (mut caveats, mut notes) = (Vec::<(CaveatKind, Vec<String>)>::new(), Vec::new());
    for mut group in groups {
        if discount_errors(&mut group.rows) {
            group.caveats.push(CaveatKind::LoadErrors);
        }
        for caveat in group.caveats {
            match caveats.iter_mut().find(|(known, _)| *known == caveat) {
                Some((_, names)) if names.contains(&group.name) => (),
                Some((_, names)) => names.push(group.name.clone()),
                None => caveats.push((caveat, vec![group.name.clone()])),
            }
        }
        run.rows.extend(group.rows);
        notes.extend(group.notes);
        run.failures.extend(group.failures.into_iter().map(in_words));
    }
    let changed = run.rows.iter().filter(|row| row.verdict == Some(Verdict::Changed));
    // A metric that is only called `value` means something else in each benchmark.
    let unknown = changed
        .map(|Row { key, .. }| (&key.metric, (key.metric == "value").then(|| key.harness_name())));
    let unknown = IndexSet::<_>::from_iter(unknown).into_iter().take(MAX_DIRECTION_NOTES);
    notes.extend(unknown.map(|(metric, benchmark)| Note::UnknownDirection {
        metric: metric.clone(),
        benchmark: benchmark.map(str::to_owned),
    }));
    let coarse = run.rows.iter().filter(|row| row.has_too_few_digits());
    notes.extend(Note::about(coarse.map(|row| &row.key.benchmark), Remark::TooFewDigits));
    add_notes(run, notes);
    caveats.extend(about_machine.into_iter().map(|caveat| (caveat, Vec::new())));
    run.caveats.extend(caveats.into_iter().map(|(caveat, names)| caveat.explain(names)));
    if run.rows.iter().all(Row::is_unmeasured) && run.failures.is_empty() {
        let reason = if run.rows.is_empty() { Reason::NothingMatches } else { Reason::NoTime };
        run.failures.push(in_words(Failure::of_run(reason)));
    }
    run.geometric_mean = mean_change(&run.rows);
    run.verdict = verdict(run);
}

/// A refuted hypothesis is an exploration's regression.
pub fn of_exploration(exploration: &Exploration) -> Verdict {
    if exploration.series.is_empty() {
        Verdict::Failed
    } else if exploration.hypotheses.iter().any(|hypothesis| hypothesis.status == Status::Refuted) {
        Verdict::Regressed
    } else if exploration.errors.is_empty() {
        Verdict::Unchanged
    } else {
        Verdict::Inconclusive
    }
}

/// A server that refuses requests answers quickly, so a side with errors cannot be the better one.
/// Says whether any side had them.
fn discount_errors(rows: &mut [Row]) -> bool {
    let is_errors = |row: &Row| ERROR_METRICS.contains(&row.key.metric.as_str());
    let mut void = HashSet::new();
    for row in rows.iter().filter(|row| is_errors(row)) {
        if row.head.as_ref().is_some_and(|head| head.max > 0.0) {
            void.insert((row.key.benchmark.clone(), Verdict::Improved));
        }
        // A stray error on the base is no excuse for a regression.
        if row.verdict == Some(Verdict::Improved) {
            void.insert((row.key.benchmark.clone(), Verdict::Regressed));
        }
    }
    for row in rows.iter_mut().filter(|row| !is_errors(row)) {
        let is_void = |verdict| void.contains(&(row.key.benchmark.clone(), verdict));
        if row.verdict.is_some_and(is_void) {
            row.verdict = Some(Verdict::Inconclusive);
            row.error =
                Some("no verdict, because the side that looks better had errors".to_owned());
        }
    }
    !void.is_empty()
}

/// One row for each benchmark, so that a steady `max_rss` does not halve the change in time.
fn mean_change(rows: &[Row]) -> Option<f64> {
    let mut main_rows = IndexMap::new();
    for row in rows.iter().filter(|row| row.verdict.is_some() && !row.direction_unknown) {
        let main = main_rows.entry((&row.key.group, &row.key.benchmark)).or_insert(row);
        if row.key.metric == "time" {
            *main = row;
        }
    }
    let ratios: Vec<f64> = main_rows.into_values().filter_map(cost_ratio).collect();
    geometric_mean(&ratios).map(|ratio| ratio - 1.0)
}

/// Above 1 is worse.
fn cost_ratio(row: &Row) -> Option<f64> {
    let ratio = 1.0 + row.change?;
    let is_ratio = ratio > 0.0 && row.base.as_ref()?.median > 0.0 && row.error.is_none();
    is_ratio.then(|| match row.better {
        Better::Lower => ratio,
        Better::Higher => 1.0 / ratio,
    })
}

/// The worst news leads, so a win elsewhere never hides a regression.
fn verdict(run: &RunFile) -> Verdict {
    use Verdict::*;
    let found: HashSet<Verdict> = run.rows.iter().filter_map(|row| row.verdict).collect();
    let has = |verdict| found.contains(&verdict);
    let compared = [Regressed, Improved, Changed, Unchanged, Inconclusive].into_iter().any(has);
    let is_open = has(Failed) || has(Changed);
    let is_ignored = |row: &Row| row.verdict.is_none() && row.difference.is_some();
    if !run.failures.is_empty() || has(Failed) && !compared {
        Failed
    } else if has(Regressed) {
        Regressed
    } else if has(Improved) && !is_open {
        Improved
    } else if has(Inconclusive) || is_open || !(compared || run.rows.iter().any(is_ignored)) {
        Inconclusive
    } else {
        Unchanged
    }
}
