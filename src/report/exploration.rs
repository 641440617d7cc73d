//! What a sample of a matrix showed.

use super::layout::Section;
use super::medium::Column::{Left, Right};
use super::medium::Medium;
use super::units;
use crate::model::{Exploration, Scenario, Series, Status};

/// The characters in a bar for all of the variance.
const BAR_WIDTH: f64 = 20.0;

pub fn headline(it: &Exploration) -> String {
    let refuted = it.hypotheses.iter().filter(|it| it.status == Status::Refuted);
    let findings = [
        (refuted.count(), "hypothesis refuted", "hypotheses refuted"),
        (it.errors.len(), "failure", "failures"),
        (it.factors.len(), "effect", "effects"),
    ];
    let counted = |(count, one, many)| format!("{count} {}", if count == 1 { one } else { many });
    let findings: Vec<String> = findings.into_iter().filter(|it| it.0 > 0).map(counted).collect();
    let findings = match findings.is_empty() {
        true => "no effects".to_owned(),
        false => findings.join(", "),
    };
    let samples = counted((it.scenarios.len(), "sample", "samples"));
    format!("{findings} in {samples} of {} scenarios", it.size)
}

/// Each with its rank in the claim on a comment's limited room.
pub fn sections(it: &Exploration, medium: Medium) -> Vec<(u8, Section)> {
    vec![
        (1, hypotheses(it, medium)),
        (1, shares(it, medium)),
        (4, idle_axes(it, medium)),
        (2, failures(it, medium)),
        (5, outliers(it, medium)),
    ]
}

fn values(scenario: &Scenario) -> String {
    let values = scenario.iter().map(|(axis, value)| format!("{axis}={value}"));
    values.collect::<Vec<_>>().join(" ")
}

fn hypotheses(it: &Exploration, medium: Medium) -> Section {
    let columns = [Left("Hypothesis"), Left("Benchmark"), Left("Status"), Left("Refuted by")];
    let rows = it.hypotheses.iter().map(|tested| {
        let status = match tested.status {
            Status::Held => "held".to_owned(),
            Status::Refuted => medium.strong("refuted"),
            Status::Open => "open".to_owned(),
        };
        [vec![
            medium.cell(&tested.claim),
            (tested.benchmark.as_ref()).map_or("none matched".to_owned(), |name| medium.cell(name)),
            status,
            (tested.scenario.as_ref()).map_or(String::new(), |it| medium.cell(&values(it))),
        ]]
    });
    medium.table(&columns, rows)
}

fn shares(it: &Exploration, medium: Medium) -> Section {
    let row = |series: &Series, cause: String, share: f64, [best, worst, effect]: [String; 3]| {
        let bar = "█".repeat((share.clamp(0.0, 1.0) * BAR_WIDTH).round() as usize);
        let [name, metric] = [&series.key.benchmark, &series.key.metric].map(|it| medium.cell(it));
        [vec![name, metric, cause, units::percent(share), bar, best, worst, effect]]
    };
    let mut rows = Vec::new();
    for series in &it.series {
        for factor in it.factors.iter().filter(|it| it.key == series.key) {
            let [mut best, mut worst] =
                [&factor.best, &factor.worst].map(|it| medium.cell(&values(it)));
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
            rows.push(row(
                series,
                "unexplained".to_owned(),
                series.unexplained,
                Default::default(),
            ));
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

fn idle_axes(it: &Exploration, medium: Medium) -> Section {
    let series = it.series.iter().filter(|series| !series.idle_axes.is_empty());
    Section::lines(series.map(|series| {
        let axes: Vec<String> = series.idle_axes.iter().map(|it| medium.code(it)).collect();
        let name = medium.code(&format!("{} {}", series.key.benchmark, series.key.metric));
        format!("- No effect seen on {name}: {}.", axes.join(", "))
    }))
}

fn failures(it: &Exploration, medium: Medium) -> Section {
    let patterns = it.failure_patterns.iter().map(|pattern| {
        let values = medium.code(&values(&pattern.values));
        format!("- With {values}, {} of {} samples failed.", pattern.failed, pattern.samples)
    });
    let first = it.errors.first().and_then(|error| {
        let scenario = medium.code(&values(it.scenarios.get(error.sample)?));
        Some(format!("- The first to fail was {scenario}: {}.", medium.code(&error.reason)))
    });
    Section::lines(patterns.chain(first))
}

fn outliers(it: &Exploration, medium: Medium) -> Section {
    let paragraphs = it.outliers.iter().filter_map(|outlier| {
        let series = it.series.iter().find(|it| it.key == outlier.key)?;
        let name = medium.code(&format!("{} {}", series.key.benchmark, series.key.metric));
        let [value, expected] = [outlier.value, outlier.expected].map(|it| units::quantity(it, &series.unit));
        let pin = medium.block(outlier.pin.trim_end());
        Some(format!("{name} was {value} where {expected} was expected. To measure this scenario on pull requests, add:\n\n{pin}\n"))
    });
    medium.fold("Outlying scenarios", false, Section::lines(paragraphs))
}
