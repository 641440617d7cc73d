//! The verdict of a run in one line.

use indexmap::IndexSet;

use super::rows::worst_first;
use super::units;
use crate::model::{
    Better, Failure, FailureStage, LARGE_SLOWDOWN, Mode, Row, RunFile, Sensitivity, Verdict,
    is_rate, is_speed,
};

/// One plain line. It holds only our own words and numbers, so it is safe anywhere.
pub fn headline(run: &RunFile) -> String {
    let mut clauses: Vec<String> = Vec::new();
    clauses.extend(run.failures.first().map(|_| failures(&run.failures)));
    clauses.extend(run.exploration.as_ref().map(super::exploration::headline));
    match &run.calibration {
        Some(rows) if clauses.is_empty() || !rows.is_empty() => clauses.push(calibration(rows)),
        _ if run.smoke && clauses.is_empty() => {
            let outcome = match worst_first(run, Verdict::Failed).len() {
                0 => "everything ran".to_owned(),
                failed => format!("{failed} failed"),
            };
            clauses.push(format!("smoke run: {outcome}; one round gives no verdict on speed"));
        }
        _ if run.rows.is_empty() && run.verdict == Verdict::Unchanged => {
            clauses.push("no change: both sides built identical outputs".to_owned())
        }
        _ => clauses.extend(comparison(run)),
    }
    clauses.extend(
        run.only_benchmarks_changed.then(|| "but only the benchmarks' own code changed".to_owned()),
    );
    clauses.extend(run.is_a_guess.then(|| "but what was measured is only a guess by benchbot init, so check the suite's run command".to_owned()));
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

pub fn has(run: &RunFile, verdict: Verdict) -> bool {
    run.rows.iter().any(|row| row.verdict == Some(verdict))
}

fn comparison(run: &RunFile) -> impl Iterator<Item = String> {
    use Verdict::{Added, Changed, Failed, Improved, Inconclusive, Regressed, Removed, Unchanged};
    let mut bound = ruled_out(run);
    let opening = match run.verdict {
        Unchanged if has(run, Removed) => "no change in what is left: ".to_owned(),
        Unchanged => "no change: ".to_owned(),
        // To open with the bound says that nothing happened, which a likely change contradicts.
        Inconclusive => {
            let is_quiet = !run.rows.iter().any(|row| likely_verdict(row).is_some());
            bound.take_if(|_| is_quiet).unwrap_or("no clear answer".to_owned()) + ": "
        }
        _ => String::new(),
    };
    let order = [Regressed, Failed, Changed, Improved, Inconclusive, Added, Removed, Unchanged];
    let mut counts = Vec::from_iter(order.into_iter().filter_map(|verdict| count(run, verdict)));
    if let unmeasured @ 1.. = run.rows.iter().filter(|row| row.is_unmeasured()).count() {
        counts.push(format!("{unmeasured} not measured for lack of time"));
    }
    let counts = (!counts.is_empty()).then(|| format!("{opening}{}", counts.join(", ")));
    [counts, bound, geometric_mean(run)].into_iter().flatten()
}

/// Such as "2 regressed (worst +8.1%) in time". None if no row has that verdict.
fn count(run: &RunFile, verdict: Verdict) -> Option<String> {
    let mut rows = worst_first(run, verdict);
    rows.retain(|row| !row.is_unmeasured());
    let detail = match verdict {
        Verdict::Regressed | Verdict::Changed => extent(rows.iter().copied(), verdict),
        Verdict::Improved => extent(rows.iter().rev().copied(), verdict),
        Verdict::Inconclusive => likely_changes(&rows),
        _ => String::new(),
    };
    (!rows.is_empty()).then(|| format!("{} {}{detail}", rows.len(), word(verdict)))
}

/// The size of the first and largest change, and the kinds of metric.
fn extent<'a>(rows: impl Iterator<Item = &'a Row>, verdict: Verdict) -> String {
    let rows: Vec<&Row> = rows.collect();
    let label = match verdict {
        _ if rows.len() == 1 => "",
        Verdict::Regressed => "worst ",
        Verdict::Improved => "best ",
        _ => "most ",
    };
    let size = rows.first().and_then(|row| row.change);
    let size = size.map(|change| format!(" ({label}{})", units::change(change)));
    size.unwrap_or_default() + &metrics(&rows).unwrap_or_default()
}

