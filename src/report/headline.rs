//! The verdict of a run in one line.

use super::rows::worst_first;
use super::units;
use crate::model::{Failure, FailureStage, RunFile, Sensitivity, Verdict};

/// One plain line. It holds only our own words and numbers, so it is safe anywhere.
pub fn headline(run: &RunFile) -> String {
    let mut clauses: Vec<String> = Vec::new();
    clauses.extend(run.failures.first().map(|_| failures(&run.failures)));
    clauses.extend(run.exploration.as_ref().map(super::exploration::headline));
    match &run.calibration {
        Some(rows) if clauses.is_empty() || !rows.is_empty() => clauses.push(calibration(rows)),
        _ => clauses.extend(counts(run).into_iter().chain(geometric_mean(run))),
    }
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

fn counts(run: &RunFile) -> Option<String> {
    use Verdict::{Added, Failed, Improved, Inconclusive, Regressed, Removed, Unchanged};
    let count = |verdict| {
        let rows = worst_first(run, verdict);
        let extreme = match verdict {
            Regressed => rows.first().map(|row| ("worst ", row)),
            Improved => rows.last().map(|row| ("best ", row)),
            _ => None,
        };
        let size = extreme.and_then(|(label, row)| {
            let label = if rows.len() > 1 { label } else { "" };
            Some(format!(" ({label}{})", units::change(row.change?)))
        });
        let size = size.unwrap_or_default();
        (!rows.is_empty()).then(|| format!("{} {}{size}", rows.len(), word(verdict)))
    };
    let order = [Regressed, Failed, Improved, Inconclusive, Added, Removed, Unchanged];
    let counts: Vec<String> = order.into_iter().filter_map(count).collect();
    let opening = match run.verdict {
        Unchanged => "no change: ",
        Inconclusive => "no clear answer: ",
        _ => "",
    };
    (!counts.is_empty()).then(|| format!("{opening}{}", counts.join(", ")))
}

fn geometric_mean(run: &RunFile) -> Option<String> {
    let mean = run.geometric_mean?;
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
