//! What changed and when: the steps of a repository's series, by commit.

mod card;
pub mod list;

use std::cmp::{Ordering, Reverse};

use anyhow::Result;
use maud::{Markup, html};

pub use self::card::cards;
use super::page::name;
use crate::history;
use crate::history::{ChangePoint, Evidence, Series, Timeline, row_id};
use crate::report::units;
use crate::store::Store;

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub timeline: &'a Timeline,
    pub series: &'a Series,
    pub point: &'a ChangePoint,
}

pub fn steps_of<'a>(timeline: &'a Timeline, series: &'a Series) -> impl Iterator<Item = Step<'a>> {
    series.steps.iter().map(move |point| Step { timeline, series, point })
}

/// Those that share a cause go together. The newest come first, and of each commit the largest.
pub fn by_commit<'a>(steps: impl Iterator<Item = Step<'a>>) -> Vec<Vec<Step<'a>>> {
    let cause = |Step { timeline, point, .. }: &Step<'a>| {
        let age = Reverse((point.committed_at, point.depth));
        (age, &timeline.branch, &timeline.suite, [&point.at, &point.good, &point.bad])
    };
    let mut steps = Vec::from_iter(steps);
    steps.sort_by(|a, b| cause(a).cmp(&cause(b)).then_with(|| larger_first(a, b)));
    steps.chunk_by(|a, b| cause(a) == cause(b)).map(<[_]>::to_vec).collect()
}

pub fn larger_first(a: &Step<'_>, b: &Step<'_>) -> Ordering {
    b.point.size().total_cmp(&a.point.size())
}

impl Step<'_> {
    /// Of a benchmark that is still measured, and not undone.
    pub fn is_standing_regression(&self) -> bool {
        self.point.is_worse && self.point.stands() && !self.series.is_gone
    }

    /// By the paired runs, or by a bisection since.
    pub fn is_confirmed(&self, store: &Store) -> Result<bool> {
        let bisected = || history::bisected(store, self.timeline, self.point);
        Ok(self.point.standing.is_some()
            || self.point.evidence == Evidence::Level
                && bisected()?.is_some_and(|it| it.causes.contains_key(&row_id(&self.series.key))))
    }

    pub fn class(&self) -> &'static str {
        match self.point {
            ChangePoint { evidence: Evidence::Machine, .. } => "quiet",
            ChangePoint { is_worse: true, .. } => "bad",
            ChangePoint { is_worse: false, .. } => "good",
        }
    }

    pub fn size(&self) -> String {
        self.point.change.map_or("from zero".to_owned(), units::change)
    }

    pub fn words(&self) -> String {
        let what = match self.point {
            ChangePoint { evidence: Evidence::Machine, .. } => "the machine",
            ChangePoint { is_worse: true, .. } => "worse",
            ChangePoint { is_worse: false, .. } => "better",
        };
        format!("{}, {what}", self.size())
    }

    /// What has become of it.
    pub fn fate(&self) -> String {
        let point = self.point;
        match (point.standing, point.remaining()) {
            _ if self.series.is_gone => "benchmark gone".to_owned(),
            _ if point.evidence == Evidence::Machine => "the machine".to_owned(),
            (Some(_), _) if !point.stands() => {
                if point.is_worse { "fixed" } else { "lost" }.to_owned()
            }
            (Some(standing), Some(left))
                if point.size().is_finite() && f64::from(standing.least) < 0.95 * point.size() =>
            {
                format!("{} still stands", units::change(left))
            }
            (Some(_), _) => "still stands".to_owned(),
            (None, _) => "medians only".to_owned(),
        }
    }
}

/// With its unit, where [`units::quantity`] would leave that off.
pub fn metric(series: &Series) -> String {
    match units::is_known(&series.unit) {
        true => name(&series.key.metric),
        false => format!("{} ({})", name(&series.key.metric), name(&series.unit)),
    }
}

pub fn row_name(series: &Series) -> Markup {
    html! { code { (name(&series.key.benchmark)) } " " (metric(series)) }
}