fn likely_changes(inconclusive: &[&Row]) -> String {
    let clause = |verdict| {
        let rows = inconclusive.iter().copied().filter(|row| likely_verdict(row) == Some(verdict));
        let count = Some(rows.clone().count()).filter(|count| *count > 0)?;
        Some(format!("{count} may have {}{}", word(verdict), extent(rows, verdict)))
    };
    let clauses = [Verdict::Regressed, Verdict::Improved].into_iter().filter_map(clause);
    match clauses.collect::<Vec<_>>().join(" and ").as_str() {
        "" => String::new(),
        clauses => format!(", of which {clauses}"),
    }
}

/// The verdict that an inconclusive row came close to: its change is over the threshold, and its
/// interval reaches past zero by less than half of that change.
fn likely_verdict(row: &Row) -> Option<Verdict> {
    let is_open = row.verdict == Some(Verdict::Inconclusive) && row.error.is_none();
    let (change, [low, high]) = row.change.zip(row.interval).filter(|_| is_open)?;
    let past_zero = if change > 0.0 { -low } else { high };
    let is_likely = change.abs() > row.threshold && past_zero < change.abs().min(1.0) / 2.0;
    let is_worse = (change > 0.0) == (row.better == Better::Lower);
    let verdict = if is_worse { Verdict::Regressed } else { Verdict::Improved };
    (is_likely && !row.direction_unknown).then_some(verdict)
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

/// The worst that the inconclusive rows could be hiding. None if that is a large slowdown, or unknown.
fn ruled_out(run: &RunFile) -> Option<String> {
    let open = worst_first(run, Verdict::Inconclusive);
    let loss = |row: &&Row| Some(row.possible_loss()?.max(row.threshold));
    let worst = open.iter().map(loss).collect::<Option<Vec<_>>>()?.into_iter().reduce(f64::max)?;
    let only_speed = open.iter().all(|row| is_speed(&row.unit));
    // A row that is unchanged has ruled out only its own threshold.
    let unchanged = worst_first(run, Verdict::Unchanged).into_iter();
    let unchanged = unchanged.filter(|row| is_speed(&row.unit) || !only_speed);
    let worst = unchanged.map(|row| row.threshold).fold(worst, f64::max);
    let else_ = if has(run, Verdict::Regressed) { " else" } else { "" };
    let way = if only_speed { "slower" } else { "worse" };
    (worst <= LARGE_SLOWDOWN && !has(run, Verdict::Failed) && !has(run, Verdict::Changed))
        .then(|| format!("nothing{else_} {way} by more than {}", units::percent(worst)))
}

/// With inconclusive rows it would be mostly noise.
fn geometric_mean(run: &RunFile) -> Option<String> {
    let mean = run.geometric_mean.filter(|_| !has(run, Verdict::Inconclusive))?;
    let size = units::percent(mean);
    Some(match run.verdict {
        // With no clear change, "worse" would claim more than the run has shown.
        Verdict::Unchanged | Verdict::Inconclusive => {
            format!("geometric mean {}", units::change(mean))
        }
        _ if mean == 0.0 => "geometric mean 0%".to_owned(),
        _ if mean > 0.0 => format!("geometric mean {size} worse"),
        _ => format!("geometric mean {size} better"),
    })
}

fn calibration(rows: &[Sensitivity]) -> String {
    // A count of instructions is nearly exact on any rig, and says nothing about its noise.
    let sharpest = |row: &Sensitivity| {
        row.modes.iter().find(|way| way.mode != Mode::Instructions).map(|way| way.detectable)
    };
    let best = || rows.iter().filter_map(sharpest);
    let Some((least, most)) = best().reduce(f64::min).zip(best().reduce(f64::max)) else {
        return "calibration: too few rounds to say what this rig can see; raise the suite's budget".to_owned();
    };
    let (least, most) = (units::percent(least), units::percent(most));
    match least == most {
        true => format!("calibration: this rig can see a change of {most}"),
        false => format!(
            "calibration: the smallest change that this rig can see is {least} to {most}, depending on the benchmark"
        ),
    }
}
