//! The verdict of a run in one line.

use indexmap::IndexSet;

use super::rows::worst_first;
use super::units;
use crate::model::{Failure, FailureStage, Row, RunFile, Sensitivity, Verdict, is_rate, is_speed};

/// To rule out only a doubling says nothing.
const MOST_RULED_OUT: f64 = 1.0;

/// One plain line. It holds only our own words and numbers, so it is safe anywhere.
pub fn headline(run: &RunFile) -> String {
    let mut clauses: Vec<String> = Vec::new();
    clauses.extend(run.failures.first().map(|_| failures(&run.failures)));
    clauses.extend(run.exploration.as_ref().map(super::exploration::headline));
    match &run.calibration {
        Some(rows) if clauses.is_empty() || !rows.is_empty() => clauses.push(calibration(rows)),
        _ if run.smoke && clauses.is_empty() => {
            let count = |verdict: &[Verdict]| {
                run.rows
                    .iter()
                    .filter(|row| row.verdict.is_some_and(|it| verdict.contains(&it)))
                    .count()
            };
            let failed = Some(count(&[Verdict::Failed])).filter(|failed| *failed > 0);
            let outcome =
                failed.map_or("everything ran".to_owned(), |failed| format!("{failed} failed"));
            clauses.push(format!("smoke run: {outcome}; one round gives no verdict on speed"));
        }
        _ if run.rows.is_empty() && run.verdict == Verdict::Unchanged => {
            clauses.push("no change: both sides built identical outputs".to_owned())
        }
        _ => clauses.extend(
            counts(run)
                .into_iter()
                .chain(ruled_out(run).filter(|_| run.verdict != Verdict::Inconclusive))
                .chain(geometric_mean(run)),
        ),
    }
    clauses.extend(
        run.only_benchmarks_changed.then(|| "but only the benchmarks' own code changed".to_owned()),
    );
    clauses.extend(run.is_a_guess.then(|| "but what was measured is only a guess".to_owned()));
    let line = match clauses.is_empty() {
        true => "nothing was compared".to_owned(),
        false => clauses.join("; "),
    };
    line[..1].to_uppercase() + &line[1..]
}

pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regressed => "regressed",
        Verdict::Improved => "improved",
        Verdict::Changed => "changed",
        Verdict::Unchanged => "unchanged",
        Verdict::Inconclusive => "inconclusive",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
        Verdict::Failed => "failed",
    }
}

/// Shapes differ as well as colours, for readers who cannot tell red from green.
pub fn emoji(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regressed => "🔴",
        Verdict::Improved => "🚀",
        Verdict::Changed => "🔶",
        Verdict::Unchanged => "✅",
        Verdict::Inconclusive => "❔",
        Verdict::Added => "➕",
        Verdict::Removed => "➖",
        Verdict::Failed => "❌",
    }
}

fn failures(failures: &[Failure]) -> String {
    let first = &failures[0];
    let same_stage = failures.iter().filter(|failure| failure.stage == first.stage);
    let both = same_stage.filter_map(|failure| failure.side).any(|side| Some(side) != first.side);
    let verb = verb(first.stage);
    match first.side {
        Some(_) if both => format!("both base and head failed to {verb}"),
        Some(side) => format!("{side} failed to {verb}"),
        None => "the run failed".to_owned(),
    }
}

pub fn verb(stage: FailureStage) -> &'static str {
    match stage {
        FailureStage::Build => "build",
        FailureStage::Run => "run",
    }
}

pub fn has_lost_rows(run: &RunFile) -> bool {
    run.rows.iter().any(|row| row.verdict == Some(Verdict::Removed))
}

