//! What changed and when: the steps of a repository's series, by commit.

mod card;
pub mod list;

use std::cmp::{Ordering, Reverse};

use maud::{Markup, html};

pub use self::card::cards;
use super::page::{name, short_name};

use crate::history::{ChangePoint, Evidence, Series, Timeline};
use crate::report::units;

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub timeline: &'a Timeline,
    pub series: &'a Series,
    pub found: &'a ChangePoint,
}

pub fn steps_of<'a>(timeline: &'a Timeline, series: &'a Series) -> impl Iterator<Item = Step<'a>> {
    series.steps.iter().map(move |found| Step { timeline, series, found })
}

/// Those that share a cause go together. The newest come first, and of each commit the largest.
pub fn by_commit<'a>(steps: impl Iterator<Item = Step<'a>>) -> Vec<Vec<Step<'a>>> {
    let cause = |&Step { timeline, found, .. }: &Step<'a>| {
        let age = Reverse((found.position.date, found.position.depth));
        (age, &timeline.branch, &timeline.suite, [&found.at, &found.good, &found.bad])
    };
    let mut steps = Vec::from_iter(steps);
    steps.sort_by(|a, b| cause(a).cmp(&cause(b)).then_with(|| larger_first(a, b)));
    steps.chunk_by(|a, b| cause(a) == cause(b)).map(<[_]>::to_vec).collect()
}

pub fn larger_first(a: &Step<'_>, b: &Step<'_>) -> Ordering {
    b.weight().total_cmp(&a.weight())
}

impl Step<'_> {
    /// A step from or to zero has no size, and counts as a doubling.
    pub fn weight(&self) -> f64 {
        Some(self.found.log_size())
            .filter(|size| size.is_finite())
            .unwrap_or(std::f64::consts::LN_2)
    }

    /// Of a benchmark that is still measured, and not undone.
    pub fn is_standing_regression(&self) -> bool {
        self.found.is_worse && self.found.stands() && !self.series.is_gone
    }

    pub fn class(&self) -> &'static str {
        match (self.found.stands() && !self.series.is_gone, self.found.is_worse) {
            (false, _) => "quiet",
            (true, true) => "bad",
            (true, false) => "good",
        }
    }

    pub fn size_text(&self) -> String {
        size_text(self.found.change)
    }

    pub fn words(&self) -> String {
        let what = match self.found {
            ChangePoint { evidence: Evidence::Machine, .. } => "caused by the machine",
            ChangePoint { is_worse: true, .. } => "worse",
            ChangePoint { is_worse: false, .. } => "better",
        };
        format!("{}, {what}", self.size_text())
    }

    /// What has become of it.
    pub fn fate(&self) -> String {
        let step = self.found;
        let left = step
            .remaining()
            .filter(|left| step.change.is_some_and(|all| (0.0..0.95).contains(&(left / all))));
        let stands = match (step.is_worse, step.is_unclear()) {
            (true, false) => "still stands",
            (true, true) => "may still stand",
            (false, false) => "still holds",
            (false, true) => "may still hold",
        };
        let is_rebound = step.standing.is_some_and(|standing| standing.is_rebound);
        let words = match (step.standing.is_some(), step.stands(), left) {
            _ if self.series.is_gone => "benchmark gone",
            (false, ..) => "not confirmed",
            (_, false, _) if is_rebound => "undoes the commit before",
            (_, false, _) if step.is_worse => "fixed",
            (_, false, _) => "lost again",
            (_, _, Some(left)) => return format!("{} {stands}", units::change(left)),
            _ => stands,
        };
        words.to_owned()
    }
}

/// A change from zero has no percentage.
pub fn size_text(change: Option<f64>) -> String {
    change.map_or("from zero".to_owned(), units::change)
}

/// With its unit, where [`units::quantity`] would leave that off.
pub fn metric(series: &Series) -> String {
    match units::is_known(&series.unit) {
        true => name(&series.key.metric),
        false => format!("{} ({})", name(&series.key.metric), name(&series.unit)),
    }
}

pub fn row_name(series: &Series) -> Markup {
    html! { code title=(name(&series.key.benchmark)) { (short_name(&series.key.benchmark)) } " " (metric(series)) }
}
