//! What a sample of a matrix showed.

use super::layout::Section;
use super::medium::Column::{Left, Right};
use super::medium::Medium;
use super::units;
use crate::model::{Exploration, Scenario, Series, Status};

/// The characters in a bar for all of the variance.
const BAR_WIDTH: f64 = 20.0;

pub fn headline(found: &Exploration) -> String {
    let refuted = found.hypotheses.iter().filter(|claim| claim.status == Status::Refuted);
    let findings = [
        (refuted.count(), "hypothesis refuted", "hypotheses refuted"),
        (found.errors.len(), "failure", "failures"),
        (found.factors.len(), "effect", "effects"),
    ];
    let counted = |(count, one, many)| format!("{count} {}", if count == 1 { one } else { many });
    let findings: Vec<String> =
        findings.into_iter().filter(|(count, ..)| *count > 0).map(counted).collect();
    let findings = match findings.is_empty() {
        true => "no effects".to_owned(),
        false => findings.join(", "),
    };
    let samples = counted((found.scenarios.len(), "sample", "samples"));
    format!("{findings} in {samples} of {} scenarios", found.size)
}

/// Each with a priority: if a comment is too long, high numbers are cut first.
pub fn sections(found: &Exploration, medium: Medium) -> Vec<(u8, Section)> {
    vec![
        (1, hypotheses(found, medium)),
        (1, shares(found, medium)),
        (4, idle_axes(found, medium)),
        (2, failures(found, medium)),
        (5, outliers(found, medium)),
    ]
}

fn values(scenario: &Scenario) -> String {
    let values = scenario.iter().map(|(axis, value)| format!("{axis}={value}"));
    values.collect::<Vec<_>>().join(" ")
}

fn hypotheses(found: &Exploration, medium: Medium) -> Section {
    let columns = [Left("Hypothesis"), Left("Benchmark"), Left("Status"), Left("Refuted by")];
    let rows = found.hypotheses.iter().map(|tested| {
        let status = match tested.status {
            Status::Held => "held".to_owned(),
            Status::Refuted => medium.strong("refuted"),
            Status::Open => "open".to_owned(),
        };
        [vec![
            medium.cell(&tested.claim),
            (tested.benchmark.as_ref())
                .map_or("no benchmark matched".to_owned(), |name| medium.cell(name)),
            status,
            (tested.scenario.as_ref())
                .map_or(String::new(), |scenario| medium.cell(&values(scenario))),
        ]]
    });
    medium.table(&columns, rows)
}

fn shares(found: &Exploration, medium: Medium) -> Section {
    let row = |series: &Series, cause: String, share: f64, [best, worst, effect]: [String; 3]| {
        let bar = "█".repeat((share.clamp(0.0, 1.0) * BAR_WIDTH).round() as usize);
        let [name, metric] =
            [&series.key.benchmark, &series.key.metric].map(|name| medium.cell(name));
        [vec![name, metric, cause, units::percent(share), bar, best, worst, effect]]
    };
    let mut rows = Vec::new();
    for series in &found.series {
        for factor in found.factors.iter().filter(|factor| factor.key == series.key) {
            let [mut best, mut worst] =
                [&factor.best, &factor.worst].map(|scenario| medium.cell(&values(scenario)));
            let mut effect = String::new();
            if let Some(size) = &factor.size {
                best += &format!(": {}", units::quantity(size.best_median, &series.unit));
                worst += &format!(": {}", units::quantity(size.worst_median, &series.unit));
                let ends = size.interval.map(|ends| ends.map(units::change));
                effect = units::change(size.change)
                    + &ends.map_or(String::new(), |[low, high]| format!(" ({low} to {high})"));
            }
            let ends = [best, worst, effect];
            rows.push(row(series, medium.cell(&factor.axes.join(" × ")), factor.share, ends));
        }
        if series.unexplained > 0.0 {
            let label = "unexplained".to_owned();
            rows.push(row(series, label, series.unexplained, Default::default()));
        }
    }
    let columns = [
        Left("Benchmark"),
        Left("Metric"),
        Left("Axes"),
        Right("Share"),
        Left("of the variance"),
        Left("Best, median"),
        Left("Worst, median"),
        Right("Effect"),
    ];
    medium.table(&columns, rows.into_iter())
}

fn idle_axes(found: &Exploration, medium: Medium) -> Section {
    let series = found.series.iter().filter(|series| !series.idle_axes.is_empty());
    Section::lines(series.map(|series| {
        let axes: Vec<String> = series.idle_axes.iter().map(|axis| medium.code(axis)).collect();
        let name = medium.code(&format!("{} {}", series.key.benchmark, series.key.metric));
        format!("- No effect seen on {name}: {}.", axes.join(", "))
    }))
}

fn failures(found: &Exploration, medium: Medium) -> Section {
    let patterns = found.failure_patterns.iter().map(|pattern| {
        let values = medium.code(&values(&pattern.values));
        format!("- With {values}, {} of {} samples failed.", pattern.failed, pattern.samples)
    });
    let first = found.errors.first().and_then(|error| {
        let scenario = medium.code(&values(found.scenarios.get(error.sample)?));
        Some(format!("- The first to fail was {scenario}: {}.", medium.code(&error.reason)))
    });
    Section::lines(patterns.chain(first))
}

fn outliers(found: &Exploration, medium: Medium) -> Section {
    let paragraphs = found.outliers.iter().filter_map(|outlier| {
        let series = found.series.iter().find(|series| series.key == outlier.key)?;
        let name = medium.code(&format!("{} {}", series.key.benchmark, series.key.metric));
        let [value, expected] = [outlier.value, outlier.expected].map(|value| units::quantity(value, &series.unit));
        let pin = medium.block(outlier.pin.trim_end());
        Some(format!("{name} was {value} where {expected} was expected. To measure this scenario on pull requests, add:\n\n{pin}\n"))
    });
    medium.fold("Outlying scenarios", false, Section::lines(paragraphs))
}