fn counts(run: &RunFile) -> Option<String> {
    use Verdict::{Added, Changed, Failed, Improved, Inconclusive, Regressed, Removed, Unchanged};
    let count = |verdict| {
        let rows = worst_first(run, verdict);
        let extreme = match verdict {
            Regressed => rows.first().map(|row| ("worst ", row)),
            Changed => rows.first().map(|row| ("most ", row)),
            Improved => rows.last().map(|row| ("best ", row)),
            _ => None,
        };
        let size = extreme.and_then(|(label, row)| {
            let label = if rows.len() > 1 { label } else { "" };
            Some(format!(" ({label}{})", units::change(row.change?)))
        });
        let size = size.unwrap_or_default();
        (!rows.is_empty()).then(|| {
            format!(
                "{} {}{size}{}",
                rows.len(),
                word(verdict),
                extreme.and_then(|_| metrics(&rows)).unwrap_or_default()
            )
        })
    };
    let order = [Regressed, Failed, Changed, Improved, Inconclusive, Added, Removed, Unchanged];
    let counts: Vec<String> = order.into_iter().filter_map(count).collect();
    let opening = match run.verdict {
        Unchanged if has_lost_rows(run) => "no change in what is left: ".to_owned(),
        Unchanged => "no change: ".to_owned(),
        Inconclusive => ruled_out(run).unwrap_or("no clear answer".to_owned()) + ": ",
        _ => String::new(),
    };
    (!counts.is_empty()).then(|| format!("{opening}{}", counts.join(", ")))
}

/// " in time", " in time and memory" and so on. A metric's own name may be the harness's, so it is not used.
fn metrics(rows: &[&Row]) -> Option<String> {
    let kind = |row: &&Row| match (row.key.metric.as_str(), row.unit.as_str()) {
        ("cpu", _) => "CPU time",
        (_, "ns") => "time",
        ("allocs", _) => "allocations",
        ("instructions", _) => "instructions",
        ("max_rss" | "alloc_bytes" | "service_rss", _) => "memory",
        (_, unit) if is_rate(unit) => "throughput",
        _ => "other metrics",
    };
    let kinds: IndexSet<&str> = rows.iter().map(kind).collect();
    match &Vec::from_iter(kinds)[..] {
        [] | ["other metrics"] => None,
        [only] => Some(format!(" in {only}")),
        [most @ .., last] => Some(format!(" in {} and {last}", most.join(", "))),
    }
}

/// The worst that the open rows could be hiding. None unless each has an interval.
fn ruled_out(run: &RunFile) -> Option<String> {
    let open = worst_first(run, Verdict::Inconclusive);
    let loss = |row: &&Row| Some(row.possible_loss()?.max(row.threshold));
    let worst = open.iter().map(loss).collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::max)?;
    // A row that is unchanged has ruled out only its own threshold.
    let is_timed = |row: &&Row| is_speed(&row.unit);
    let others =
        worst_first(run, Verdict::Unchanged).into_iter().filter(is_timed).map(|row| row.threshold);
    let worst = others.fold(worst, f64::max);
    let has = |verdict| run.rows.iter().any(|row| row.verdict == Some(verdict));
    let (else_, way) = (
        if has(Verdict::Regressed) { " else" } else { "" },
        if open.iter().all(is_timed) { "slower" } else { "worse" },
    );
    (worst < MOST_RULED_OUT && ![Verdict::Failed, Verdict::Changed].into_iter().any(has))
        .then(|| format!("nothing{else_} {way} by more than {}", units::percent(worst)))
}

/// With open rows it would be mostly noise.
fn geometric_mean(run: &RunFile) -> Option<String> {
    let is_open = |row: &Row| row.verdict == Some(Verdict::Inconclusive);
    let mean = run.geometric_mean.filter(|_| !run.rows.iter().any(is_open))?;
    let size = units::percent(mean);
    Some(match run.verdict {
        // With nothing called, "worse" would claim more than the run has shown.
        Verdict::Unchanged | Verdict::Inconclusive => {
            format!("geometric mean {}", units::change(mean))
        }
        _ if mean == 0.0 => "geometric mean 0%".to_owned(),
        _ if mean > 0.0 => format!("geometric mean {size} worse"),
        _ => format!("geometric mean {size} better"),
    })
}

fn calibration(rows: &[Sensitivity]) -> String {
    let best = || rows.iter().filter_map(|row| Some(row.modes.first()?.detectable));
    let Some((least, most)) = best().reduce(f64::min).zip(best().reduce(f64::max)) else {
        return "calibration: too few rounds to say what this rig can see".to_owned();
    };
    let (least, most) = (units::percent(least), units::percent(most));
    match least == most {
        true => format!("calibration: this rig can see a change of {most}"),
        false => format!(
            "calibration: the smallest change that this rig can see is {least} to {most}, by row"
        ),
    }
}
