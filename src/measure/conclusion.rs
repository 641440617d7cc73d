//! From each benchmark's results to the verdict on the whole run.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::caveat::CaveatKind;
use super::group::Results;
use super::pairing::named;
use crate::config::Suite;
use crate::formats::Format;
use crate::model::{Better, Failure, Row, RunFile, Verdict};
use crate::paths;
use crate::stats::geometric_mean;

const ERROR_METRICS: [&str; 2] = ["errors", "error_rate"];

const COARSE: &str = "is printed with too few digits to rule out a large change. Print more, change how much work an iteration does, or give it a `[[rule]]` with `ignore = true`.";

const MAX_HINTS: usize = 10;

pub fn conclude(run: &mut RunFile, results: Vec<Results>, about_machine: Vec<CaveatKind>) {
    let mut caveats: Vec<(CaveatKind, Vec<String>)> = Vec::new();
    let mut notes = IndexSet::new();
    for mut group in results {
        if discount_errors(&mut group.rows) {
            group.caveats.push(CaveatKind::LoadErrors);
        }
        for caveat in group.caveats {
            match caveats.iter_mut().find(|(known, _)| *known == caveat) {
                Some((_, groups)) if groups.contains(&group.name) => (),
                Some((_, groups)) => groups.push(group.name.clone()),
                None => caveats.push((caveat, vec![group.name.clone()])),
            }
        }
        run.rows.extend(group.rows);
        notes.extend(group.notes);
        run.failures.extend(group.failures);
    }
    let changed = run.rows.iter().filter(|row| row.verdict == Some(Verdict::Changed));
    notes.extend(changed.map(how_to_settle).collect::<IndexSet<_>>().into_iter().take(MAX_HINTS));
    let coarse = run.rows.iter().filter(|row| row.has_too_few_digits());
    notes.extend(named(&Vec::from_iter(coarse.map(|row| &row.key.benchmark)), COARSE));
    run.notes.extend(notes);
    caveats.extend(about_machine.into_iter().map(|caveat| (caveat, Vec::new())));
    let caveats = caveats.into_iter().map(|(it, groups)| it.explain(groups));
    run.caveats.extend(caveats);
    if run.rows.is_empty() && run.failures.is_empty() {
        run.failures.push(Failure::of_run("the filter matches no benchmark"));
    }
    run.geometric_mean = mean_change(&run.rows);
    run.verdict = verdict(run);
}

fn how_to_settle(row: &Row) -> String {
    let quoted = |name: &str| toml::Value::from(globset::escape(name));
    // Only by its benchmark can one `value` be told from another.
    let name = (row.key.metric == "value")
        .then(|| format!("`match = {}`, ", quoted(row.key.harness_name())));
    format!(
        "Nothing says which way is better for `{}`. Add a `[[rule]]` with {}`metric = {}` and `better = \"higher\"` or `\"lower\"`.",
        row.key.metric,
        name.unwrap_or_default(),
        quoted(&row.key.metric)
    )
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
            row.error = Some("not called, as the side that looks better had errors".to_owned());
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

/// A call may then be about what is measured, and not about the code.
pub fn note_benchmark_edits(run: &mut RunFile, suite: &Suite, changed: &[String]) {
    let has_go = suite.benchmarks.iter().any(|it| it.format == Some(Format::Go));
    let code =
        changed.iter().filter(|path| !paths::is_documentation(path) && !paths::is_setup(path));
    let (edited, others): (Vec<&String>, Vec<_>) =
        code.partition(|path| paths::is_benchmark(path) || has_go && path.ends_with("_test.go"));
    if run.rows.iter().any(Row::is_called) {
        run.only_benchmarks_changed = !edited.is_empty() && others.is_empty();
        let what =
            "is benchmark code and differs between the sides, so they may not do the same work.";
        run.notes.extend(named(&edited, what));
    }
}
